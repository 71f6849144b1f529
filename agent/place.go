package agent

import (
	"cmp"
	"slices"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
)

const (
	// searchShare is the part of a batch's work that its islands may spend together.
	searchShare = 0.02
	maxBudget   = 2 * time.Second
	// minBudget is about what it takes to reach other nodes and hear back.
	minBudget = 20 * time.Millisecond
	// maxOffers bounds the nodes that the first task of a job is offered to.
	maxOffers = 32
	// bySeeds is the winner of a round of "ga" that did not search.
	bySeeds = "seeds"
)

// place plans a batch. It commits at once the whole schedule or, where a search
// is worth its cost, what keeps the slots busy meanwhile.
func (s *Scheduler) place(g *grid, b *batch) Decision {
	r := s.draft(g, b)
	plan := r.plan(Search{Schedule: r.best})
	if b.policy != job.PolicyGA && b.policy != job.PolicyGAClassic {
		plan.Round.Winner = string(b.policy)
		return Decision{Plan: offer(g, b, plan)}
	}

	islands := max(min(s.cfg.Islands, g.Agents), 1)
	budget := r.budget(islands)
	if b.policy == job.PolicyGAClassic {
		budget = max(budget, minBudget)
	}
	if budget < minBudget || r.Problem.Processors == 1 && r.Problem.Deadlines == nil {
		return Decision{Plan: offer(g, b, plan)}
	}
	head, rest := r.split(mul(1.5, budget.Seconds()) + minBudget.Seconds())
	if rest.Problem.Tasks < 2 || !rest.watch(g, b, head) {
		return Decision{Plan: offer(g, b, plan)}
	}
	rest.Budget, rest.Islands, s.open = budget, islands, rest
	d := Decision{Round: rest}
	if head.Problem.Tasks > 0 {
		d.Plan = head.plan(Search{Schedule: head.best})
	} else {
		d.Wake = g.Now // a slot may be waiting for the round already
	}
	return d
}

// draft returns a batch's round, with the schedule that it has before any search. "edf" and
// "llf" count on preempting, and "ga" does if that alone saves a deadline.
func (s *Scheduler) draft(g *grid, b *batch) *Round {
	plan := func(b *batch) *Round {
		slots := s.pickSlots(g, b)
		r := newRound(g, b, slots)
		r.best = heuristic(b.policy, r.Problem, slots)
		return r
	}
	for _, it := range b.items {
		b.due = max(b.due, it.Deadline)
	}
	if b.policy == job.PolicyGA && b.items[0].Size >= smallInput {
		b.interleave(g)
	}
	b.preempts = b.due != 0 && (b.policy == job.PolicyEDF || b.policy == job.PolicyLLF)
	r := plan(b)
	if b.policy != job.PolicyGA || r.best.Missed == 0 {
		return r
	}
	bold := *b
	bold.items, bold.preempts = slices.Clone(b.items), true
	if other := plan(&bold); other.best.Missed < r.best.Missed && len(bold.items) == len(b.items) {
		return other
	}
	return r
}

func (r *Round) budget(islands int) time.Duration {
	total := 0.0
	for _, gene := range r.best.Genes {
		total += r.length(gene)
	}
	return min(duration(min(searchShare*total/float64(islands), r.best.Makespan/10)).Std(), maxBudget)
}

// offer lets the first task of a new job start at whichever slot comes free
// next, where it would otherwise wait on one node among the tasks of a larger job.
func offer(g *grid, b *batch, plan *ledger.Plan) *ledger.Plan {
	i := slices.IndexFunc(b.jobs, func(j *ledger.Job) bool { return j.Started == 0 && j.Placed() == 0 })
	if i < 0 || len(b.nodes) < 2 {
		return plan
	}
	j := b.jobs[i]
	first := slices.IndexFunc(plan.Placements, func(p ledger.Placement) bool { return p.Job == j.ID })
	if first < 0 || plan.Placements[first].PlannedStart <= g.Now {
		return plan
	}
	var offers []ledger.Placement
	p := plan.Placements[first]
	for _, o := range b.nodes {
		crowded := o.queued > o.CPUs && o.Queue[len(o.Queue)-1].Owner().Total > g.slots
		if crowded && o.ID != p.Node && len(offers) < maxOffers && j.Admits(o.Node, p.Task, p.Needs) {
			other := p
			other.Node, other.Offered = o.ID, true
			offers = append(offers, other)
		}
	}
	plan.Placements[first].Offered = len(offers) > 0
	plan.Placements = slices.Insert(plan.Placements, first+1, offers...)
	return plan
}

// plan turns a schedule into placements, in the order of their starts.
func (r *Round) plan(found Search) *ledger.Plan {
	fitness := r.Problem.Fitness
	if r.Classic {
		fitness = r.Problem.ClassicFitness
	}
	plan := &ledger.Plan{Round: ledger.Round{
		Policy: r.policy, Islands: found.Islands, Generations: found.Generations, Migrants: found.Migrants,
		Optimal: found.Optimal, Winner: cmp.Or(found.Winner, bySeeds), Took: job.Duration(found.Took), Traces: found.Traces,
		Fitness:  int(fitness(found.Schedule) * ledger.FitnessUnit),
		Makespan: duration(found.Schedule.Makespan), SeedMakespan: duration(r.best.Makespan),
	}}
	free := slices.Clone(r.Problem.Ready)
	for _, gene := range found.Schedule.Genes {
		p := r.tasks[gene.Task]
		p.Node, p.PlannedStart = r.nodes[gene.Processor], r.now.Add(duration(free[gene.Processor]))
		p.Expected = duration(r.runTime(gene))
		free[gene.Processor] += r.length(gene)
		// Taking turns with another job would about double its time.
		p.Urgent = p.Deadline != 0 && (r.pressing || r.now.Add(duration(2*free[gene.Processor])) > p.Deadline)
		plan.Placements = append(plan.Placements, p)
		if jobs := plan.Round.Jobs; len(jobs) < 8 && !slices.Contains(jobs, p.Job) {
			plan.Round.Jobs = append(jobs, p.Job)
		}
	}
	slices.SortStableFunc(plan.Placements, func(a, b ledger.Placement) int {
		return cmp.Or(cmp.Compare(a.PlannedStart, b.PlannedStart), cmp.Compare(a.Job, b.Job), cmp.Compare(a.Task, b.Task))
	})
	return plan
}
