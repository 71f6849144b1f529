package agent

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sinope-grid/sinope/internal/beacon"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/rows"
)

// tables holds the needs of the unfinished jobs whose rows vary.
type tables map[ledger.JobID]*table

type table struct {
	read atomic.Pointer[rows.Table]
	stop context.CancelFunc
	// total is the number of tasks that it is read for.
	total int
}

// table returns a job's table, and starts to read it if that has not begun.
func (t *term) table(ctx context.Context, j *ledger.Job) *rows.Table {
	if known := t.tables[j.ID]; known != nil {
		// A job that has grown is read again, but not before the last reading is done.
		if read := known.read.Load(); read == nil || known.total == j.Total {
			return read
		}
		known.stop()
	}
	if t.tables == nil {
		t.tables = tables{}
	}
	entry, submit := &table{total: j.Total}, j.Submit
	ctx, entry.stop = context.WithCancel(ctx)
	t.tables[j.ID] = entry
	t.tasks.Go(func() {
		for {
			list, _ := t.Rows.List(&submit) // only an array can be wrong, and its rows do not vary
			read, err := rows.NewTable(&submit, list.All(ctx))
			if err == nil {
				entry.read.Store(read)
				beacon.Poke(t.wake)
				return
			}
			t.Log.Debug("a job waits for its list of tasks", "cause", err)
			if !beacon.Wait(ctx, nil, 200*time.Millisecond) {
				return
			}
		}
	})
	return nil
}

func (ts tables) prune(l *ledger.Ledger) {
	for id, entry := range ts {
		if j := l.Job(id); j == nil || j.Finished != 0 {
			entry.stop()
			delete(ts, id)
		}
	}
}
