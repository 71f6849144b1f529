package custody

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/beacon"
	"github.com/sinope-grid/sinope/internal/blob"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/link"
	"github.com/sinope-grid/sinope/internal/wire"
)

// strayLife is how long a blob that the ledger does not know is kept. It may be
// part of a slow upload, or a result that has not been reported yet.
const strayLife = 24 * time.Hour

// Collect is the leader's duty of applying the retention.
func (k *Keeper) Collect(ctx context.Context) {
	for searched := time.Now(); beacon.Wait(ctx, nil, min(5*time.Second, max(k.Retention.Age.Std(), 100*time.Millisecond))); {
		var due *ledger.Collect
		k.Replica.View(func(l *ledger.Ledger) {
			if due = l.Overdue(k.Clock.Now(), k.Retention); due == nil && time.Since(searched) > time.Hour {
				if searched = time.Now(); l.Abandoned(k.Clock.Now()) {
					due = &ledger.Collect{}
				}
			}
		})
		if due != nil {
			_, _ = k.Discard(ctx, ledger.Command{Collect: due}) // fails only when the term is over
		}
	}
}

// unneeded tells a node that it may remove a blob, unless it has stored it
// again within the last Idle.
type unneeded struct {
	Blob job.Hash     `msgpack:"blob"`
	Idle job.Duration `msgpack:"idle"`
}

// Discard commits a command that lets go of blobs, and has the live nodes remove
// them. Nodes that miss this find out when they sweep.
func (k *Keeper) Discard(ctx context.Context, c ledger.Command) (ledger.Effect, error) {
	effect, err := k.Replica.Propose(ctx, c)
	if len(effect.Freed) == 0 {
		return effect, err
	}
	var calls errgroup.Group
	calls.SetLimit(16)
	var peers []wire.Peer
	k.Replica.View(func(l *ledger.Ledger) {
		for _, n := range l.Nodes() {
			if n.Live() {
				peers = append(peers, link.PeerOf(n))
			}
		}
	})
	for _, peer := range peers {
		calls.Go(func() error { return k.tell(ctx, peer, effect.Freed) })
	}
	if err := calls.Wait(); err != nil {
		k.Log.Debug("a node was not told to remove blobs", "cause", err)
	}
	return effect, nil
}

func (k *Keeper) tell(ctx context.Context, peer wire.Peer, freed []ledger.Blob) error {
	for blobs := range slices.Chunk(freed, chunk) {
		list := make([]unneeded, len(blobs))
		for i, b := range blobs {
			list[i] = unneeded{b.Blob, k.Clock.Now().Sub(b.Stored)}
		}
		callCtx, cancel := context.WithTimeout(ctx, link.DefaultLease)
		_, err := wire.Call[[]unneeded, struct{}](callCtx, k.Link.Port, peer, releasePath, list)
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *Keeper) release(_ context.Context, list []unneeded) (none struct{}, err error) {
	now := time.Now()
	for _, u := range list {
		err = errors.Join(err, k.Store.RemoveOlder(u.Blob, now.Add(-u.Idle.Std())))
	}
	return none, err
}

// Sweep removes old blobs that the ledger does not know, every hour, and reads
// the others through once a day, until ctx ends.
func (k *Keeper) Sweep(ctx context.Context) {
	for pause, hour := time.Minute, 0; beacon.Wait(ctx, nil, pause); pause, hour = time.Hour, hour+1 {
		if err := k.sweep(ctx, time.Now().Add(-strayLife)); err != nil && ctx.Err() == nil {
			k.Log.Warn("could not remove unneeded blobs", "cause", err)
		}
		if hour%24 == 0 {
			k.scrub(ctx)
		}
	}
}

// scrub reads every blob, slowly. The store removes one that it finds damaged,
// and the leader's audit then has it copied again.
func (k *Keeper) scrub(ctx context.Context) {
	const step, pause = 1 << 20, 50 * time.Millisecond
	for h := range k.Store.All() {
		content, err := k.Store.Open(h)
		if err != nil {
			continue
		}
		for err == nil {
			if _, err = io.CopyN(io.Discard, content, step); !beacon.Wait(ctx, nil, pause) {
				err = ctx.Err()
			}
		}
		_ = content.Close() // only read
		if errors.Is(err, blob.ErrDamaged) {
			k.Log.Warn("a stored file was damaged, and will be copied again", "cause", err)
		} else if ctx.Err() != nil {
			return
		}
	}
}

func (k *Keeper) sweep(ctx context.Context, cutoff time.Time) error {
	var old []job.Hash
	for h, stored := range k.Store.All() {
		if stored.Before(cutoff) {
			old = append(old, h)
		}
	}
	for blobs := range slices.Chunk(old, chunk) {
		strays, err := link.Ask[[]job.Hash, []job.Hash](ctx, k.Link, unknownPath, blobs)
		for _, h := range strays {
			err = errors.Join(err, k.Store.RemoveOlder(h, cutoff))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *Keeper) unknown(_ context.Context, blobs []job.Hash) (strays []job.Hash, err error) {
	if err := k.leading(); err != nil {
		return nil, err
	}
	if err := k.Replica.Confirm(); err != nil {
		return nil, err
	}
	k.Replica.View(func(l *ledger.Ledger) {
		strays = slices.DeleteFunc(blobs, func(h job.Hash) bool {
			_, known := l.Blob(h)
			return known
		})
	})
	return strays, nil
}
