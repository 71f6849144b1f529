package main

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
)

// patience is how long a command that follows a job goes on without a grid.
type patience struct{ giveUp job.Duration }

func (p *patience) add(flags *pflag.FlagSet) {
	p.giveUp = job.Duration(time.Hour)
	flags.Var(parsed(&p.giveUp, job.ParseDuration), "give-up", "give up after `TIME` without a grid (default 1h)")
}

func (p *patience) apply(c *client.Client, screen *progress) *client.Client {
	return c.WithPatience(p.giveUp.Std(), func(err error) {
		if err == nil {
			screen.say("The grid answers again.")
		} else {
			screen.say("sinope: %v; trying again for up to %v", err, p.giveUp)
		}
	})
}
