package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sinope-grid/sinope/broker/job"
)

// lineError is a fault at a line of a file whose name is not known yet.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return e.err.Error() }

func errorAt(line int, format string, args ...any) error {
	return &lineError{line, fmt.Errorf(format, args...)}
}

// placed puts an error at a field, unless it has a line already.
func placed(line int, field string, err error) error {
	if _, has := errors.AsType[*lineError](err); has || err == nil {
		return err
	}
	return errorAt(line, "%s: %w", field, err)
}

// inFile puts a file's name, and the line if there is one, in front of err.
func inFile(name string, err error) error {
	if at, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s:%d: %w", name, at.line, at.err)
	}
	return fmt.Errorf("%s: %w", name, err)
}

// setter reads one value of a scenario.
type setter func(*yaml.Node) error

// fields are the keys that a mapping may have.
type fields map[string]setter

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (f fields) read(n *yaml.Node, required ...string) error {
	known := slices.Sorted(maps.Keys(f))
	if n.Kind != yaml.MappingNode {
		return errorAt(n.Line, "fields belong here, each as NAME: VALUE; choose from %s", strings.Join(known, ", "))
	}
	lineOf := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], resolve(pair[1])
		name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key.Value)), "_", "-")
		switch {
		case f[name] == nil:
			return errorAt(key.Line, "unknown field %.40q; %s", key.Value, advise(name, known))
		case lineOf[name] != 0:
			return errorAt(key.Line, "%s is already set on line %d; give it once", name, lineOf[name])
		case value.Tag == "!!null":
			continue
		}
		lineOf[name] = key.Line
		if err := f[name](value); err != nil {
			return placed(key.Line, name, err)
		}
	}
	for _, name := range required {
		if lineOf[name] == 0 {
			return errorAt(n.Line, "the field %q is missing; add it", name)
		}
	}
	return nil
}

func advise(word string, known []string) string {
	if likely := job.Suggest(word, known); likely != "" {
		return fmt.Sprintf("did you mean %q?", likely)
	}
	return "choose from " + strings.Join(known, ", ")
}

func scalar[T any](to *T, parse func(string) (T, error)) setter {
	return func(n *yaml.Node) (err error) {
		if n.Kind != yaml.ScalarNode {
			return errors.New("give one value, not a list or fields")
		}
		*to, err = parse(strings.TrimSpace(n.Value))
		return err
	}
}

// list reads a list, or a lone value as a list of one.
func list[T any](to *[]T, read func(*T) setter) setter {
	return func(n *yaml.Node) error {
		items := []*yaml.Node{n}
		if n.Kind == yaml.SequenceNode {
			items = n.Content
		}
		if len(items) == 0 {
			return errors.New("the list is empty; give at least one entry")
		}
		*to = make([]T, len(items))
		for i, item := range items {
			if err := read(&(*to)[i])(resolve(item)); err != nil {
				return err
			}
		}
		return nil
	}
}

func scalars[T any](to *[]T, parse func(string) (T, error)) setter {
	return list(to, func(item *T) setter { return scalar(item, parse) })
}

func text(s string) (string, error) { return s, nil }

func oneOf[T any](choices map[string]T) func(string) (T, error) {
	return func(s string) (T, error) {
		value, found := choices[strings.ToLower(s)]
		if !found {
			return value, fmt.Errorf("%.40q is unknown; %s", s, advise(s, slices.Sorted(maps.Keys(choices))))
		}
		return value, nil
	}
}

func whole(least, most int) func(string) (int, error) {
	return func(s string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSuffix(s, ".0"))
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%.40q is not a whole number from %d to %d", s, least, most)
		}
		return n, nil
	}
}

func number(least, most float64) func(string) (float64, error) {
	return func(s string) (float64, error) {
		x, err := strconv.ParseFloat(s, 64)
		if err != nil || !(x >= least && x <= most) {
			return 0, fmt.Errorf("%.40q is not a number from %g to %g", s, least, most)
		}
		return x, nil
	}
}

func timeSpan(s string) (job.Duration, error) {
	d, err := job.ParseDuration(s)
	if err == nil && (d < 0 || seconds(d) > maxSeconds) {
		err = fmt.Errorf("%.40q is not between 0 and ten years", s)
	}
	return d, err
}

func positiveSpan(s string) (job.Duration, error) {
	d, err := timeSpan(s)
	if err == nil && seconds(d) < 0.001 {
		err = fmt.Errorf("%.40q is too short; give at least 1ms", s)
	}
	return d, err
}

// quantity is a kind of thing that may vary.
type quantity struct {
	parse       func(string) (float64, error)
	least, most float64
}

func times() quantity {
	return quantity{most: maxSeconds, parse: func(s string) (float64, error) {
		d, err := timeSpan(s)
		return seconds(d), err
	}}
}

func sizes() quantity {
	return quantity{most: 1 << 60, parse: func(s string) (float64, error) {
		size, err := job.ParseSize(s)
		return float64(min(size, 1<<60)), err
	}}
}

func counts(most int) quantity {
	return quantity{least: 1, most: float64(most), parse: func(s string) (float64, error) {
		n, err := whole(1, most)(s)
		return float64(n), err
	}}
}

// varying reads a value, a list of values, or a distribution.
func (q quantity) varying(d *distribution) setter {
	values := scalars(&d.values, q.parse)
	shaped := func(s shape, count int, example string) setter {
		return func(n *yaml.Node) error {
			d.shape = s
			if err := values(n); err != nil {
				return err
			}
			if v := d.values; len(v) != count || v[0] > v[count-1] || s == logUniform && v[0] == 0 {
				return fmt.Errorf("give %s", example)
			}
			return nil
		}
	}
	return func(n *yaml.Node) error {
		*d = distribution{least: q.least, most: q.most}
		if n.Kind != yaml.MappingNode {
			return values(n)
		}
		err := fields{
			"uniform":     shaped(uniform, 2, "the least and then the most, as in [1, 8]"),
			"log-uniform": shaped(logUniform, 2, "the least, above 0, and then the most, as in [1, 8]"),
			"exponential": shaped(exponential, 1, "the mean alone"),
			"log-normal": func(n *yaml.Node) error {
				d.shape, d.values = logNormal, make([]float64, 2)
				return fields{"median": scalar(&d.values[0], q.parse), "sigma": scalar(&d.values[1], number(0, 10))}.read(n, "median", "sigma")
			},
		}.read(n)
		if err == nil && (len(n.Content) != 2 || d.values == nil) {
			err = errors.New("give one distribution, as in {uniform: [1, 8]}")
		}
		return err
	}
}
