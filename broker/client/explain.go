package client

import (
	"context"
	"iter"
	"net/url"

	"github.com/sinope-grid/sinope/broker/job"
)

// Why explains where a job or a task stands.
type Why struct {
	Job int `json:"job"`
	// Task is 0 when the whole job is explained.
	Task  int   `json:"task,omitempty"`
	State State `json:"state"`
	// Summary is one sentence, and Reasons give its causes, the weightiest first.
	Summary string   `json:"summary"`
	Reasons []Reason `json:"reasons"`
}

// Reason is one cause of a wait or a failure.
type Reason struct {
	// Code is a word for programs, such as "memory". docs/looking.md lists them.
	Code string `json:"code"`
	Text string `json:"text"`
}

// Why explains one task of a job or, if task is 0, the job.
func (c *Client) Why(ctx context.Context, id, task int) (Why, error) {
	if task == 0 {
		return ask[Why](ctx, c, get(jobPath(id)+"/why"))
	}
	return ask[Why](ctx, c, get(taskPath(id, task)+"/why"))
}

// Failures groups the failed tasks of a job.
type Failures struct {
	Job    int `json:"job"`
	Failed int `json:"failed"`
	// Causes holds the commonest first, and Other counts the tasks of the rest.
	Causes []Cause `json:"causes"`
	Other  int     `json:"other"`
	// Unread counts the failures that the grid has yet to look at. Each call reads
	// on for a moment, so it comes to 0 if the call is repeated.
	Unread int `json:"unread"`
}

// Cause is the failed tasks whose reasons differ only in names and figures.
type Cause struct {
	// Reason and ExitCode are those of the first task.
	Reason   string `json:"reason"`
	ExitCode *int   `json:"exit_code"`
	Count    int    `json:"count"`
	// Tasks holds the first five, by number.
	Tasks []Task `json:"tasks"`
}

// Failures groups a job's failed tasks by cause.
func (c *Client) Failures(ctx context.Context, id int) (Failures, error) {
	return ask[Failures](ctx, c, get(jobPath(id)+"/failures"))
}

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
	Outcome  string `json:"outcome"`
	ExitCode *int   `json:"exit_code"`
	Reason   string `json:"reason"`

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
	PeakMem  job.Size     `json:"peak_mem"`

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
	Run       job.Duration `json:"run_s"`
	CPUTime       job.Duration `json:"cpu_s"`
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
