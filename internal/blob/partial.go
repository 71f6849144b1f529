package blob

import (
	"slices"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
)

const (
	// partialLife is how long the beginning of a blob waits for its transfer to go on.
	partialLife = time.Hour
	maxPartials = 64
)

// partial is what an interrupted transfer had received.
type partial struct {
	hash   job.Hash
	writer *Writer
	expiry *time.Timer
}

// resume returns what has arrived of a blob, which may be nothing.
func (x *Exchange) resume(h job.Hash) *Writer {
	x.mu.Lock()
	defer x.mu.Unlock()
	if i := slices.IndexFunc(x.partials, func(p partial) bool { return p.hash == h }); i >= 0 {
		p := x.partials[i]
		if x.partials = slices.Delete(x.partials, i, i+1); p.expiry.Stop() {
			return p.writer
		}
	}
	return x.store.newWriter()
}

// shelve keeps the beginning of a blob for resume, unless the disk refused it.
func (x *Exchange) shelve(h job.Hash, w *Writer) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.closed || w.Size() == 0 || w.append(nil) != nil {
		w.Abort()
		return
	}
	x.dropPartials(maxPartials - 1)
	x.partials = append(x.partials, partial{h, w, time.AfterFunc(partialLife, w.Abort)})
}

// dropPartials keeps only the newest. The caller holds the lock.
func (x *Exchange) dropPartials(keep int) {
	excess := max(len(x.partials)-keep, 0)
	for _, p := range x.partials[:excess] {
		p.expiry.Stop()
		p.writer.Abort()
	}
	x.partials = slices.Delete(x.partials, 0, excess)
}
