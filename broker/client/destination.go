package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/blob"
)

// destination is the directory that receives outputs. No path leads out of it,
// not even through a symbolic link.
type destination struct {
	dir  string
	root *os.Root // nil until there is something to write
}

func (d *destination) open() (err error) {
	if d.root != nil {
		return nil
	}
	if err = os.MkdirAll(d.dir, 0o777); err == nil {
		d.root, err = os.OpenRoot(d.dir)
	}
	return d.failure("", err)
}

func (d *destination) close() {
	if d.root != nil {
		d.root.Close()
	}
}

// put makes file exist with its content, and reports whether it already did.
func (d *destination) put(ctx context.Context, c *Client, file job.File) (unchanged bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if file.Dir {
		return false, d.failure(file.Path, d.root.MkdirAll(file.Path, 0o777))
	}
	present, twin := d.hashOfTwin(file)
	if twin && present == file.Content.Blob {
		return true, nil
	}
	err = c.read(ctx, file.Content, func(r io.Reader) error {
		// A file in a pack has no hash of its own to compare with.
		if packed, ok := r.(*bytes.Reader); ok && twin {
			sum, _ := hashOf(io.NewSectionReader(packed, 0, packed.Size())) // memory can always be read
			if unchanged = sum == present; unchanged {
				return nil
			}
		}
		err := d.write(file, r)
		if errors.Is(err, errFault) || errors.Is(err, blob.ErrDamaged) {
			return err
		}
		return d.failure(file.Path, err)
	})
	return unchanged, err
}

// hashOfTwin hashes what is at file's path, if it has file's size and run bit.
func (d *destination) hashOfTwin(file job.File) (job.Hash, bool) {
	info, err := d.root.Lstat(file.Path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != file.Content.Size || (info.Mode()&0o100 != 0) != file.Executable {
		return job.Hash{}, false
	}
	twin, err := d.root.Open(file.Path)
	if err != nil {
		return job.Hash{}, false
	}
	defer twin.Close()
	sum, err := hashOf(twin)
	return sum, err == nil
}

func hashOf(r io.Reader) (job.Hash, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, r)
	return job.Hash(sum.Sum(nil)), err
}

// write fills a temporary file beside the output, and renames it.
func (d *destination) write(file job.File, content io.Reader) error {
	mode := fs.FileMode(0o666)
	if file.Executable {
		mode = 0o777
	}
	parent := path.Dir(file.Path)
	partial := path.Join(parent, ".sinope-"+rand.Text()[:12])
	out, err := d.root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrNotExist) {
		if err = d.root.MkdirAll(parent, 0o777); err == nil {
			out, err = d.root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		}
	}
	if err != nil {
		return err
	}
	_, err = copyAll(out, content)
	if closeErr := out.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = d.root.Rename(partial, file.Path)
	}
	if err != nil {
		_ = d.root.Remove(partial) // the first error says more
	}
	return err
}

// sync makes all that was written durable, at one stroke.
func (d *destination) sync() error {
	if d.root == nil {
		return nil
	}
	dir, err := d.root.Open(".")
	if err == nil {
		defer dir.Close()
		err = syncFileSystem(dir)
	}
	return d.failure("", err)
}

func (d *destination) failure(name string, err error) error {
	if err == nil {
		return nil
	}
	advice := "put that right and fetch again, or fetch to another directory"
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		advice = fmt.Sprintf("make room on the disk that holds %s and fetch again, which resumes", d.dir)
	}
	return fmt.Errorf("cannot write %s: %w; %s", filepath.Join(d.dir, name), bare(err), advice)
}
