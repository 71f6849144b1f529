package client

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sinope-grid/sinope/broker/job"
)

// inputFinder turns declared inputs into the files that they stand for. It
// follows symbolic links, since what they point to is not on other machines.
type inputFinder struct {
	dir string
	// digest is told the name, size and time of each file.
	digest io.Writer
	shared map[string]bool
	// What parents write comes from the grid, even if a file of that name is here.
	parents   lineage
	strangers []stranger

	// These belong to one call of find.
	files []job.File
	seen  map[string]bool
}

// findShared returns the files of With and the job's scripts, and leaves them
// out of every later find.
func (f *inputFinder) findShared(spec *job.Spec, template *job.Template) ([]job.File, error) {
	scripts, err := f.scripts(spec, spec.Scripts())
	if err != nil {
		return nil, err
	}
	files, err := f.find(append(template.Shared(), scripts...))
	f.shared = f.seen
	return files, err
}

// scripts returns those of a job's scripts that travel with it.
func (f *inputFinder) scripts(spec *job.Spec, names []string) (inputs []job.Input, err error) {
	for _, script := range names {
		name := path.Clean(script)
		// A job without files may name a program that only the nodes have, and a later step one that the task makes.
		first := script == spec.Script()
		info, err := os.Stat(filepath.Join(f.dir, script))
		switch {
		case err == nil && info.IsDir(), err != nil && (!first || !spec.DeclaresFiles()), !first && slices.Contains(spec.Out, name):
		case err != nil && !spec.Shell && strings.ContainsAny(script, " |"):
			return nil, fmt.Errorf("there is no program %q; to run it as a line of shell, add --shell", script)
		default:
			inputs = append(inputs, job.Input{Path: name})
		}
	}
	return inputs, nil
}

// find returns the files of inputs, each once, with sizes and without content.
func (f *inputFinder) find(inputs []job.Input) ([]job.File, error) {
	f.files, f.seen = nil, map[string]bool{}
	for _, input := range inputs {
		if err := f.visit(input.Path, nil); err != nil {
			return nil, err
		}
	}
	return f.files, nil
}

func (f *inputFinder) visit(name string, above []fs.FileInfo) error {
	if f.shared[name] || f.seen[name] || f.parents.has(name) {
		return nil
	}
	if i := slices.IndexFunc(f.strangers, func(s stranger) bool { return s.has(name) }); i >= 0 && above == nil {
		return f.strangers[i].explain(name)
	} else if i >= 0 {
		return nil // left in this directory by an earlier run
	}
	f.seen[name] = true
	source := filepath.Join(f.dir, name)
	info, err := os.Stat(source)
	if err == nil {
		err = unix.Access(source, unix.R_OK)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && above == nil && f.parents.mayHave(name):
		return nil
	case errors.Is(err, fs.ErrNotExist) && len(f.parents) > 0:
		return fmt.Errorf("input %q does not exist, and is no output of a parent; its path counts from %s", name, f.dir)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("input %q does not exist; its path counts from %s", name, f.dir)
	case err != nil:
		return fmt.Errorf("input %q: %w", name, bare(err))
	case info.IsDir():
		return f.visitDir(name, info, above)
	case !info.Mode().IsRegular():
		return fmt.Errorf("input %q is neither a file nor a directory; save what it gives to a file", name)
	}
	f.files = append(f.files, job.File{
		Path: name, Content: job.Ref{Size: info.Size()}, Executable: info.Mode()&0o100 != 0, Private: info.Mode()&0o044 == 0,
	})
	_, err = fmt.Fprintf(f.digest, "%s\x00%d %d %d\n", name, info.Size(), info.ModTime().UnixNano(), info.Mode())
	return err
}

func (f *inputFinder) visitDir(name string, info fs.FileInfo, above []fs.FileInfo) error {
	if slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return fmt.Errorf("input %q links to a directory that holds it; remove the link, or name the files", name)
	}
	entries, err := os.ReadDir(filepath.Join(f.dir, name))
	if err != nil {
		return fmt.Errorf("input %q: %w", name, bare(err))
	}
	if len(entries) == 0 && name != "." {
		f.files = append(f.files, job.File{Path: name, Dir: true})
	}
	for _, entry := range entries {
		if err := f.visit(path.Join(name, entry.Name()), append(above, info)); err != nil {
			return err
		}
	}
	return nil
}
