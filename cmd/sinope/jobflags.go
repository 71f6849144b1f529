package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
)

const jobSpecHelp = `A job is a YAML or JSON file, whose keys are the names of the flags and
"command", or flags and then -- COMMAND. Flags override the file. A file may
have "steps" in place of a command, or several "jobs" that are "after" others.
Lists after the command, as in ::: a b ::: 1 2, make a task of each combination.

Placeholders: {} the value, {.} without its extension, {/} its base name,
{//} its directory, {/.} both, {#} the task's number, {out} the first output,
{1} a value by position, and {NAME} a column of the table or a --param.`

// addJobFlags adds a flag for each field of s, and leaves the fields as they are.
func addJobFlags(flags *pflag.FlagSet, s *job.Spec) {
	flags.SortFlags = false
	flags.StringArrayVar(&s.Each, "each", s.Each, "a task for each file that matches `GLOB`, staged in")
	flags.StringVar(&s.EachLine, "each-line", s.EachLine, "a task for each line of `FILE`; - is stdin")
	flags.StringVar(&s.Array, "array", s.Array, "a task for each of `NUMBERS`: 1-100, 0-90:10, 1,3,5")
	flags.StringVar(&s.Table, "table", s.Table, "a task for each row of the CSV `FILE`")
	flags.StringVar(&s.Commands, "commands", s.Commands, "run each line of `FILE` as a shell command")
	flags.StringVar(&s.Range, "range", s.Range, "cut `FIRST-LAST` into chunks {from} to {to}, sized to each node")
	flags.BoolVarP(&s.NUL, "nul", "0", s.NUL, "lines end in NUL, as from find -print0")
	flags.BoolVar(&s.Shell, "shell", s.Shell, "run the command under sh -c, with values quoted")
	flags.StringArrayVar(&s.Env, "env", s.Env, "add `K=V` to each task's environment")
	flags.StringArrayVar(&s.Params, "param", s.Params, "fill the placeholder {K} from `K=V`")

	flags.StringArrayVar(&s.In, "in", s.In, "stage in each task's own `PATH`, with placeholders")
	flags.StringArrayVar(&s.With, "with", s.With, "stage in `PATH` for all tasks")
	flags.StringArrayVar(&s.Out, "out", s.Out, "each task writes `PATH`, which comes back")
	flags.StringVar((*string)(&s.Keep), "keep", string(s.Keep), "also store `WHAT`: none, logs (default) or all")

	flags.Var(parsed(&s.CPUs, parsePositive), "task-cpus", "each task takes `N` slots")
	flags.Var(parsed(&s.Mem, job.ParseSize), "task-mem", "each task needs `SIZE` of memory, such as 2G")
	flags.Var(parsed(&s.GPUs, parseWhole), "task-gpus", "each task takes `N` GPUs")
	flags.Var(parsed(&s.MinReliability, job.ParseReliability), "min-reliability", "use only nodes that succeed at `RATE`: high, good, medium, low or 95%")
	flags.StringArrayVar(&s.Require, "require", s.Require, "run only on nodes with `K=V`: a label, site or node")

	deadline := func(text string) (job.Time, error) { return job.ParseDeadline(text, time.Now()) }
	flags.Var(parsed(&s.Estimate, job.ParseDuration), "estimate", "expect a task to take `TIME`, such as 90s")
	flags.Var(parsed(&s.Deadline, deadline), "deadline", "finish by `WHEN`: 45m, 18:00 or a date")
	flags.Var(parsed(&s.Timeout, job.ParseDuration), "timeout", "stop an attempt after `TIME`")

	retries := func(text string) (*int, error) { n, err := parseWhole(text); return &n, err }
	flags.Var(parsed(&s.Retries, retries), "retries", "retry a task `N` times (default: on 2 other nodes)")
	flags.BoolVar(&s.AtMostOnce, "at-most-once", s.AtMostOnce, "never run a task again after its node is lost")
	flags.StringVar(&s.Check, "check", s.Check, "fail an attempt unless the shell `COMMAND` accepts its result")
	flags.Var(parsed(&s.Verify, parseWhole), "verify", "run each task until `N` nodes agree on its result")
	flags.Var(parsed(&s.MaxFails, parseWhole), "max-fails", "cancel the rest once `N` tasks have failed")

	var policies []string
	for _, policy := range job.Policies() {
		policies = append(policies, string(policy))
	}
	flags.Var(parsed(&s.Priority, parseWhole), "priority", "jobs with a higher `N` go first")
	flags.StringVar((*string)(&s.Policy), "policy", string(s.Policy), "place tasks by `POLICY`:\n"+strings.Join(policies, ", "))
	flags.Var(parsed(&s.MaxRunning, parsePositive), "max-running", "run at most `N` tasks at once")
	flags.BoolVar(&s.OrderOnly, "order-only", s.OrderOnly, "stage in no outputs of parents, unless --in names them")
	flags.StringVar(&s.Name, "name", s.Name, "call the job `NAME`")
}

// addLinkFlags adds the flags that tie a job to others in its grid.
func addLinkFlags(flags *pflag.FlagSet, s *job.Spec) {
	jobs := func(text string) ([]int, error) {
		after := s.After
		for name := range strings.SplitSeq(text, ",") {
			id, err := parseJob(strings.TrimSpace(name))
			if err != nil {
				return nil, err
			}
			after = append(after, id)
		}
		return after, nil
	}
	flags.Var(parsed(&s.After, jobs), "after", "start when `JOB` is done, with its outputs staged in")
	flags.BoolVar(&s.Open, "open", s.Open, "keep the job alive for --append, until 'sinope close'")
}

