package agent

import (
	"cmp"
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

func seconds(d job.Duration) float64 { return float64(d) / float64(time.Second) }

// mul multiplies and rounds. Some architectures would otherwise fuse the product
// with a later sum, and a simulation would differ between machines.
func mul(a, b float64) float64 { return float64(a * b) }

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
	// hungry lists the nodes that should be given more, and idle those with a slot to spare.
	nodes, hungry, idle []*outlook
	// cramped lists those whose spare slots are not idle, for want of memory.
	cramped       []*outlook
	slots, queued int
	// These are the lowest and the highest priority of any queued attempt.
	lowest, highest int

	// all has an outlook for each node of the ledger.
	all []outlook
	// These are the space for the timelines and the takers of one decision.
	times  []float64
	takers []taker
}

// outlook is what is expected of one node.
type outlook struct {
	*ledger.Node
	// speed is what other programs leave of the node's own.
	speed float64
	// At the last look the node was not going to be empty before busyUntil, by a
	// wide margin, nor to start a task behind its queue before fullUntil. These
	// spare most decisions a look at most attempts.
	busyUntil, fullUntil job.Time

	// The rest is as of that revision of the node. Slots is 0 unless it takes
	// work, and idle ones have nothing to do. Queued attempts have not started,
	// and their priorities span lowest to highest.
	revision            uint64
	ownSpeed            float64
	slots, idle, queued int
	lowest, highest     int
	// spare is what would be left if all its attempts ran at once.
	spare room
}

func (g *grid) survey(w World) {
	nodes := w.Ledger.Nodes()
	if len(g.all) != len(nodes) {
		g.all = make([]outlook, len(nodes))
	}
	g.World, g.slots, g.queued, g.lowest, g.highest = w, 0, 0, 0, 0
	g.nodes, g.hungry, g.idle, g.times = g.nodes[:0], g.hungry[:0], g.idle[:0], g.times[:0]
	g.cramped = g.cramped[:0]
	for i, n := range nodes {
		o := &g.all[i]
		if o.Node != n || o.revision != n.Revision {
			o.count(n)
		}
		if o.slots == 0 {
			continue
		}
		if speed := w.Share(n) * o.ownSpeed; speed != o.speed {
			o.speed, o.busyUntil, o.fullUntil = speed, 0, 0
		}
		if o.speed > 0 {
			g.add(o)
		}
	}
}

func (g *grid) add(o *outlook) {
	if g.queued == 0 {
		g.lowest, g.highest = o.lowest, o.highest
	} else if o.queued > 0 {
		g.lowest, g.highest = min(g.lowest, o.lowest), max(g.highest, o.highest)
	}
	g.nodes, g.slots, g.queued = append(g.nodes, o), g.slots+o.slots, g.queued+o.queued
	if o.idle > 0 {
		g.idle = append(g.idle, o)
	} else if o.spare.cpus > 0 && o.spare.mem >= 0 {
		g.cramped = append(g.cramped, o)
	}
	// Some slot has no next task, or little work in hand.
	if o.idle > 0 || o.queued < o.slots || o.queued < ledger.MaxQueue/2 && o.emptyWithin(lowWater, g.Now) {
		g.hungry = append(g.hungry, o)
	}
}

func (o *outlook) count(n *ledger.Node) {
	*o = outlook{Node: n, revision: n.Revision, ownSpeed: float64(n.Speed) / ledger.SpeedUnit}
	if !n.Working() {
		return
	}
	o.slots, o.idle, o.spare = n.CPUs, n.CPUs, room{n.CPUs, n.Mem}
	for _, a := range n.Queue {
		o.idle = max(o.idle-o.occupies(a), 0)
		if o.spare.take(a.Needs); a.Alone {
			o.spare.cpus = 0
		}
		if a.Started != 0 {
			continue
		}
		if o.queued++; o.queued == 1 {
			o.lowest, o.highest = a.Priority, a.Priority
		}
		o.lowest, o.highest = min(o.lowest, a.Priority), max(o.highest, a.Priority)
	}
}

// emptyWithin reports whether the node would get through all it has in that
// time, with its slots in balance.
func (o *outlook) emptyWithin(limit float64, now job.Time) bool {
	if seconds(o.busyUntil.Sub(now)) > limit {
		return false
	}
	backlog := 0.0
	for _, a := range o.Queue {
		if backlog += o.remaining(a, now) * float64(o.occupies(a)) / float64(o.slots); backlog >= limit {
			o.busyUntil = now.Add(duration(backlog / 2))
			return false
		}
	}
	return true
}

// byPriority returns the node's attempts in the order in which it starts them,
// but for the turns that jobs take.
func (o *outlook) byPriority() []*ledger.Attempt {
	if o.lowest == o.highest {
		return o.Queue
	}
	return slices.SortedStableFunc(slices.Values(o.Queue), func(a, b *ledger.Attempt) int { return cmp.Compare(b.Priority, a.Priority) })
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

// occupies is the width of an attempt, which may have been given the whole node.
func (o *outlook) occupies(a *ledger.Attempt) int {
	if a.Alone {
		return o.CPUs
	}
	return o.width(&a.Needs)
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

// running returns a node's timeline with only its started attempts.
func (g *grid) running(o *outlook) timeline {
	t := g.timeline(o.slots)
	for _, a := range o.Queue {
		if a.Started != 0 {
			t.add(o.occupies(a), o.remaining(a, g.Now))
		}
	}
	return t
}

// timeline returns slots that are all free. It lasts until the next survey.
func (g *grid) timeline(slots int) timeline {
	from := len(g.times)
	g.times = append(g.times, make([]float64, slots)...)
	return g.times[from:]
}
