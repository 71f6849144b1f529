// Package clock keeps the grid's time, which is the same on nodes whose own
// clocks differ.
package clock

import (
	"sync/atomic"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
)

// Tolerance is the largest difference between clocks that is left alone, since
// a message may take that long to arrive.
const Tolerance = job.Duration(2 * time.Second)

// Clock is this machine's clock, moved to agree with the leader's. A node that
// becomes leader keeps its correction, so time does not jump at an election.
// The zero value is ready.
type Clock struct {
	// Machine, if set before the first use, stands in for this machine's clock.
	Machine func() time.Time

	skew atomic.Int64
}

// Now returns the grid's time.
func (c *Clock) Now() job.Time {
	now := time.Now
	if c.Machine != nil {
		now = c.Machine
	}
	return job.TimeOf(now()).Add(c.Skew())
}

// Skew returns how far the grid's time is ahead of this machine's.
func (c *Clock) Skew() job.Duration { return job.Duration(c.skew.Load()) }

// Follow corrects the clock by a reading of the leader's that took at most
// delay to arrive, and reports whether it had to.
func (c *Clock) Follow(leader job.Time, delay time.Duration) bool {
	off := leader.Sub(c.Now())
	if off.Std().Abs() <= Tolerance.Std()+delay {
		return false
	}
	c.skew.Add(int64(off))
	return true
}
