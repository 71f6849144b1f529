package client

import "github.com/sinope-grid/sinope/broker/job"

// NodeState is where a node stands.
type NodeState string

// The states of a node.
const (
	NodeReady    NodeState = "ready"
	NodeDraining NodeState = "draining"
	// NodeQuarantined gets only probes, since it failed tasks that succeeded elsewhere.
	NodeQuarantined NodeState = "quarantined"
	NodeLost        NodeState = "lost"
)

// Node describes a member of the grid.
type Node struct {
	ID     string    `json:"id"`
	Name   string    `json:"name"`
	Site   string    `json:"site"`
	Addr   string    `json:"addr"`
	State  NodeState `json:"state"`
	Voter  bool      `json:"voter"`
	Leader bool      `json:"leader"`
	// Roles holds any of "broker", "agent" and "executor".
	Roles  []string `json:"roles"`
	Labels []string `json:"labels"`
	CPUs   int      `json:"cpus"`
	Mem    job.Size `json:"mem"`
	GPUs   int      `json:"gpus"`
	// Pool names the back end of a node that offers a batch system. Unstarted
	// counts its slots that no running batch job provides, QueueWait is how long a
	// batch job is expected to wait, and Trouble holds the words with which it refuses jobs.
	Pool      string       `json:"pool,omitempty"`
	Unstarted int          `json:"unstarted,omitempty"`
	QueueWait job.Duration `json:"queue_wait_s,omitempty"`
	Trouble   string       `json:"trouble,omitempty"`
	// OutboundOnly says that the node dials out, and cannot be dialled. Its Addr is empty.
	OutboundOnly bool `json:"outbound_only"`
	// Yielding says that its tasks are suspended while the machine's owner keeps it busy.
	Yielding bool `json:"yielding"`
	// Speed is that of one core, where the reference machine has 1, as calibrated
	// at its start. LearnedSpeed is what its tasks have shown, and Speed until they have.
	Speed        float64 `json:"speed"`
	LearnedSpeed float64 `json:"learned_speed"`
	// Load is the part of the node's processors that is in use, from 0 to 1.
	Load float64 `json:"load"`
	// Share is the part of a core that other programs leave to each slot.
	Share    float64  `json:"share"`
	MemFree  job.Size `json:"mem_free"`
	SwapUsed job.Size `json:"swap_used"`
	DiskFree job.Size `json:"disk_free"`
	// Running and Queued count attempts that the node has now.
	Running int `json:"running"`
	Queued  int `json:"queued"`
	// Suspended counts those of Running that are stopped, and take no slot.
	Suspended int `json:"suspended"`
	// Busy counts the slots in use, of which a task may take several.
	Busy int `json:"busy"`
	// Unmoved counts the blobs that a draining node has still to hand over.
	Unmoved int `json:"unmoved,omitempty"`
	// Done counts the node's successes, and Failed its failures of tasks that
	// then succeeded elsewhere.
	Done   int `json:"done"`
	Failed int `json:"failed"`
	// Reliability is its success rate, from 0 to 1, and 1 before its first task.
	// ReliabilityLevel names that: "high", "good", "medium", "low" or "poor".
	Reliability      float64 `json:"reliability"`
	ReliabilityLevel string  `json:"reliability_level"`
	// Outages counts the times that it was lost.
	Outages int `json:"outages"`
	// FailureToRepair is the rate at which it is lost, over that at which it returns.
	FailureToRepair float64 `json:"failure_to_repair"`
	// Performability is the speed that it delivers in the long run, after its outages and failures.
	Performability float64 `json:"performability"`
	OS             string  `json:"os"`
	Arch           string  `json:"arch"`
	Version        string  `json:"version"`
}

// Round describes how one schedule was found.
type Round struct {
	Round  int        `json:"round"`
	Time   job.Time   `json:"time"`
	Policy job.Policy `json:"policy"`
	// Jobs lists the first few jobs of the batch.
	Jobs  []int `json:"jobs"`
	Tasks int   `json:"tasks"`
	// Islands counts those that answered. It is 0 when the round did not search.
	Islands int `json:"islands"`
	// Generations and Migrants are sums over the islands.
	Generations int `json:"generations"`
	Migrants    int `json:"migrants"`
	// Optimal says that an island proved that no schedule is better.
	Optimal bool `json:"optimal"`
	// Winner is the node whose island found the schedule. Without a search it
	// is "seeds", the name of the policy, or what else placed the tasks:
	// "rebalance", "chunks", "probe", "race", "stuck" or "last try".
	Winner   string       `json:"winner"`
	Fitness  float64      `json:"fitness"`
	Makespan job.Duration `json:"makespan_s"`
	// SeedMakespan is what the heuristics gave before any search.
	SeedMakespan job.Duration `json:"seed_makespan_s"`
	Took         job.Duration `json:"took_s"`
	// Traces follow the search. Only [Client.Round] gives them.
	Traces []Trace `json:"traces,omitempty"`
}

// Trace follows the best schedule of one island through a round.
type Trace struct {
	// Island is the name of the node that it ran on.
	Island string       `json:"island"`
	Points []TracePoint `json:"points"`
}

// TracePoint is an island's best fitness in one generation.
type TracePoint struct {
	Generation int     `json:"generation"`
	Fitness    float64 `json:"fitness"`
	// Migrant says that a schedule from another island arrived then.
	Migrant bool `json:"migrant,omitempty"`
}

// Grid describes a grid as a whole.
type Grid struct {
	ID string `json:"id"`
	// Voters counts the nodes that vote, and LiveVoters those of them that are not lost.
	Voters     int `json:"voters"`
	LiveVoters int `json:"live_voters"`
	// CanLoseNodes and CanLoseSites say how many, whichever they are, could be
	// lost at once from now on without the grid losing its quorum.
	CanLoseNodes int `json:"can_lose_nodes"`
	CanLoseSites int `json:"can_lose_sites"`
}
