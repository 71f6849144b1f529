package agent

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/ga"
	"github.com/sinope-grid/sinope/internal/ledger"
)

const (
	// maxProcessors bounds the slots of one round, and so the size of its matrix.
	maxProcessors = 256
	// choices is how many slots of a larger grid a round gets for each of its tasks.
	choices = 8
)

// sketch is a planning problem in the compact form in which it goes to islands.
type sketch struct {
	// Work, Class and Deadlines have an element for each task.
	Work      []float64 `msgpack:"work"`
	Class     []int     `msgpack:"class"`
	Deadlines []float64 `msgpack:"deadlines,omitempty"`
	// Ready has one for each processor, and so has each class's Pace: the time
	// that a unit of work takes there, which is +Inf where the task may not go.
	Ready []float64   `msgpack:"ready"`
	Pace  [][]float64 `msgpack:"pace"`
	// Bytes, unless it is empty, has the size of each task's inputs. Lag has, for
	// each class, the time that a byte takes to reach each processor.
	Bytes []float64   `msgpack:"bytes,omitempty"`
	Lag   [][]float64 `msgpack:"lag,omitempty"`
}

func (k *sketch) problem() *ga.Problem {
	p := &ga.Problem{Tasks: len(k.Work), Processors: len(k.Ready), Ready: k.Ready, Deadlines: k.Deadlines}
	p.Times = make([]float64, 0, p.Tasks*p.Processors)
	for task, work := range k.Work {
		for _, pace := range k.Pace[k.Class[task]] {
			p.Times = append(p.Times, mul(work, pace))
		}
		if k.Bytes != nil {
			for processor, lag := range k.Lag[k.Class[task]] {
				p.Times[task*p.Processors+processor] += mul(k.Bytes[task], lag)
			}
		}
	}
	return p
}

// slot is one processor of a problem.
type slot struct {
	*outlook
	index int // within its node
	ready float64
	// rank is lower for the slots that the batch's policy would use first.
	rank float64
}

// tasks counts the node's attempts that fall to the slot. Those that are free
// last count as having the odd ones.
func (p *slot) tasks() int { return (len(p.Queue) + p.index) / p.CPUs }

// class is what decides where a task may go, and at what pace.
type class struct {
	job  ledger.JobID // 0 unless the job has requirements, or nodes differ at its tasks
	task int          // 0 unless the task has nodes to avoid
	room
	// holders names the nodes that have its inputs, if those are large.
	holders string
}

// classes groups the items that may go to the same nodes. It returns the first
// of each group, and each item's group.
func (b *batch) classes(g *grid) (firsts []item, of []int) {
	index := map[class]int{}
	of = make([]int, len(b.items))
	for i, it := range b.items {
		c := class{room: room{it.CPUs, it.Mem, it.GPUs}}
		if stock := g.holders(it.job, it.task, it.Size); stock.large {
			c.holders = "at " + strings.Join(slices.Sorted(slices.Values(stock.holders)), " ")
		}
		if len(it.job.Spec.Require) > 0 || it.job.Spec.MinReliability > 0 || g.model(it.job).Partial() {
			c.job = it.job.ID
		}
		if len(it.job.Avoids(it.task)) > 0 {
			c.job, c.task = it.job.ID, it.task
		}
		at, found := index[c]
		if !found {
			at, index[c], firsts = len(firsts), len(firsts), append(firsts, it)
		}
		of[i] = at
	}
	return firsts, of
}

// interleave lets the classes take turns. The seeds place equal tasks in order, and
// would otherwise spill one node's inputs onto others before they came to theirs.
func (b *batch) interleave(g *grid) {
	firsts, of := b.classes(g)
	if len(firsts) < 2 {
		return
	}
	var turns [][]item
	taken := make([]int, len(firsts))
	for i, it := range b.items {
		if taken[of[i]] == len(turns) {
			turns = append(turns, nil)
		}
		turns[taken[of[i]]] = append(turns[taken[of[i]]], it)
		taken[of[i]]++
	}
	b.items = slices.Concat(turns...)
}

// pickSlots returns the processors of a batch, in the order its policy would
// use them. In a large grid it keeps only the first, and drops the tasks that
// none of those suits, which a later batch takes.
func (s *Scheduler) pickSlots(g *grid, b *batch) []slot {
	total, limit := 0, maxProcessors
	for _, o := range b.nodes {
		total += o.slots
	}
	if total > maxProcessors {
		b.items = b.items[:min(len(b.items), maxProcessors)]
		limit = min(choices*len(b.items), limit)
	}
	firsts, _ := b.classes(g)
	typical := b.items[len(b.items)/2].work
	timed := b.policy != job.PolicyFCFS && b.policy != job.PolicyRoundRobin && b.policy != job.PolicyCPU
	best, turn := ranking{limit: limit}, total-s.turn%total
	for _, o := range b.nodes {
		turn += o.slots
		if timed && !best.wants(b.earliest(g, o)+typical/o.speed) ||
			!slices.ContainsFunc(firsts, func(it item) bool { return it.job.Admits(o.Node, it.task, it.Needs) }) {
			continue
		}
		for i, at := range b.ready(g, o) {
			p := slot{outlook: o, index: i, ready: at}
			switch {
			case timed:
				p.rank = at + typical/o.speed
			case b.policy == job.PolicyCPU:
				p.rank = float64(p.tasks())
			case b.policy == job.PolicyRoundRobin:
				p.rank = float64((turn - o.slots + i) % total)
			}
			best.add(p)
		}
	}
	b.items = slices.DeleteFunc(b.items, func(it item) bool {
		return !slices.ContainsFunc(best.slots, func(p slot) bool { return it.job.Admits(p.Node, it.task, it.Needs) })
	})
	if b.policy == job.PolicyRoundRobin {
		s.turn = (s.turn + int(best.slots[(len(b.items)-1)%len(best.slots)].rank) + 1) % total
	}
	return best.slots
}

