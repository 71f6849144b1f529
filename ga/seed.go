package ga

import (
	"math"
	"slices"
)

// Seed returns the best of a few greedy schedules, each of which takes one
// pass over the times. An island that is not classic starts from them.
func Seed(p *Problem) Schedule {
	_, best := p.seeds(p.speeds())
	return best
}

// seeds returns each greedy placement, and the schedule of the best.
func (p *Problem) seeds(speeds []float64) ([][]int, Schedule) {
	var (
		placements [][]int
		best       []Gene
		bestScore  score
	)
	g, order, finish := newGreedy(p, speeds), newSequencer(p), make([]float64, p.Processors)
	try := func(on []int) {
		genes := order.genes(on)
		if s := p.run(genes, finish); placements == nil || s.better(bestScore) {
			best, bestScore = genes, s
		}
		placements = append(placements, on)
	}
	try(g.place(0))
	if !p.related(speeds) {
		try(g.place(thrift))
	}
	if bestScore.missed > 0 {
		try(g.placeByDeadline(g.byDeadline(-1), g.soonest))
	}
	if bestScore.missed > 0 {
		try(g.placeByDeadline(g.byDeadline(1), g.slowestOnTime))
	}
	return placements, p.schedule(best)
}

// thrift is how much later a greedy placement lets a task finish, for each
// unit of time that it saves by running on a processor that suits it.
const thrift = 8

// greedy places tasks one at a time.
type greedy struct {
	*Problem
	prices       []float64
	size         []float64 // each task's least priced time
	longestFirst []int
}

func newGreedy(p *Problem, prices []float64) greedy {
	g := greedy{Problem: p, prices: prices, size: make([]float64, p.Tasks)}
	for t := range g.size {
		g.size[t] = leastCost(p.row(t), prices)
	}
	g.longestFirst = p.taskNumbers()
	slices.SortFunc(g.longestFirst, func(a, b int) int { return orderBy(g.size[b], g.size[a], a-b) })
	return g
}

// place puts each task, longest first, where it finishes first. It counts the
// time wasted on an ill-suited processor the given number of times more.
func (g greedy) place(wasteWeight float64) []int {
	on, finish := make([]int, g.Tasks), g.readyTimes()
	for _, t := range g.longestFirst {
		on[t] = g.choose(t, finish, wasteWeight)
		finish[on[t]] += g.time(t, on[t])
	}
	return on
}

func (g greedy) choose(t int, finish []float64, wasteWeight float64) int {
	best, least := 0, math.Inf(1)
	for j, time := range g.row(t) {
		cost := finish[j] + time
		if wasteWeight > 0 && cost < least {
			cost += mul(wasteWeight, time-g.size[t]/g.prices[j])
		}
		if cost < least {
			best, least = j, cost
		}
	}
	return best
}

func (g greedy) soonest(t int, finish []float64) int { return g.choose(t, finish, 0) }

// slowestOnTime keeps the fast processors for the tasks that need them. If
// task t would be late everywhere, any processor may be returned.
func (g greedy) slowestOnTime(t int, finish []float64) int {
	best, lowest, deadline := 0, math.Inf(1), g.deadline(t)
	for j, time := range g.row(t) {
		if g.prices[j] < lowest && finish[j]+time <= deadline {
			best, lowest = j, g.prices[j]
		}
	}
	return best
}

// byDeadline returns the tasks that have deadlines, earliest first, and then
// by size times sign.
func (g greedy) byDeadline(sign float64) []int {
	tasks := slices.DeleteFunc(g.taskNumbers(), func(t int) bool { return !g.hasDeadline(t) })
	slices.SortFunc(tasks, func(a, b int) int {
		return orderBy(g.Deadlines[a], g.Deadlines[b], orderBy(sign*g.size[a], sign*g.size[b], a-b))
	})
	return tasks
}

// placeByDeadline puts each of the tasks where choose says, unless it would be
// late there. The late follow, shortest first, and then those with no deadline.
func (g greedy) placeByDeadline(tasks []int, choose func(t int, finish []float64) int) []int {
	on, finish := make([]int, g.Tasks), g.readyTimes()
	placed := make([]bool, g.Tasks)
	put := func(t, j int) {
		on[t], placed[t] = j, true
		finish[j] += g.time(t, j)
	}
	for _, t := range tasks {
		if j := choose(t, finish); finish[j]+g.time(t, j) <= g.deadline(t) {
			put(t, j)
		}
	}
	for _, t := range slices.Backward(g.longestFirst) {
		if !placed[t] && g.hasDeadline(t) {
			put(t, g.soonest(t, finish))
		}
	}
	for _, t := range g.longestFirst {
		if !placed[t] {
			put(t, g.soonest(t, finish))
		}
	}
	return on
}
