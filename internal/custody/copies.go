package custody

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/beacon"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/link"
	"github.com/sinope-grid/sinope/internal/wire"
)

const (
	// chunk is how many blobs go into one request, or one log entry.
	chunk = 512
	// unwantedWait is wantedWait for outputs that nobody has asked for yet.
	unwantedWait = job.Duration(10 * time.Minute)
)

// inputCopies returns how many nodes must hold an input for its job to outlive
// any minority of voters.
func (k *Keeper) inputCopies() int { return (len(k.Replica.Voters())-1)/2 + 1 }

// Secure copies a job's inputs from the node that they were uploaded to until
// they are safe, and records them under the job's key. Only the leader can.
// If the node lacks one, the error is ErrGone.
func (k *Keeper) Secure(ctx context.Context, key string, from wire.Peer, blobs []job.Hash) error {
	need := k.inputCopies()
	for blobs := range slices.Chunk(blobs, chunk) {
		sizes, err := wire.Call[[]job.Hash, []int64](ctx, k.Link.Port, from, sizesPath, blobs)
		if err != nil {
			return err
		}
		if i := slices.Index(sizes, -1); i >= 0 || len(sizes) != len(blobs) {
			return fmt.Errorf("blob %s: %w", blobs[max(i, 0)], ErrGone)
		}
		holders, err := k.spread(ctx, blobs, []wire.Peer{from}, max(need, 2))
		if len(holders) < need {
			return fmt.Errorf("the job's files are on %d of the %d nodes that they need: %w", len(holders), need, err)
		}
		store := ledger.Store{Owner: key}
		for i, h := range blobs {
			store.Copies = append(store.Copies, ledger.Copy{Blob: h, Size: sizes[i], Holders: holders})
		}
		if _, err := k.Replica.Propose(ctx, ledger.Command{Store: &store}); err != nil {
			return err
		}
	}
	return nil
}

// sizes gives -1 for a blob that this node lacks, and renews the others.
func (k *Keeper) sizes(_ context.Context, blobs []job.Hash) ([]int64, error) {
	sizes := make([]int64, len(blobs))
	for i, h := range blobs {
		sizes[i] = -1
		if k.Store.Touch(h) {
			sizes[i], _ = k.Store.Size(h)
		}
	}
	return sizes, nil
}

// spread copies blobs from their holders to further nodes, until want nodes have
// them or there is none left to try. It returns all who have them.
func (k *Keeper) spread(ctx context.Context, blobs []job.Hash, holders []wire.Peer, want int) (ids []string, err error) {
	for _, p := range holders {
		ids = append(ids, p.ID)
	}
	err = errors.New("no other node is live")
	for tried := slices.Clone(ids); len(ids) < want && ctx.Err() == nil; {
		var target wire.Peer
		k.Replica.View(func(l *ledger.Ledger) { target = nextHolder(l, ids, tried, int(blobs[0][0])) })
		if target.ID == "" {
			break
		}
		tried = append(tried, target.ID)
		if err = k.Exchange.Order(ctx, target, blobs, holders); err == nil {
			ids = append(ids, target.ID)
		}
	}
	return ids, err
}

// nextHolder picks a live node that has not been tried, from a site without a
// copy if there is one. Blobs start the search at different nodes, to spread out.
func nextHolder(l *ledger.Ledger, holders, tried []string, start int) (best wire.Peer) {
	nodes := l.Nodes()
	for i := range nodes {
		n := nodes[(start+i)%len(nodes)]
		if !n.Live() || slices.Contains(tried, n.ID) {
			continue
		}
		if !slices.ContainsFunc(holders, func(id string) bool { return l.Node(id) != nil && l.Node(id).Site == n.Site }) {
			return link.PeerOf(n)
		}
		if best.ID == "" {
			best = link.PeerOf(n)
		}
	}
	return best
}

// Repair is the leader's duty of making up the copies that were lost with nodes,
// or never made for want of nodes.
func (k *Keeper) Repair(ctx context.Context) {
	const glance, thorough = time.Second, time.Minute
	var roster uint64
	for last := time.Now(); beacon.Wait(ctx, nil, glance); {
		var short map[string]*shortage
		var forsaken []ledger.Copy
		k.Replica.View(func(l *ledger.Ledger) {
			if l.Roster != roster || time.Since(last) > thorough {
				roster, last = l.Roster, time.Now()
				short, forsaken = k.survey(l)
			}
		})
		for _, s := range short {
			if k.makeUp(ctx, s) {
				roster = 0 // there may be more
			}
		}
		_ = k.lose(ctx, forsaken...) // fails only when the term is over
	}
}

// shortage is a set of blobs that have the same live holders, and too few.
type shortage struct {
	holders []wire.Peer
	want    int
	copies  []ledger.Copy
}

func (k *Keeper) survey(l *ledger.Ledger) (short map[string]*shortage, forsaken []ledger.Copy) {
	live := 0
	for _, n := range l.Nodes() {
		if n.Live() {
			live++
		}
	}
	short = map[string]*shortage{}
	inputCopies := max(k.inputCopies(), 2)
	for b := range l.Blobs() {
		holders, want := liveHolders(l, b), min(2, live)
		if b.Input {
			want = min(inputCopies, live)
		}
		switch {
		case len(holders) >= want:
		case len(holders) > 0:
			key := fmt.Sprint(want, holders)
			if short[key] == nil {
				short[key] = &shortage{holders: holders, want: want}
			}
			if s := short[key]; len(s.copies) < chunk {
				s.copies = append(s.copies, b.Copy)
			}
		case len(forsaken) < chunk && k.forsaken(l, b, unwantedWait):
			forsaken = append(forsaken, b.Copy)
		}
	}
	return short, forsaken
}

// makeUp copies what it can of a shortage, and reports whether that was anything.
func (k *Keeper) makeUp(ctx context.Context, s *shortage) bool {
	blobs := make([]job.Hash, len(s.copies))
	for i, c := range s.copies {
		blobs[i] = c.Blob
	}
	// One blob that its holder lacks would fail the whole order, at every try.
	if lacking := k.lacking(ctx, s.holders[0], blobs); len(lacking) > 0 {
		return k.lose(ctx, lacking...) == nil
	}
	holders, err := k.spread(ctx, blobs, s.holders, s.want)
	if len(holders) == len(s.holders) {
		k.Log.Debug("could not make up copies", "blobs", len(blobs), "cause", err)
		return false
	}
	for i := range s.copies {
		s.copies[i].Holders = holders
	}
	_, err = k.Replica.Propose(ctx, ledger.Command{Store: &ledger.Store{Copies: s.copies}})
	return err == nil
}

func (k *Keeper) lacking(ctx context.Context, holder wire.Peer, blobs []job.Hash) (lost []ledger.Copy) {
	ctx, cancel := context.WithTimeout(ctx, link.DefaultLease)
	defer cancel()
	sizes, _ := wire.Call[[]job.Hash, []int64](ctx, k.Link.Port, holder, sizesPath, blobs) // silence proves nothing
	for i, size := range sizes[:min(len(sizes), len(blobs))] {
		if size < 0 {
			lost = append(lost, ledger.Copy{Blob: blobs[i], Holders: []string{holder.ID}})
		}
	}
	return lost
}
