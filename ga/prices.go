package ga

import (
	"context"
	"math"
	"slices"
)

const (
	// minPrice keeps every price positive, so that a forbidden placement
	// always costs +Inf. The highest price is about 1.
	minPrice = 1e-12

	// A market trades in stages, and halves its blur after each.
	firstBlur    = 0.5
	marketStages = 10
	stageSteps   = 30

	// A step moves a price by priceStep of the blur at most, plus momentum
	// times its last move.
	priceStep = 0.75
	momentum  = 0.85
)

// speeds estimates how fast each processor is, from 0 to 1. If processors
// differ only by a factor, these are the best prices there are.
func (p *Problem) speeds() []float64 {
	speeds, spent := make([]float64, p.Processors), make([]float64, p.Processors)
	for t := range p.Tasks {
		row, least := p.row(t), math.Inf(1)
		for _, time := range row {
			if time < least {
				least = time
			}
		}
		for j, time := range row {
			if time <= maxTime {
				speeds[j] += least
				spent[j] += time
			}
		}
	}
	for j := range speeds {
		if spent[j] > 0 {
			speeds[j] /= spent[j]
		}
		speeds[j] = max(speeds[j], minPrice)
	}
	return speeds
}

// related reports whether each task costs the same on every processor.
func (p *Problem) related(prices []float64) bool {
	for t := range p.Tasks {
		row := p.row(t)
		first := mul(row[0], prices[0])
		for j, time := range row {
			if time > maxTime || math.Abs(mul(time, prices[j])-first) > mul(1e-6, first) {
				return false
			}
		}
	}
	return true
}

// A market finds a price for each processor's time at which the tasks, each
// going where it costs least, load all processors equally. Those prices solve
// the dual of the linear relaxation.
//
// A task spreads itself over the processors that cost within a factor of
// 1+blur of its cheapest. Demand is then smooth in the prices, and they
// converge even where many processors are alike.
type market struct {
	*Problem
	prices []float64 // the best so far
	bound  float64   // what they prove

	step         int
	blur         float64
	trial, drift []float64
	listed       []float64 // the prices when the offers were listed
	demand       []float64
	offers       []offer // task by task, those worth a look in this stage
	ends         []int   // where each task's offers end
	shares       []float64
}

// An offer is a processor for a task.
type offer struct {
	processor int
	time      float64
}

func newMarket(p *Problem, speeds []float64) *market {
	m := &market{
		Problem: p, prices: speeds, bound: p.pricedBound(speeds),
		blur: firstBlur, trial: slices.Clone(speeds), drift: make([]float64, p.Processors),
		demand: make([]float64, p.Processors), shares: make([]float64, p.Processors),
	}
	if p.related(speeds) {
		m.step = marketStages * stageSteps
	}
	return m
}

func (m *market) settled() bool { return m.step == marketStages*stageSteps }

// settle trades until the prices have settled, about the given number of
// offers have been weighed, or ctx ends.
func (m *market) settle(ctx context.Context, effort int) {
	for ; effort > 0 && !m.settled() && !expired(ctx); effort -= len(m.offers) {
		if m.step%stageSteps == 0 || m.strayed() {
			m.shortlist()
		}
		m.adjust(m.weighDemand())
		if m.step++; m.step%stageSteps != 0 {
			continue
		}
		m.blur /= 2
		if bound := m.pricedBound(m.trial); bound > m.bound {
			m.prices, m.bound = slices.Clone(m.trial), bound
		}
	}
}

// leeway is the factor by which prices may move apart before the shortlist
// could lack an offer.
func (m *market) leeway() float64 { return 1.02 + m.blur }

func (m *market) strayed() bool {
	least, most := math.Inf(1), 0.0
	for j, price := range m.trial {
		least, most = min(least, price/m.listed[j]), max(most, price/m.listed[j])
	}
	return most > mul(least, m.leeway())
}

// shortlist drops the offers that only a large change of prices would revive.
func (m *market) shortlist() {
	m.listed = append(m.listed[:0], m.trial...)
	m.offers, m.ends = m.offers[:0], m.ends[:0]
	for t := range m.Tasks {
		row := m.row(t)
		limit := mul(leastCost(row, m.trial), mul(1+m.blur, m.leeway()))
		for j, time := range row {
			if mul(time, m.trial[j]) <= limit {
				m.offers = append(m.offers, offer{j, time})
			}
		}
		m.ends = append(m.ends, len(m.offers))
	}
}

// weighDemand fills m.demand with the time asked of each processor, and
// returns the priced sum.
func (m *market) weighDemand() float64 {
	clear(m.demand)
	start := 0
	for _, end := range m.ends {
		offers := m.offers[start:end]
		start = end
		if len(offers) == 1 {
			m.demand[offers[0].processor] += offers[0].time
			continue
		}
		shares, least := m.shares[:len(offers)], math.Inf(1)
		for i, o := range offers {
			shares[i] = mul(o.time, m.trial[o.processor])
			least = min(least, shares[i])
		}
		limit, total := mul(least, 1+m.blur), 0.0
		for i, cost := range shares {
			margin := max(0, limit-cost)
			shares[i] = mul(margin, margin)
			total += shares[i]
		}
		if total < 1e-300 {
			continue
		}
		scale := 1 / total
		for i, o := range offers {
			m.demand[o.processor] += mul(o.time, shares[i]*scale)
		}
	}
	work := 0.0
	for j, time := range m.demand {
		work += mul(time, m.trial[j])
	}
	return work
}

// adjust raises the price of each processor that is asked for more time than
// it has, and lowers the others.
func (m *market) adjust(work float64) {
	level := m.level(m.trial, work)
	for j, asked := range m.demand {
		supply := max(0, level-m.ready(j))
		excess := 0.0
		if asked+supply > 0 {
			excess = (asked - supply) / (asked + supply)
		}
		m.drift[j] = mul(momentum, m.drift[j]) + mul(priceStep*m.blur, excess)
		if m.drift[j] > 0 {
			m.trial[j] *= 1 + m.drift[j]
		} else {
			m.trial[j] /= 1 - m.drift[j]
		}
	}
	highest := slices.Max(m.trial)
	for j, price := range m.trial {
		m.trial[j] = max(price/highest, minPrice)
	}
}
