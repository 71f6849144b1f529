package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/consensus"
	"github.com/sinope-grid/sinope/internal/fault"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/node"
	"github.com/sinope-grid/sinope/internal/trust"
	"github.com/sinope-grid/sinope/internal/wire"
)

type nodeOptions struct {
	config         node.Config
	dir, tokenFile string
	verbose        bool
}

func newNodeCommand() *cobra.Command {
	var o nodeOptions
	cmd := &cobra.Command{
		Use:   "node",
		Short: "Run a node, which founds a grid or joins one",
		Long: `Run a node until Ctrl-C or SIGTERM. With no --join and no token, an empty
directory founds a grid. Started again on its directory, a node needs neither.

When told to stop, it hands over its queue and its stored files first, and gives
running tasks 5 s to finish. A second signal ends it at once.`,
		Example: `  sinope node
  sinope node --join alpha --token-file token --site lab --label gpu=a100
  sinope node --dir /tmp/b --listen 127.0.0.1:0 --cpus 2 --roles broker,agent`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	c, flags := &o.config, cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.dir, "dir", "", "keep the node's state in `DIR` (SINOPE_DIR)")
	flags.StringVar(&c.Listen, "listen", "", fmt.Sprintf("listen on `HOST:PORT` (default :%d)", wire.DefaultPort))
	flags.StringVar(&c.Advertise, "advertise", "", "have other nodes dial `HOST:PORT`")
	flags.StringSliceVar(&c.Join, "join", nil, "join the grid at any `HOST:PORT` listed")
	flags.StringVar(&o.tokenFile, "token-file", "", "read the token from `FILE` (or SINOPE_TOKEN)")
	flags.StringVar(&c.Name, "name", "", "call the node `NAME` (default: the host's)")
	flags.StringVar(&c.Site, "site", "", "the node stands at `SITE`")
	flags.Var(parsed(&c.CPUs, parsePositive), "cpus", "offer `N` slots (default: one for each core)")
	flags.Var(parsed(&c.Mem, job.ParseSize), "mem", "offer `SIZE` of memory (default: all)")
	flags.StringArrayVar(&c.Labels, "label", nil, "carry the label `K=V`, which jobs may require")
	flags.Var(parsed(&c.Roles, parseRoles), "roles", "take only `ROLES`, of broker,agent,executor")
	flags.Var(parsed(&c.Lease, parsePeriod), "lease", "count a node lost after `TIME` (default 5s)")
	flags.Var(parsed(&c.Retention, parsePeriod), "retention", "keep a fetched job for `TIME` (default 7d)")
	addSharingFlags(flags, c)
	addSiteFlags(flags, c)
	addPoolFlags(flags, c)
	addSchedulingFlags(flags, &c.Scheduling)
	flags.BoolVar(&o.verbose, "verbose", false, "log what goes well, too")
	return cmd
}

func parseRoles(text string) (roles ledger.Roles, err error) {
	for name := range strings.SplitSeq(text, ",") {
		role := map[string]*bool{"broker": &roles.Broker, "agent": &roles.Agent, "executor": &roles.Executor}[strings.TrimSpace(name)]
		if role == nil {
			return roles, fmt.Errorf("%q is not a role; use broker, agent or executor, with commas between", name)
		}
		*role = true
	}
	return roles, nil
}

func newLogger(w io.Writer, level slog.Level, verbose bool) *slog.Logger {
	if verbose {
		level = slog.LevelDebug
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level}))
}

// startError gives the exit code for a node or an embedded grid that did not start.
func startError(err error) error {
	switch {
	case errors.Is(err, node.ErrConfig):
		return badInput(err)
	case errors.Is(err, trust.ErrRefused), errors.Is(err, node.ErrUnreachable):
		return &exitError{exitUnreachable, err}
	}
	return err
}

func (o *nodeOptions) run(cmd *cobra.Command) (err error) {
	config := o.config
	config.Faults = fault.Inherit()
	config.Dir, config.Version, config.Log = stateDir(o.dir), version(), newLogger(cmd.ErrOrStderr(), slog.LevelWarn, o.verbose)
	if config.Token, err = readToken(o.tokenFile); err != nil {
		return err
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	for {
		n, err := node.Start(ctx, config)
		if err != nil && ctx.Err() != nil {
			return nil
		} else if err != nil {
			return startError(err)
		}
		if err = o.serve(ctx, cmd, n); err == nil {
			return n.Leave(cmd.Context())
		}
		if closeErr := n.Close(); closeErr != nil || !errors.Is(err, consensus.ErrSuperseded) {
			return startError(errors.Join(err, closeErr))
		}
		config.Listen = n.Listening()
	}
}

// serve returns nil at a signal, and otherwise what stopped the node.
func (o *nodeOptions) serve(ctx context.Context, cmd *cobra.Command, n *node.Node) error {
	ctx, cancel := context.WithCancel(ctx)
	failure := make(chan error)
	go func() {
		var err error
		select {
		case err = <-n.Failed():
			cancel()
		case <-ctx.Done():
		}
		failure <- err
	}()
	err := n.Ready(ctx)
	if err == nil {
		o.announce(cmd, n)
		<-ctx.Done()
	} else if ctx.Err() != nil {
		err = nil
	}
	cancel()
	return errors.Join(err, <-failure)
}

func (o *nodeOptions) announce(cmd *cobra.Command, n *node.Node) {
	text := fmt.Sprintf("Node %s is ready at %s.\n", printable(n.Name()), n.Addr())
	if n.Founded() {
		text += fmt.Sprintf("It has founded a grid. To add a machine, save what 'sinope token%s' prints\n"+
			"to a file there, and run: sinope node --join %s --token-file FILE\n", (&gridFlags{dir: o.dir}).hint(), n.Addr())
	}
	cmd.PrintErr(text)
}
