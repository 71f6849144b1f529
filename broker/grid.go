package broker

import (
	"net/http"
	"slices"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/api"
	"github.com/sinope-grid/sinope/internal/ledger"
)

func (b *Broker) nodes(r *http.Request) (*reply, error) {
	voters := b.Replica.Voters()
	var list api.List[client.Node]
	b.Replica.View(func(l *ledger.Ledger) {
		for _, n := range l.Nodes() {
			node := b.describeNode(n)
			node.Voter = slices.Contains(voters, n.ID)
			list.Items = append(list.Items, node)
		}
	})
	return encode(r, list)
}

func (b *Broker) describeNode(n *ledger.Node) client.Node {
	node := client.Node{
		ID: n.ID, Name: n.Name, Site: n.Site, Addr: n.Addr, State: client.NodeLost, Leader: n.ID == b.Link.Profile.ID,
		Roles: n.Roles.Names(), Labels: append([]string{}, n.Labels...),
		CPUs: n.CPUs, Mem: n.Mem, Speed: float64(n.Speed) / ledger.SpeedUnit, Share: 1,
		Done: n.Done, Failed: n.Failed, Reliability: 1, OS: n.OS, Arch: n.Arch, Version: n.Version,
	}
	if n.Live() {
		node.State = client.NodeReady
	}
	if tried := n.Done + n.Failed; tried > 0 {
		node.Reliability = float64(n.Done) / float64(tried)
	}
	if load, known := b.Gossip.Load(n.ID); known && n.Live() {
		node.Load, node.Share = load.CPU, load.Share
		node.MemFree, node.SwapUsed, node.DiskFree = job.Size(load.MemFree), job.Size(load.SwapUsed), job.Size(load.DiskFree)
	}
	for _, a := range n.Queue {
		if a.Started != 0 {
			node.Running++
		} else {
			node.Queued++
		}
	}
	return node
}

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
		Islands: r.Islands, Generations: r.Generations, Migrants: r.Migrants, Winner: r.Winner,
		Fitness: float64(r.Fitness) / ledger.FitnessUnit, Makespan: r.Makespan, SeedMakespan: r.SeedMakespan, Took: r.Took,
	}
	for _, id := range r.Jobs {
		round.Jobs = append(round.Jobs, int(id))
	}
	return round
}
