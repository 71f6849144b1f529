package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sinope-grid/sinope/broker/job"
)

// The limits of a scenario.
const (
	maxFile    job.Size = 1 << 20
	maxSeconds          = 10 * 365 * 24 * 3600
	maxNodes            = 10_000
	maxSlots            = 4096
	maxSeeds            = 100_000
)

// ReadFile reads a scenario in YAML or JSON, and the traces that it names. If
// trace is set, that file is read in their place.
func ReadFile(path, trace string) (*Scenario, error) {
	file, err := open(path)
	if err != nil {
		return nil, inFile(path, err)
	}
	defer file.Close()
	s, err := parse(file)
	if err != nil {
		return nil, inFile(path, err)
	}
	s.file = path
	if trace != "" && !s.hasTrace() {
		return nil, fmt.Errorf("--trace: %s replays no trace; put \"trace: FILE\" in its workload", path)
	}
	for i := range s.workload {
		from := &s.workload[i]
		if from.trace == "" {
			continue
		}
		if !filepath.IsAbs(from.trace) {
			from.trace = filepath.Join(filepath.Dir(path), from.trace)
		}
		from.trace = cmp.Or(trace, from.trace)
		if err := s.loadTrace(from); errors.Is(err, fs.ErrNotExist) && trace == "" {
			return nil, fmt.Errorf("%s:%d: there is no trace at %s; say where it is with --trace", path, from.line, from.trace)
		} else if err != nil {
			return nil, inFile(from.trace, err)
		}
	}
	return s, nil
}

// open leaves the path out of its error, for inFile to put in.
func open(path string) (*os.File, error) {
	file, err := os.Open(path)
	return file, cmp.Or(errors.Unwrap(err), err)
}

func (s *Scenario) hasTrace() bool {
	return slices.ContainsFunc(s.workload, func(from source) bool { return from.trace != "" })
}

func parse(r io.Reader) (*Scenario, error) {
	root, err := document(r)
	if err != nil {
		return nil, err
	}
	s := &Scenario{Seeds: []uint64{1, 2, 3, 4, 5}, Estimates: []Estimates{{Factor: 1}}, lease: job.Duration(5 * time.Second)}
	var common Arrangement
	var policies *yaml.Node // read last, since they build on the scheduler's settings
	err = fields{
		"seeds":     s.setSeeds,
		"estimates": scalars(&s.Estimates, parseEstimates),
		"lease":     scalar(&s.lease, positiveSpan),
		"scheduler": func(n *yaml.Node) error { return common.settings().read(n) },
		"policies":  func(n *yaml.Node) error { policies = n; return nil },
		"sites":     list(&s.sites, (*site).setter),
		"workload":  list(&s.workload, (*source).setter),
	}.read(root, "sites", "workload")
	if err == nil {
		err = s.arrange(common, policies)
	}
	if err != nil {
		return nil, err
	}
	return s, s.check()
}

// document returns the one YAML document of a file.
func document(r io.Reader) (*yaml.Node, error) {
	data, err := io.ReadAll(io.LimitReader(job.Text(r), int64(maxFile)+1))
	if err != nil {
		return nil, err
	}
	if job.Size(len(data)) > maxFile {
		return nil, fmt.Errorf("it is larger than the limit of %v for a scenario", maxFile)
	}
	if json.Valid(data) {
		// YAML has neither tabs for indenting nor this escape.
		data = []byte(strings.NewReplacer("\t", " ", `\\`, `\\`, `\/`, "/").Replace(string(data)))
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty; a scenario needs sites and a workload")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err, string(data))
		case next.Content[0].Tag == "!!null":
		case root != nil:
			return nil, errorAt(next.Line, "a second scenario begins here; give each a file of its own")
		default:
			root = next.Content[0]
		}
	}
}

func syntaxError(err error, text string) error {
	for i, line := range strings.Split(text, "\n") {
		switch {
		case strings.HasPrefix(line, "```"):
			return errorAt(i+1, "this is a Markdown fence; remove it")
		case strings.Contains(line, ":\u00a0"):
			return errorAt(i+1, "a no-break space follows the colon; type an ordinary space")
		}
	}
	line, cause := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(cause, "line %d:", &line); err == nil {
		_, cause, _ = strings.Cut(cause, ": ")
	}
	return errorAt(line, "%s; check the brackets, and indent with spaces, not tabs", cause)
}

// check names the sites, and tests what no single field shows.
func (s *Scenario) check() error {
	nodes := 0
	for i := range s.sites {
		at := &s.sites[i]
		at.name = cmp.Or(at.name, fmt.Sprint("site", i+1))
		if slices.ContainsFunc(s.sites[:i], func(other site) bool { return other.name == at.name }) {
			return fmt.Errorf("two sites are named %q; rename one", at.name)
		}
		if nodes += at.nodes; nodes > maxNodes {
			return fmt.Errorf("the sites have more than the limit of %d nodes", maxNodes)
		}
	}
	for _, from := range s.workload {
		if !s.holds(from.require, 1, 0) {
			return errorAt(from.line, "site: there is no such site; check its name")
		}
	}
	if slices.Contains(s.Estimates, Estimates{FromTrace: true}) && !s.hasTrace() {
		return errors.New("estimates: the workload has no trace to take them from; use exact, none or a factor")
	}
	return nil
}

// setSeeds reads a list of seeds as it would the same words between commas.
func (s *Scenario) setSeeds(n *yaml.Node) (err error) {
	var words []string
	if err = scalars(&words, text)(n); err == nil {
		s.Seeds, err = ParseSeeds(strings.Join(words, ","))
	}
	return err
}

// ParseSeeds reads a range such as "1-20", a list such as "1,5,9", or one seed.
func ParseSeeds(s string) (seeds []uint64, err error) {
	array, err := job.ParseArray(s)
	if err != nil {
		return nil, err
	}
	if array.Len() > maxSeeds {
		return nil, fmt.Errorf("%.40q is more than the limit of %d seeds", s, maxSeeds)
	}
	for i := range array.Len() {
		word := array.Row(i).Values[0]
		seed, err := strconv.ParseUint(word, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%s is not a seed; give whole numbers from 0", word)
		}
		seeds = append(seeds, seed)
	}
	// A seed that counted twice would narrow the intervals.
	slices.Sort(seeds)
	return slices.Compact(seeds), nil
}

func parseEstimates(s string) (Estimates, error) {
	named := map[string]Estimates{"exact": {Factor: 1}, "none": {}, "trace": {FromTrace: true}}
	if e, found := named[strings.ToLower(s)]; found {
		return e, nil
	}
	factor, err := number(1, 1000)(s)
	if err != nil {
		err = fmt.Errorf("%.40q is unknown; use exact, none, trace, or a factor from 1 to 1000", s)
	}
	return Estimates{Factor: factor}, err
}

// String returns e as a scenario gives it.
func (e Estimates) String() string {
	switch {
	case e.FromTrace:
		return "trace"
	case e.Factor == 0:
		return "none"
	case e.Factor == 1:
		return "exact"
	}
	return fmt.Sprint(e.Factor)
}
