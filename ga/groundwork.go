package ga

import (
	"context"
	"time"
)

// groundwork is what an island knows of its problem before it searches. Once
// prepare has finished it never changes, so islands can share it.
type groundwork struct {
	market *market
	seeds  [][]int // placements to start from
	seed   Schedule

	// floor is a score that no schedule beats in any of its parts.
	floor    score
	prepared bool
}

func newGroundwork(p *Problem) *groundwork {
	speeds := p.speeds()
	g := &groundwork{market: newMarket(p, speeds)}
	g.seeds, g.seed = p.seeds(speeds)
	g.floor = score{p.unavoidableDelay(), max(g.market.bound, p.indivisibleBound())}
	g.prepared = g.market.settled()
	return g
}

// prepare spends some effort on the prices. When they have settled it adds
// the seed that they suggest.
func (g *groundwork) prepare(ctx context.Context, effort int) {
	if g.prepared {
		return
	}
	m := g.market
	m.settle(ctx, effort)
	g.floor.span = max(g.floor.span, m.bound)
	if g.prepared = m.settled(); g.prepared {
		priced := newGreedy(m.Problem, m.prices)
		g.seeds = append(g.seeds, priced.place(thrift*thrift*thrift))
	}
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
