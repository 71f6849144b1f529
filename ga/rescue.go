package ga

import (
	"context"
	"slices"
)

// rescueEffort is how many queue entries a rescue may visit for each task.
const rescueEffort = 800

// A rescuer is the local search for deadlines. It moves and swaps tasks at
// random, and keeps each change that leaves the two queues no worse.
type rescuer struct {
	*sequencer
	random   *random
	scores   []score // of each processor's queue
	from, to []entry // the two queues on trial
}

func newRescuer(s *sequencer, r *random) *rescuer {
	return &rescuer{sequencer: s, random: r, scores: make([]score, s.Processors)}
}

// rescue changes a placement, and never for the worse.
func (r *rescuer) rescue(ctx context.Context, on []int) {
	r.fill(on)
	for j, queue := range r.queues {
		r.scores[j] = r.rate(queue, j)
	}
	r.visits = 0
	for tries := 1; r.visits < rescueEffort*r.Tasks; tries++ {
		if tries%64 == 0 && expired(ctx) {
			return
		}
		t, b := r.pickTask(on), r.random.below(r.Processors)
		r.visits += 8
		if a := on[t]; a != b && r.allowed(t, b) {
			r.visits += 16 + len(r.queues[a]) + len(r.queues[b])
			r.try(on, t, b)
		}
	}
}

// pickTask favours the tasks of the worst queues.
func (r *rescuer) pickTask(on []int) int {
	t, u := r.random.below(r.Tasks), r.random.below(r.Tasks)
	if r.scores[on[t]].better(r.scores[on[u]]) {
		return u
	}
	return t
}

// try moves task t to processor b, and mostly one of b's tasks back.
func (r *rescuer) try(on []int, t, b int) {
	a := on[t]
	r.from = slices.DeleteFunc(append(r.from[:0], r.queues[a]...), func(e entry) bool { return e.task == t })
	r.to = append(r.to[:0], r.queues[b]...)
	back := -1
	if i := r.random.below(len(r.to)*3/2 + 1); i < len(r.to) && r.allowed(r.to[i].task, a) {
		back = r.to[i].task
		r.to = slices.Delete(r.to, i, i+1)
		r.from = enqueue(r.from, r.entry(back, a))
	}
	r.to = enqueue(r.to, r.entry(t, b))
	fromScore, toScore := r.rate(r.from, a), r.rate(r.to, b)
	if together(r.scores[a], r.scores[b]).better(together(fromScore, toScore)) {
		return
	}
	r.queues[a], r.from = r.from, r.queues[a]
	r.queues[b], r.to = r.to, r.queues[b]
	r.scores[a], r.scores[b] = fromScore, toScore
	on[t] = b
	if back >= 0 {
		on[back] = a
	}
}

func (r *rescuer) rate(queue []entry, j int) score {
	if len(queue) == 0 {
		return score{}
	}
	s := score{span: r.ready(j)}
	_, s.delay = r.order(queue, s.span)
	for _, e := range queue {
		s.span += e.time
	}
	return s
}

func together(a, b score) score { return score{a.plus(b.delay), max(a.span, b.span)} }

func enqueue(queue []entry, e entry) []entry {
	at, _ := slices.BinarySearchFunc(queue, e, byUrgency)
	return slices.Insert(queue, at, e)
}
