package exec

import (
	"context"
	"log/slog"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/exec/internal/backend"
	"github.com/sinope-grid/sinope/exec/internal/pilot"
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

// BatchPool is the Pool of a batch system that a back end describes.
type BatchPool = pool.Pool

// NewBatchPool checks a pool's settings and reads its back end, but starts
// nothing. cpus is the most slots that it may hold, or 0 for all that cfg allows.
func NewBatchPool(cfg PoolConfig, cpus int) (*BatchPool, error) { return pool.New(cfg, cpus) }

// Backends lists the built-in back ends.
func Backends() []string { return backend.Builtin() }

// RunPilot is the work of a pool's batch job, whose directory is dir.
func RunPilot(ctx context.Context, dir string, log *slog.Logger) error {
	return pilot.Run(ctx, dir, log)
}
