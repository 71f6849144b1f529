package main

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
)

// printer writes the stdout and stderr of finished tasks, each whole.
type printer struct {
	ctx            context.Context
	client         *client.Client
	stdout, stderr io.Writer

	// held keeps the tasks that finished before task next. It is nil unless
	// their order is to be kept.
	held map[int]printed
	next int
}

type printed struct{ stdout, stderr job.Ref }

func newPrinter(ctx context.Context, c *client.Client, stdout, stderr io.Writer, keepOrder bool) *printer {
	p := &printer{ctx: ctx, client: c, stdout: stdout, stderr: stderr, next: 1}
	if keepOrder {
		p.held = map[int]printed{}
	}
	return p
}

func (p *printer) add(task client.Task) error {
	if p.held == nil {
		return p.print(printed{task.Stdout, task.Stderr})
	}
	p.held[task.Task] = printed{task.Stdout, task.Stderr}
	for {
		output, ready := p.held[p.next]
		if !ready {
			return nil
		}
		delete(p.held, p.next)
		p.next++
		if err := p.print(output); err != nil {
			return err
		}
	}
}

// finish prints what was held back behind tasks that never ran.
func (p *printer) finish() error {
	for _, task := range slices.Sorted(maps.Keys(p.held)) {
		if err := p.print(p.held[task]); err != nil {
			return err
		}
	}
	return nil
}

func (p *printer) print(output printed) error {
	if err := p.client.Copy(p.ctx, p.stdout, output.stdout); err != nil {
		return err
	}
	return p.client.Copy(p.ctx, p.stderr, output.stderr)
}
