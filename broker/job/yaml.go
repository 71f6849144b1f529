package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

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
			return nil, errorAt(node.Line, "a second job begins here; give each job a file of its own, or list them under \"jobs:\"")
		default:
			root = node
		}
	}
	if root == nil || root.Kind != yaml.MappingNode {
		return nil, errors.New(`this is not a job file, which has lines such as "command: echo hello"; to run a program, put -- before it`)
	}
	var source [][]rune
	for l := range bytes.Lines(text) {
		source = append(source, bytes.Runes(l))
	}
	return root, findTag(root, source)
}

// findTag reports a value that begins with "!", as in "! grep x". YAML drops
// that without a trace in the node, so it takes the source to see it.
func findTag(node *yaml.Node, source [][]rune) error {
	if row, column := node.Line-1, node.Column-1; row < len(source) && column < len(source[row]) {
		if rest := source[row][column:]; rest[0] == '!' && (len(rest) == 1 || rest[1] != '!') {
			return errorAt(node.Line, "YAML reads the ! here as a tag; put quotes around the value")
		}
	}
	for _, child := range node.Content {
		if err := findTag(child, source); err != nil {
			return err
		}
	}
	return nil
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
	// from there for the usual causes.
	braced := regexp.MustCompile(`^\s*(?:- +|[\w-]+: +)(?:\{[^{}:]*\}\s*[^\s#]|\{#|\[(?:[^"']*[^"'\s,])?\{|\[[^"']*\}[^\s,\]])`)
	for i, l := range strings.Split(string(text), "\n") {
		if strings.HasPrefix(l, "```") {
			return errorAt(i+1, "this is a Markdown fence; remove it")
		}
		if strings.HasPrefix(strings.TrimSpace(l), "//") && (i == 0 || bytes.HasPrefix(text, []byte("{"))) {
			return errorAt(i+1, "JSON has no comments; remove the line")
		}
		if strings.Contains(l, ":\u00a0") {
			return errorAt(i+1, "a no-break space follows the colon; type an ordinary space")
		}
		if i+1 >= number && strings.HasPrefix(l, "\t") && !bytes.HasPrefix(text, []byte("{")) {
			return errorAt(i+1, "the line begins with a tab; indent YAML with spaces")
		}
		if i+1 >= number && braced.MatchString(l) {
			return errorAt(i+1, `YAML reads this brace as the start of a map; put quotes around the value, as in "{.}.png"`)
		}
	}
	return errorAt(number, `%s; check the indenting, and put quotes around a value that holds ": "`, cause)
}