// ranking keeps the slots of the lowest rank, in order. Of equals, the earlier stays.
type ranking struct {
	slots []slot
	limit int
}

func (r *ranking) wants(rank float64) bool {
	return len(r.slots) < r.limit || rank < r.slots[r.limit-1].rank
}

func (r *ranking) add(p slot) {
	if r.wants(p.rank) {
		at := sort.Search(len(r.slots), func(i int) bool { return r.slots[i].rank > p.rank })
		r.slots = slices.Insert(r.slots[:min(len(r.slots), r.limit-1)], at, p)
	}
}

// earliest returns a cheap bound below ready.
func (b *batch) earliest(g *grid, o *outlook) float64 {
	if b.outranks(o) || b.preempts {
		return 0
	}
	return max(seconds(o.fullUntil.Sub(g.Now)), 0)
}

func (b *batch) outranks(o *outlook) bool { return o.queued > 0 && b.items[0].Priority > o.lowest }

// ready returns when each slot of a node could begin on the batch. Queued
// attempts of a lower priority do not delay it, and other jobs only take turns with it.
func (b *batch) ready(g *grid, o *outlook) timeline {
	if b.policy == job.PolicyFCFS {
		return g.timeline(o.idle)
	}
	priority := b.items[0].Priority
	yields := func(a *ledger.Attempt) bool {
		return b.preempts && a.Priority <= priority && cmp.Or(a.Deadline, never) > b.due && !slices.Contains(b.jobs, a.Owner())
	}
	t := g.runningBut(o, func(a *ledger.Attempt) bool { return o.Pool == "" && yields(a) })
	turns := (len(b.items) + len(b.nodes) - 1) / len(b.nodes)
	taken := map[*ledger.Job]int{}
	var owner *ledger.Job
	// general says that no batch of this priority would be ready sooner.
	own, general := false, !b.preempts
	for _, a := range o.Queue {
		if !o.waits(a) || a.Priority < priority || yields(a) {
			continue
		}
		if a.Owner() != owner {
			owner, own = a.Owner(), slices.Contains(b.jobs, a.Owner())
		}
		if a.Priority == priority && !a.Urgent && owner.Total > 1 {
			if taken[owner]++; !own && taken[owner] > turns {
				continue
			}
			general = general && taken[owner] == 1
		}
		t.add(o.occupies(a), g.remaining(o, a))
	}
	if general && (o.queued == 0 || priority == o.lowest) {
		o.fullUntil = g.Now.Add(duration(t[0]))
	}
	return t
}

// sketch states a batch as a problem. A task that takes several slots counts as
// that much longer on one.
func (b *batch) sketch(g *grid, slots []slot) *sketch {
	firsts, of := b.classes(g)
	k, large := &sketch{Class: of}, false
	for _, p := range slots {
		k.Ready = append(k.Ready, p.ready)
	}
	for _, it := range firsts {
		pace, lag := make([]float64, len(slots)), make([]float64, len(slots))
		m, stock := g.model(it.job), g.holders(it.job, it.task, it.Size)
		for i, p := range slots {
			if pace[i] = math.Inf(1); it.job.Admits(p.Node, it.task, it.Needs) {
				pace[i], lag[i] = float64(p.width(&it.Needs))/p.rate(m), g.lag(p.outlook, stock)
				if b.policy == job.PolicyGA {
					pace[i] = mul(pace[i], p.risk())
				}
			}
		}
		k.Pace, k.Lag, large = append(k.Pace, pace), append(k.Lag, lag), large || stock.large
	}
	if !large {
		k.Lag = nil
	}
	timed := slices.ContainsFunc(b.items, func(it item) bool { return it.Deadline != 0 })
	for _, it := range b.items {
		if k.Work = append(k.Work, it.work); large {
			k.Bytes = append(k.Bytes, float64(it.Size))
		}
		switch {
		case it.Deadline != 0:
			k.Deadlines = append(k.Deadlines, seconds(it.Deadline.Sub(g.Now)))
		case timed:
			k.Deadlines = append(k.Deadlines, math.Inf(1))
		}
	}
	return k
}
