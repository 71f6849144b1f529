package exec

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
)

// valve tells an attempt's goroutine, and the command that it runs, to stop or go on.
type valve struct {
	shut atomic.Bool
	// orders holds the latest, unless that has been taken.
	orders chan bool
}

// set must not be called concurrently with itself.
func (v *valve) set(shut bool) {
	v.shut.Store(shut)
	select {
	case <-v.orders:
	default:
	}
	v.orders <- shut
}

// pass waits until the valve is open or ctx ends, and returns how long that took.
func (v *valve) pass(ctx context.Context) job.Duration {
	if !v.shut.Load() {
		return 0
	}
	began := time.Now()
	for v.shut.Load() && ctx.Err() == nil {
		select {
		case <-v.orders:
		case <-ctx.Done():
		}
	}
	return job.Duration(time.Since(began))
}

// hold suspends or resumes attempts on their user's word.
func (e *Executor) hold(ids []ledger.AttemptID, held bool) {
	for _, id := range ids {
		a := e.attempts[id]
		if a == nil || a.held == held {
			continue
		}
		if a.held = held; a.phase <= running && a.ended.IsZero() {
			e.queue.Hold(&a.Attempt, held)
			e.want(a, !held || a.phase != queued)
		}
	}
}

func (e *Executor) suspend(a *attempt) {
	a.pause.Since = a.now()
	a.valve.set(true)
	e.post(a)
}

func (e *Executor) resume(a *attempt) {
	a.pause.Since, a.pause.Before = 0, a.pause.Before+a.now().Sub(a.pause.Since)
	a.valve.set(false)
	e.post(a)
}
