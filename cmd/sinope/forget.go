package main

import (
	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/client"
)

func newForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "forget JOB",
		Short:   "Remove a finished job from the grid",
		Long:    "Remove a finished job from the grid, with its logs and outputs, even if they were\nnever fetched. Files that were fetched stay where they are.",
		Example: "  sinope fetch 7 && sinope forget 7",
		Args:    needs(aJob),
	}
	return targetCommand(cmd, func(c *client.Client, t target) error {
		status, err := c.Status(cmd.Context(), t.job)
		if err == nil {
			err = c.Forget(cmd.Context(), status.ID)
		}
		if err == nil {
			cmd.PrintErrf("Forgot job %d.\n", status.ID)
		}
		return err
	})
}
