package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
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
back its files, and stop. If the job has {} and no other source of tasks, lines
that are piped in make a task each.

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
	spec, err := readJobSpec(cmd, args, o.spec)
	if err != nil {
		return err
	}
	if cmd.ArgsLenAtDash() == 0 && !hasSource(spec) && wantsLines(spec, o.keepOrder, os.Stdin) {
		spec.EachLine = "-"
	}
	if spec.Keep == job.KeepNone {
		spec.Keep = job.KeepLogs // what is printed comes from the stored logs
	}
	prepared, err := prepareJob(cmd, spec)
	if err != nil {
		return err
	}
	defer prepared.Close()
	if err := prepared.CheckDestination(o.to); err != nil {
		return err
	}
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
	// Memory that is never touched costs nothing, and has the collector run far less
	// often over a small heap. That is worth some percent on tiny tasks.
	ballast := make([]byte, 16<<20)
	defer runtime.KeepAlive(ballast)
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
	if _, ok := errors.AsType[undelivered](err); ok {
		err = o.keepState(grid, err)
	}
	if closeErr := grid.Close(); err == nil {
		err = closeErr
	}
	return err
}

// undelivered is an error that came between finished work and its user.
type undelivered struct{ error }

// keepState saves the results that the grid holds, and adds to cause how to get them.
func (o *runOptions) keepState(grid *node.Grid, cause error) error {
	if o.dir != "" {
		return fmt.Errorf("%w\nThe same command then resumes", cause)
	}
	dir, err := grid.Keep()
	if err != nil {
		return errors.Join(cause, err)
	}
	return fmt.Errorf("%w\nThe work so far is kept. To resume, repeat the command with --dir %s", cause, shellWord(dir))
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
	if o.dir != "" || len(status.Warnings) > 0 {
		if err := o.checkFit(ctx, c, status.ID); err != nil {
			return err
		}
	}
	return o.deliver(ctx, cmd, c, status.ID, screen)
}

// checkFit refuses a job that waits for another node, since none can join.
func (o *runOptions) checkFit(ctx context.Context, c *client.Client, id int) error {
	// Nodes that have only just started may not count yet.
	for limit := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		nodes, err := c.Nodes(ctx)
		if err != nil {
			return err
		}
		status, err := c.Status(ctx, id)
		if err != nil || len(status.Warnings) == 0 {
			return err
		}
		ready := slices.DeleteFunc(nodes, func(n client.Node) bool { return n.State != client.NodeReady })
		if len(ready) >= o.nodes || time.Now().After(limit) {
			cause, _, _ := strings.Cut(status.Warnings[0], ", so ")
			return badInputf("%s; ask for less, change --cpus or --nodes, or submit the job to a grid that has such nodes", cause)
		}
	}
}

// deliver prints what the tasks print and fetches their files, to the job's end.
func (o *runOptions) deliver(ctx context.Context, cmd *cobra.Command, c *client.Client, id int, screen *progress) error {
	printer := newPrinter(ctx, c, screen.above(cmd.OutOrStdout()), screen.above(cmd.ErrOrStderr()), o.keepOrder)
	ran := map[string]int{}
	got, err := c.Fetch(ctx, id, client.FetchOptions{
		To: o.to, OnStatus: watcher(screen), AllTasks: o.keepOrder || o.nodes > 1, Retain: o.dir == "",
		OnTask: func(task client.Task) error {
			ran[task.Node]++
			return printer.add(task)
		},
	})
	if err == nil {
		err = printer.finish()
	}
	switch {
	case err == nil:
		return o.conclude(ctx, c, screen, got, ran)
	case ctx.Err() != nil || errors.Is(err, syscall.EPIPE):
		return err
	}
	return undelivered{err}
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
func (o *runOptions) conclude(ctx context.Context, c *client.Client, screen *progress, got client.Fetched, ran map[string]int) error {
	if o.nodes > 1 {
		if err := sayIslands(ctx, c, screen, got.Status.ID, ran); err != nil {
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
