package main

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
)

func newStatusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status JOB[.TASK]",
		Short: "Say where a job or a task stands",
		Example: `  sinope status last
  sinope status 7.12
  sinope status 7 --json | jq .tasks.done`,
		Args: argCount(1, 1),
	}
	addJSONFlag(cmd, &asJSON)
	return targetCommand(cmd, func(c *client.Client, t target) error {
		out := cmd.OutOrStdout()
		if t.task != 0 {
			task, err := c.Task(cmd.Context(), t.job, t.task)
			if err != nil {
				return err
			} else if asJSON {
				return jsonEncoder(out).Encode(task)
			}
			return printTask(out, task)
		}
		status, err := c.Status(cmd.Context(), t.job)
		if err != nil {
			return err
		} else if asJSON {
			return jsonEncoder(out).Encode(status)
		}
		failures, err := describeFailures(cmd.Context(), c, status, false)
		if err == nil {
			_, err = io.WriteString(out, describeJob(status, screenWidth(out))+failures)
		}
		return err
	})
}

// facts is a list of labelled lines. Those without a value are left out.
type facts struct{ strings.Builder }

func (f *facts) add(label, value string) {
	if value != "" {
		fmt.Fprintf(f, "%-10s %s\n", label, printable(value))
	}
}

func (f *facts) addTime(label string, t job.Time) {
	if t != 0 {
		f.add(label, t.String())
	}
}

func describeJob(s client.Status, room int) string {
	var f facts
	f.add("Job", strconv.Itoa(s.ID))
	f.add("Name", s.Name)
	f.add("State", string(s.State))
	f.add("Tasks", withCommas(s.Tasks.Total)+": "+describeCounts(s.Tasks))
	f.add("Command", shortened(printable(commandText(s)), room-11))
	f.add("Directory", s.Dir)
	f.add("User", s.User)
	f.add("Policy", string(s.Policy))
	f.addTime("Submitted", s.Submitted)
	if s.Finished != 0 {
		f.add("Finished", fmt.Sprintf("%v, after %s", s.Finished, elapsed(s.Submitted, s.Finished)))
	} else {
		f.addTime("ETA", s.ETA)
	}
	f.addTime("Deadline", s.Deadline)
	if s.DeadlinesMissed > 0 {
		f.add("Late", counted(s.DeadlinesMissed, "task"))
	}
	if s.Collected {
		f.add("Kept", "only this summary")
	}
	for _, warning := range s.Warnings {
		f.add("Warning", warning)
	}
	return f.String()
}

// commandText is a job's command on one line, for reading and not for a shell.
func commandText(s client.Status) string {
	return strings.Join(strings.Fields(strings.Join(s.Command, " ")), " ")
}

func printTask(w io.Writer, t client.Task) error {
	var f facts
	f.add("Task", taskName(t))
	f.add("State", string(t.State))
	f.add("Values", shellLine(t.Values))
	f.add("Node", t.Node)
	f.add("Exit code", exitCodeText(t.ExitCode))
	f.add("Reason", t.Reason)
	f.addTime("Started", t.Started)
	f.addTime("Finished", t.Finished)
	f.addTime("Deadline", t.Deadline)
	if t.Round != 0 {
		f.add("Planned", fmt.Sprintf("by round %d, on %s at %s", t.Round, t.PlannedNode, briefTime(t.PlannedStart)))
	}
	for _, file := range t.Outputs {
		f.add("Output", fmt.Sprintf("%s (%v)", file.Path, job.Size(file.Content.Size)))
	}
	out := bufio.NewWriter(w)
	fmt.Fprint(out, f.String())
	attempts := table[client.Attempt]{out: out, room: screenWidth(w), columns: []column[client.Attempt]{
		{"NODE", looseColumn, func(a client.Attempt) string { return a.Node }},
		{"STARTED", plainColumn, func(a client.Attempt) string { return briefTime(a.Started) }},
		{"TOOK", numberColumn, func(a client.Attempt) string { return elapsed(a.Started, a.Finished) }},
		{"CPU", numberColumn, func(a client.Attempt) string { return a.CPUTime.String() }},
		{"MEMORY", numberColumn, func(a client.Attempt) string { return sizeIfKnown(a.PeakMem) }},
		{"EXIT", numberColumn, func(a client.Attempt) string { return exitCodeText(a.ExitCode) }},
		{"REASON", looseColumn, func(a client.Attempt) string { return a.Reason }},
	}}
	if len(t.History) > 0 {
		fmt.Fprintln(out)
	}
	for _, attempt := range t.History {
		attempts.add(attempt)
	}
	attempts.flush()
	return out.Flush()
}

// sizeIfKnown leaves out the peak of an attempt that ended before it was measured.
func sizeIfKnown(size job.Size) string {
	if size == 0 {
		return ""
	}
	return size.String()
}
