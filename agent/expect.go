package agent

import (
	"math"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/portable"
	"github.com/sinope-grid/sinope/internal/predict"
)

// Times in this package are seconds from the moment of the decision, and work
// is seconds on the reference machine.
const (
	// vague is the spread of run times from which the time that a task has run says little.
	vague = 0.6
	// smallInput is the size below which a transfer takes no time worth planning.
	smallInput = 256 << 10
	// unknownRate is expected of a link that has not been measured, in bytes a second.
	unknownRate = 100e6
	// maxModels bounds the jobs whose models are kept after they have finished.
	maxModels = 1024
)

func seconds(d job.Duration) float64 { return float64(d) / float64(time.Second) }

func duration(seconds float64) job.Duration { return predict.Duration(seconds) }

func mul(a, b float64) float64 { return portable.Mul(a, b) }

// fitted is a job's model, as of so many of its own runs.
type fitted struct {
	*predict.Model
	job  *ledger.Job
	runs int
}

// model returns what is expected of a job's tasks. It is fitted again as runs
// come in, less often as they tell less.
func (g *grid) model(j *ledger.Job) *predict.Model {
	f := g.lastModel
	if f == nil || f.job != j {
		f = g.models[j.ID]
	}
	if f == nil || f.job != j || j.Runs-f.runs > min(f.runs/8, 100) {
		f = &fitted{predict.For(g.Ledger, j), j, j.Runs}
		g.keepModel(f)
	}
	if g.lastModel = f; f.Runs == 0 {
		if table, _ := g.tableOf(j); table != nil {
			f.Assume(table.MeanSize())
		}
	}
	return f.Model
}

func (g *grid) keepModel(f *fitted) {
	if len(g.models) >= g.modelLimit {
		kept := map[ledger.JobID]*fitted{}
		for id, old := range g.models {
			if old.job.Finished == 0 {
				kept[id] = old
			}
		}
		g.models, g.modelLimit = kept, 2*len(kept)+maxModels
	}
	g.models[f.job.ID] = f
}

// rate returns the work of a model's tasks that a slot gets through in a second.
func (o *outlook) rate(m *predict.Model) float64 { return mul(o.speed, o.affinity(m)) }

func (o *outlook) affinity(m *predict.Model) float64 {
	if o.lastModel != m {
		o.lastModel, o.lastAffinity = m, m.Affinity(o.ID)
	}
	return o.lastAffinity
}

// length returns how long a task is expected to run on a node.
func (g *grid) length(o *outlook, j *ledger.Job, needs *ledger.Needs) float64 {
	m := g.model(j)
	return m.Work(needs) / o.rate(m)
}

// risk returns the slot time that a success takes on the node, in run times. A
// failure is taken to come half way, and two unseen successes temper a short record.
func (o *outlook) risk() float64 {
	c := &o.Conduct
	doubtful := float64(c.Strikes-c.Blamed) / 2
	failing := min((float64(c.Failures())+doubtful)/(float64(c.Judged+2)+doubtful), 0.95)
	return (1 - failing/2) / (1 - failing)
}

// remaining returns how much longer an attempt is expected to run on its node.
func (g *grid) remaining(o *outlook, a *ledger.Attempt) float64 {
	m := g.model(a.Owner())
	whole := m.Work(&a.Needs) / o.rate(m)
	if a.Started == 0 {
		return whole
	}
	ran := seconds(a.Ran(g.Now))
	// done is the time that its work so far would take at the node's present pace.
	done := ran
	if o.belief != nil && !o.hidden() {
		done = o.belief.Granted(g.Now, ran) / o.capacity
	}
	switch spread := m.Spread(&a.Needs); {
	case spread >= vague:
		// Run times have long tails: that a task has run a while is no sign that it will end.
		return max(whole, done/2)
	case done < whole:
		return max(whole-done, done*spread/4)
	default:
		return max(whole*spread/4, done-whole)
	}
}

// transfer returns how long a task's inputs take to reach a node.
func (g *grid) transfer(o *outlook, j *ledger.Job, task int, size int64) float64 {
	return mul(float64(size), g.lag(o, g.holders(j, task, size)))
}

// stock is where a task's inputs are. It is zero if they take no time to move.
type stock struct {
	large   bool
	holders []string
}

func (g *grid) holders(j *ledger.Job, task int, size int64) stock {
	if size < smallInput {
		return stock{}
	}
	table, due := g.tableOf(j)
	if table == nil {
		return stock{large: due}
	}
	b, _ := g.Ledger.Blob(table.Input(task))
	return stock{large: true, holders: b.Holders}
}

// lag returns the seconds that a byte takes from the nearest holder to a node.
func (g *grid) lag(o *outlook, s stock) float64 {
	if !s.large {
		return 0
	}
	// A site that has not been measured is no nearer than the farthest that has.
	far := unknownRate
	for _, rate := range o.load.Rates {
		far = min(far, max(rate, 1))
	}
	best := 0.0
	for _, id := range s.holders {
		switch n := g.Ledger.Node(id); {
		case id == o.ID:
			return 0
		case n == nil || !n.Live():
		case o.load.Rates[n.Site] > 0:
			best = max(best, o.load.Rates[n.Site])
		case n.Site == o.Site:
			best = max(best, unknownRate)
		}
	}
	return 1 / math.Max(best, far)
}
