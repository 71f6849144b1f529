package ga

import (
	"context"
	"math"
	"time"
)

// groundwork is what an island knows of its problem before it searches. Once
// it is prepared it never changes, so islands can share it.
type groundwork struct {
	market *market
	seeds  [][]int // placements to start from
	seed   Schedule

	// floor is a score that no schedule beats in any of its parts.
	floor    score
	grain    float64 // see [Problem.grain]
	prepared bool
}

func newGroundwork(p *Problem) *groundwork {
	speeds := p.speeds()
	g := &groundwork{market: newMarket(p, speeds), grain: p.grain()}
	g.seeds, g.seed = p.seeds(speeds)
	g.floor = score{p.unavoidableDelay(), roundUp(max(g.market.bound, p.indivisibleBound()), g.grain)}
	g.prepared = g.market.settled()
	return g
}

// prepare spends some effort on the prices.
func (g *groundwork) prepare(ctx context.Context, effort int) {
	if g.market.settle(ctx, effort); g.market.settled() {
		g.conclude()
	}
}

// prepareFully settles the prices. It leaves at least half of ctx's time for
// the search, which does more with rough prices than exact ones do alone.
func (g *groundwork) prepareFully(ctx context.Context) {
	if g.prepared {
		return
	}
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	g.market.settle(ctx, math.MaxInt)
	g.conclude()
}

// conclude takes the prices as they stand, and adds the seed that they suggest.
func (g *groundwork) conclude() {
	m := g.market
	g.floor.span = max(g.floor.span, roundUp(m.bound, g.grain))
	g.seeds = append(g.seeds, newGreedy(m.Problem, m.prices).place(thrift*thrift*thrift))
	g.prepared = true
}

// expired reports whether ctx has ended. It looks at the deadline too, since
// the timer behind it fires late while every core is busy.
func expired(ctx context.Context) bool {
	if ctx.Err() != nil {
		return true
	}
	deadline, ok := ctx.Deadline()
	return ok && !time.Now().Before(deadline)
}
