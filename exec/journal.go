package exec

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/sinope-grid/sinope/internal/beacon"
	"github.com/sinope-grid/sinope/internal/disk"
	"github.com/sinope-grid/sinope/internal/ledger"
)

// journalAfter is how long an outcome may be undelivered before it is written
// down. A healthy grid delivers far sooner, and so pays nothing for the journal.
const journalAfter = time.Second

// journal holds the outcomes that the ledger is not known to have.
type journal struct {
	Entries []entry `msgpack:"entries"`
}

type entry struct {
	Attempt ledger.Attempt `msgpack:"attempt"`
	Outcome ledger.Outcome `msgpack:"outcome"`
	Copies  []ledger.Copy  `msgpack:"copies,omitempty"`
}

func (e *Executor) journalPath() string { return filepath.Join(e.cfg.Dir, "journal") }

func (e *Executor) loadJournal() (undelivered []*attempt, err error) {
	var j journal
	switch err := disk.Load(e.journalPath(), &j); {
	case errors.Is(err, disk.ErrDamaged):
		e.cfg.Log.Warn("the journal of undelivered results is damaged, so their tasks will run again", "cause", err)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	for _, entry := range j.Entries {
		a := &attempt{phase: stored, outcome: entry.Outcome, copies: entry.Copies}
		a.Attempt = entry.Attempt
		e.attempts[a.ID], undelivered = a, append(undelivered, a)
	}
	return undelivered, nil
}

// keepJournal rewrites the journal when it is out of date, and once more at the end.
func (e *Executor) keepJournal(loaded int) {
	written := make([]entry, loaded)
	for alive := true; alive; {
		before := time.Now()
		if alive = beacon.Wait(e.ctx, nil, journalAfter); !alive {
			before = time.Now()
		}
		entries := e.undelivered(before)
		if slices.EqualFunc(entries, written, func(a, b entry) bool { return a.Attempt.ID == b.Attempt.ID }) {
			continue
		}
		if err := disk.Save(e.journalPath(), journal{entries}); err != nil {
			e.cfg.Log.Warn("could not journal undelivered results", "cause", err)
			continue
		}
		written = entries
	}
}

func (e *Executor) undelivered(before time.Time) (entries []entry) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, a := range e.attempts {
		if (a.phase == stored || a.phase == finished) && !a.ended.After(before) {
			entries = append(entries, entry{a.Attempt, a.outcome, a.copies})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.Attempt.ID, b.Attempt.ID) })
	return entries
}
