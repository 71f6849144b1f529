package ga

import "context"

// localSearch improves one chromosome at a time. Its chromosomes hold the
// gene of task t at index t.
type localSearch struct {
	*sequencer
	random    *random
	balancer  *balancer
	rescuer   *rescuer // nil if no task has a deadline
	placement []int
}

func newLocalSearch(p *Problem, r *random) *localSearch {
	s := &localSearch{sequencer: newSequencer(p), random: r, balancer: newBalancer(p, r), placement: make([]int, p.Tasks)}
	if p.countDeadlines() > 0 {
		s.rescuer = newRescuer(s.sequencer, r)
	}
	return s
}

// improve searches around the genes, given the best score so far.
func (s *localSearch) improve(ctx context.Context, genes []Gene, ground *groundwork, record score) {
	on := s.read(genes)
	// The balancer is blind to deadlines. Where they are loose it does all
	// the work, and where they are tight it undoes the rescuer's.
	if s.rescuer == nil || s.random.below(2) == 0 {
		s.balancer.shorten(ctx, on, ground, record.span)
	}
	if s.rescuer != nil {
		s.rescuer.rescue(ctx, on)
	}
	for t, j := range on {
		genes[t].Processor = j
	}
}

func (s *localSearch) read(genes []Gene) []int {
	for t, g := range genes {
		s.placement[t] = g.Processor
	}
	return s.placement
}

func (s *localSearch) runningOrder(genes []Gene) []Gene { return s.genes(s.read(genes)) }

// score is the score of the genes in running order. finish is scratch space.
func (s *localSearch) score(genes []Gene, finish []float64) score {
	if s.rescuer != nil {
		genes = s.runningOrder(genes)
	}
	return s.run(genes, finish)
}
