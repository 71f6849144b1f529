package agent

import (
	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/rows"
)

// World is all that a decision depends on.
type World struct {
	Now    job.Time
	Ledger *ledger.Ledger
	// Share returns the part of a core that other programs leave to each slot
	// of a node, or 0 if the node cannot be reached.
	Share func(*ledger.Node) float64
	// Table returns the needs of a job whose rows vary, or nil until they are read.
	Table func(*ledger.Job) *rows.Table
	// Agents is the number of nodes that could run an island.
	Agents int
}

// Decision is what to do next. Its caller commits the Plan, if there is one,
// and then decides again at once. Otherwise it decides again when the world
// changes, or at Wake.
type Decision struct {
	Plan *ledger.Plan
	// Round is a search to start. It stays open until it is concluded.
	Round *Round
	// Cut says that the open round must end now, since a slot waits for it.
	Cut     bool
	Recalls []Recall
	Wake    job.Time
}

// Recall asks a node to hand back attempts that it has not started.
type Recall struct {
	Node     string
	Attempts []ledger.AttemptID
}

// Scheduler makes the leader's decisions. It is pure: it reads no clock and does
// no I/O, so a live grid and the simulator share it. All that it remembers is
// advice, and a new leader starts with none.
type Scheduler struct {
	cfg     Config
	cursors map[ledger.JobID]*cursor
	open    *Round
	moves   []move
	// wanted is since when rounds have kept a task from a slot that could start it, or 0.
	wanted job.Time
	// deaf says until when each node that ignored a recall is left alone.
	deaf map[string]job.Time
	// turn is where round-robin goes on.
	turn int
	// grid is kept from one decision to the next, since little of it changes.
	grid grid
}

// NewScheduler returns a scheduler for one term as leader.
func NewScheduler(cfg Config) *Scheduler {
	return &Scheduler{cfg: cfg.withDefaults(), cursors: map[ledger.JobID]*cursor{}, deaf: map[string]job.Time{}}
}

// Decide takes one step of the scheduling cycle.
func (s *Scheduler) Decide(w World) Decision {
	g := &s.grid
	g.survey(w)
	if plan := s.finishMoves(g); plan != nil {
		return Decision{Plan: plan}
	}
	if s.open != nil {
		return s.oversee(g)
	}
	b, wake := s.nextBatch(g)
	if b != nil {
		return s.place(g, b)
	}
	s.wanted = 0
	if plan := s.backfill(g); plan != nil {
		return Decision{Plan: plan}
	}
	d := s.rebalance(g)
	if wake != 0 && (d.Wake == 0 || wake < d.Wake) {
		d.Wake = wake
	}
	return d
}
