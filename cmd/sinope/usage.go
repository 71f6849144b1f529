package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
)

// execute runs the command line. Whatever fails before a command has begun its
// work is bad usage.
func execute(root *cobra.Command) error {
	begun := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		begun = err == nil
		return err
	}
	err := root.Execute()
	if err != nil && !begun {
		return badInput(errors.New(strings.TrimSpace(err.Error())))
	}
	return err
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		flag, cause := invalid.GetFlag(), invalid.Unwrap()
		if _, isNumber := errors.AsType[*strconv.NumError](cause); isNumber {
			kind := map[string]string{"bool": "true or false", "float64": "a number"}[flag.Value.Type()]
			if kind == "" {
				kind = "a whole number"
			}
			cause = fmt.Errorf("%q is not %s", invalid.GetValue(), kind)
		}
		return fmt.Errorf("--%s: %w", flag.Name, cause)
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var known []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
		name := unknown.GetSpecifiedName()
		if short := unknown.GetSpecifiedShortnames(); short != "" {
			name = short
		}
		if advice := adviseOnHabit(cmd, name); advice != "" {
			return fmt.Errorf("%w; %s. If it is the task's own, put -- before the command", err, advice)
		}
		if nearest := job.Suggest(name, known); nearest != "" && len(name) > 1 {
			return fmt.Errorf("%w; did you mean --%s?", err, nearest)
		}
		if takesJob(cmd) {
			return fmt.Errorf("%w; put -- before the task's command, or see '%s --help'", err, cmd.CommandPath())
		}
	}
	return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
}

// atMost allows so many arguments, or fewer.
func atMost(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > n {
			return fmt.Errorf("%q is one argument too many; use %s", args[n], cmd.UseLine())
		}
		return nil
	}
}

// What the one argument of a command may be.
const (
	aJob  = "a job's number, or last"
	aNode = "a node's name, as 'sinope nodes' lists it"
)

// needs wants one argument, and says what it is when it is missing.
func needs(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return badInputf("%s needs %s; use %s", cmd.Name(), what, cmd.UseLine())
		}
		return atMost(1)(cmd, args)
	}
}

// target is a job, and one of its tasks unless task is 0.
type target struct{ job, task int }

func parseTarget(text string) (target, error) {
	jobText, taskText, hasTask := strings.Cut(text, ".")
	t := target{job: client.Last}
	var err error
	if jobText != "last" {
		if t.job, err = strconv.Atoi(jobText); err != nil || t.job < 1 {
			return t, badInputf("%q is not a job; give its number, or last", text)
		}
	}
	if hasTask {
		if t.task, err = strconv.Atoi(taskText); err != nil || t.task < 1 {
			return t, badInputf("%q is not a task; write JOB.TASK, where tasks count from 1", text)
		}
	}
	return t, nil
}

func parseJob(text string) (int, error) {
	t, err := parseTarget(text)
	if err == nil && t.task != 0 {
		err = badInputf("%q is a task; give only its job", text)
	}
	return t.job, err
}

// parsedValue is a flag whose text a function reads.
type parsedValue[T any] struct {
	target *T
	parse  func(string) (T, error)
	text   string
}

func parsed[T any](target *T, parse func(string) (T, error)) *parsedValue[T] {
	return &parsedValue[T]{target: target, parse: parse}
}

func (v *parsedValue[T]) String() string { return v.text }
func (v *parsedValue[T]) Type() string   { return "value" }

func (v *parsedValue[T]) Set(text string) (err error) {
	v.text = text
	*v.target, err = v.parse(text)
	return err
}

// parseWhole reads only decimals, where the flag package takes 010 for 8.
func parseWhole(text string) (int, error) { return strconv.Atoi(text) }

func parsePositive(text string) (int, error) {
	n, err := parseWhole(text)
	if err == nil && n < 1 {
		err = fmt.Errorf("%d is too few; give at least 1", n)
	}
	return n, err
}
