package ga

import (
	"context"
	"math"
)

const (
	// balanceEffort is how many moves a run may look at for each task. It
	// makes a run of 512 tasks take about 2 ms.
	balanceEffort = 1000

	// The aim lies this share of the way from the best span to the bound.
	ambition = 0.05

	// shedChance is how often a step starts from any processor at all.
	shedChance = 0.2

	// A penalty starts at its processor's price, and stays between these
	// multiples of it.
	minPenalty = 0.01
	maxPenalty = 128

	// While less than scarceRoom of the gap to the bound is left unwasted,
	// each doubling of one penalty lowers all by reliefRate/Processors.
	scarceRoom = 0.2
	reliefRate = 4
)

// A balancer is the local search for the makespan. It aims a little below the
// best so far, and lowers the sum of two costs: the waste of the placements,
// and a penalty on the time by which each processor overruns the aim. When no
// move helps a processor that overruns, its penalty doubles until one does, and
// so the search leaves a local optimum.
type balancer struct {
	neighbourhood
	on         []int // each task's processor
	processors []processor

	floor, record float64 // the span lies between these
	grain         float64 // the least gain that is possible, or 0
	blocking      int     // processors that keep this placement from being the run's best
	effort        int     // left in this run, in moves looked at
}

// A processor is the balancer's view of one.
type processor struct {
	overrun   float64 // finish time less aim; negative if there is room
	aim       float64
	bar       float64 // the overrun above which it is blocking
	penalty   float64 // for each unit of overrun
	residents []resident
}

// A resident is a task that has somewhere else to go.
type resident struct {
	task        int
	time, waste float64
}

// cost is the penalty at the given overrun.
func (q *processor) cost(overrun float64) float64 {
	// This is max(overrun, 0) without a branch, which would be a coin toss.
	bits := int64(math.Float64bits(overrun))
	return mul(q.penalty, math.Float64frombits(uint64(bits&^(bits>>63))))
}

func newBalancer(p *Problem, r *random) *balancer {
	return &balancer{
		neighbourhood: neighbourhood{Problem: p, random: r, size: make([]float64, p.Tasks)},
		on:            make([]int, p.Tasks),
		processors:    make([]processor, p.Processors),
	}
}

// shorten replaces a placement with the shortest that it finds from there.
// record is the best span that the island knows.
func (b *balancer) shorten(ctx context.Context, best []int, ground *groundwork, record float64) {
	b.floor, b.record, b.grain = ground.floor.span, record, ground.grain
	b.survey(ground.market, record)
	b.load(best)
	b.keep(best)
	b.effort = balanceEffort * b.Tasks
	for steps := 1; b.effort > 0; steps++ {
		if steps%16 == 0 && expired(ctx) {
			return
		}
		i := b.pickProcessor()
		if m := b.bestMove(i); m.task >= 0 {
			b.apply(m)
		} else if b.processors[i].overrun > 0 {
			b.penalise(i)
		}
		if b.blocking == 0 {
			b.keep(best)
		}
	}
}

func (b *balancer) load(on []int) {
	copy(b.on, on)
	for j := range b.processors {
		q := &b.processors[j]
		*q = processor{overrun: b.ready(j), penalty: b.prices[j], residents: q.residents[:0]}
	}
	for t, j := range on {
		q := &b.processors[j]
		q.overrun += b.time(t, j)
		if options := b.optionsOf(t); len(options) > 1 || len(options) == 1 && options[0].processor != j {
			q.residents = append(q.residents, resident{t, b.time(t, j), b.waste(t, j)})
		}
	}
}

// keep saves the placement as the run's best, and aims below it.
func (b *balancer) keep(best []int) {
	// Loads are running sums, so they drift by more than one rounding.
	const drift = 1000 * rounding
	copy(best, b.on)
	span := 0.0
	for j, q := range b.processors {
		if finish := q.aim + q.overrun; finish > mul(b.ready(j), 1+drift) {
			span = max(span, finish)
		}
	}
	b.record = min(b.record, span)
	aim := b.record - max(b.grain, mul(ambition, b.record-b.floor))
	b.blocking = 0
	for j := range b.processors {
		q := &b.processors[j]
		finish := q.aim + q.overrun
		q.aim = max(aim, b.ready(j))
		q.overrun = finish - q.aim
		q.bar = max(mul(span, 1-10*rounding), mul(b.ready(j), 1+drift)) - q.aim
		if q.overrun > q.bar {
			b.blocking++
		}
	}
	b.effort -= b.Processors
}

// pickProcessor mostly returns one that overruns. The others get a turn now
// and then to shed waste.
func (b *balancer) pickProcessor() int {
	i := b.random.below(b.Processors)
	b.effort -= 10
	if b.random.fraction() < shedChance {
		return i
	}
	for n := 2 * b.Processors; n > 0 && b.processors[i].overrun <= 0; n-- {
		i = b.random.below(b.Processors)
		b.effort--
	}
	return i
}

// penalise raises the penalty of processor i. High penalties buy balance with
// waste, so all are lowered when the waste leaves too little room under the aim.
func (b *balancer) penalise(i int) {
	b.processors[i].penalty *= 2
	room, capacity := 0.0, 0.0
	for j := range b.processors {
		room -= mul(b.processors[j].overrun, b.prices[j])
		capacity += b.prices[j]
	}
	b.effort -= b.Processors / 2
	var relief float64
	switch {
	case b.processors[i].penalty > mul(maxPenalty, b.prices[i]):
		relief = 2
	case room < mul(scarceRoom*capacity, b.record-b.floor):
		relief = 1 + reliefRate/float64(b.Processors)
	default:
		return
	}
	for j := range b.processors {
		b.processors[j].penalty = max(b.processors[j].penalty/relief, mul(minPenalty, b.prices[j]))
	}
}
