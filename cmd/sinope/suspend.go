package main

import (
	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/client"
)

func newSuspendCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "suspend JOB[.TASK]",
		Short: "Stop a job or a task for now",
		Long:  "Stop the processes of a job's tasks, or of one, and start no more until\n'resume'. Other work takes their slots. They keep their memory, and the time\ndoes not count towards --timeout.",
		Example: `  sinope suspend last
  sinope suspend 7.12`,
		Args: needs(aJob),
	}
	addJSONFlag(cmd, &asJSON)
	return targetCommand(cmd, func(c *client.Client, t target) error {
		return changeTasks(cmd, c, t, "Suspended", asJSON, func(id int) (int, error) { return c.Suspend(cmd.Context(), id, t.task) })
	})
}
