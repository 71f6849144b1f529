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

// room is some of a node's slots, memory and GPUs.
type room struct {
	cpus int
	mem  job.Size
	gpus int
}

func (r room) holds(needs ledger.Needs) bool {
	return max(needs.CPUs, 1) <= r.cpus && needs.Mem <= r.mem && needs.GPUs <= max(r.gpus, 0)
}

func (r *room) take(needs ledger.Needs) {
	r.cpus, r.mem, r.gpus = r.cpus-max(needs.CPUs, 1), r.mem-needs.Mem, r.gpus-needs.GPUs
}

// startable gathers up to limit tasks of some jobs, each of which one of the nodes could start now.
func (s *Scheduler) startable(g *grid, nodes []*outlook, limit int, among func(*ledger.Job) bool) batch {
	b := batch{nodes: nodes, suits: func(o *outlook, j *ledger.Job, task int, needs ledger.Needs) bool {
		return o.spare.holds(needs) && j.Admits(o.Node, task, needs)
	}}
	s.gather(g, &b, limit, among)
	return b
}

// gather fills a batch up to limit from the backlog's jobs, in order. With no among, from all.
func (s *Scheduler) gather(g *grid, b *batch, limit int, among func(*ledger.Job) bool) {
	for _, j := range g.backlog() {
		if len(b.items) >= limit {
			return
		}
		if among == nil || among(j) {
			s.take(g, b, j, limit)
		}
	}
}

// oversee ends the open round if a slot waits for it. Besides those that fell
// idle meanwhile, that is any slot that could have started a task for too long.
func (s *Scheduler) oversee(g *grid) Decision {
	nodes := slices.Concat(g.idle, g.cramped)
	if len(s.startable(g, nodes, min(len(nodes), 1), nil).items) == 0 {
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
	b := s.startable(g, g.cramped, min(len(g.cramped), s.cfg.BatchSize), func(j *ledger.Job) bool { return j.Policy() == job.PolicyFCFS })
	if len(b.items) == 0 {
		return nil
	}
	plan := lone(b.items[0].job, byRebalance)
	for _, it := range b.items {
		// Each node takes one task, and is weighed again once that is committed.
		if i := slices.IndexFunc(b.nodes, func(o *outlook) bool { return b.admits(o, it.job, it.task, it.Needs) }); i >= 0 {
			plan.Placements = append(plan.Placements, g.placement(b.nodes[i], it.job, it.task, it.Needs, 0))
			b.nodes = slices.Delete(b.nodes, i, i+1)
		}
	}
	return plan
}
