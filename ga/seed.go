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
	g := newGreedy(p, speeds)
	placements := [][]int{g.place(g.longestFirst, 0)}
	if !p.related(speeds) {
		placements = append(placements, g.place(g.longestFirst, thrift))
	}
	if p.countDeadlines() > 0 {
		placements = append(placements, g.placeByDeadline(g.longestFirst), g.placeByDeadline(g.shortestFirst()))
	}
	var (
		best      []Gene
		bestScore score
	)
	order, finish := newSequencer(p), make([]float64, p.Processors)
	for i, on := range placements {
		genes := order.genes(on)
		if s := p.run(genes, finish); i == 0 || s.better(bestScore) {
			best, bestScore = genes, s
		}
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

func (g greedy) shortestFirst() []int { return g.tasksBy(g.size) }

// place puts each task in turn where it finishes first, counting the time
// wasted on an ill-suited processor the given number of times more.
func (g greedy) place(tasks []int, wasteWeight float64) []int {
	on, finish := make([]int, g.Tasks), g.readyTimes()
	for _, t := range tasks {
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

// placeByDeadline takes the tasks by deadline, and otherwise in the given
// order. A task that would be late waits until the others have had their
// chance, and those without a deadline come last.
func (g greedy) placeByDeadline(tasks []int) []int {
	tasks = slices.Clone(tasks)
	slices.SortStableFunc(tasks, func(a, b int) int { return orderBy(g.deadline(a), g.deadline(b), 0) })
	on, finish := make([]int, g.Tasks), g.readyTimes()
	placed := make([]bool, g.Tasks)
	put := func(t, j int) {
		on[t], placed[t] = j, true
		finish[j] += g.time(t, j)
	}
	for _, t := range tasks[:g.countDeadlines()] {
		if j := g.choose(t, finish, 0); finish[j]+g.time(t, j) <= g.deadline(t) {
			put(t, j)
		}
	}
	for _, t := range g.shortestFirst() {
		if !placed[t] && g.hasDeadline(t) {
			put(t, g.choose(t, finish, 0))
		}
	}
	for _, t := range g.longestFirst {
		if !placed[t] {
			put(t, g.choose(t, finish, 0))
		}
	}
	return on
}
