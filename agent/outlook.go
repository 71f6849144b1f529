package agent

import (
	"slices"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
)

// Times in this package are seconds from the moment of the decision, and work
// is seconds on the reference machine.
const (
	// lowWater is the work that each slot should have in hand. It covers a
	// report, a plan and their commits, over a slow link too.
	lowWater = 0.4
	// unknownWork is expected of a task when there is nothing to go by.
	unknownWork = 1.0
	// leastWork is about what it takes to start any process.
	leastWork = 0.0005
	// trustedSample is how many tasks must have finished before their times
	// correct the estimates of their job.
	trustedSample = 3
)

func seconds(d job.Duration) float64 { return d.Std().Seconds() }

// duration stops at a century, which no sum of times overflows.
func duration(seconds float64) job.Duration {
	return job.Duration(min(seconds, 100*365*24*3600) * float64(time.Second))
}

// work returns what a task of j is expected to take.
func work(j *ledger.Job, estimate job.Duration) float64 {
	w := unknownWork
	switch with, without := &j.Estimated, &j.Unestimated; {
	case estimate > 0 && with.Tasks >= trustedSample && with.GuessMicros > 0:
		w = seconds(estimate) * float64(with.WorkMicros) / float64(with.GuessMicros)
	case estimate > 0:
		w = seconds(estimate)
	case without.Tasks > 0:
		w = float64(without.WorkMicros) / 1e6 / float64(without.Tasks)
	}
	return max(w, leastWork)
}

// grid is the world, with what is expected of each node that can take work.
type grid struct {
	World
	nodes []outlook
	// hungry lists the nodes that should be given more.
	hungry        []*outlook
	slots, queued int
	// lowest is the lowest priority of any queued attempt.
	lowest int
}

// outlook is what is expected of one node.
type outlook struct {
	*ledger.Node
	speed float64
	// free counts slots that nothing runs on, and queued the unstarted attempts.
	free, queued int
	// backlog is the time until the node would be empty, with its slots in balance.
	backlog float64
}

func (s *Scheduler) survey(w World) *grid {
	g := &grid{World: w, nodes: s.outlooks[:0]}
	for _, n := range w.Ledger.Nodes() {
		if !n.Working() || n.CPUs == 0 {
			continue
		}
		share := w.Share(n)
		if share <= 0 {
			continue
		}
		o := outlook{Node: n, speed: share * float64(n.Speed) / ledger.SpeedUnit, free: n.CPUs}
		for _, a := range n.Queue {
			width := o.width(&a.Needs)
			o.backlog += o.remaining(a, w.Now) * float64(width)
			if a.Started != 0 {
				o.free -= width
				continue
			}
			if o.queued++; g.queued+o.queued == 1 || a.Priority < g.lowest {
				g.lowest = a.Priority
			}
		}
		o.backlog /= float64(n.CPUs)
		g.nodes, g.slots, g.queued = append(g.nodes, o), g.slots+n.CPUs, g.queued+o.queued
	}
	s.outlooks = g.nodes
	for i := range g.nodes {
		if o := &g.nodes[i]; o.hungry() {
			g.hungry = append(g.hungry, o)
		}
	}
	return g
}

// idle returns the number of slots that have nothing to do.
func (o *outlook) idle() int { return max(o.free-o.queued, 0) }

// hungry reports whether some slot has no next task, or little work in hand.
func (o *outlook) hungry() bool {
	return o.idle() > 0 || o.queued < o.CPUs || o.backlog < lowWater && o.queued < ledger.MaxQueue/2
}

// width returns the slots that a task keeps others from, by its CPUs or its memory.
func (o *outlook) width(needs *ledger.Needs) int {
	width := max(needs.CPUs, 1)
	if needs.Mem > 0 && o.Mem > 0 {
		together := max(int(o.Mem/needs.Mem), 1)
		width = max(width, (o.CPUs+together-1)/together)
	}
	return min(width, o.CPUs)
}

// remaining returns how much longer an attempt is expected to run on the node.
func (o *outlook) remaining(a *ledger.Attempt, now job.Time) float64 {
	whole := work(a.Owner(), a.Estimate) / o.speed
	if a.Started == 0 {
		return whole
	}
	elapsed := max(seconds(now.Sub(a.Started)), 0)
	switch {
	case a.Estimate == 0:
		// Run times have long tails: that a task has run a while is no sign that it will end.
		return max(whole, elapsed/2)
	case elapsed < whole:
		return whole - elapsed
	}
	return max(whole/10, elapsed-whole)
}

// timeline holds when each slot of a node comes free, earliest first.
type timeline []float64

// add runs a task on the slots that are free first, and returns its end.
func (t timeline) add(width int, length float64) float64 {
	end := t[width-1] + length
	at, _ := slices.BinarySearch(t[width:], end)
	copy(t, t[width:width+at])
	for i := range width {
		t[at+i] = end
	}
	return end
}

// running returns the node's timeline with only its started attempts.
func (o *outlook) running(now job.Time) timeline {
	t := make(timeline, o.CPUs)
	for _, a := range o.Queue {
		if a.Started != 0 {
			t.add(o.width(&a.Needs), o.remaining(a, now))
		}
	}
	return t
}
