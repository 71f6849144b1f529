package client

import (
	"fmt"
	"io"
	"iter"
	"path"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sinope-grid/sinope/broker/job"
)

// products is what some tasks will write, as far as that is known before they run.
type products struct {
	// outputs holds the declared paths, and dirs the directories above them.
	outputs, dirs map[string]bool
	// partial says that there may be more.
	partial bool
}

func productsOf(spec *job.Spec, tasks iter.Seq2[job.Task, error]) (*products, error) {
	made := &products{map[string]bool{}, map[string]bool{}, len(spec.Out) == 0 || spec.Range != "" || spec.Open}
	if len(spec.Out) == 0 || spec.Range != "" {
		return made, nil
	}
	for task, err := range tasks {
		if err != nil {
			return nil, err
		}
		for _, name := range task.Outputs {
			made.outputs[name] = true
			for dir := path.Dir(name); !made.dirs[dir]; dir = path.Dir(dir) {
				made.dirs[dir] = true
			}
		}
	}
	return made, nil
}

// has reports whether name is an output, or lies inside one.
func (p *products) has(name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if p.outputs[name] {
			return true
		}
	}
	return false
}

// lineage holds the products of a task's parents.
type lineage []*products

func (l lineage) has(name string) bool {
	return slices.ContainsFunc(l, func(p *products) bool { return p.has(name) })
}

// mayHave reports whether the parents may provide what is not on this machine.
func (l lineage) mayHave(name string) bool {
	return slices.ContainsFunc(l, func(p *products) bool { return p.partial || p.dirs[name] })
}

// matching returns the declared outputs that match a glob, sorted.
func (l lineage) matching(pattern string) (names []string) {
	pattern = path.Clean(pattern)
	for _, p := range l {
		for name := range p.outputs {
			if matches, _ := doublestar.Match(pattern, name); matches { // the search of the disk reports a bad pattern
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// stranger is an earlier job of a pipeline that is not a parent.
type stranger struct {
	name string
	*products
}

func (s stranger) explain(input string) error {
	return fmt.Errorf("input %q is written by %s, which this job is not after; add it to after", input, s.name)
}

// source is [job.Spec.Rows], except that a pattern of Each that matches declared
// outputs of parents stands for those, and not for files on this machine.
func (p *Prepared) source(stdin io.Reader) iter.Seq2[job.Row, error] {
	if len(p.spec.Each) == 0 || len(p.inputs.parents) == 0 {
		return p.spec.Rows(stdin, time.Now())
	}
	return func(yield func(job.Row, error) bool) {
		seen := map[string]bool{}
		offer := func(row job.Row, err error) bool {
			if err == nil {
				name := path.Clean(row.Values[0])
				if seen[name] {
					return true
				}
				seen[name] = true
			}
			return yield(row, err) && err == nil
		}
		for _, pattern := range p.spec.Each {
			for row, err := range p.matching(pattern) {
				if !offer(row, err) {
					return
				}
			}
		}
	}
}

func (p *Prepared) matching(pattern string) iter.Seq2[job.Row, error] {
	names := p.inputs.parents.matching(p.spec.FillParams(pattern))
	if len(names) == 0 {
		local := p.spec
		local.Each = []string{pattern}
		return local.Rows(nil, time.Time{})
	}
	return func(yield func(job.Row, error) bool) {
		for _, name := range names {
			if !yield(job.Row{Values: []string{name}}, nil) {
				return
			}
		}
	}
}
