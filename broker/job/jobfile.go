package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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

// parseYAML returns the one mapping that a job file holds.
func parseYAML(text []byte) (*yaml.Node, error) {
	if json.Valid(text) {
		text = jsonAsYAML(text)
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(err, text)
		}
		switch node := document.Content[0]; {
		case isAbsent(node):
		case root != nil:
			return nil, errorAt(node.Line, "a second job begins here; give each job a file of its own")
		default:
			root = node
		}
	}
	if root == nil || root.Kind != yaml.MappingNode {
		return nil, errors.New(`this is not a job file, which has lines such as "command: echo hello"; to run a program, put -- before it`)
	}
	return root, nil
}

// jsonAsYAML respells the little of JSON that YAML lacks, line for line: tabs
// for indenting, and some escapes.
func jsonAsYAML(text []byte) []byte {
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\t`).ReplaceAllFunc(text, func(token []byte) []byte {
		var s string
		if json.Unmarshal(token, &s) != nil {
			return []byte(" ")
		}
		return strconv.AppendQuote(nil, s)
	})
}

func syntaxError(err error, text []byte) error {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	number := 1
	if _, err := fmt.Sscanf(cause, "line %d:", &number); err == nil {
		_, cause, _ = strings.Cut(cause, ": ")
	}
	// The parser names the line where the enclosing block began, so look on
	// from there for the two usual causes.
	braced := regexp.MustCompile(`^\s*(?:- +|[\w-]+: +)(?:\{[^{}:]*\}\s*[^\s#]|\{#|\[(?:[^"']*[^"'\s,])?\{|\[[^"']*\}[^\s,\]])`)
	for i, l := range strings.Split(string(text), "\n") {
		if i+1 >= number && strings.HasPrefix(l, "\t") && !bytes.HasPrefix(text, []byte("{")) {
			return errorAt(i+1, "the line begins with a tab; indent YAML with spaces")
		}
		if i+1 >= number && braced.MatchString(l) {
			return errorAt(i+1, `YAML reads this brace as the start of a map; put quotes around the value, as in "{.}.png"`)
		}
	}
	return errorAt(number, `%s; check the indenting, and put quotes around a value that holds ": "`, cause)
}

func (s *Spec) setFields(root *yaml.Node, now time.Time) error {
	fields := s.fileFields(now)
	lineOf := map[string]int{}
	script := false
	for pair := range slices.Chunk(root.Content, 2) {
		key, value := pair[0], resolve(pair[1])
		name := foldKey(key.Value)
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
