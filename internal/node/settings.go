package node

import (
	"cmp"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
)

// settings is what a node was told to be. It is kept in the directory, so that a
// restart without flags does not rename a node, or set a broker to run tasks.
type settings struct {
	Name   string       `msgpack:"name,omitempty"`
	Site   string       `msgpack:"site,omitempty"`
	CPUs   int          `msgpack:"cpus,omitempty"`
	Mem    job.Size     `msgpack:"mem,omitempty"`
	Labels []string     `msgpack:"labels,omitempty"`
	Roles  ledger.Roles `msgpack:"roles"`
}

// remember fills in what c leaves out from the last start, and returns what to
// keep for the next.
func (c *Config) remember(last settings) settings {
	c.Name, c.Site, c.Roles = cmp.Or(c.Name, last.Name), cmp.Or(c.Site, last.Site), cmp.Or(c.Roles, last.Roles)
	c.CPUs, c.Mem = cmp.Or(c.CPUs, last.CPUs), cmp.Or(c.Mem, last.Mem)
	if c.Labels == nil {
		c.Labels = last.Labels
	} else if len(c.Labels) == 1 && c.Labels[0] == "" {
		c.Labels = nil
	}
	return settings{c.Name, c.Site, c.CPUs, c.Mem, c.Labels, c.Roles}
}
