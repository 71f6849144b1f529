package node

import (
	"context"
	"slices"
	"time"

	"github.com/sinope-grid/sinope/gossip"
	"github.com/sinope-grid/sinope/internal/api"
	"github.com/sinope-grid/sinope/internal/beacon"
	"github.com/sinope-grid/sinope/monitor"
)

const samplePeriod = 2 * time.Second

// shareLoad tells the grid how busy this machine is.
func (n *Node) shareLoad(ctx context.Context) {
	sampler := monitor.NewSampler(n.cfg.Dir)
	for pause := samplePeriod / 10; beacon.Wait(ctx, nil, pause); pause = samplePeriod {
		s, err := sampler.Sample(ctx)
		if err != nil {
			n.cfg.Log.Debug("could not sample the load", "cause", err)
			continue
		}
		n.gossip.SetLoad(gossip.Load{
			CPU: s.CPU, Load1: s.Load1, Share: s.Share(n.capacity, n.cfg.CPUs),
			MemFree: s.MemFree, SwapUsed: s.SwapUsed, DiskFree: s.DiskFree,
		})
	}
}

// noteBrokers keeps the file up to date through which local clients find the grid.
func (n *Node) noteBrokers(ctx context.Context) {
	for {
		directory, changed := n.link.Directory()
		if err := n.saveBrokers(directory.Brokers); err != nil {
			n.cfg.Log.Warn("could not note the grid's brokers", "cause", err)
		}
		if !beacon.Wait(ctx, changed, time.Hour) {
			return
		}
	}
}

// saveBrokers writes this node's address and then the others'. Without news of
// the others it keeps those that it had.
func (n *Node) saveBrokers(others []string) error {
	saved, _ := api.LoadBrokers(n.cfg.Dir) // none, then
	if len(others) == 0 {
		others = saved
	}
	var addrs []string
	if n.cfg.Roles.Broker {
		addrs = append(addrs, n.Addr())
	}
	for _, addr := range slices.Concat(others, n.cfg.Join) {
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	if slices.Equal(addrs, saved) {
		return nil
	}
	return api.SaveBrokers(n.cfg.Dir, addrs)
}
