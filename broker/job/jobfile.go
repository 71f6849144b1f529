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
	p, err := ReadPipeline(path, now)
	if err != nil {
		return Spec{}, err
	}
	if len(p) > 1 {
		return Spec{}, inFile(path, errors.New("it holds several jobs, where one is wanted"))
	}
	return p[0].Spec, nil
}

func readJobFile(path string, now time.Time) (Pipeline, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(DecodeText(file), int64(maxJobFile)+1))
	if err != nil {
		return nil, err
	}
	if Size(len(text)) > maxJobFile {
		return nil, fmt.Errorf("it is larger than the limit of %v for a job file; put a long list in a file of its own", maxJobFile)
	}
	root, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	return readJobs(root, dir, now)
}

// setFields reads a map into s. Its keys are those of a job, and those of more.
func (s *Spec) setFields(node *yaml.Node, now time.Time, more map[string]fileField) error {
	fields := s.fileFields(now)
	maps.Copy(fields, more)
	given, err := readFields(node, fields)
	if err == nil {
		err = given.settleShell(&s.Shell)
	}
	if err != nil {
		return err
	}
	err = s.validateFields()
	if field, ok := errors.AsType[*fieldError](err); ok && given[fileKey(field.flag)].line != 0 {
		return errorAt(given[fileKey(field.flag)].line, "%s: %w", fileKey(field.flag), field.err)
	}
	return err
}

// fileKey returns the one spelling of a key or a flag.
func fileKey(name string) string {
	if name = foldKey(strings.TrimSpace(name)); name == "param" {
		return "params"
	}
	return name
}

// givenFields holds the keys of a map that have a value.
type givenFields map[string]givenField

type givenField struct {
	line int
	list bool
}

func readFields(node *yaml.Node, fields map[string]fileField) (givenFields, error) {
	given := givenFields{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], resolve(pair[1])
		name := fileKey(key.Value)
		set, known := fields[name]
		if !known {
			return nil, errorAt(key.Line, "unknown field %.40q; %s", key.Value, advise(name, slices.Sorted(maps.Keys(fields))))
		}
		if first, twice := given[name]; twice {
			return nil, errorAt(key.Line, "%s is already set on line %d; give it once, with a list for several values", name, first.line)
		}
		if isAbsent(value) {
			continue
		}
		given[name] = givenField{key.Line, value.Kind == yaml.SequenceNode}
		err := set(value)
		if _, placed := errors.AsType[*lineError](err); placed {
			return nil, err
		} else if err != nil {
			return nil, errorAt(key.Line, "%s: %w", name, err)
		}
	}
	return given, nil
}

// settleShell runs a command under the shell if it was written as one string.
func (g givenFields) settleShell(shell *bool) error {
	command, found := g["command"]
	script := found && !command.list
	if script && !*shell && g["shell"].line != 0 {
		return errorAt(g["shell"].line, "shell: a command written as one string needs a shell; write it as a list to run it directly")
	}
	*shell = *shell || script
	return nil
}
