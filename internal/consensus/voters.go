package consensus

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sinope-grid/sinope/internal/beacon"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/wire"
)

const (
	progressPath = "/consensus/progress"
	// maxLag is how many entries a replica may lack when it gets its vote.
	maxLag = 64
)

type progress struct {
	LastIndex uint64 `msgpack:"last_index"`
}

// ID names this replica. It changes when the node loses its stored state.
func (r *Replica) ID() string { return string(r.store.id) }

// Register answers the leader's questions.
func (r *Replica) Register(mux *http.ServeMux) {
	wire.Handle(mux, eraPath, func(_ context.Context, era uint64) (bool, error) { return r.meetEra(era), nil })
	wire.Handle(mux, progressPath, func(context.Context, struct{}) (progress, error) {
		return progress{r.raft.LastIndex()}, nil
	})
}

// keepVoters is the leader's duty of adding, promoting and removing replicas.
func (r *Replica) keepVoters(ctx context.Context) {
	pause := time.Millisecond
	for {
		changed := r.Changed()
		roster, seats := r.seats(ctx)
		if move, id := nextMove(seats); move != stay {
			if err := r.carryOut(move, id); err != nil && !beacon.Wait(ctx, nil, time.Second) {
				return
			}
			pause = time.Millisecond
			continue
		}
		if slices.ContainsFunc(seats, func(s seat) bool { return s.awaited() && !s.current }) {
			if !beacon.Wait(ctx, nil, pause) {
				return
			}
			pause = min(2*pause, 500*time.Millisecond)
			continue
		}
		for now := roster; now == roster; {
			if !beacon.Wait(ctx, changed, time.Hour) {
				return
			}
			changed = r.Changed()
			r.View(func(l *ledger.Ledger) { now = l.Roster })
		}
	}
}

func (s seat) awaited() bool { return s.member && s.alive && !s.voter }

// seats lists the replicas, and then the other agents.
func (r *Replica) seats(ctx context.Context) (roster uint64, seats []seat) {
	servers := r.servers()
	peers := map[raft.ServerID]wire.Peer{}
	r.View(func(l *ledger.Ledger) {
		roster = l.Roster
		for _, server := range servers {
			s := seat{id: server.ID, member: true, voter: server.Suffrage == raft.Voter, leader: server.ID == r.store.id}
			if n := l.Node(nodeOf(s.id)); n != nil {
				s.site, s.alive = n.Site, n.Live() && n.Replica == string(s.id)
				s.retiring = n.Service >= ledger.Retiring
				peers[s.id] = wire.Peer{ID: n.ID, Addr: n.Addr}
			}
			s.alive = (s.alive || s.leader) && !s.retiring
			seats = append(seats, s)
		}
		for _, n := range l.Nodes() {
			id := raft.ServerID(n.Replica)
			if n.Live() && n.Service < ledger.Retiring && id != "" && !slices.ContainsFunc(servers, func(s raft.Server) bool { return s.ID == id }) {
				seats = append(seats, seat{id: id, site: n.Site, alive: true})
			}
		}
	})
	for i, s := range seats {
		if s.awaited() {
			callCtx, cancel := context.WithTimeout(ctx, time.Second)
			mine := r.raft.LastIndex()
			theirs, err := wire.Call[struct{}, progress](callCtx, r.cfg.Port, peers[s.id], progressPath, struct{}{})
			cancel()
			seats[i].current = err == nil && theirs.LastIndex > 0 && theirs.LastIndex+maxLag >= mine
		}
	}
	return roster, seats
}

func (r *Replica) carryOut(m move, id raft.ServerID) error {
	r.cfg.Log.Debug("changing the replicas", "replica", id, "move", m)
	switch m {
	case enlist:
		return r.raft.AddNonvoter(id, raft.ServerAddress(id), 0, rpcTimeout).Error()
	case promote:
		return r.raft.AddVoter(id, raft.ServerAddress(id), 0, rpcTimeout).Error()
	case demote:
		return r.raft.DemoteVoter(id, 0, rpcTimeout).Error()
	}
	return r.raft.RemoveServer(id, 0, rpcTimeout).Error()
}

// StepDown hands the leadership to another voter, if this node has it and there is one.
func (r *Replica) StepDown() error {
	if r.raft.State() != raft.Leader || len(r.Voters()) < 2 {
		return nil
	}
	return r.raft.LeadershipTransfer().Error()
}
