// Package beacon lets goroutines wait for something to change.
package beacon

import (
	"context"
	"sync"
	"time"
)

// Beacon wakes all who wait on it. The zero value is ready.
type Beacon struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Fire closes. Take it before looking at
// the state that it stands for, and no change is missed.
func (b *Beacon) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Fire announces a change.
func (b *Beacon) Fire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// Wait returns when changed is ready or the time has passed, and reports
// whether ctx is still alive. With a nil channel it simply sleeps.
func Wait(ctx context.Context, changed <-chan struct{}, atMost time.Duration) bool {
	timer := time.NewTimer(atMost)
	defer timer.Stop()
	select {
	case <-changed:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Poke leaves a wake-up in a channel of capacity 1, unless one is there.
func Poke(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
