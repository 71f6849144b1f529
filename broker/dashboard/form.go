package dashboard

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
)

// spec puts a job together. As with "sinope submit", the fields that are filled
// in override the job file. Without files, paths count from the current directory.
func (u *upload) spec(now time.Time) (job.Spec, error) {
	var spec job.Spec
	if u.files > 0 {
		spec.Dir = u.dir
	}
	if name := u.fields.Get("job-file"); name != "" {
		if !filepath.IsLocal(name) {
			return spec, badInputf("the job file %.200q is not among the files", name)
		}
		var err error
		if spec, err = job.ReadFile(filepath.Join(u.dir, name), now); err != nil {
			return spec, badInput{err}
		}
	}
	if err := setSource(&spec, u.fields.Get("source"), u.fields.Get("from")); err != nil {
		return spec, err
	}
	if err := setFields(&spec, u.fields, now); err != nil {
		return spec, err
	}
	if u.files > 0 && len(spec.Each)+len(spec.In)+len(spec.With) == 0 {
		// The directory is gone before any task starts, so what is in it has to travel.
		spec.With = []string{"."}
	}
	return spec, nil
}

// setSource says where tasks come from, unless kind leaves that to the job file.
func setSource(spec *job.Spec, kind, from string) error {
	if kind == "" {
		return nil
	}
	if from == "" || from == "-" {
		return badInputf("tasks: fill in the field beside it, with a pattern, numbers or the name of a file")
	}
	spec.DropSource()
	switch kind {
	case "each":
		spec.Each = []string{from}
	case "each-line":
		spec.EachLine = from
	case "array":
		spec.Array = from
	case "table":
		spec.Table = from
	case "commands":
		spec.Commands = from
	case "range":
		spec.Range = from
	default:
		return badInputf("tasks: %.40q is no source of tasks", kind)
	}
	return nil
}

func setFields(spec *job.Spec, fields url.Values, now time.Time) error {
	if command := fields.Get("command"); command != "" {
		spec.Command, spec.Shell, spec.Steps = []string{command}, true, nil
	}
	spec.Name = cmp.Or(fields.Get("name"), spec.Name)
	spec.Policy = cmp.Or(job.Policy(fields.Get("policy")), spec.Policy)
	return cmp.Or(
		set(fields, "in", &spec.In, lines),
		set(fields, "with", &spec.With, lines),
		set(fields, "out", &spec.Out, lines),
		set(fields, "env", &spec.Env, lines),
		set(fields, "require", &spec.Require, lines),
		set(fields, "deadline", &spec.Deadline, func(text string) (job.Time, error) { return job.ParseDeadline(text, now) }),
		set(fields, "estimate", &spec.Estimate, job.ParseDuration),
		set(fields, "timeout", &spec.Timeout, job.ParseDuration),
		set(fields, "task-cpus", &spec.CPUs, whole),
		set(fields, "task-mem", &spec.Mem, job.ParseSize),
		set(fields, "task-gpus", &spec.GPUs, whole),
		set(fields, "priority", &spec.Priority, whole),
		set(fields, "max-running", &spec.MaxRunning, whole),
		set(fields, "retries", &spec.Retries, func(text string) (*int, error) { n, err := whole(text); return &n, err }),
	)
}

// set parses a field, if it is filled in.
func set[T any](fields url.Values, name string, into *T, parse func(string) (T, error)) (err error) {
	if text := fields.Get(name); text != "" {
		if *into, err = parse(text); err != nil {
			return badInputf("%s: %w", name, err)
		}
	}
	return nil
}

func lines(text string) ([]string, error) {
	var list []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			list = append(list, line)
		}
	}
	return list, nil
}

func whole(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a whole number", text)
	}
	return n, nil
}
