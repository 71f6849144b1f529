package main

import (
	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/client"
)

func newResumeCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "resume JOB[.TASK]",
		Short: "Let a suspended job or task go on",
		Long:  "Let a suspended job or task go on. Its processes continue where they were\nstopped, as slots fall free.",
		Example: `  sinope resume last
  sinope resume 7.12`,
		Args: needs(aJob),
	}
	addJSONFlag(cmd, &asJSON)
	return targetCommand(cmd, func(c *client.Client, t target) error {
		return changeTasks(cmd, c, t, "Resumed", asJSON, func(id int) (int, error) { return c.Resume(cmd.Context(), id, t.task) })
	})
}
