// Package pool runs a node's commands in the batch jobs of a cluster. It keeps
// as many jobs queued as the node's tasks can use. Each runs a pilot, which takes
// one command after another through the cluster's shared directory.
package pool

import (
	"time"

	"github.com/sinope-grid/sinope/internal/proc"
)

// Offer is what a pool can do now.
type Offer struct {
	// Slots counts those of the batch jobs that run.
	Slots int
	// QueueWait is how long a new batch job is expected to wait.
	QueueWait time.Duration
	// Trouble holds the words with which the batch system refuses jobs.
	Trouble string
}

// Outcome is how a command ended in a pool.
type Outcome struct {
	proc.Outcome
	Host, OS, Arch string
	// Evicted says that the batch job ended under the command, as Reason explains.
	Evicted bool
}
