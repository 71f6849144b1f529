package ledger

import (
	"slices"

	"github.com/sinope-grid/sinope/broker/job"
)

// Outcome is how an attempt ended.
type Outcome struct {
	Attempt  AttemptID `msgpack:"attempt"`
	Node     string    `msgpack:"node,omitempty"`
	Started  job.Time  `msgpack:"started"`
	Finished job.Time  `msgpack:"finished"`
	ExitCode int       `msgpack:"exit,omitempty"`
	// Reason says what went wrong, and is empty after a success.
	Reason string `msgpack:"reason,omitempty"`
	// Lost says that the ledger ended the attempt, without word from its node.
	Lost bool `msgpack:"lost,omitempty"`

	Stdout  job.Ref    `msgpack:"stdout,omitempty"`
	Stderr  job.Ref    `msgpack:"stderr,omitempty"`
	Outputs []job.File `msgpack:"outputs,omitempty"`
	// Manifest holds the list of outputs when it is too long for Outputs, and
	// Listed names the blobs that it refers to.
	Manifest job.Ref    `msgpack:"manifest,omitempty"`
	Listed   []job.Hash `msgpack:"listed,omitempty"`

	// Digest sums up stdout and the outputs, if the job compares results.
	Digest job.Hash `msgpack:"digest,omitempty"`

	PeakMem job.Size     `msgpack:"mem,omitempty"`
	CPUTime job.Duration `msgpack:"cpu,omitempty"`
	// Staging is the time spent on inputs, before Started.
	Staging job.Duration `msgpack:"staging,omitempty"`
}

// Blobs lists the blobs that hold what the attempt left, perhaps repeatedly.
func (o *Outcome) Blobs() []job.Hash {
	var blobs []job.Hash
	add := func(r job.Ref) {
		if r.Size > 0 {
			blobs = append(blobs, r.Blob)
		}
	}
	add(o.Stdout)
	add(o.Stderr)
	add(o.Manifest)
	for _, f := range o.Outputs {
		add(f.Content)
	}
	return append(blobs, o.Listed...)
}

// Start says when an attempt began.
type Start struct {
	Attempt AttemptID `msgpack:"attempt"`
	Time    job.Time  `msgpack:"time"`
}

// Report is a batch of news from one node. What it says of an attempt that is
// no longer that node's is ignored, so a report may be repeated.
type Report struct {
	Node     string    `msgpack:"node,omitempty"`
	Starts   []Start   `msgpack:"starts,omitempty"`
	Outcomes []Outcome `msgpack:"outcomes,omitempty"`
	// Copies says where the blobs of Outcomes are stored.
	Copies []Copy `msgpack:"copies,omitempty"`
	// Returned lists attempts that the node hands back unstarted.
	Returned []AttemptID `msgpack:"returned,omitempty"`
}

// Empty reports whether r has nothing to commit.
func (r *Report) Empty() bool { return len(r.Starts)+len(r.Outcomes)+len(r.Returned) == 0 }

func (l *Ledger) report(c *Report) Effect {
	own := func(id AttemptID) (*Job, *Attempt) {
		if a := l.attempts[id]; a != nil && a.Node == c.Node {
			return a.owner, a
		}
		return nil, nil
	}
	for _, s := range c.Starts {
		if j, a := own(s.Attempt); a != nil {
			l.start(j, a, s.Time)
		}
	}
	for _, o := range c.Outcomes {
		if j, a := own(o.Attempt); a != nil {
			l.keepCopies(j, &o, c.Copies)
			l.conclude(j, a, o)
		}
	}
	for _, id := range c.Returned {
		if j, a := own(id); a != nil && a.Started == 0 {
			l.detach(j, a)
		}
	}
	return Effect{}
}

func (l *Ledger) start(j *Job, a *Attempt, at job.Time) {
	if a.Started != 0 {
		return
	}
	t := j.open[a.Task]
	j.tally(t, -1)
	a.Started = min(max(at, 1), l.now) // by a clock that is ahead, it would never seem to overrun
	j.tally(t, +1)
	t.Latest = *a
	l.withdraw(j, t)
	if j.Started == 0 || a.Started < j.Started {
		j.Started = a.Started
	}
	l.touchNode(l.nodeByID[a.Node])
}

func (l *Ledger) keepCopies(j *Job, o *Outcome, copies []Copy) {
	for _, h := range slices.Compact(o.Blobs()) {
		j.Stores = true
		if i := slices.IndexFunc(copies, func(c Copy) bool { return c.Blob == h }); i >= 0 {
			l.keep(copies[i], j.Key, false)
		}
	}
}

// conclude accepts the first success of a task, and decides what follows a failure.
func (l *Ledger) conclude(j *Job, a *Attempt, o Outcome) {
	l.start(j, a, o.Started)
	n := l.nodeByID[a.Node]
	o.Node, o.Lost = n.ID, false
	t := l.detach(j, a)
	t.remember(o)
	if o.Reason != "" {
		t.FailedOn = append(slices.Clip(t.FailedOn), n.ID)
	} else {
		n.Done++
		j.sample(a, &o, n.Speed)
		if l.verified(j, t, &o) {
			l.blame(t, n)
			t.Latest = *a
			l.finish(j, t, Done)
			return
		}
	}
	l.failIfSpent(j, t)
}

// blame counts a task's failures against their nodes, now that it has succeeded
// elsewhere. A task that fails everywhere costs no node anything.
func (l *Ledger) blame(t *Task, succeeded *Node) {
	for _, id := range t.FailedOn {
		if id != succeeded.ID {
			l.nodeByID[id].Failed++
		}
	}
}

func (j *Job) sample(a *Attempt, o *Outcome, speed int) {
	s := &j.Unestimated
	if a.Estimate > 0 {
		s = &j.Estimated
	}
	s.Tasks++
	s.WorkMicros += max(int64(o.Finished-o.Started)+o.Staging.Std().Microseconds(), 0) * int64(speed) / SpeedUnit
	s.GuessMicros += a.Estimate.Std().Microseconds()
}
