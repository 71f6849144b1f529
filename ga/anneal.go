package ga

import (
	"context"
	"math"
)

var (
	tSteps  = 200.0
	tHot    = 0.3
	tCold   = 0.05
	tAim    = 0.7
	tReach  = 2.0
	tThrift = 0.5
	tChain  = 0.5
)

const annealStages = 16

// An annealer is the local search for the makespan.
type annealer struct {
	*Problem
	random *random

	reach   float64
	options []int32
	starts  []int32

	on      []int
	movable []int32
	members [][]int32
	slot    []int32
	procs   []processor
	bar     float64
	above   int
}

type processor struct {
	load, price, cap, bar, cost float64
}

func (q *processor) costAt(load float64) float64 {
	return mul(q.price, mul(tThrift, load)+max(0, load-q.cap))
}

func newAnnealer(p *Problem, r *random) *annealer {
	return &annealer{Problem: p, random: r, reach: -1, on: make([]int, p.Tasks), slot: make([]int32, p.Tasks),
		members: make([][]int32, p.Processors), procs: make([]processor, p.Processors)}
}

func (a *annealer) list(prices []float64, reach, record float64) {
	a.reach, a.options, a.starts = reach, a.options[:0], append(a.starts[:0], 0)
	for t := range a.Tasks {
		row := a.row(t)
		least := math.Inf(1)
		for j, time := range row {
			if a.ready(j)+time <= record {
				least = min(least, mul(time, prices[j]))
			}
		}
		for j, time := range row {
			if a.ready(j)+time <= record && mul(time, prices[j]) <= least+reach {
				a.options = append(a.options, int32(j))
			}
		}
		a.starts = append(a.starts, int32(len(a.options)))
	}
}

func (a *annealer) shorten(ctx context.Context, best []int, ground *groundwork, record float64) {
	prices := ground.market.prices
	gap := max(record-ground.market.bound, mul(record, rounding))
	unit := 0.0
	for _, price := range prices {
		unit += price
	}
	unit = mul(unit/float64(len(prices)), gap)
	if reach := mul(tReach, unit); a.reach < 0 || reach < mul(0.9, a.reach) || reach > a.reach {
		a.list(prices, reach, mul(record, 1+rounding))
	}
	aim := max(ground.floor.span, record-mul(1-tAim, record-ground.floor.span))
	copy(a.on, best)
	a.movable = a.movable[:0]
	for j := range a.procs {
		a.procs[j] = processor{load: a.ready(j), price: prices[j], cap: max(aim, a.ready(j))}
		a.members[j] = a.members[j][:0]
	}
	for t, j := range a.on {
		a.procs[j].load += a.time(t, j)
		if o := a.options[a.starts[t]:a.starts[t+1]]; len(o) > 1 || len(o) == 1 && int(o[0]) != j {
			a.movable = append(a.movable, int32(t))
			a.slot[t] = int32(len(a.members[j]))
			a.members[j] = append(a.members[j], int32(t))
		}
	}
	if len(a.movable) == 0 {
		return
	}
	for j := range a.procs {
		a.procs[j].cost = a.procs[j].costAt(a.procs[j].load)
	}
	a.keep(best)
	for stage := range annealStages {
		if expired(ctx) {
			return
		}
		heat := tHot + mul(tCold-tHot, float64(stage)/(annealStages-1))
		a.walk(best, mul(heat, unit), int(tSteps)*a.Tasks/annealStages)
	}
}

func (a *annealer) keep(best []int) {
	copy(best, a.on)
	span := 0.0
	for j := range a.procs {
		if load := a.procs[j].load; load > mul(a.ready(j), 1+1e-9) {
			span = max(span, load)
		}
	}
	a.above = 0
	for j := range a.procs {
		q := &a.procs[j]
		q.bar = max(mul(span, 1-1e-11), mul(a.ready(j), 1+1e-9))
		if q.load > q.bar {
			a.above++
		}
	}
}

func (a *annealer) option(t int32) int {
	start := a.starts[t]
	return int(a.options[int(start)+a.random.below(int(a.starts[t+1]-start))])
}

func (a *annealer) walk(best []int, heat float64, steps int) {
	r := a.random
	for range steps {
		t := a.movable[r.below(len(a.movable))]
		i, j := a.on[t], a.option(t)
		if i == j {
			continue
		}
		from, to := &a.procs[i], &a.procs[j]
		fromLoad, toLoad := from.load-a.time(int(t), i), to.load+a.time(int(t), j)
		allowed := from.cost + to.cost + mul(heat, r.halvings())
		if from.costAt(fromLoad)+to.costAt(toLoad) < allowed {
			a.move(t, j)
		} else if members := a.members[j]; len(members) > 0 {
			u := members[r.below(len(members))]
			toLoad -= a.time(int(u), j)
			if from.costAt(fromLoad+a.time(int(u), i))+to.costAt(toLoad) < allowed {
				a.move(t, j)
				a.move(u, i)
			} else if k := a.option(u); k != i && k != j && from.costAt(fromLoad)+to.costAt(toLoad)+a.procs[k].costAt(a.procs[k].load+a.time(int(u), k))-a.procs[k].cost < allowed {
				a.move(t, j)
				a.move(u, k)
			} else {
				continue
			}
		} else {
			continue
		}
		if a.above == 0 {
			a.keep(best)
		}
	}
}

func (a *annealer) move(t int32, j int) {
	i := a.on[t]
	members := a.members[i]
	last := members[len(members)-1]
	members[a.slot[t]], a.slot[last] = last, a.slot[t]
	a.members[i] = members[:len(members)-1]
	a.slot[t] = int32(len(a.members[j]))
	a.members[j] = append(a.members[j], t)
	a.on[t] = j
	a.add(i, -a.time(int(t), i))
	a.add(j, a.time(int(t), j))
}

func (a *annealer) add(j int, time float64) {
	q := &a.procs[j]
	if q.load > q.bar {
		a.above--
	}
	q.load += time
	q.cost = q.costAt(q.load)
	if q.load > q.bar {
		a.above++
	}
}
