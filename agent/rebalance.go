package agent

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
)

const (
	// moveCost is the least gain for which a task is moved.
	moveCost = 0.01
	// maxMisses is how many of a node's tasks are weighed in vain before it is left alone.
	maxMisses = 32
	// recallWait is how long a node has to answer a recall.
	recallWait = job.Duration(600 * time.Millisecond)
	// deafFor is how long a node that did not answer is not asked again.
	deafFor = job.Duration(2 * time.Second)
	// recheck is the least time between looks at a slot that was left idle.
	recheck = 0.2

	byRebalance = "rebalance"
)

// move is a recalled attempt, and where its task goes once it is handed back.
type move struct {
	attempt ledger.AttemptID
	from    string
	to      ledger.Placement
	asked   job.Time
}

// donor is a node with attempts queued, and when each is expected to end.
type donor struct {
	*outlook
	tail   []*ledger.Attempt
	ends   []float64
	misses int
}

// taker is a node that is about to run dry.
type taker struct {
	*outlook
	free timeline
}

// rebalance recalls the tails of the longest queues for nodes that are running
// dry. A task moves only if it then ends sooner, so none goes back and forth.
func (s *Scheduler) rebalance(g *grid) (d Decision) {
	if len(s.moves) > 0 {
		return Decision{Wake: s.moves[0].asked.Add(recallWait)}
	}
	if g.queued == 0 || s.cfg.NoRebalance {
		return d
	}
	takers, fastest := g.takers()
	if len(takers) == 0 {
		return d
	}
	donors, steady := s.donors(g, fastest)
	for len(donors) > 0 && len(s.moves) < ledger.MaxPlacements {
		from := slices.MaxFunc(donors, func(a, b *donor) int { return cmp.Compare(a.ends[len(a.ends)-1], b.ends[len(b.ends)-1]) })
		if !s.moveLast(g, from, takers) {
			from.misses++
		}
		if len(from.tail) == 0 || from.misses == maxMisses {
			donors = slices.DeleteFunc(donors, func(other *donor) bool { return other == from })
		}
	}
	for _, m := range s.moves {
		i := slices.IndexFunc(d.Recalls, func(r Recall) bool { return r.Node == m.from })
		if i < 0 {
			i, d.Recalls = len(d.Recalls), append(d.Recalls, Recall{Node: m.from})
		}
		d.Recalls[i].Attempts = append(d.Recalls[i].Attempts, m.attempt)
	}
	// A task that overruns changes the picture without any event.
	d.Wake = g.Now.Add(duration(max(recheck, steady)))
	if len(s.moves) > 0 {
		d.Wake = g.Now.Add(recallWait)
	}
	return d
}

// takers also returns the speed of the fastest.
func (g *grid) takers() (takers []taker, fastest float64) {
	takers = g.spare[:0]
	for _, o := range g.hungry {
		if o.idle == 0 && (o.queued > 0 || !o.emptyWithin(float64(o.CPUs)*lowWater, g.Now)) {
			continue
		}
		free := g.running(o)
		for _, a := range o.Queue {
			if a.Started == 0 {
				free.add(o.width(&a.Needs), o.remaining(a, g.Now))
			}
		}
		if free[0] < lowWater/2 {
			takers, fastest = append(takers, taker{o, free}), max(fastest, o.speed)
		}
	}
	g.spare = takers
	return takers, fastest
}

// donors lists the attempts that an idle slot of that speed would end sooner. It
// also says for how long overruns are unlikely to add to them.
func (s *Scheduler) donors(g *grid, speed float64) (donors []*donor, steady float64) {
	steady = math.Inf(1)
	for _, o := range g.nodes {
		if o.queued == 0 {
			continue
		}
		if until := s.deaf[o.ID]; g.Now < until {
			steady = min(steady, seconds(until.Sub(g.Now)))
			continue
		}
		from, free := donor{outlook: o}, g.running(o)
		for _, a := range o.Queue {
			if a.Started != 0 {
				continue
			}
			// One that starts at once is not waiting, whatever the ledger has heard.
			width, w := o.width(&a.Needs), work(a.Owner(), a.Estimate)
			waits := free[width-1] > 0
			end := free.add(width, w/o.speed)
			loss := w/speed - end
			if waits && loss < 0 {
				from.tail, from.ends = append(from.tail, a), append(from.ends, end)
			}
			steady = min(steady, max(loss, end/20))
		}
		if len(from.tail) > 0 {
			donors = append(donors, new(from))
		}
	}
	return donors, steady
}

// moveLast takes a donor's last attempt off its list, and gives it to the taker
// that would end it first, if that is a gain.
func (s *Scheduler) moveLast(g *grid, from *donor, takers []taker) bool {
	last := len(from.tail) - 1
	a, end := from.tail[last], from.ends[last]-moveCost
	from.tail, from.ends = from.tail[:last], from.ends[:last]
	j, w := a.Owner(), work(a.Owner(), a.Estimate)
	var to *taker
	for i := range takers {
		t := &takers[i]
		if there := t.free[t.width(&a.Needs)-1] + w/t.speed; there < end && t.ID != from.ID && j.Admits(t.Node, a.Task, a.Needs) {
			to, end = t, there
		}
	}
	if to == nil {
		return false
	}
	p := a.Placement
	p.Node, p.PlannedStart = to.ID, g.Now.Add(duration(end-w/to.speed))
	to.free.add(to.width(&a.Needs), w/to.speed)
	s.moves = append(s.moves, move{attempt: a.ID, from: from.ID, to: p, asked: g.Now})
	return true
}

// finishMoves places the tasks that have been handed back.
func (s *Scheduler) finishMoves(g *grid) *ledger.Plan {
	var plan *ledger.Plan
	s.moves = slices.DeleteFunc(s.moves, func(m move) bool {
		if a := g.Ledger.Attempt(m.attempt); a != nil {
			late := a.Started == 0 && g.Now >= m.asked.Add(recallWait)
			if late {
				s.deaf[m.from] = g.Now.Add(deafFor)
			}
			return late || a.Started != 0
		}
		if j := g.Ledger.Job(m.to.Job); j != nil && j.Placeable(m.to) {
			if plan == nil {
				plan = &ledger.Plan{Round: ledger.Round{Policy: policyOf(j), Jobs: []ledger.JobID{j.ID}, Winner: byRebalance}}
			}
			plan.Placements = append(plan.Placements, m.to)
		}
		return true
	})
	if plan != nil {
		// The tasks were taken last first, and run in the order they had.
		slices.Reverse(plan.Placements)
	}
	return plan
}
