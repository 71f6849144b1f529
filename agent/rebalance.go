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
	asked   job.Time // 0 until the recall has gone out
}

// donor is a node with attempts queued, and when each is expected to end.
type donor struct {
	*outlook
	tail   []*ledger.Attempt
	ends   []float64
	misses int
	// blocked says that a slot which seems free does not start one of them.
	blocked bool
}

// taker is a node that may be given another's attempts.
type taker struct {
	*outlook
	free timeline
}

// rebalance recalls the tails of the longest queues for nodes that are running
// dry, and the most pressing tasks for nodes that have none as pressing. A task
// moves only if it then ends sooner, so none goes back and forth.
func (s *Scheduler) rebalance(g *grid) (recalls []Recall) {
	if len(s.moves) == 0 && g.queued > 0 && s.cfg.Rebalancer != RebalanceOff {
		steady := math.Inf(1)
		if g.highest > g.lowest {
			steady = s.shift(g, g.outranked(), g.highest, overtakeGain)
		}
		if len(s.moves) == 0 {
			steady = min(steady, s.shift(g, g.dry(), g.lowest, 0))
		}
		if len(s.moves) == 0 {
			s.forestall(g)
		}
		if len(s.moves) == 0 && !math.IsInf(steady, 1) {
			// A task that overruns changes the picture without any event.
			g.wakeAt(g.Now.Add(duration(max(recheck, steady))))
		}
	}
	for k := range s.moves {
		m := &s.moves[k]
		if m.asked == 0 {
			i := slices.IndexFunc(recalls, func(r Recall) bool { return r.Node == m.from })
			if i < 0 {
				i, recalls = len(recalls), append(recalls, Recall{Node: m.from})
			}
			m.asked, recalls[i].Attempts = g.Now, append(recalls[i].Attempts, m.attempt)
		}
		g.wakeAt(m.asked.Add(recallWait))
	}
	return recalls
}

// dry lists the nodes that are about to have nothing for a slot.
func (g *grid) dry() []taker {
	g.takers = g.takers[:0]
	for _, o := range g.hungry {
		if g.Now < o.shunned {
			g.wakeAt(o.shunned)
			continue
		}
		if o.idle == 0 && (o.queued > 0 || !g.emptyWithin(o, float64(o.slots)*lowWater)) {
			continue
		}
		free := g.running(o)
		for _, a := range o.Queue {
			if o.waits(a) {
				free.add(o.occupies(a), g.remaining(o, a))
			}
		}
		if free[0] < lowWater/2 || o.idle > 0 {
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
	fastest := slices.MaxFunc(takers, func(a, b taker) int { return cmp.Compare(a.speed/a.risk(), b.speed/b.risk()) })
	donors, steady := s.donors(g, priority, fastest.outlook)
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

// feared returns the time by which a node is weighed for an attempt, failures included.
func (g *grid) feared(o *outlook, a *ledger.Attempt) float64 {
	length := mul(g.length(o, a.Owner(), &a.Needs), o.risk())
	if g.model(a.Owner()).Spread(&a.Needs) >= vague {
		return hedge * length
	}
	return length
}

// cost returns what it takes to bring an attempt to another node.
func (g *grid) cost(to *outlook, a *ledger.Attempt) float64 {
	return g.cfg.MoveCost.Seconds() + g.transfer(to, a.Owner(), a.Task, a.Size)
}

// donors lists the attempts of at least that priority that an idle slot of
// the fastest taker would end sooner.
func (s *Scheduler) donors(g *grid, priority int, fastest *outlook) (donors []*donor, steady float64) {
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
			if !o.waits(a) || a.Priority < priority {
				continue
			}
			start := free[o.occupies(a)-1]
			free.add(o.occupies(a), g.remaining(o, a))
			if start == 0 {
				// It starts at once, unless the ledger should have heard of that by now.
				if silence := g.silence(o, a); silence < lowWater {
					steady = min(steady, lowWater-silence)
				} else {
					start, from.blocked = silence, true
				}
			}
			end := start + g.feared(o, a)
			loss := g.feared(fastest, a) - end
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

// silence returns for how long an attempt has had a free slot, by the ledger, and not
// started. A cancelled task that is slow to die, for one, holds a slot unseen.
func (g *grid) silence(o *outlook, a *ledger.Attempt) float64 {
	return seconds(g.Now.Sub(max(a.Placed, o.Stirred)))
}

// moveLast takes a donor's last attempt off its list, and gives it to the taker
// that would end it first, if that gains enough.
func (s *Scheduler) moveLast(g *grid, from *donor, takers []taker, gain float64) bool {
	last := len(from.tail) - 1
	a, end := from.tail[last], mul(from.ends[last], 1-gain)
	from.tail, from.ends = from.tail[:last], from.ends[:last]
	j := a.Owner()
	var to *taker
	for i := range takers {
		t := &takers[i]
		if there := t.free[t.occupies(a)-1] + g.feared(t.outlook, a) + g.cost(t.outlook, a); there < end && t.ID != from.ID && j.Admits(t.Node, a.Task, a.Needs) &&
			(t.risk() <= from.risk() || !j.LastTry(a.Task)) {
			to, end = t, there
		}
	}
	if to == nil {
		return false
	}
	p := g.placement(to.outlook, j, a.Task, a.Needs, to.free[to.occupies(a)-1])
	p.Urgent, p.Offered, p.Copy = a.Urgent, a.Offered, a.Copy
	to.free.add(to.occupies(a), seconds(p.Expected)+s.cfg.MoveCost.Seconds())
	s.moves = append(s.moves, move{attempt: a.ID, from: from.ID, to: p})
	if from.blocked {
		from.shunned = g.Now.Add(recallWait)
	}
	return true
}

// finishMoves places the tasks that have been handed back.
func (s *Scheduler) finishMoves(g *grid) *ledger.Plan {
	var plan *ledger.Plan
	s.moves = slices.DeleteFunc(s.moves, func(m move) bool {
		if a := g.Ledger.Attempt(m.attempt); a != nil {
			late := a.Started == 0 && m.asked != 0 && g.Now >= m.asked.Add(recallWait)
			if late {
				s.deaf[m.from] = g.Now.Add(deafFor)
			}
			return late || a.Started != 0
		}
		if j := g.Ledger.Job(m.to.Job); j != nil && j.Placeable(m.to) {
			if plan == nil {
				plan = lone(j, byRebalance)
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
