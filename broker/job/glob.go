package job

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// readGlobs goes through the patterns in order, and takes each file once.
func (s *Spec) readGlobs(emit emitter) error {
	seen := map[string]bool{}
	for i, pattern := range s.Each {
		names, err := s.glob(expandHome(s.FillParams(pattern)))
		if s.Open && errors.Is(err, ErrNoTasks) && len(seen)+len(s.Each)-1-i > 0 {
			continue // its files may come later, and other patterns must not be left out
		} else if err != nil {
			return &fieldError{"each", err}
		}
		for _, name := range names {
			if len(s.Each) > 1 {
				key := filepath.Clean(s.locate(name))
				if seen[key] {
					continue
				}
				seen[key] = true
			}
			if err := emit(Row{Values: []string{name}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// glob returns the regular files that match, sorted.
func (s *Spec) glob(pattern string) ([]string, error) {
	if info, err := os.Stat(s.locate(pattern)); err == nil && info.Mode().IsRegular() {
		return []string{pattern}, nil
	} else if err == nil && info.IsDir() {
		return nil, fmt.Errorf("%q is a directory; for the files in it, write '%s'", pattern, filepath.Join(pattern, "*"))
	}
	base, rest := doublestar.SplitPattern(filepath.Clean(pattern))
	root := directory(s.locate(base))
	options := []doublestar.GlobOption{doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden()}
	if strings.Contains(rest, "**") {
		options = append(options, doublestar.WithNoFollow()) // links may form a loop
	}
	var names []string
	sawDir := false
	err := doublestar.GlobWalk(root, rest, func(name string, entry fs.DirEntry) error {
		mode := entry.Type()
		if mode&fs.ModeSymlink != 0 {
			if info, err := fs.Stat(root, name); err == nil {
				mode = info.Mode()
			}
		}
		if sawDir = sawDir || mode.IsDir() && name != "."; mode.IsRegular() {
			names = append(names, filepath.Join(base, name))
		}
		return nil
	}, options...)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", pattern, err)
	}
	if len(names) == 0 && sawDir && !strings.HasSuffix(rest, "**") {
		return nil, fmt.Errorf("%q matches only directories; for the files in them, write '%s', or list them for --each-line and add --in {}",
			pattern, filepath.Join(pattern, "*"))
	} else if len(names) == 0 {
		return nil, noMatch(fmt.Sprintf("%q matches no file in %s", pattern, s.locate(base)))
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// noMatch is [ErrNoTasks] in a pattern's words.
type noMatch string

func (e noMatch) Error() string { return string(e) }
func (noMatch) Unwrap() error   { return ErrNoTasks }

// directory is [os.DirFS] without its refusal of names that are not UTF-8.
type directory string

func (d directory) Open(name string) (fs.File, error) { return os.Open(filepath.Join(string(d), name)) }

// Stat spares [fs.Stat] from opening the file, which blocks on a named pipe.
func (d directory) Stat(name string) (fs.FileInfo, error) {
	return os.Stat(filepath.Join(string(d), name))
}
