package agent

import (
	"math"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/predict"
)

const (
	// telling is the least run time that says something about a node. Shorter ones
	// are mostly the noise of starting a process.
	telling = 0.05
	// trusted is how many runs a model needs before a task can be overdue by it.
	trusted = 3
	// staleReport is the age at which a report is asked for, if a decision hangs on it.
	staleReport = job.Duration(5 * time.Second)
	// A forecast looks horizonTasks ahead, of the mean length of the next sampledTasks.
	horizonTasks, sampledTasks = 3, 32
	never                      = job.Time(math.MaxInt64)
)

// believe brings the capacity that is expected of a node up to date.
func (g *grid) believe(o *outlook) {
	if g.cfg.Rebalancer != RebalanceNetwork {
		o.capacity = o.load.Share
		return
	}
	if o.belief == nil {
		if g.network == nil {
			g.network = predict.NewNetwork(g.Now)
		}
		o.belief, o.done = g.network.Believe(g.Now), o.Done
	}
	if o.belief.Hear(g.Now, o.load.Share, o.load.Age) {
		o.review = 0
	}
	if o.done != o.Done {
		o.done = o.Done
		g.see(o, o.Latest)
	}
	if g.Now < o.review {
		return
	}
	overdue, horizon, wait := g.overdue(o)
	o.capacity = o.belief.Capacity(g.Now, horizon, overdue)
	if !o.belief.Calm() {
		wait = min(wait, max(horizon/8, recheck))
	}
	if o.review = never; !math.IsInf(wait, 1) {
		o.review = g.Now.Add(duration(wait))
	}
}

// hidden reports whether the node is believed to be much slower than it says.
func (o *outlook) hidden() bool { return o.capacity < 0.7*o.load.Share }

// progress returns what is expected of a task on a node at full capacity, if that is known well enough.
func (g *grid) progress(o *outlook, j *ledger.Job, needs *ledger.Needs, ran job.Duration) (predict.Progress, bool) {
	m := g.model(j)
	p := predict.Progress{Ran: seconds(ran), Expected: m.Work(needs) / o.ownSpeed / o.affinity(m), Spread: m.Spread(needs)}
	return p, m.Runs >= trusted && p.Spread < vague && (!m.Erratic || p.Ran < late(p))
}

func (g *grid) see(o *outlook, run ledger.Run) {
	j := g.Ledger.Job(run.Job)
	if j == nil || j.Finished != 0 || seconds(run.Took) < telling && o.belief.Calm() {
		return
	}
	p, known := g.progress(o, j, &ledger.Needs{Size: run.Size, Estimate: run.Estimate}, max(run.Took, 1))
	began := g.Now.Add(-run.Took)
	if p.Ran < late(p) {
		o.healthy = g.Now
	} else if o.excused(began, p) {
		return
	}
	if known {
		o.belief.See(g.Now, p)
	}
}

// giveUp takes the last evidence from an attempt that is unlikely to report its end.
func (g *grid) giveUp(o *outlook, a *ledger.Attempt) {
	if p, known := g.progress(o, a.Owner(), &a.Needs, a.Ran(g.Now)); known && o.belief != nil && p.Ran >= late(p) && !o.excused(a.Started, p) {
		o.belief.See(g.Now, p)
	}
}

// late returns the run time from which an attempt is overdue.
func late(p predict.Progress) float64 { return mul(1.5, p.Expected) + 2*telling }

// excused reports whether a long run says nothing of the node's pace. If another task ended
// on time beside it, it is just long. If the node was out of reach, it may have been asleep.
func (o *outlook) excused(began job.Time, p predict.Progress) bool {
	return o.healthy > began.Add(duration(p.Expected/2)) || o.away > began
}

// overdue returns the node's attempts that have run longer than expected, the
// time that its next tasks span, and how long both stay much the same.
func (g *grid) overdue(o *outlook) (overdue []predict.Progress, horizon, wait float64) {
	wait = math.Inf(1)
	next := o.Queue[:min(len(o.Queue), sampledTasks+o.slots)]
	for _, a := range next {
		if a.Owner().Total == 1 {
			continue // nothing is known of a lone task but its estimate
		}
		p, known := g.progress(o, a.Owner(), &a.Needs, a.Ran(g.Now))
		horizon += horizonTasks * p.Expected / float64(len(next))
		if a.Started == 0 || a.Paused.Since != 0 {
			continue
		}
		p.Ran -= mul(2, g.transfer(o, a.Owner(), a.Task, a.Size))
		switch {
		case p.Ran < late(p):
			wait = min(wait, late(p)-p.Ran)
		case known && !o.excused(a.Started, p):
			overdue = append(overdue, p)
			fallthrough
		default:
			wait = min(wait, p.Ran/4)
		}
	}
	return overdue, max(horizon, 1), max(wait, telling)
}

// asks lists the nodes whose old reports could change where a waiting task goes.
func (g *grid) asks() (nodes []string) {
	if len(g.idle) == 0 || g.queued == 0 && len(g.Ledger.Backlog()) == 0 {
		return nil
	}
	for _, o := range g.nodes {
		if o.load.Age > staleReport && (o.idle > 0 || o.queued > 0) && g.Now.Sub(o.asked) > staleReport {
			o.asked, nodes = g.Now, append(nodes, o.ID)
		}
	}
	return nodes
}
