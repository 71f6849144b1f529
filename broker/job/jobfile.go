package job

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const maxJobFile Size = 1 << 20

// ReadFile reads a job file in YAML or JSON, whose keys are the flags' names.
// Its paths are relative to its own directory, and its deadline counts from
// now. The fields are checked one by one. Since flags may add to them, whether
// they make a whole job is left to [Spec.Validate].
func ReadFile(path string, now time.Time) (Spec, error) {
	spec, err := readJobFile(path, now)
	if err != nil {
		return Spec{}, inFile(path, err)
	}
	return spec, nil
}

func readJobFile(path string, now time.Time) (Spec, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return Spec{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return Spec{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(Text(file), int64(maxJobFile)+1))
	if err != nil {
		return Spec{}, err
	}
	if Size(len(text)) > maxJobFile {
		return Spec{}, fmt.Errorf("it is larger than the limit of %v for a job file; put a long list in a file of its own", maxJobFile)
	}
	root, err := parseYAML(text)
	if err != nil {
		return Spec{}, err
	}
	spec := Spec{Dir: dir}
	return spec, spec.setFields(root, now)
}

func (s *Spec) setFields(root *yaml.Node, now time.Time) error {
	fields := s.fileFields(now)
	lineOf := map[string]int{}
	script := false
	for pair := range slices.Chunk(root.Content, 2) {
		key, value := pair[0], resolve(pair[1])
		name := foldKey(strings.TrimSpace(key.Value))
		set, known := fields[name]
		if !known {
			return errorAt(key.Line, "unknown field %.40q; %s", key.Value, advise(name, slices.Sorted(maps.Keys(fields))))
		}
		if first, twice := lineOf[name]; twice {
			return errorAt(key.Line, "%s is already set on line %d; give it once, with a list for several values", name, first)
		}
		if isAbsent(value) {
			continue
		}
		lineOf[name] = key.Line
		if err := set(value); err != nil {
			return errorAt(key.Line, "%s: %w", name, err)
		}
		script = script || name == "command" && value.Kind != yaml.SequenceNode
	}
	if script && !s.Shell && lineOf["shell"] != 0 {
		return errorAt(lineOf["shell"], "shell: a command written as one string needs a shell; write it as a list to run it directly")
	}
	s.Shell = s.Shell || script
	err := s.validateFields()
	if field, ok := errors.AsType[*fieldError](err); ok && lineOf[field.flag] != 0 {
		return errorAt(lineOf[field.flag], "%s: %w", field.flag, field.err)
	}
	return err
}
