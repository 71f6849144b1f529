package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
)

type submitOptions struct {
	follower
	spec         job.Spec
	key          string
	wait, dryRun bool
}

func newSubmitCommand() *cobra.Command {
	var o submitOptions
	cmd := &cobra.Command{
		Use:   "submit [flags] {JOB-FILE | -- COMMAND [ARG…]}",
		Short: "Give a job to a grid, and print its number",
		Long:  "Give a job to a grid, and print its number once the job and its files are safe.\n\n" + jobSpecHelp,
		Example: `  sinope submit --each 'scenes/*.tif' --out 'clean/{/}' -- ./denoise {} {out}
  sinope submit --wait --array 1-100 --estimate 2m -- ./simulate --seed {}
  sinope submit --deadline 18:00 job.yaml`,
		RunE: o.run,
	}
	addJobFlags(cmd.Flags(), &o.spec)
	addDryRunFlag(cmd.Flags(), &o.dryRun)
	cmd.Flags().StringVar(&o.key, "key", "", "submit at most one job under `KEY`, however often")
	cmd.Flags().BoolVar(&o.wait, "wait", false, "then follow the job, as 'wait' does")
	o.add(cmd.Flags())
	return cmd
}

func (o *submitOptions) run(cmd *cobra.Command, args []string) error {
	for _, name := range []string{"to", "give-up"} {
		if cmd.Flags().Changed(name) && !o.wait {
			return badInputf("--%s: it applies only to waiting; add --wait", name)
		}
	}
	spec, err := readJobSpec(cmd, args, o.spec)
	if err != nil {
		return err
	}
	prepared, err := prepareJob(cmd, spec)
	if err != nil {
		return err
	}
	defer prepared.Close()
	if o.wait {
		if err := prepared.CheckDestination(o.to); err != nil {
			return err
		}
	}
	if o.dryRun {
		return printCommands(cmd.OutOrStdout(), prepared)
	}
	c, err := o.grid.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	return o.submit(cmd, c, prepared)
}

func (o *submitOptions) submit(cmd *cobra.Command, c *client.Client, prepared *client.Prepared) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	screen := newProgress(cmd.ErrOrStderr())
	status, err := c.Submit(ctx, prepared, o.key)
	if unknown, ok := errors.AsType[*client.UnknownOutcomeError](err); ok {
		screen.say("sinope: the job may have been accepted. To be sure of exactly one, repeat the command with --key %s", shellWord(unknown.Key))
		return unknown.Err
	}
	switch {
	case err != nil:
	case !o.asJSON:
		_, err = fmt.Fprintln(cmd.OutOrStdout(), status.ID)
	case !o.wait:
		err = jsonEncoder(cmd.OutOrStdout()).Encode(status)
	}
	if err != nil {
		return err
	}
	if status.Deadline != 0 {
		screen.say("The deadline is %v.", status.Deadline)
	}
	watch := watcher(screen)
	watch(status)
	if !o.wait {
		screen.clear()
		return nil
	}
	return o.follow(ctx, cmd, c, status.ID, screen, watch)
}
