package ga_test

import (
	"math"
	"testing"

	"github.com/sinope-grid/sinope/ga"
)

func TestMinMinAndTheBoundMatchTheRecords(t *testing.T) {
	for _, r := range records(t, "") {
		if got := ga.MinMin(r.problem).Makespan; math.Abs(got-r.minMin) > 0.00501 {
			t.Errorf("%s: Min-Min takes %.3f, not %.2f", r.name, got, r.minMin)
		}
		if r.lpBound == 0 {
			continue
		}
		if got := r.problem.LowerBound(); got > r.lpBound+0.0005 || percentAbove(got, r.lpBound) < -0.01 {
			t.Errorf("%s: the bound is %.3f, and that of the LP %.3f", r.name, got, r.lpBound)
		}
	}
}

// A lone island, as on a live grid, finds its prices while it evolves.
func TestAnIslandComesNearTheBound(t *testing.T) {
	for _, r := range records(t, "512x16/u_s_") {
		island := newIsland(t, r.problem, ga.Config{})
		for range 40 {
			island.Evolve(t.Context())
		}
		if gap := percentAbove(island.Best().Makespan, r.lpBound); gap > 0.8 {
			t.Errorf("%s: %.3f%% above the bound", r.name, gap)
		}
	}
}
