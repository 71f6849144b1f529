package agent

import (
	"github.com/sinope-grid/sinope/ga"
	"github.com/sinope-grid/sinope/internal/ledger"
)

// trace samples an island's best schedule. When it is full, it keeps every other
// sample and takes them half as often.
type trace struct {
	samples []sample
	stride  int
}

type sample struct {
	generation int
	best       ga.Schedule
	migrant    bool
}

func (t *trace) note(island *ga.Island, migrant bool) {
	generation := island.Generations()
	if n := len(t.samples); n > 0 && generation < t.samples[n-1].generation+max(t.stride, 1) {
		t.samples[n-1].migrant = t.samples[n-1].migrant || migrant
		return
	}
	if len(t.samples) == ledger.MaxTracePoints-2 {
		for i := range len(t.samples) / 2 {
			merged := t.samples[2*i]
			merged.migrant = merged.migrant || t.samples[2*i+1].migrant
			t.samples[i] = merged
		}
		t.samples, t.stride = t.samples[:len(t.samples)/2], 2*max(t.stride, 1)
	}
	t.samples = append(t.samples, sample{generation, island.Best(), migrant})
}

// points ends the trace with the island as it is now.
func (t *trace) points(island *ga.Island, p *ga.Problem, classic bool) (points []ledger.TracePoint) {
	fitness := p.Fitness
	if classic {
		fitness = p.ClassicFitness
	}
	samples, value := append(t.samples, sample{generation: island.Generations(), best: island.Best()}), 0
	for i, s := range samples {
		if i == 0 || classic || s.best.Better(samples[i-1].best) {
			value = int(fitness(s.best) * ledger.FitnessUnit)
		}
		points = append(points, ledger.TracePoint{Generation: s.generation, Fitness: value, Migrant: s.migrant})
	}
	return points
}
