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
	// hedge lengthens a task of unknown length when two nodes are weighed for it.
	// A long task on a slow node costs far more than a short one there gains.
	hedge = 2.0
	// overtakeGain is the share of its wait that a task must save to go ahead of
	// another node's queue, so that it does not follow every change of the outlook.
	overtakeGain = 0.2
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

// taker is a node that may be given another's attempts.
type taker struct {
	*outlook
	free timeline
}

// rebalance recalls the tails of the longest queues for nodes that are running
// dry, and the most pressing tasks for nodes that have none as pressing. A task
// moves only if it then ends sooner, so none goes back and forth.
func (s *Scheduler) rebalance(g *grid) (d Decision) {
	if len(s.moves) > 0 {
		return Decision{Wake: s.moves[0].asked.Add(recallWait)}
	}
	if g.queued == 0 || s.cfg.NoRebalance {
		return d
	}
	steady := math.Inf(1)
	if g.highest > g.lowest {
		steady = s.shift(g, g.outranked(), g.highest, overtakeGain)
	}
	if len(s.moves) == 0 {
		steady = min(steady, s.shift(g, g.dry(), g.lowest, 0))
	}
	for _, m := range s.moves {
		i := slices.IndexFunc(d.Recalls, func(r Recall) bool { return r.Node == m.from })
		if i < 0 {
			i, d.Recalls = len(d.Recalls), append(d.Recalls, Recall{Node: m.from})
		}
		d.Recalls[i].Attempts = append(d.Recalls[i].Attempts, m.attempt)
	}
	if len(s.moves) > 0 {
		d.Wake = g.Now.Add(recallWait)
	} else if !math.IsInf(steady, 1) {
		// A task that overruns changes the picture without any event.
		d.Wake = g.Now.Add(duration(max(recheck, steady)))
	}
	return d
}

// dry lists the nodes that are about to have nothing for a slot.
func (g *grid) dry() []taker {
	g.takers = g.takers[:0]
	for _, o := range g.hungry {
		if o.idle == 0 && (o.queued > 0 || !o.emptyWithin(float64(o.slots)*lowWater, g.Now)) {
			continue
		}
		free := g.running(o)
		for _, a := range o.Queue {
			if a.Started == 0 {
				free.add(o.occupies(a), o.remaining(a, g.Now))
			}
		}
		if free[0] < lowWater/2 {
			g.takers = append(g.takers, taker{o, free})
		}
	}
	return g.takers
}

// outranked lists the nodes where a task of the highest priority would be next.
func (g *grid) outranked() []taker {
	g.takers = g.takers[:0]
	for _, o := range g.nodes {
		if o.queued > 0 && o.highest < g.highest {
			g.takers = append(g.takers, taker{o, g.running(o)})
		}
	}
	return g.takers
}

// shift moves attempts of at least that priority to the takers, where that saves
// more than a share of their time. It returns for how long overruns are unlikely
// to make other moves worthwhile.
func (s *Scheduler) shift(g *grid, takers []taker, priority int, gain float64) (steady float64) {
	if len(takers) == 0 {
		return math.Inf(1)
	}
	fastest := slices.MaxFunc(takers, func(a, b taker) int { return cmp.Compare(a.speed, b.speed) })
	donors, steady := s.donors(g, priority, fastest.speed)
	for len(donors) > 0 && len(s.moves) < ledger.MaxPlacements {
		from := slices.MaxFunc(donors, func(a, b *donor) int { return cmp.Compare(a.ends[len(a.ends)-1], b.ends[len(b.ends)-1]) })
		if !s.moveLast(g, from, takers, gain) {
			from.misses++
		}
		if len(from.tail) == 0 || from.misses == maxMisses {
			donors = slices.DeleteFunc(donors, func(other *donor) bool { return other == from })
		}
	}
	return steady
}

// feared returns the work by which nodes are weighed for an attempt.
func feared(a *ledger.Attempt) float64 {
	if a.Estimate == 0 {
		return hedge * work(a.Owner(), 0)
	}
	return work(a.Owner(), a.Estimate)
}

// donors lists the attempts of at least that priority that an idle slot of that
// speed would end sooner.
func (s *Scheduler) donors(g *grid, priority int, speed float64) (donors []*donor, steady float64) {
	steady = math.Inf(1)
	for _, o := range g.nodes {
		if o.queued == 0 || o.highest < priority {
			continue
		}
		if until := s.deaf[o.ID]; g.Now < until {
			steady = min(steady, seconds(until.Sub(g.Now)))
			continue
		}
		from, free := donor{outlook: o}, g.running(o)
		for _, a := range o.byPriority() {
			if a.Started != 0 || a.Priority < priority {
				continue
			}
			start, w := free[o.occupies(a)-1], feared(a)
			free.add(o.occupies(a), o.remaining(a, g.Now))
			end := start + w/o.speed
			loss := w/speed - end
			// One that starts at once is not waiting, whatever the ledger has heard.
			if start > 0 && loss < 0 {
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
// that would end it first, if that gains enough.
func (s *Scheduler) moveLast(g *grid, from *donor, takers []taker, gain float64) bool {
	last := len(from.tail) - 1
	a, end := from.tail[last], mul(from.ends[last], 1-gain)-moveCost
	from.tail, from.ends = from.tail[:last], from.ends[:last]
	j, w := a.Owner(), feared(a)
	var to *taker
	for i := range takers {
		t := &takers[i]
		if there := t.free[t.occupies(a)-1] + w/t.speed; there < end && t.ID != from.ID && j.Admits(t.Node, a.Task, a.Needs) {
			to, end = t, there
		}
	}
	if to == nil {
		return false
	}
	p := a.Placement
	p.Node, p.PlannedStart = to.ID, g.Now.Add(duration(to.free[to.occupies(a)-1]))
	to.free.add(to.occupies(a), to.remaining(a, g.Now))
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
