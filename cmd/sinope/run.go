package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/node"
)

type runOptions struct {
	spec                       job.Spec
	config                     node.Config
	nodes                      int
	dir, to                    string
	keepOrder, dryRun, verbose bool
}

func newRunCommand() *cobra.Command {
	o := runOptions{nodes: 1}
	cmd := &cobra.Command{
		Use:   "run [flags] {JOB-FILE | -- COMMAND [ARG…]}",
		Short: "Run a job on this machine, in a grid of its own",
		Long: `Start a grid on this machine, run a job, print each task's output whole, bring
back its files, and stop. Lines that are piped in make a task each.

` + jobSpecHelp,
		Example: `  sinope run --each '*.tif' --out '{.}.png' -- convert {} {out}
  find . -name '*.log' | sinope run -j 4 -- gzip {}
  sinope run --dir state --keep-order --array 1-1000 -- ./simulate {} > all.txt
  sinope run --nodes 3 testdata/ndvi.yaml`,
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.VarP(parsed(&o.config.CPUs, parsePositive), "cpus", "j", "have `N` slots in all (default: one for each core)")
	flags.Var(parsed(&o.nodes, parsePositive), "nodes", "start `N` nodes, with at least a slot each")
	flags.BoolVarP(&o.keepOrder, "keep-order", "k", false, "print outputs in the order of the tasks")
	flags.StringVar(&o.dir, "dir", "", "keep state in `DIR`, so that a second run resumes")
	addToFlag(flags, &o.to)
	addDryRunFlag(flags, &o.dryRun)
	addJobFlags(flags, &o.spec)
	addSchedulingFlags(flags, &o.config.Scheduling)
	flags.BoolVar(&o.verbose, "verbose", false, "log what the nodes do")
	return cmd
}

func (o *runOptions) run(cmd *cobra.Command, args []string) error {
	if err := checkDestination(o.to); err != nil {
		return err
	}
	spec, err := readJobSpec(cmd, args, o.spec)
	if err != nil {
		return err
	}
	var prepared *client.Prepared
	if cmd.ArgsLenAtDash() == 0 && !hasSource(spec) {
		prepared, err = prepareWithPipe(spec, os.Stdin, cmd.ErrOrStderr(), o.keepOrder)
	} else {
		prepared, err = client.Prepare(spec, os.Stdin)
	}
	if err != nil {
		return err
	}
	defer prepared.Close()
	if o.dryRun {
		return printCommands(cmd.OutOrStdout(), prepared)
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	// A closed pipe must be an error and not a death, for the grid to be cleared away.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	screen := newProgress(cmd.ErrOrStderr())
	err = o.onGrid(ctx, screen.above(cmd.ErrOrStderr()), func(c *client.Client) error {
		defer screen.clear()
		return o.runJob(ctx, cmd, c, prepared, screen)
	})
	switch {
	case errors.Is(err, syscall.EPIPE):
		return errPipeClosed
	case errors.Is(err, context.Canceled) && o.dir != "":
		screen.say("Stopped. The same command resumes.")
	}
	return err
}

// onGrid calls work with a client of an embedded grid, which it then stops.
func (o *runOptions) onGrid(ctx context.Context, log io.Writer, work func(*client.Client) error) error {
	config := o.config
	config.Version, config.Log = version(), newLogger(log, slog.LevelError, o.verbose)
	grid, err := node.StartGrid(ctx, o.dir, o.nodes, config)
	if err != nil {
		return startError(err)
	}
	c, err := client.New(grid.Addrs(), grid.Token())
	if err == nil {
		// The grid is in this process, so any silence is only a busy machine.
		err = work(c.WithPatience(time.Minute, nil))
		c.Close()
	}
	if closeErr := grid.Close(); err == nil {
		err = closeErr
	}
	return err
}

func (o *runOptions) runJob(ctx context.Context, cmd *cobra.Command, c *client.Client, prepared *client.Prepared, screen *progress) error {
	began := job.TimeOf(time.Now())
	status, err := c.Submit(ctx, prepared, prepared.Fingerprint())
	if unknown, ok := errors.AsType[*client.UnknownOutcomeError](err); ok {
		return unknown.Err
	} else if err != nil {
		return err
	}
	if o.dir != "" {
		if err := o.resume(ctx, c, screen, status, status.Submitted < began, prepared.Spec().AtMostOnce); err != nil {
			return err
		}
	}
	printer := newPrinter(ctx, c, screen.above(cmd.OutOrStdout()), screen.above(cmd.ErrOrStderr()), o.keepOrder)
	watch := watcher(screen)
	watch(status)
	got, err := c.Fetch(ctx, status.ID, client.FetchOptions{
		To: o.to, OnStatus: watch, OnTask: printer.add, AllTasks: o.keepOrder, Retain: o.dir == "",
	})
	if err == nil {
		err = printer.finish()
	}
	if err != nil {
		return err
	}
	return o.conclude(ctx, c, screen, got)
}

// resume gives the grid in a kept directory to one job, and queues again
// whatever an earlier run of it did not get done.
func (o *runOptions) resume(ctx context.Context, c *client.Client, screen *progress, status client.Status, known, atMostOnce bool) error {
	for other, err := range c.Jobs(ctx) {
		if err == nil && other.ID != status.ID && !other.State.Finished() {
			screen.say("%s holds an unfinished job with another command or other inputs, which is put aside.", o.dir)
			_, err = c.Cancel(ctx, other.ID, 0)
		}
		if err != nil {
			return err
		}
	}
	if !known {
		return nil
	}
	screen.say("Resuming the job in %s: %s of %s done.", o.dir, withCommas(status.Tasks.Done), counted(status.Tasks.Total, "task"))
	if atMostOnce || status.Tasks.Failed+status.Tasks.Cancelled == 0 {
		return nil
	}
	_, err := c.Retry(ctx, status.ID, 0)
	return err
}

// conclude stays silent about a job that simply worked on one node and left no files.
func (o *runOptions) conclude(ctx context.Context, c *client.Client, screen *progress, got client.Fetched) error {
	if o.nodes > 1 {
		if err := sayIslands(ctx, c, screen, got.Status.ID); err != nil {
			return err
		}
	}
	if o.nodes > 1 || got.Status.State != client.Done {
		sayFinished(screen, got.Status)
	}
	sayFetched(screen, got)
	retry := "With --dir DIR, a second run would repeat only those that are not done."
	if o.dir != "" {
		retry = "The same command runs them again."
	}
	if got.Status.Tasks.Done == 0 {
		retry = ""
	}
	return verdict(ctx, c, screen, got.Status, false, retry)
}
