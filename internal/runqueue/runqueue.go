// Package runqueue decides which of a node's attempts starts next. It is pure,
// so real and simulated nodes share it.
//
// Each job's attempts start in the order of its schedule. Between jobs the
// higher priority goes first, then a job that would otherwise miss a deadline,
// and the rest take turns.
package runqueue

import (
	"cmp"
	"slices"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
)

// Queue holds the attempts of one node, and counts its free slots and memory.
type Queue struct {
	cpus, freeCPUs int
	mem, freeMem   job.Size
	lanes          []*lane // oldest first
	turn           uint64
}

// lane holds the attempts of one job that have one priority.
type lane struct {
	job      ledger.JobID
	priority int
	waiting  []*ledger.Attempt
	urgent   int    // how many of waiting are
	running  int    // slots
	served   uint64 // the turn of its latest start
}

// New returns the empty queue of a node of that size.
func New(cpus int, mem job.Size) *Queue {
	return &Queue{cpus: cpus, freeCPUs: cpus, mem: mem, freeMem: mem}
}

func (q *Queue) lane(a *ledger.Attempt) *lane {
	for _, l := range q.lanes {
		if l.job == a.Job && l.priority == a.Priority {
			return l
		}
	}
	l := &lane{job: a.Job, priority: a.Priority}
	q.lanes = append(q.lanes, l)
	return l
}

// Add queues an attempt behind those of its job.
func (q *Queue) Add(a *ledger.Attempt) {
	l := q.lane(a)
	l.waiting = append(l.waiting, a)
	if a.Urgent {
		l.urgent++
	}
}

// Remove takes out an attempt that has not been taken, and reports whether it was there.
func (q *Queue) Remove(a *ledger.Attempt) bool {
	l := q.lane(a)
	defer q.tidy(l)
	i := slices.Index(l.waiting, a)
	if i >= 0 {
		l.remove(i)
	}
	return i >= 0
}

func (l *lane) remove(i int) {
	if l.waiting[i].Urgent {
		l.urgent--
	}
	if i == 0 {
		l.waiting[0], l.waiting = nil, l.waiting[1:]
	} else {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
}

func (q *Queue) tidy(l *lane) {
	if len(l.waiting) == 0 && l.running == 0 {
		q.lanes = slices.DeleteFunc(q.lanes, func(other *lane) bool { return other == l })
	}
}

// Take gives slots and memory to the next attempt that may start, and returns
// it. If that one does not fit yet, it returns nil: free slots are kept for it,
// so that a wide task is not starved by narrow ones.
func (q *Queue) Take(may func(*ledger.Attempt) bool) *ledger.Attempt {
	if q.freeCPUs <= 0 {
		return nil
	}
	var next *lane
	at := -1
	for _, l := range q.lanes {
		if next != nil && l.compare(next) >= 0 {
			continue
		}
		if i := slices.IndexFunc(l.waiting, may); i >= 0 {
			next, at = l, i
		}
	}
	if next == nil {
		return nil
	}
	a := next.waiting[at]
	cpus, mem := q.size(a)
	if cpus > q.freeCPUs || mem > q.freeMem {
		return nil
	}
	next.remove(at)
	q.turn++
	q.freeCPUs, q.freeMem = q.freeCPUs-cpus, q.freeMem-mem
	next.running, next.served = next.running+cpus, q.turn
	return a
}

func (l *lane) compare(other *lane) int {
	return cmp.Or(
		cmp.Compare(other.priority, l.priority),
		cmp.Compare(min(other.urgent, 1), min(l.urgent, 1)),
		cmp.Compare(l.running, other.running),
		cmp.Compare(l.served, other.served))
}

// Release frees what Take gave to an attempt.
func (q *Queue) Release(a *ledger.Attempt) {
	cpus, mem := q.size(a)
	q.freeCPUs, q.freeMem = q.freeCPUs+cpus, q.freeMem+mem
	l := q.lane(a)
	l.running -= cpus
	q.tidy(l)
}

func (q *Queue) size(a *ledger.Attempt) (cpus int, mem job.Size) {
	if a.Alone {
		return q.cpus, q.mem
	}
	return min(max(a.CPUs, 1), q.cpus), min(a.Mem, q.mem)
}

// Waiting returns the number of attempts that have not been taken.
func (q *Queue) Waiting() (n int) {
	for _, l := range q.lanes {
		n += len(l.waiting)
	}
	return n
}
