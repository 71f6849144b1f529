package main

import (
	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/client"
)

func newRetryCommand() *cobra.Command {
	var failed, cancelled, asJSON bool
	cmd := &cobra.Command{
		Use:   "retry JOB[.TASK]",
		Short: "Queue failed and cancelled tasks again",
		Long:  "Queue a job's failed and cancelled tasks again, or one task. They run with the\ninputs and script that the job was submitted with.",
		Example: `  sinope retry 7 --failed && sinope wait 7
  sinope retry last.12`,
		Args: needs(aJob),
	}
	cmd.Flags().BoolVar(&failed, "failed", false, "only the failed tasks")
	cmd.Flags().BoolVar(&cancelled, "cancelled", false, "only the cancelled tasks")
	addJSONFlag(cmd, &asJSON)
	return targetCommand(cmd, func(c *client.Client, t target) error {
		var states []client.State
		if failed {
			states = append(states, client.Failed)
		}
		if cancelled {
			states = append(states, client.Cancelled)
		}
		return changeTasks(cmd, c, t, "Queued", asJSON, func(id int) (int, error) {
			return c.Retry(cmd.Context(), id, t.task, states...)
		})
	})
}
