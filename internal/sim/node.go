package sim

import (
	"slices"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/link"
	"github.com/sinope-grid/sinope/internal/runqueue"
)

// node does on virtual time what exec.Executor does on a live grid.
type node struct {
	ledger.Profile
	run     *run
	uplink  *uplink
	session session
	// share is what other programs leave of each core.
	share float64
	// failing is the chance that an attempt fails.
	failing         float64
	failures, noise random
	// faults counts those that are in force, and breaks the links that were lost.
	faults [faultKinds]int
	breaks int
	linked bool

	queue    *runqueue.Queue
	attempts map[ledger.AttemptID]*attempt
	running  []*attempt // suspended or not
	wake     timer

	news     []*attempt
	due      timer
	reported job.Time

	// busy is the slot-seconds of the attempts that gave their tasks a result.
	busy float64
}

type phase int

const (
	queued phase = iota
	asking       // holds a slot, and waits for its start to be committed
	running
	finished
	returned // handed back unstarted
)

type attempt struct {
	ledger.Attempt
	phase           phase
	granted, posted bool
	// left is the work that remained at since, which is ahead while the input is on its way.
	left    float64
	since   job.Time
	end     timer
	outcome ledger.Outcome
}

func (a *attempt) gated() bool { return !a.granted && link.Gated(&a.Attempt, &a.Owner().Spec) }

func newNode(r *run, site *uplink, p ledger.Profile, failures random) *node {
	n := &node{
		Profile: p, run: r, uplink: site, share: 1, failures: failures, linked: true,
		queue: runqueue.New(p.CPUs, p.Mem), attempts: map[ledger.AttemptID]*attempt{},
	}
	n.due.do, n.wake.do = n.report, n.dispatch
	return n
}

func (n *node) apply(u update) {
	if n.uplink.unreachable {
		return
	}
	for _, assigned := range u.assign {
		if n.attempts[assigned.ID] == nil {
			a := &attempt{Attempt: assigned}
			n.attempts[a.ID] = a
			n.queue.Add(&a.Attempt)
		}
	}
	for _, id := range u.drop {
		if a := n.attempts[id]; a != nil {
			n.drop(a)
		}
	}
	for _, id := range u.recall {
		if a := n.attempts[id]; a != nil && a.phase == queued && !a.granted {
			n.queue.Remove(&a.Attempt)
			a.phase = returned
			n.post(a)
		}
	}
	for _, id := range u.grant {
		if a := n.attempts[id]; a != nil {
			switch a.granted = true; a.phase {
			case asking:
				n.begin(a)
			case returned: // its start, asked for on an earlier link, was committed first
				a.phase = queued
				n.queue.Add(&a.Attempt)
			}
		}
	}
	n.dispatch()
}

// drop forgets an attempt, and stops it if it runs.
func (n *node) drop(a *attempt) {
	switch a.phase {
	case queued:
		n.queue.Remove(&a.Attempt)
	case asking, running:
		n.release(a)
	}
	delete(n.attempts, a.ID)
}

func (n *node) release(a *attempt) {
	n.run.stop(&a.end)
	n.queue.Release(&a.Attempt)
	n.running = slices.DeleteFunc(n.running, func(other *attempt) bool { return other == a })
}

// dispatch gives free slots to the attempts that are next.
func (n *node) dispatch() {
	may := func(next *ledger.Attempt) bool { return n.linked || !n.attempts[next.ID].gated() }
	for {
		order, found := n.queue.Next(n.run.now, may)
		if !found {
			break
		}
		switch a := n.attempts[order.Attempt.ID]; order.Verb {
		case runqueue.Start:
			if a.phase, a.Started = asking, n.run.now; !a.gated() {
				n.begin(a)
			}
			n.post(a)
		case runqueue.Suspend:
			n.account(a)
			n.run.stop(&a.end)
			a.Paused.Attempt, a.Paused.Since = a.ID, n.run.now
			n.post(a)
		case runqueue.Resume:
			a.Paused.Since, a.Paused.Before = 0, a.Paused.Before+n.run.now.Sub(a.Paused.Since)
			if a.since = max(a.since, n.run.now); a.phase == running {
				n.expect(a)
			}
			n.post(a)
		}
	}
	if n.run.stop(&n.wake); n.queue.Wake() != 0 {
		n.run.reset(&n.wake, n.queue.Wake())
	}
}

func (n *node) begin(a *attempt) {
	l, t := n.run.leader, n.run.work(&a.Attempt)
	staging := n.uplink.transfer(n.run.now, t.input)
	if from, moved := l.moved[taskID{a.Job, a.Task}]; moved && from != n.ID || a.Copy {
		staging += job.Duration(l.config.MoveCost)
	}
	delete(l.moved, taskID{a.Job, a.Task})
	a.phase, a.left, a.since = running, t.work, n.run.now.Add(staging)
	a.outcome = ledger.Outcome{Attempt: a.ID, Started: a.since, Staging: staging, Transfer: staging}
	if chance := n.failing; chance > 0 && n.failures.fraction() < chance {
		if a.left = mul(a.left, n.failures.fraction()); chance == 1 {
			a.left = 0
		}
		a.left = max(a.left, mul(seconds(l.timeout), n.rate()))
		a.outcome.ExitCode, a.outcome.Reason = 1, "exit code 1"
	}
	n.run.began(n, a)
	n.running = append(n.running, a)
	a.end.do = func() {
		n.release(a)
		a.phase, a.outcome.Finished, a.outcome.Suspended = finished, n.run.now, a.Paused.Before
		n.post(a)
		n.dispatch()
	}
	n.expect(a)
}

// rate is the work that a task gets through in a second.
func (n *node) rate() float64 { return n.share * float64(n.Speed) / ledger.SpeedUnit }

func (n *node) expect(a *attempt) {
	if a.Paused.Since == 0 {
		n.run.reset(&a.end, a.since.Add(duration(a.left/n.rate())))
	}
}

// account takes the work that an attempt has done off what it has left.
func (n *node) account(a *attempt) {
	if now := n.run.now; a.since < now && a.Paused.Since == 0 {
		a.left, a.since = max(a.left-mul(n.rate(), seconds(now.Sub(a.since))), 0), now
	}
}
