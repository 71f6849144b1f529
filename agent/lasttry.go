package agent

import (
	"math"
	"slices"

	"github.com/sinope-grid/sinope/internal/ledger"
)

const byRecord = "last try"

// lastTries keeps tasks that have one try left from the nodes with a worse record
// than others. A node that fails tasks is idle, and would otherwise get them.
func lastTries(g *grid) *ledger.Plan {
	if !slices.ContainsFunc(g.nodes, func(o *outlook) bool { return o.risk() > 1 }) {
		return nil
	}
	for _, j := range g.backlog() {
		for _, t := range j.Returned() {
			if !j.LastTry(t.Number) || !j.Placeable(ledger.Placement{Task: t.Number}) {
				continue
			}
			if safe, choosy := g.safest(j, t.Number, t.Latest.Needs); choosy {
				to, start, _ := g.soonest(safe, j, t.Number, t.Latest.Needs)
				return lone(j, byRecord, g.placement(to, j, t.Number, t.Latest.Needs, start))
			}
		}
	}
	return nil
}

// safest lists the nodes with about the best record among those that admit a task,
// and reports whether that leaves any out.
func (g *grid) safest(j *ledger.Job, task int, needs ledger.Needs) (safe []*outlook, choosy bool) {
	least := math.Inf(1)
	for _, o := range g.nodes {
		if j.Admits(o.Node, task, needs) && len(o.Queue) < ledger.MaxQueue {
			safe, least = append(safe, o), min(least, o.risk())
		}
	}
	all := len(safe)
	safe = slices.DeleteFunc(safe, func(o *outlook) bool { return o.risk() > 1.03*least })
	return safe, len(safe) < all
}
