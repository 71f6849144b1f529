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
	share    float64
	failures random
	// faults counts those that are in force, and breaks the links that were lost.
	faults [faultKinds]int
	breaks int
	linked bool

	queue    *runqueue.Queue
	attempts map[ledger.AttemptID]*attempt
	running  []*attempt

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
	n.due.do = n.report
	return n
}

func (n *node) apply(u update) {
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
	for next := n.queue.Take(may); next != nil; next = n.queue.Take(may) {
		a := n.attempts[next.ID]
		if a.phase, a.Started = asking, n.run.now; !a.gated() {
			n.begin(a)
		}
		n.post(a)
	}
}

func (n *node) begin(a *attempt) {
	t := n.run.task(a.Job, a.Task)
	staging := n.uplink.transfer(n.run.now, t.input)
	a.phase, a.left, a.since = running, t.work, n.run.now.Add(staging)
	a.outcome = ledger.Outcome{Attempt: a.ID, Started: a.since, Staging: staging}
	if chance := n.uplink.taskFailures; chance > 0 && n.failures.fraction() < chance {
		a.left = mul(a.left, n.failures.fraction())
		a.outcome.ExitCode, a.outcome.Reason = 1, "exit code 1"
	}
	n.run.began(n, a)
	n.running = append(n.running, a)
	a.end.do = func() {
		n.release(a)
		a.phase, a.outcome.Finished = finished, n.run.now
		n.post(a)
		n.dispatch()
	}
	n.expect(a)
}

// rate is the work that a task gets through in a second.
func (n *node) rate() float64 { return n.share * float64(n.Speed) / ledger.SpeedUnit }

func (n *node) expect(a *attempt) { n.run.reset(&a.end, a.since.Add(duration(a.left/n.rate()))) }

// setShare changes the pace of the node's tasks from now on.
func (n *node) setShare(share float64) {
	now, before := n.run.now, n.rate()
	n.share = share
	for _, a := range n.running {
		if a.since < now {
			a.left, a.since = max(a.left-mul(before, seconds(now.Sub(a.since))), 0), now
		}
		n.expect(a)
	}
	n.carry(func() { n.run.leader.hearLoad(n) })
}