// readJobs puts a job, or the jobs of a pipeline, together from cmd's arguments
// and from typed, which its job flags have filled in.
func readJobs(cmd *cobra.Command, args []string, typed job.Spec) (job.Pipeline, error) {
	files := args
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		files, typed.Command = args[:dash], args[dash:]
	} else if first := slices.IndexFunc(args, isListMark); first == 1 && isJobFileName(args[0]) {
		files, typed.Command = args[:1], args[1:]
	} else if first >= 0 {
		if !standTogether(args[:first+1], os.Args) {
			return nil, badInputf("an option follows %q, and could be its own or sinope's; put sinope's options first, then --, then the command", args[0])
		}
		files, typed.Command = nil, args
	}
	typed.Command, typed.Lists = cutLists(typed.Command)
	if len(files)+len(typed.Command) == 0 && len(typed.Lists) == 1 {
		typed.Command, typed.Shell = []string{"sh", "-c", "{}"}, false // as in GNU parallel, the values are the commands
	}
	switch {
	case len(files) == 0:
		return job.Pipeline{{Spec: typed}}, nil
	case len(typed.Each) > 0 && len(typed.Command) > 0 && !isJobFileName(files[0]):
		return nil, badInputf("--each: %q follows its pattern; put the pattern in quotes, as in --each '*.tif'", files[0])
	case len(files) > 1:
		return nil, badInputf("%q follows the job file %q; to run a command, put -- before it", files[1], files[0])
	}
	members, err := job.ReadPipeline(files[0], time.Now())
	if errors.Is(err, os.ErrNotExist) && !isJobFileName(files[0]) {
		return nil, badInputf("there is no job file %q; to run a command, put -- before it", files[0])
	}
	if err != nil && isTableName(files[0]) {
		return nil, badInputf("%s is not a job file; for a task from each of its rows, write --table %[1]s -- COMMAND", files[0])
	}
	if len(members) > 1 && (typed.HasSource() || len(typed.Command)+len(typed.In)+len(typed.Out) > 0 || typed.Name != "" || typed.Open || typed.Shell) {
		return nil, badInputf("%s has several jobs, so each one's name, command, tasks and files belong in it; to vary them, use --param", files[0])
	}
	for i := 0; i < len(members) && err == nil; i++ {
		if err = overrideJob(&members[i].Spec, typed, cmd.Flags()); len(members[i].Parents) == 0 {
			members[i].Spec.After = slices.Concat(members[i].Spec.After, typed.After)
		}
	}
	if err != nil {
		return nil, badInput(err)
	}
	return members, nil
}

// prepareJobs reads and checks jobs, and warns of what is probably not meant.
func prepareJobs(cmd *cobra.Command, members job.Pipeline) (*client.Pipeline, error) {
	pipeline, err := client.PreparePipeline(members, cmd.InOrStdin())
	if err == nil {
		warn(cmd, pipeline.Warnings())
	}
	return pipeline, err
}

func warn(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		cmd.PrintErrln("sinope: warning:", printable(warning))
	}
}

func checkDestinations(jobs []*client.Prepared, to string) error {
	for _, prepared := range jobs {
		if err := prepared.CheckDestination(to); err != nil {
			return err
		}
	}
	return nil
}

func isJobFileName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

func isTableName(name string) bool {
	return slices.Contains([]string{".csv", ".tsv", ".xlsx", ".xls", ".ods"}, strings.ToLower(filepath.Ext(name)))
}

// overrideJob sets in a job file's spec the flags that were given. Each takes
// the place of the file's value, but --env, --param and --require add to it.
func overrideJob(spec *job.Spec, typed job.Spec, given *pflag.FlagSet) (err error) {
	if typed.HasSource() {
		spec.DropSource()
	}
	for _, list := range typed.Lists {
		list.File = seenFrom(spec.Dir, list.File)
		spec.Lists = append(spec.Lists, list)
	}
	if len(typed.Command) > 0 || typed.Commands != "" {
		spec.Command, spec.Shell, spec.Steps = typed.Command, false, nil
	}
	spec.Open = spec.Open && !given.Changed("open") || typed.Open
	env, require, params := mergePairs(spec.Env, typed.Env), mergePairs(spec.Require, typed.Require), mergePairs(spec.Params, typed.Params)
	fields := pflag.NewFlagSet("", pflag.ContinueOnError)
	addJobFlags(fields, spec)
	given.Visit(func(flag *pflag.Flag) {
		if fields.Lookup(flag.Name) == nil {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if slices.Contains([]string{"each", "each-line", "table", "commands", "with"}, flag.Name) {
				value = seenFrom(spec.Dir, value)
			}
			err = errors.Join(err, fields.Set(flag.Name, value))
		}
	})
	spec.Env, spec.Require, spec.Params = env, require, params
	return err
}

func mergePairs(older, newer []string) []string {
	return append(slices.DeleteFunc(slices.Clone(older), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return slices.ContainsFunc(newer, func(other string) bool { return strings.HasPrefix(other, key+"=") })
	}), newer...)
}

// seenFrom respells a path that counts from the current directory so that it counts from dir.
func seenFrom(dir, name string) string {
	if name == "" || name == "-" || filepath.IsAbs(name) || strings.HasPrefix(name, "~/") {
		return name
	}
	if relative, err := filepath.Rel(resolved(dir), filepath.Join(resolved("."), name)); err == nil {
		return relative
	}
	return name
}

// resolved returns the absolute path of name, without links, or "" if it does not exist.
func resolved(name string) string {
	name, err := filepath.Abs(name)
	if err == nil {
		name, err = filepath.EvalSymlinks(name)
	}
	if err != nil {
		return ""
	}
	return name
}
