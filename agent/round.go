package agent

import (
	"slices"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/ga"
	"github.com/sinope-grid/sinope/internal/ledger"
)

// Round is a batch that waits for a search. It holds nothing of the ledger's, so
// it may be read while that changes.
type Round struct {
	Problem *ga.Problem
	// Classic asks for the search of the policy "ga-classic".
	Classic bool
	// Budget is how long each of the Islands may take.
	Budget  time.Duration
	Islands int

	policy job.Policy
	now    job.Time
	sketch *sketch
	tasks  []ledger.Placement // without node or time
	nodes  []string           // of each processor
	best   ga.Schedule        // before any search
	// stretch has each processor's node's size and risk, by which a time in the problem exceeds a run time.
	stretch []stretch
	// pressing says that the schedule counts on going ahead of other jobs.
	pressing bool

	// lastJob and idle are the newest job, and each node's slots that were left
	// idle, when the round opened.
	lastJob ledger.JobID
	idle    map[string]int
}

// Search is what the islands of a round found. With no Islands it is nothing.
type Search struct {
	Schedule                       ga.Schedule
	Winner                         string
	Islands, Generations, Migrants int
	Optimal                        bool
	Took                           time.Duration
	Traces                         []ledger.Trace
}

func newRound(g *grid, b *batch, slots []slot) *Round {
	r := &Round{policy: b.policy, Classic: b.policy == job.PolicyGAClassic, now: g.Now, sketch: b.sketch(g, slots), pressing: b.preempts}
	r.Problem = r.sketch.problem()
	for _, it := range b.items {
		r.tasks = append(r.tasks, ledger.Placement{Job: it.job.ID, Task: it.task, Needs: it.Needs})
	}
	for _, p := range slots {
		r.nodes, r.stretch = append(r.nodes, p.ID), append(r.stretch, stretch{room{p.CPUs, p.Mem, p.GPUs}, 1})
		if b.policy == job.PolicyGA {
			r.stretch[len(r.stretch)-1].risk = p.risk()
		}
	}
	return r
}

type stretch struct {
	room
	risk float64
}

// runTime returns how long a gene's task is expected to run once it has started.
func (r *Round) runTime(gene ga.Gene) float64 {
	s := &r.stretch[gene.Processor]
	return r.length(gene) / s.risk / float64(s.width(&r.tasks[gene.Task].Needs))
}

func (r *Round) length(gene ga.Gene) float64 {
	return r.Problem.Times[gene.Task*r.Problem.Processors+gene.Processor]
}

// split divides a round into the tasks that its schedule starts within lead, and the rest.
func (r *Round) split(lead float64) (head, rest *Round) {
	var early, late []ga.Gene
	free := slices.Clone(r.Problem.Ready)
	for _, gene := range r.best.Genes {
		if free[gene.Processor] < lead {
			early = append(early, gene)
			free[gene.Processor] += r.length(gene)
		} else {
			late = append(late, gene)
		}
	}
	return r.part(early, r.Problem.Ready), r.part(late, free)
}

// part returns the round of some genes' tasks, with those genes as its schedule.
func (r *Round) part(genes []ga.Gene, ready []float64) *Round {
	k := &sketch{Ready: ready, Pace: r.sketch.Pace, Lag: r.sketch.Lag}
	part := &Round{policy: r.policy, Classic: r.Classic, now: r.now, nodes: r.nodes, sketch: k, stretch: r.stretch, pressing: r.pressing}
	// Tasks keep their order, which breaks ties.
	byTask := slices.SortedFunc(slices.Values(genes), func(a, b ga.Gene) int { return a.Task - b.Task })
	renumbered := make([]int, len(r.tasks))
	for i, gene := range byTask {
		renumbered[gene.Task] = i
		part.tasks = append(part.tasks, r.tasks[gene.Task])
		k.Work, k.Class = append(k.Work, r.sketch.Work[gene.Task]), append(k.Class, r.sketch.Class[gene.Task])
		if r.sketch.Bytes != nil {
			k.Bytes = append(k.Bytes, r.sketch.Bytes[gene.Task])
		}
		if r.sketch.Deadlines != nil {
			k.Deadlines = append(k.Deadlines, r.sketch.Deadlines[gene.Task])
		}
	}
	for i := range genes {
		genes[i].Task = renumbered[genes[i].Task]
	}
	part.Problem = k.problem()
	part.best, _ = part.Problem.Evaluate(genes) // valid as they were in r
	return part
}

// watch notes what would end the round early. It reports false if the round
// should not search at all, since a slot would idle beside other jobs' tasks.
func (r *Round) watch(g *grid, b *batch, head *Round) bool {
	r.lastJob, r.idle = g.Ledger.LastJob, map[string]int{}
	for _, o := range g.idle {
		r.idle[o.ID] = o.idle
	}
	for _, gene := range head.best.Genes {
		node := r.nodes[gene.Processor]
		if r.idle[node]--; r.idle[node] <= 0 {
			delete(r.idle, node)
		}
	}
	unplaced := 0
	for _, j := range g.Ledger.Backlog() {
		if unplaced += j.Unplaced(); unplaced > len(b.items) {
			return len(r.idle) == 0
		}
	}
	return true
}

// awaited reports whether a slot has fallen idle, or a job has come, since the round opened.
func (r *Round) awaited(g *grid) bool {
	return g.Ledger.LastJob != r.lastJob || slices.ContainsFunc(g.idle, func(o *outlook) bool { return o.idle > r.idle[o.ID] })
}

// Better reports whether a beats b under the round's policy.
func (r *Round) Better(a, b ga.Schedule) bool {
	if r.Classic {
		return r.Problem.ClassicFitness(a) > r.Problem.ClassicFitness(b)
	}
	return a.Better(b)
}

// Conclude closes the open round, and returns the plan to commit.
func (s *Scheduler) Conclude(found Search) *ledger.Plan {
	r := s.open
	s.open = nil
	if found.Islands == 0 || !r.Classic && r.best.Better(found.Schedule) {
		found.Schedule, found.Winner = r.best, bySeeds
	}
	return r.plan(found)
}
