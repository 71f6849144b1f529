package exec

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sinope-grid/sinope/broker/job"
)

// changedInput returns the path of an input that the task has changed and that
// is none of its outputs, or "". One that it removed is no loss to its user.
func (b *sandbox) changedInput(outputs []job.File) string {
	for _, f := range b.inputs {
		info, err := os.Stat(filepath.Join(b.dir, f.Path))
		if f.Dir || err != nil || info.ModTime().Equal(b.staged) {
			continue
		}
		if !slices.ContainsFunc(outputs, func(out job.File) bool { return out.Path == f.Path }) {
			return f.Path
		}
	}
	return ""
}

// changedAbove returns the path of a file that the task has made or changed
// outside its working directory, beside inputs that begin with "..", or "".
func (b *sandbox) changedAbove() (name string) {
	if b.dir == b.root {
		return ""
	}
	_ = filepath.WalkDir(b.root, func(path string, entry fs.DirEntry, err error) error { // the function returns no error
		if path == b.dir {
			return fs.SkipDir
		}
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // what cannot be read could not have come back either
		}
		if relative, err := filepath.Rel(b.dir, path); err == nil && !b.untouched(relative, entry) {
			name = relative
			return fs.SkipAll
		}
		return nil
	})
	return name
}
