package client

import "github.com/sinope-grid/sinope/broker/job"

// State is where a job or a task stands.
type State string

// The states. A job is waiting until a task starts, and running until all have
// finished. It is then failed if any task failed, else cancelled if any was.
const (
	Waiting   State = "waiting"
	Running   State = "running"
	Done      State = "done"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Finished reports whether s is done, failed or cancelled.
func (s State) Finished() bool { return s == Done || s == Failed || s == Cancelled }

// Counts counts a job's tasks by state.
type Counts struct {
	Total     int `json:"total"`
	Waiting   int `json:"waiting"`
	Running   int `json:"running"`
	Done      int `json:"done"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
}

// Status describes a job.
type Status struct {
	ID      int      `json:"id"`
	Name    string   `json:"name"`
	User    string   `json:"user"`
	Command []string `json:"command"`
	Dir     string   `json:"dir"`
	// Out holds the job's declared outputs, with their placeholders.
	Out    []string   `json:"out,omitempty"`
	Policy job.Policy `json:"policy"`
	State  State      `json:"state"`
	Tasks  Counts     `json:"tasks"`
	// Deadline is the job's own. Rows of a table may have others.
	Deadline job.Time `json:"deadline"`
	// DeadlinesMissed counts the tasks that were done after their deadline.
	DeadlinesMissed int      `json:"deadlines_missed"`
	Submitted       job.Time `json:"submitted"`
	Started         job.Time `json:"started"`
	Finished        job.Time `json:"finished"`
	// ETA is when an unfinished job is expected to finish, if there is anything to go by.
	ETA job.Time `json:"eta"`
	// Fetched says that a client has had all the outputs of the finished job.
	Fetched bool `json:"fetched"`
	// Collected says that the retention has left only this summary.
	Collected bool `json:"collected"`
	// Warnings say in plain words what may keep the job from finishing.
	Warnings []string `json:"warnings,omitempty"`
}

// Attempt is one run of a task that has ended.
type Attempt struct {
	Node     string   `json:"node"`
	Started  job.Time `json:"started"`
	Finished job.Time `json:"finished"`
	// ExitCode is nil when the attempt was lost or cancelled.
	ExitCode *int         `json:"exit_code"`
	Reason   string       `json:"reason"`
	Staging  job.Duration `json:"staging_s"`
	CPUTime  job.Duration `json:"cpu_s"`
	PeakMem  job.Size     `json:"peak_mem"`
}

// Task describes one task of a job. Node, ExitCode, Reason, Started and
// Finished are those of its latest attempt.
type Task struct {
	Job   int   `json:"job"`
	Task  int   `json:"task"`
	State State `json:"state"`
	// Values are what fills the task's placeholders.
	Values []string `json:"values,omitempty"`
	Node   string   `json:"node"`
	// Attempts counts those that started, the running one included.
	Attempts int      `json:"attempts"`
	ExitCode *int     `json:"exit_code"`
	Reason   string   `json:"reason"`
	Started  job.Time `json:"started"`
	Finished job.Time `json:"finished"`
	Deadline job.Time `json:"deadline,omitempty"`

	// Round is the latest round that placed the task, or 0.
	Round        int      `json:"round"`
	PlannedNode  string   `json:"planned_node"`
	PlannedStart job.Time `json:"planned_start"`

	// History holds the last 16 attempts that have ended.
	History []Attempt `json:"history,omitempty"`

	Stdout job.Ref `json:"stdout,omitzero" msgpack:"stdout,omitempty"`
	Stderr job.Ref `json:"stderr,omitzero" msgpack:"stderr,omitempty"`
	// Outputs are those of a done task or, under job.KeepAll, what a failed
	// one left in its directory.
	Outputs []job.File `json:"outputs,omitempty"`
}

// NodeState is where a node stands.
type NodeState string

// The states of a node.
const (
	NodeReady    NodeState = "ready"
	NodeDraining NodeState = "draining"
	NodeLost     NodeState = "lost"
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
	// Speed is that of one core, where the reference machine has 1.
	Speed float64 `json:"speed"`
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
	// Unmoved counts the blobs that a draining node has still to hand over.
	Unmoved int `json:"unmoved,omitempty"`
	// Done counts the node's successes, and Failed its failures of tasks that
	// then succeeded elsewhere.
	Done   int `json:"done"`
	Failed int `json:"failed"`
	// Reliability is the part of those that succeeded, and 1 before the first.
	Reliability float64 `json:"reliability"`
	OS          string  `json:"os"`
	Arch        string  `json:"arch"`
	Version     string  `json:"version"`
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
	// is "seeds", "rebalance" or the name of the policy.
	Winner   string       `json:"winner"`
	Fitness  float64      `json:"fitness"`
	Makespan job.Duration `json:"makespan_s"`
	// SeedMakespan is what the heuristics gave before any search.
	SeedMakespan job.Duration `json:"seed_makespan_s"`
	Took         job.Duration `json:"took_s"`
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
