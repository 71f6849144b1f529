package broker

import (
	"net/http"
	"slices"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/internal/api"
	"github.com/sinope-grid/sinope/internal/ledger"
)

func (b *Broker) rounds(r *http.Request) (answer *reply, err error) {
	list := api.List[client.Round]{Items: []client.Round{}}
	b.Replica.View(func(l *ledger.Ledger) {
		var only *ledger.Job
		if name := r.URL.Query().Get("job"); name != "" {
			if only, err = findJob(l, name); err != nil {
				return
			}
		}
		for _, round := range l.Rounds() {
			if only == nil || slices.Contains(round.Jobs, only.ID) {
				list.Items = append(list.Items, describeRound(round))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return encode(r, list)
}

func describeRound(r ledger.Round) client.Round {
	round := client.Round{
		Round: int(r.Number), Time: r.Time, Policy: r.Policy, Tasks: r.Tasks,
		Islands: r.Islands, Generations: r.Generations, Migrants: r.Migrants, Optimal: r.Optimal, Winner: r.Winner,
		Fitness: float64(r.Fitness) / ledger.FitnessUnit, Makespan: r.Makespan, SeedMakespan: r.SeedMakespan, Took: r.Took,
	}
	for _, id := range r.Jobs {
		round.Jobs = append(round.Jobs, int(id))
	}
	return round
}
