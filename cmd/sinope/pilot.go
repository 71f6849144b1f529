package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/exec"
)

func newPilotCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "pilot DIR",
		Short:  "Run a node's tasks inside a batch job",
		Long:   "The batch jobs that 'sinope node --backend' submits run this. DIR is the job's directory.",
		Hidden: true,
		Args:   needs("its batch job's directory"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return exec.RunPilot(cmd.Context(), args[0], logFlags{}.logger(cmd.ErrOrStderr(), slog.LevelInfo))
		},
	}
}
