package ga

import "slices"

// One step looks at no more than so many tasks of a processor, and options of
// a task.
const (
	stepResidents = 32
	stepOptions   = 8
)

// A move sends a task to another processor, and may send one of that
// processor's tasks on: back, which makes a swap, or to a third.
type move struct {
	change      float64 // in the balancer's cost
	task, to    int     // task is -1 for no move
	ejected, on int     // ejected is -1 if none is
}

// bestMove returns the move off processor i that lowers the cost most. Each
// is judged in constant time.
func (b *balancer) bestMove(i int) move {
	from := &b.processors[i]
	best := move{change: -mul(rounding*b.record, from.penalty), task: -1}
	for _, t := range sample(from.residents, stepResidents, b.random) {
		left := from.overrun - t.time
		leftCost := from.cost(left)
		leaving := leftCost - from.cost(from.overrun) - t.waste
		for _, o := range sample(b.optionsOf(t.task), stepOptions, b.random) {
			j := o.processor
			if j == i {
				continue
			}
			to := &b.processors[j]
			arriving, overrun := leaving+o.waste-to.cost(to.overrun), to.overrun+o.time
			b.effort -= 4
			if change := arriving + to.cost(overrun); change < best.change {
				best = move{change, t.task, j, -1, 0}
			}
			residents := sample(to.residents, stepResidents, b.random)
			b.effort -= len(residents)
			for _, u := range residents {
				// Placing u can only add to this.
				ejecting := arriving + to.cost(overrun-u.time) - u.waste
				if ejecting >= best.change {
					continue
				}
				b.effort -= 4
				if change := ejecting + b.waste(u.task, i) + from.cost(left+b.time(u.task, i)) - leftCost; change < best.change {
					best = move{change, t.task, j, u.task, i}
				}
				options := b.optionsOf(u.task)
				if len(options) > stepOptions {
					continue // processors are alike here, and swaps do more for less
				}
				b.effort -= len(options)
				for _, next := range options {
					k, third := next.processor, &b.processors[next.processor]
					change := ejecting + next.waste + third.cost(third.overrun+next.time) - third.cost(third.overrun)
					if change < best.change && k != i && k != j {
						best = move{change, t.task, j, u.task, k}
					}
				}
			}
		}
	}
	return best
}

// sample returns all of a short list, or a random stretch of n from a long one.
func sample[T resident | option](list []T, n int, r *random) []T {
	if len(list) <= n {
		return list
	}
	return list[r.stretch(len(list), n):][:n]
}

func (b *balancer) apply(m move) {
	b.shift(m.task, m.to)
	if m.ejected >= 0 {
		b.shift(m.ejected, m.on)
	}
}

func (b *balancer) shift(t, j int) {
	from, to := &b.processors[b.on[t]], &b.processors[j]
	at, last := slices.IndexFunc(from.residents, func(r resident) bool { return r.task == t }), len(from.residents)-1
	b.addTime(from, -from.residents[at].time)
	from.residents[at] = from.residents[last]
	from.residents = from.residents[:last]
	b.addTime(to, b.time(t, j))
	to.residents = append(to.residents, resident{t, b.time(t, j), b.waste(t, j)})
	b.on[t] = j
}

func (b *balancer) addTime(q *processor, time float64) {
	if q.overrun > q.bar {
		b.blocking--
	}
	if q.overrun += time; q.overrun > q.bar {
		b.blocking++
	}
}
