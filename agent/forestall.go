package agent

import (
	"slices"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
)

const (
	// maxForestalled bounds the queued attempts of a grid whose end is worked out.
	maxForestalled = 2048
	// These are parts of the time to that end: between two looks, within which a task
	// is about to start, and that a move must gain besides twice its cost.
	lookEvery, soon, leastGain = 0.02, 0.25, 0.05
	// A gain of under noiseSeconds counts only on a node that is believed noiseTimes slower than it says.
	noiseTimes, noiseSeconds = 6, 5
	// surelySpread is the spread of run times that calls for no margin.
	surelySpread = 0.15
)

type taskID struct {
	job  ledger.JobID
	task int
}

// forestall moves a task that is about to start where it would end after all
// the rest. Once it has started, it cannot be moved. It goes to the front of a
// faster node, whose short tasks then come back by way of [Scheduler.shift].
// That may move the task itself back, so none is forestalled twice.
func (s *Scheduler) forestall(g *grid) {
	if s.cfg.Rebalancer != RebalanceNetwork || g.queued > maxForestalled || len(g.Ledger.Backlog()) > 0 {
		return
	}
	if g.Now < s.foreseen {
		g.wakeAt(s.foreseen)
		return
	}
	end := g.balancedEnd()
	s.foreseen = g.Now.Add(duration(max(end*lookEvery, recheck)))
	g.wakeAt(s.foreseen)
	var worst move
	var hosts []taker
	most := mul(2, s.cfg.MoveCost.Seconds()) + max(mul(end, leastGain), lowWater)
	for _, o := range g.nodes {
		i := slices.IndexFunc(o.Queue, o.waits)
		if i < 0 || g.Now < s.deaf[o.ID] {
			continue
		}
		a := o.Queue[i]
		j, start := a.Owner(), g.running(o)[o.occupies(a)-1]
		spread := g.model(j).Spread(&a.Needs)
		if a.Front || a.Offered || s.forestalled[taskID{a.Job, a.Task}] || j.Policy() != job.PolicyGA || start > end*soon && spread < vague && !o.hidden() {
			continue
		}
		length := mul(g.length(o, j, &a.Needs), o.risk())
		// The job ends with its last task, so an overrun costs more than an early end gains.
		doubt := 1 + mul(2, g.network.Volatility(length)+max(spread-surelySpread, 0))
		here := start + mul(length, doubt)
		if noisy := here-end < noiseSeconds && o.capacity*noiseTimes > o.load.Share; noisy || here-end <= most {
			continue
		}
		if hosts == nil {
			hosts = g.fronts(slices.DeleteFunc(slices.Clone(g.nodes), (*outlook).hasDeadlines))
		}
		if to, from, there := g.soonest(hosts, j, a.Task, a.Needs); to != nil {
			there = from + mul(there-from, doubt)
			if gain := here - max(there, end); gain > most {
				most, worst = gain, move{attempt: a.ID, from: o.ID, to: g.placement(to, j, a.Task, a.Needs, from)}
			}
		}
	}
	if worst.to.Front = true; worst.attempt != 0 {
		if len(s.forestalled) >= maxForestalled {
			clear(s.forestalled)
		}
		s.forestalled[taskID{worst.to.Job, worst.to.Task}] = true
		s.moves, s.foreseen = append(s.moves, worst), 0
	}
}

func (o *outlook) hasDeadlines() bool {
	return slices.ContainsFunc(o.Queue, func(a *ledger.Attempt) bool { return a.Deadline != 0 })
}

// balancedEnd returns when the grid would be through what it holds, if that could be divided at will.
func (g *grid) balancedEnd() float64 {
	work, capacity := 0.0, 0.0
	for _, o := range g.nodes {
		for _, a := range o.Queue {
			if !o.suspended(a) {
				work += mul(g.remaining(o, a), o.speed*float64(o.occupies(a)))
			}
		}
		capacity += o.speed * float64(o.slots) / o.risk()
	}
	return work / capacity
}
