package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/link"
)

// reportGap is the least time between an executor's reports while it has work queued.
const reportGap = job.Duration(100 * time.Millisecond)

// uplink joins a site to the leader. Inputs cross it one after another.
type uplink struct {
	*site
	free job.Time
	// added counts its nodes so far.
	added int
}

// transfer returns how long it is until an input has arrived.
func (u *uplink) transfer(now job.Time, size job.Size) job.Duration {
	if u.bandwidth == 0 || size == 0 {
		return 0
	}
	u.free = max(u.free, now).Add(duration(float64(size) / float64(u.bandwidth)))
	return u.free.Sub(now)
}

// update is a message from the leader to a node.
type update struct {
	assign              []ledger.Attempt
	drop, recall, grant []ledger.AttemptID
}

// session is the leader's end of a node's link.
type session struct {
	// granted has the attempts that the node was sent, and is nil once the link is lost.
	granted map[ledger.AttemptID]bool
	expiry  timer
}

// carry delivers a message after the link's latency, unless the link breaks first.
func (n *node) carry(deliver func()) {
	if breaks := n.breaks; n.linked {
		n.run.after(n.uplink.latency, func() {
			if n.breaks == breaks {
				deliver()
			}
		})
	}
}

func (n *node) send(u update) { n.carry(func() { n.apply(u) }) }

// admit opens a session with a node that has those attempts.
func (l *leader) admit(n *node, join *ledger.Join, holding []ledger.AttemptID) {
	l.run.stop(&n.session.expiry)
	n.session.granted = map[ledger.AttemptID]bool{}
	for _, id := range holding {
		n.session.granted[id] = false
	}
	known := l.ledger.Node(n.ID)
	if known == nil || !known.Live() {
		l.live++
	}
	if known == nil || !known.Live() || known.Boot != join.Profile.Boot {
		l.commit(ledger.Command{Join: join})
		for _, held := range join.Held {
			// What the node brings back may reopen a task that had failed.
			l.run.oldest = min(l.run.oldest, int(held.Attempt.Job)-1)
		}
	}
	l.hear(n, n.sample())
	l.feed(n)
}

// miss ends a session. The scheduler does not know until the lease has run out.
func (l *leader) miss(n *node) {
	if n.session.granted == nil {
		return
	}
	n.session.granted = nil
	n.session.expiry.do = func() {
		l.live--
		l.commit(ledger.Command{Expire: &ledger.Expire{Node: n.ID, Boot: l.ledger.Node(n.ID).Boot}})
	}
	l.run.reset(&n.session.expiry, l.run.now.Add(l.run.scenario.lease))
}

// feed keeps a node's queue the same as the ledger's.
func (l *leader) feed(n *node) {
	sent, known := n.session.granted, l.ledger.Node(n.ID)
	if sent == nil {
		return
	}
	var u update
	for _, a := range known.Queue {
		granted, held := sent[a.ID]
		if !held {
			sent[a.ID], u.assign = false, append(u.assign, *a)
		}
		if a.Started == 0 && !known.Keeps(a) {
			u.recall = append(u.recall, a.ID)
		}
		if a.Started != 0 && !granted && link.Gated(a, &a.Owner().Spec) {
			sent[a.ID], u.grant = true, append(u.grant, a.ID)
		}
	}
	if len(sent) > len(known.Queue) {
		maps.DeleteFunc(sent, func(id ledger.AttemptID, _ bool) bool {
			a := l.ledger.Attempt(id)
			gone := a == nil || a.Node != n.ID
			if gone {
				u.drop = append(u.drop, id)
			}
			return gone
		})
		slices.Sort(u.drop)
	}
	if len(u.assign)+len(u.grant)+len(u.drop)+len(u.recall) > 0 {
		n.send(u)
	}
}

// post puts an attempt in the next report, which goes when an executor's would.
func (n *node) post(a *attempt) {
	if !n.linked {
		return
	}
	if !a.posted {
		a.posted, n.news = true, append(n.news, a)
	}
	switch r := n.run; {
	case a.phase == asking || a.phase == returned || a.phase == finished && n.queue.Waiting() == 0:
		r.hasten(&n.due, r.now)
	case n.due.pending():
	case a.phase == running:
		r.reset(&n.due, r.now.Add(reportGap))
	default:
		r.reset(&n.due, n.reported.Add(reportGap))
	}
}

func (n *node) report() {
	report := &ledger.Report{Node: n.ID}
	for _, a := range n.news {
		a.posted = false
		switch {
		case n.attempts[a.ID] != a || a.phase == queued:
		case a.phase == returned:
			report.Returned = append(report.Returned, a.ID)
		case a.phase == finished:
			report.Outcomes = append(report.Outcomes, a.outcome)
		default:
			report.Starts = append(report.Starts, ledger.Start{Attempt: a.ID, Time: a.Started})
			if a.Paused != (ledger.Pause{}) {
				report.Pauses = append(report.Pauses, a.Paused)
			}
		}
	}
	n.news, n.reported = n.news[:0], n.run.now
	if report.Empty() {
		return
	}
	n.carry(func() {
		if len(report.Outcomes) > 0 {
			n.run.barren = 0
		}
		for _, id := range report.Returned {
			if a := n.run.leader.ledger.Attempt(id); a != nil && n.run.leader.config.MoveCost > 0 {
				n.run.leader.moved[taskID{a.Job, a.Task}] = n.ID
			}
		}
		n.run.leader.commit(ledger.Command{Report: report})
	})
}

// link says hello, and reports anew whatever is not settled.
func (n *node) link() {
	n.linked = true
	join := &ledger.Join{Profile: n.Profile}
	holding := slices.Sorted(maps.Keys(n.attempts))
	for _, id := range holding {
		a := n.attempts[id]
		if a.phase == running || a.phase == finished {
			join.Held = append(join.Held, ledger.Held{Attempt: a.Attempt, Succeeded: a.phase == finished && a.outcome.Reason == ""})
		}
		if a.phase != queued {
			n.post(a)
		}
	}
	n.carry(func() { n.run.leader.admit(n, join, holding) })
	n.dispatch()
}

// unlink loses the messages under way, and frees the slots that wait for the leader's word.
func (n *node) unlink() {
	n.linked = false
	n.breaks++
	n.run.leader.miss(n)
	n.run.stop(&n.due)
	n.news = nil
	for _, id := range slices.Sorted(maps.Keys(n.attempts)) {
		a := n.attempts[id]
		if a.posted = false; a.phase == asking {
			a.phase, a.Paused = queued, ledger.Pause{}
			n.queue.Release(&a.Attempt)
			n.queue.Add(&a.Attempt)
		}
	}
}
