package agent

import (
	"cmp"
	"slices"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
)

// patience is how long searching may keep a task from a slot that could start it.
// With the commits before and after, that stays under a second.
const patience = job.Duration(500 * time.Millisecond)

// room is some of a node's slots and memory.
type room struct {
	cpus int
	mem  job.Size
}

func (r *room) holds(needs ledger.Needs) bool {
	return max(needs.CPUs, 1) <= r.cpus && needs.Mem <= r.mem
}

func (r *room) take(needs ledger.Needs) { r.cpus, r.mem = r.cpus-max(needs.CPUs, 1), r.mem-needs.Mem }

// startable gathers up to limit tasks of some jobs, each of which one of the nodes could start now.
func (s *Scheduler) startable(g *grid, nodes []*outlook, limit int, among func(*ledger.Job) bool) batch {
	b, backlog := batch{nodes: nodes, tight: true}, g.Ledger.Backlog()
	for i := 0; i < min(len(backlog), maxJobsSeen) && len(b.items) < limit; i++ {
		if among(backlog[i]) {
			s.take(g, &b, backlog[i], limit)
		}
	}
	return b
}

// oversee ends the open round if a slot waits for it. Besides those that fell
// idle meanwhile, that is any slot that could have started a task for too long.
func (s *Scheduler) oversee(g *grid) Decision {
	nodes := slices.Concat(g.idle, g.cramped)
	if len(s.startable(g, nodes, min(len(nodes), 1), func(*ledger.Job) bool { return true }).items) == 0 {
		s.wanted = 0
		return Decision{Cut: s.open.awaited(g)}
	}
	s.wanted = cmp.Or(s.wanted, g.Now)
	if due := s.wanted.Add(patience); g.Now < due {
		return Decision{Cut: s.open.awaited(g), Wake: due}
	}
	return Decision{Cut: true}
}

// backfill starts tasks beside those that take much of a node's memory. A schedule
// counts such a task as several slots, which tasks that need less can still use.
// Only "fcfs" needs this: the other policies queue tasks on a node that has none waiting.
func (s *Scheduler) backfill(g *grid) *ledger.Plan {
	b := s.startable(g, g.cramped, min(len(g.cramped), s.cfg.BatchSize), func(j *ledger.Job) bool { return policyOf(j) == job.PolicyFCFS })
	if len(b.items) == 0 {
		return nil
	}
	plan := &ledger.Plan{Round: ledger.Round{Policy: job.PolicyFCFS, Jobs: []ledger.JobID{b.items[0].job.ID}, Winner: byRebalance}}
	for _, it := range b.items {
		// Each node takes one task, and is weighed again once that is committed.
		if i := slices.IndexFunc(b.nodes, func(o *outlook) bool { return b.admits(o, it.job, it.task, it.Needs) }); i >= 0 {
			plan.Placements = append(plan.Placements, ledger.Placement{Job: it.job.ID, Task: it.task, Node: b.nodes[i].ID, Needs: it.Needs, PlannedStart: g.Now})
			b.nodes = slices.Delete(b.nodes, i, i+1)
		}
	}
	return plan
}
