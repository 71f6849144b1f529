package ledger

import (
	"slices"

	"github.com/sinope-grid/sinope/broker/job"
)

const (
	// MaxQueue bounds the attempts on one node, beyond one for each slot.
	MaxQueue = 4096
	// MaxPlacements keeps a Plan within one log entry.
	MaxPlacements = 2000
	// keptRounds bounds the rounds that are remembered of each sort: those that
	// searched, and those that did not, which are far more frequent.
	keptRounds = 500
	// FitnessUnit is a Fitness of 1.
	FitnessUnit = 1_000_000
)

// AttemptID names one placement of a task on a node.
type AttemptID uint64

// Placement puts a task on a node.
type Placement struct {
	Job   JobID  `msgpack:"job"`
	Task  int    `msgpack:"task"`
	Node  string `msgpack:"node"`
	Needs `msgpack:",inline"`
	// Urgent says that the task would miss its deadline if it took turns with other jobs.
	Urgent bool `msgpack:"urgent,omitempty"`
	// Offered says that other nodes may hold the task too. The first whose start
	// is committed runs it.
	Offered      bool     `msgpack:"offered,omitempty"`
	PlannedStart job.Time `msgpack:"start"`
}

// Attempt is a placement that the ledger has accepted.
type Attempt struct {
	ID        AttemptID `msgpack:"id"`
	Placement `msgpack:",inline"`
	// Number counts the task's attempts that started, from 1, with this one.
	Number  int      `msgpack:"number"`
	Round   uint64   `msgpack:"round"`
	Started job.Time `msgpack:"started,omitempty"`
	// Suspect has the start committed first, and Alone gives the attempt the whole node.
	Suspect bool `msgpack:"suspect,omitempty"`
	Alone   bool `msgpack:"alone,omitempty"`

	owner *Job
}

// Owner returns the job of an attempt that is in the ledger.
func (a *Attempt) Owner() *Job { return a.owner }

// Round describes how a schedule was found.
type Round struct {
	Number uint64     `msgpack:"number"`
	Time   job.Time   `msgpack:"time"`
	Policy job.Policy `msgpack:"policy"`
	// Jobs lists the first few jobs of the batch.
	Jobs []JobID `msgpack:"jobs"`
	// Tasks counts the placements that the ledger accepted.
	Tasks       int  `msgpack:"tasks"`
	Islands     int  `msgpack:"islands,omitempty"`
	Generations int  `msgpack:"generations,omitempty"`
	Migrants    int  `msgpack:"migrants,omitempty"`
	Optimal     bool `msgpack:"optimal,omitempty"`
	// Winner is the node whose island found the schedule, or else the method.
	Winner       string       `msgpack:"winner"`
	Fitness      int          `msgpack:"fitness"`
	Makespan     job.Duration `msgpack:"makespan"`
	SeedMakespan job.Duration `msgpack:"seed_makespan"`
	Took         job.Duration `msgpack:"took,omitempty"`
}

// Plan commits a schedule. Each node gets its placements in this order.
type Plan struct {
	Round      Round       `msgpack:"round"`
	Placements []Placement `msgpack:"placements"`
}

// plan keeps the placements that still fit. The others wait for the next batch.
func (l *Ledger) plan(c *Plan) Effect {
	round := c.Round
	round.Number, round.Time, round.Tasks = l.LastRound+1, l.now, 0
	for _, p := range c.Placements {
		j, n := l.Job(p.Job), l.nodeByID[p.Node]
		p.CPUs = max(p.CPUs, 1)
		if j == nil || n == nil || !j.Placeable(p) || !j.Admits(n, p.Task, p.Needs) || len(n.Queue) >= MaxQueue+n.CPUs {
			continue
		}
		t := l.open(j, p.Task)
		p.Node = n.ID // shares the string
		l.LastAttempt++
		l.attach(j, t, &Attempt{
			ID: l.LastAttempt, Placement: p, Number: t.Tries + 1, Round: round.Number,
			Suspect: t.Suspect, Alone: t.Crashes >= aloneAfter,
		})
		round.Tasks++
	}
	if round.Tasks > 0 {
		l.LastRound++
		l.addRound(round)
	}
	return Effect{Count: round.Tasks}
}

// Placeable reports whether p's task waits for a node.
func (j *Job) Placeable(p Placement) bool {
	if !j.has(p.Task) || j.marks[p.Task-1].state() != Waiting {
		return false
	}
	t := j.open[p.Task]
	return t == nil || !slices.ContainsFunc(t.Attempts, func(a *Attempt) bool {
		return !p.Offered || !a.Offered || a.Started != 0 || a.Node == p.Node
	})
}

func (l *Ledger) addRound(r Round) {
	l.rounds = append(l.rounds, r)
	if len(l.rounds) < 4*keptRounds {
		return
	}
	kept := make([]Round, 2*keptRounds, 4*keptRounds)
	at, searched, plain := len(kept), 0, 0
	for i := len(l.rounds) - 1; i >= 0; i-- {
		count := &plain
		if l.rounds[i].Islands > 0 {
			count = &searched
		}
		if *count++; *count <= keptRounds {
			at--
			kept[at] = l.rounds[i]
		}
	}
	l.rounds = kept[at:]
}
