package link

import (
	"context"
	"errors"
	"time"

	"github.com/sinope-grid/sinope/internal/beacon"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/rows"
)

const (
	// maxRowBytes is where an update is closed, and the rest left for the next.
	maxRowBytes = 4 << 20
	// rowWait bounds how long a page that is far away holds up a node's other news.
	rowWait = 10 * time.Second
)

// holding is what the leader knows that a node knows of one attempt.
type holding struct {
	pass              uint64 // the latest that found it in the ledger
	granted, recalled bool
}

// source is a job as it is read out of the ledger.
type source struct {
	id     ledger.JobID
	submit ledger.Submit
	list   rows.List
	failed error
}

// feed keeps the node's queue the same as the ledger's.
func (s *session) feed(ctx context.Context) error {
	for {
		changed := s.hub.Replica.NodeChanged(s.node)
		var u Update
		var fresh []ledger.Attempt
		jobs := map[ledger.JobID]*source{}
		err := errors.New("the node's lease ran out")
		s.hub.Replica.View(func(l *ledger.Ledger) {
			if n := s.current(l); n != nil {
				err, u.Directory = nil, s.newDirectory(l, n)
				fresh = s.compare(n, &u, jobs)
			}
		})
		if err != nil {
			return err
		}
		s.hub.mu.Lock()
		u.Recall, s.recall = append(u.Recall, s.recall...), nil
		s.hub.mu.Unlock()
		// This goes first. Reading rows can need the leader's own link, which is
		// not open until it has had its directory.
		if err := s.sendNews(u); err != nil {
			return err
		}
		if err := s.sendNews(s.assign(ctx, fresh, jobs)); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-s.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// compare notes what the node should drop or may start, and returns the
// attempts that it has not been sent.
func (s *session) compare(n *ledger.Node, u *Update, jobs map[ledger.JobID]*source) (fresh []ledger.Attempt) {
	s.pass++
	for _, a := range n.Queue {
		held := s.holding[a.ID]
		if held == nil {
			fresh = append(fresh, *a)
			if jobs[a.Job] == nil {
				jobs[a.Job] = &source{id: a.Job, submit: a.Owner().Submit}
			}
			continue
		}
		held.pass = s.pass
		if a.Started == 0 && !n.Working() && !held.recalled {
			held.recalled, u.Recall = true, append(u.Recall, a.ID)
		}
		if a.Started != 0 && !held.granted && Gated(a, &a.Owner().Spec) {
			held.granted, u.Grant = true, append(u.Grant, a.ID)
		}
	}
	if len(s.holding) > len(n.Queue)-len(fresh) {
		for id, held := range s.holding {
			if held.pass != s.pass {
				delete(s.holding, id)
				u.Drop = append(u.Drop, id)
			}
		}
	}
	return fresh
}

func (s *session) sendNews(u Update) error {
	if u.Directory == nil && len(u.Assign)+len(u.Grant)+len(u.Drop)+len(u.Recall) == 0 {
		return nil
	}
	return s.send(u)
}

// assign makes an update of attempts and their rows. Those whose rows cannot be
// read now are tried again at the next heartbeat.
func (s *session) assign(ctx context.Context, fresh []ledger.Attempt, jobs map[ledger.JobID]*source) (u Update) {
	ctx, cancel := context.WithTimeout(ctx, rowWait)
	defer cancel()
	for _, j := range jobs {
		j.list, j.failed = s.hub.Rows.List(&j.submit)
		u.Jobs = append(u.Jobs, Template{ID: j.id, Spec: j.submit.Spec, Shared: j.submit.Shared})
	}
	size := 0
	for _, a := range fresh {
		j := jobs[a.Job]
		if j.failed != nil {
			continue
		}
		if size > maxRowBytes {
			beacon.Poke(s.wake)
			break
		}
		next := Assignment{Attempt: a}
		if next.Row, j.failed = j.list.Row(ctx, a.Task); j.failed != nil {
			s.hub.Log.Debug("tasks wait for their list", "job", a.Job, "cause", j.failed)
			continue
		}
		for _, value := range next.Row.Values {
			size += len(value)
		}
		size += 200 * len(next.Row.Files)
		s.holding[a.ID] = &holding{}
		u.Assign = append(u.Assign, next)
	}
	return u
}
