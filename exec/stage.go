package exec

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/disk"
)

// sandbox is an attempt's private directory.
type sandbox struct {
	root string
	// dir is the working directory. It lies deep enough in root for the
	// inputs whose paths begin with "..".
	dir    string
	inputs []job.File
	// staged is the time that every input is given, so that a change to one shows.
	staged time.Time
	made   string // the directory that was last made

	// These are worked out when first needed.
	inputSet map[string]bool
	linkless *bool
	open     fs.FileMode
}

// stage makes an attempt's directory, with its own copy of each input.
func (e *Executor) stage(ctx context.Context, a *attempt, task job.Task) (*sandbox, error) {
	root := filepath.Join(e.workRoot, strconv.FormatUint(uint64(a.ID), 10))
	box := &sandbox{root: root, dir: filepath.Join(root, task.WorkDir), made: root, staged: time.Now().Add(-time.Second).Truncate(time.Second)}
	if err := e.fetchInputs(ctx, a, box); err != nil {
		return box, err
	}
	if err := errors.Join(os.Mkdir(root, 0o777), box.mkdir(box.dir)); err != nil {
		return box, err
	}
	for _, f := range box.inputs {
		if err := e.stageFile(ctx, a, box, f); err != nil {
			return box, fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	for _, out := range task.Outputs {
		if !slices.Contains(task.OutputDirs, out) {
			out = filepath.Dir(out)
		}
		if err := box.mkdir(filepath.Join(box.dir, out)); err != nil {
			return box, err
		}
	}
	return box, nil
}

func (b *sandbox) mkdir(dir string) error {
	if dir == b.made || dir == b.root {
		return nil
	}
	b.made = dir
	return os.MkdirAll(dir, 0o777)
}

func (b *sandbox) contains(path string) bool {
	inside, err := filepath.Rel(b.root, path)
	return err == nil && filepath.IsLocal(inside)
}

func (e *Executor) stageFile(ctx context.Context, a *attempt, box *sandbox, f job.File) error {
	path := filepath.Join(box.dir, f.Path)
	if !box.contains(path) {
		return errors.New("it lies outside the task's directory")
	}
	if f.Dir {
		return box.mkdir(path)
	}
	if err := box.mkdir(filepath.Dir(path)); err != nil {
		return err
	}
	write := func() error {
		out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, f.Mode())
		if err != nil {
			return err
		}
		return errors.Join(e.cfg.Keeper.Store.CopyTo(out, f.Content), out.Close(), os.Chtimes(path, time.Time{}, box.staged))
	}
	err := write()
	if _, held := e.cfg.Keeper.Store.Size(f.Content.Blob); err != nil && !held && f.Content.Size > 0 {
		// The store found its copy damaged, and has removed it.
		if err = e.transfer(ctx, a, f.Content.Blob); err == nil {
			err = write()
		}
	}
	return err
}

// fetchInputs lists an attempt's inputs, and brings their blobs to this node.
func (e *Executor) fetchInputs(ctx context.Context, a *attempt, box *sandbox) error {
	shared, err := e.sharedFiles(ctx, a.template)
	if err != nil {
		return err
	}
	box.inputs = slices.Concat(shared, a.Row.Files)
	var last job.Hash
	for _, f := range box.inputs {
		if f.Content.Size == 0 || f.Content.Blob == last {
			continue
		}
		last = f.Content.Blob
		if err := e.transfer(ctx, a, last); err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	return nil
}

// transfer fetches a blob that this node lacks, and counts the wait against the attempt.
func (e *Executor) transfer(ctx context.Context, a *attempt, h job.Hash) error {
	if _, held := e.cfg.Keeper.Store.Size(h); held {
		return nil
	}
	began := time.Now()
	err := e.cfg.Keeper.Fetch(ctx, h)
	a.outcome.Transfer += job.Duration(time.Since(began))
	return err
}

func (e *Executor) sharedFiles(ctx context.Context, t *template) ([]job.File, error) {
	if t.Shared.IsZero() {
		return nil, nil
	}
	t.mu.Lock()
	files := t.shared
	t.mu.Unlock()
	if files != nil {
		return files, nil
	}
	if err := e.cfg.Keeper.Fetch(ctx, t.Shared.Blob); err != nil {
		return nil, err
	}
	files, err := e.cfg.Rows.Files(ctx, t.Shared)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shared = files
	return files, err
}

func (b *sandbox) remove(log *slog.Logger) {
	if err := disk.RemoveTree(b.root); err != nil {
		log.Warn("could not remove a task's directory", "cause", err)
	}
}
