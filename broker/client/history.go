package client

import (
	"context"
	"iter"
	"net/url"

	"github.com/sinope-grid/sinope/broker/job"
)

// Record is one attempt in the grid's history.
type Record struct {
	Job  int `json:"job"`
	Task int `json:"task"`
	// Attempt counts from 1 within its task.
	Attempt int `json:"attempt"`
	// Name and User are the job's, and Values the task's.
	Name   string   `json:"name"`
	User   string   `json:"user"`
	Values []string `json:"values"`
	// Outcome is "done", "failed", "cancelled" or "lost".
	Outcome string `json:"outcome"`
	// ExitCode and Reason are as in [Attempt].
	ExitCode *int   `json:"exit_code"`
	Reason   string `json:"reason"`

	// Node and Site say where it ran.
	Node string `json:"node"`
	Site string `json:"site"`
	// Host is the machine that ran it, if its node is a pool.
	Host string `json:"host"`
	OS   string `json:"os"`
	Arch string `json:"arch"`

	// CPUs, Mem and Estimate are what the task asked for.
	CPUs     int          `json:"cpus"`
	Mem      job.Size     `json:"mem"`
	Estimate job.Duration `json:"estimate_s"`
	// PeakMem is the most memory that it used.
	PeakMem job.Size `json:"peak_mem"`

	// Submitted is the job's time, and Ready when the wait for this attempt began.
	Submitted job.Time `json:"submitted"`
	Ready     job.Time `json:"ready"`
	Started   job.Time `json:"started"`
	Finished  job.Time `json:"finished"`

	// Queue is the time from Ready until its node began on its inputs.
	Queue job.Duration `json:"queue_s"`
	// Transfer went on fetching those from other nodes.
	Transfer job.Duration `json:"transfer_s"`
	// Run is the time from Started to Finished, less Suspended.
	Run job.Duration `json:"run_s"`
	// CPUTime is what its processes used, and Suspended how long they were stopped.
	CPUTime   job.Duration `json:"cpu_s"`
	Suspended job.Duration `json:"suspended_s"`
	// Restart is what the attempt before it took, if that gave no result.
	Restart job.Duration `json:"restart_s"`
	// Overhead is Sinope's own: laying out the inputs, and making the result safe.
	Overhead job.Duration `json:"overhead_s"`
}

// History lists the attempts of a job that have ended, by task. An error is the
// last thing that it yields.
func (c *Client) History(ctx context.Context, id int) iter.Seq2[Record, error] {
	return listOfJob[Record](ctx, c, id, "/history", url.Values{})
}
