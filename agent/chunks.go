package agent

import (
	"math"
	"slices"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/rows"
)

const (
	// A chunk takes a part of what falls to its slot of the rest of the range: a
	// small one while the pace is unknown, and then a third.
	firstPart, laterPart = 32, 3
	// longestChunk bounds what a lost node takes with it, in seconds.
	longestChunk = 300.0
	// leastChunk is what a chunk must take for the split to be worth its cost, in
	// seconds, besides twice the cost of a move.
	leastChunk = 0.1

	byChunks = "chunks"
)

// chunkNeeds returns the needs of a task that covers so many numbers of a range.
func chunkNeeds(j *ledger.Job, size int64) ledger.Needs {
	needs := rows.NeedsOf(&j.Submit, job.Row{})
	if needs.Size = size; needs.Estimate > 0 {
		needs.Estimate = max(duration(seconds(needs.Estimate)*float64(size)/float64(j.Units)), 1)
	}
	return needs
}

// carve cuts chunks from a range for the slots that will soon want one. Each
// follows its node's believed rate, and they shrink as the range runs out.
func (s *Scheduler) carve(g *grid) *ledger.Plan {
	for _, j := range g.backlog() {
		if j.Uncut() == 0 || !j.Eligible(0) || j.Policy() == job.PolicyAuto {
			continue
		}
		if placements := s.chunks(g, j); len(placements) > 0 {
			return lone(j, byChunks, placements...)
		}
	}
	return nil
}

func (s *Scheduler) chunks(g *grid, j *ledger.Job) (placements []ledger.Placement) {
	m, common := g.model(j), chunkNeeds(j, 1)
	nodes := slices.DeleteFunc(slices.Clone(g.nodes), func(o *outlook) bool { return !j.Admits(o.Node, 0, common) })
	total := 0.0
	for _, o := range nodes {
		total += o.rate(m) * float64(o.slots) / float64(o.width(&common))
	}
	left, known := j.Uncut(), m.Runs > 0 && j.Done > 0
	for _, o := range nodes {
		for range g.wants(o, j, &common) {
			if left == 0 || len(placements) == min(j.Room(), ledger.MaxPlacements) {
				return placements
			}
			share := float64(left) * o.rate(m) / total
			size := math.Ceil(share / firstPart)
			if known {
				trial := chunkNeeds(j, int64(math.Ceil(share/laterPart)))
				each := g.length(o, j, &trial) / float64(trial.Size)
				least := (leastChunk + 2*s.cfg.MoveCost.Seconds()) / each
				size = math.Ceil(max(min(share/laterPart, longestChunk/each), least))
				if share < 0.5 && least < 1 && len(nodes) > 1 && o.rate(m) < 0.5*total/float64(g.slots) {
					break // the others will have done all before this node has done one
				}
			}
			needs := chunkNeeds(j, max(int64(min(size, float64(left))), 1))
			left, placements = left-needs.Size, append(placements, g.placement(o, j, 0, needs, 0))
		}
	}
	return placements
}

// wants returns how many more chunks a node should have now. They are bound late,
// since what is believed of the node may change.
func (g *grid) wants(o *outlook, j *ledger.Job, needs *ledger.Needs) int {
	room, has := o.slots/o.width(needs), 0
	for _, a := range o.Queue {
		if a.Owner() == j && !o.suspended(a) && (a.Started == 0 || g.remaining(o, a) > lowWater/8) {
			has++
		}
	}
	return max(room-has, 0)
}
