package custody

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/link"
	"github.com/sinope-grid/sinope/internal/wire"
)

const (
	// chunk is how many blobs go into one request, or one log entry.
	chunk = 512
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

// nextHolder picks a staying node that has not been tried, from a site without a
// copy if there is one. Blobs start the search at different nodes, to spread out.
func nextHolder(l *ledger.Ledger, holders, tried []string, start int) (best wire.Peer) {
	nodes := l.Nodes()
	for i := range nodes {
		n := nodes[(start+i)%len(nodes)]
		if !n.Staying() || slices.Contains(tried, n.ID) {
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
