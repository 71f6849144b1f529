package main

import (
	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/internal/phrase"
)

func newCancelCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "cancel JOB[.TASK]",
		Short: "Stop a job or a task",
		Long:  "Stop a job's unfinished tasks, or one task, with all their processes.\nWhat is done already can still be fetched.",
		Example: `  sinope cancel last
  sinope cancel 7.12`,
		Args: needs(aJob),
	}
	addJSONFlag(cmd, &asJSON)
	return targetCommand(cmd, func(c *client.Client, t target) error {
		return changeTasks(cmd, c, t, "Cancelled", asJSON, func(id int) (int, error) { return c.Cancel(cmd.Context(), id, t.task) })
	})
}

// changeTasks acts on a job, and says how many of its tasks that changed.
func changeTasks(cmd *cobra.Command, c *client.Client, t target, verb string, asJSON bool, act func(id int) (int, error)) error {
	status, err := c.Status(cmd.Context(), t.job)
	if err != nil {
		return err
	}
	changed, err := act(status.ID)
	if err != nil {
		return err
	}
	if asJSON {
		return jsonEncoder(cmd.OutOrStdout()).Encode(struct {
			Job   int `json:"job"`
			Tasks int `json:"tasks"`
		}{status.ID, changed})
	}
	cmd.PrintErrf("%s %s of job %d.\n", verb, phrase.Counted(changed, "task"), status.ID)
	if changed == 0 && cmd.Name() == "retry" {
		if first := firstToFail(cmd.Context(), c, status); first != status.ID {
			cmd.PrintErrf("Its tasks wait again once job %d does: sinope retry %[1]d\n", first)
		}
	}
	return nil
}
