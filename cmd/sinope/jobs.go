package main

import (
	"cmp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/client"
)

func newJobsCommand() *cobra.Command {
	list := listing[client.Status]{empty: "There are no jobs; start one with 'sinope submit'.", columns: []column[client.Status]{
		{"JOB", numberColumn, func(s client.Status) string { return strconv.Itoa(s.ID) }},
		{"STATE", plainColumn, func(s client.Status) string { return string(s.State) }},
		{"DONE", numberColumn, func(s client.Status) string { return strconv.Itoa(s.Tasks.Done) + "/" + strconv.Itoa(s.Tasks.Total) }},
		{"FAILED", numberColumn, func(s client.Status) string { return strconv.Itoa(s.Tasks.Failed) }},
		{"SUBMITTED", plainColumn, func(s client.Status) string { return briefTime(s.Submitted) }},
		{"USER", looseColumn, func(s client.Status) string { return s.User }},
		{"NAME", looseColumn, func(s client.Status) string { return cmp.Or(s.Name, commandText(s)) }},
	}}
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "List the grid's jobs",
		Example: `  sinope jobs
  sinope jobs --json | jq 'select(.state == "failed").id'`,
		Args: argCount(0, 0),
	}
	addJSONFlag(cmd, &list.asJSON)
	return gridCommand(cmd, func(c *client.Client) error { return list.print(cmd, c.Jobs(cmd.Context())) })
}
