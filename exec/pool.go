package exec

import (
	"context"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/exec/internal/pool"
	"github.com/sinope-grid/sinope/internal/proc"
)

// PoolConfig describes the batch system that a node offers.
type PoolConfig = pool.Config

// Pool runs commands in the batch jobs of a cluster.
type Pool interface {
	// Want says how many slots the node's attempts, running or not, could use, and
	// the most that one of them needs. It does not block.
	Want(slots, widest int)
	// Offer returns what the pool has now, and a channel that is closed when that changes.
	Offer() (PoolOffer, <-chan struct{})
	// WorkDir returns an empty directory that the cluster's machines share.
	WorkDir() string
	// Run runs a command on that many slots of one batch job. Its Env is added to that job's.
	Run(ctx context.Context, c proc.Command, slots int, mem job.Size) PoolOutcome
}

// PoolOffer is what a pool can do now.
type PoolOffer = pool.Offer

// PoolOutcome is how a command ended in a pool.
type PoolOutcome = pool.Outcome
