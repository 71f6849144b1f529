package agent

import (
	"slices"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
)

const byProbe = "probe"

// probe gives one task to a benched node whose time has come: a task that no node
// has, or else the last of the longest queue.
func (s *Scheduler) probe(g *grid) *ledger.Plan {
	for _, o := range g.benched {
		if due := g.nextProbe(o); g.Now < due {
			if g.queued > 0 || len(g.Ledger.Backlog()) > 0 {
				g.wakeAt(due)
			}
			continue
		}
		b := batch{nodes: []*outlook{o}, suits: func(_ *outlook, j *ledger.Job, task int, needs ledger.Needs) bool {
			return g.probes(o, j, task, needs)
		}}
		if s.gather(g, &b, 1, nil); len(b.items) == 0 {
			b.items = g.probeChunk(o)
		}
		if len(b.items) > 0 {
			p := g.placement(o, b.items[0].job, b.items[0].task, b.items[0].Needs, 0)
			p.Probe = true
			return lone(b.items[0].job, byProbe, p)
		}
		s.recallProbe(g, o)
	}
	return nil
}

// nextProbe returns when a benched node may have a task. In quarantine it runs one probe at a time.
// A trial can last as long as the longest task, so there the next follows one that keeps running.
func (g *grid) nextProbe(o *outlook) job.Time {
	due := o.Conduct.NextProbe
	for _, a := range o.Queue {
		switch {
		case !a.Probe || o.suspended(a):
		case o.Quarantined():
			return never
		default:
			due = max(due, a.Started.Add(job.Duration(g.cfg.StuckAfter)))
		}
	}
	return due
}

// probeChunk returns a small chunk of the first range that may try a benched node, if there is one.
func (g *grid) probeChunk(o *outlook) []item {
	for _, j := range g.backlog() {
		if j.Uncut() == 0 || j.Policy() == job.PolicyAuto {
			continue
		}
		needs := chunkNeeds(j, j.Uncut()/int64(firstPart*(g.slots+o.slots))+1)
		if j.Placeable(ledger.Placement{Needs: needs}) && g.probes(o, j, 0, needs) {
			return []item{{job: j, Needs: needs}}
		}
	}
	return nil
}

// probes reports whether a task may try a benched node. Unless it has nowhere else to
// go, it must be one that can afford to fail there, and that is not suspect itself.
func (g *grid) probes(o *outlook, j *ledger.Job, task int, needs ledger.Needs) bool {
	if !j.Probes(o.Node, task, needs) {
		return false
	}
	if t := j.Open(task); j.Retriable() && needs.Deadline == 0 && j.Spec.MinReliability == 0 && (t == nil || len(t.FailedOn) == 0) {
		return true
	}
	return o.Conduct.SuccessRate() >= j.Spec.MinReliability &&
		!slices.ContainsFunc(g.nodes, func(other *outlook) bool { return j.Admits(other.Node, task, needs) })
}

func (s *Scheduler) recallProbe(g *grid, o *outlook) {
	if len(s.moves) > 0 || g.queued == 0 {
		return
	}
	from := slices.MaxFunc(g.nodes, func(a, b *outlook) int { return a.queued - a.slots - b.queued + b.slots })
	if from.queued <= from.slots || g.Now < s.deaf[from.ID] {
		return
	}
	if a := from.Queue[len(from.Queue)-1]; from.waits(a) && !a.Copy && !a.Offered && g.probes(o, a.Owner(), a.Task, a.Needs) {
		p := g.placement(o, a.Owner(), a.Task, a.Needs, 0)
		p.Probe = true
		s.moves = append(s.moves, move{attempt: a.ID, from: from.ID, to: p})
	}
}

// placement puts a task on a node, to start after so many seconds.
func (g *grid) placement(o *outlook, j *ledger.Job, task int, needs ledger.Needs, start float64) ledger.Placement {
	return ledger.Placement{
		Job: j.ID, Task: task, Node: o.ID, Needs: needs,
		PlannedStart: g.Now.Add(duration(start)), Expected: duration(g.length(o, j, &needs)),
	}
}

// lone returns a plan that no search made.
func lone(j *ledger.Job, method string, placements ...ledger.Placement) *ledger.Plan {
	return &ledger.Plan{Round: ledger.Round{Policy: j.Policy(), Jobs: []ledger.JobID{j.ID}, Winner: method}, Placements: placements}
}
