package exec

import (
	"context"
	"time"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/proc"
)

// PoolConfig describes the batch system that a node offers.
type PoolConfig struct {
	// Backend is "slurm", "gridengine" or a file, and is empty on a node that runs tasks itself.
	Backend string `msgpack:"backend,omitempty"`
}

// Pool runs commands in the batch jobs of a cluster.
type Pool interface {
	// Want says how many slots the node's attempts, running or not, could use, and
	// the most that one of them needs. It does not block.
	Want(slots, widest int)
	// Offer returns what the pool has now, and a channel that is closed when that changes.
	Offer() (PoolOffer, <-chan struct{})
	// Run runs a command on that many slots of one batch job.
	Run(ctx context.Context, c proc.Command, slots int, mem job.Size) PoolOutcome
}

// PoolOffer is what a pool can do now.
type PoolOffer struct {
	// Slots counts those of the batch jobs that run.
	Slots int
	// QueueWait is how long a new batch job is expected to wait.
	QueueWait time.Duration
	// Trouble holds the words with which the batch system refuses jobs.
	Trouble string
}

// PoolOutcome is how a command ended in a pool.
type PoolOutcome struct {
	proc.Outcome
	Host, OS, Arch string
	// Evicted says that the batch job ended under the command, as Reason explains.
	Evicted bool
}
