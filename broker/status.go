package broker

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/rows"
)

func describeJob(l *ledger.Ledger, j *ledger.Job, now job.Time) client.Status {
	s := client.Status{
		ID: int(j.ID), Name: j.Spec.Name, User: j.Spec.User, Command: j.Spec.Command, Dir: j.Spec.Dir, Out: j.Spec.Out,
		Policy: cmp.Or(j.Spec.Policy, job.PolicyGA), State: jobState(j),
		Tasks: client.Counts{
			Total: j.Total, Waiting: j.Unfinished() - j.Running(), Running: j.Running(),
			Done: j.Done, Failed: j.Failed, Cancelled: j.Cancelled,
		},
		Deadline: j.Spec.Deadline, DeadlinesMissed: j.Late,
		Submitted: j.Submitted, Started: j.Started, Finished: j.Finished,
		Fetched: j.Fetched != 0, Collected: j.Collected,
	}
	if j.Finished == 0 {
		s.ETA = eta(l, j, now)
		if warning := misfit(l, j); warning != "" {
			s.Misfit, s.Warnings = warning, []string{warning}
		}
	}
	return s
}

func jobState(j *ledger.Job) client.State {
	switch {
	case j.Finished == 0 && j.Started == 0:
		return client.Waiting
	case j.Finished == 0:
		return client.Running
	case j.Failed > 0:
		return client.Failed
	case j.Cancelled > 0:
		return client.Cancelled
	}
	return client.Done
}

// eta goes by the job's own pace once it has shown one, which allows for other
// jobs and every overhead. Before that it shares the expected work between the slots.
func eta(l *ledger.Ledger, j *ledger.Job, now job.Time) job.Time {
	needs := rows.NeedsOf(&j.Submit, job.Row{})
	slots, speed := 0, 0.0
	for _, n := range l.Nodes() {
		if j.Admits(n, 0, needs) {
			slots += n.CPUs / needs.CPUs
			speed += float64(n.CPUs/needs.CPUs*n.Speed) / ledger.SpeedUnit
		}
	}
	finished, left := j.Done+j.Failed, float64(j.Unfinished())-float64(j.Running())/2
	each := needs.Estimate.Std().Seconds()
	if sampled := j.Estimated.Tasks + j.Unestimated.Tasks; sampled > 0 {
		each = float64(j.Estimated.WorkMicros+j.Unestimated.WorkMicros) / 1e6 / float64(sampled)
	}
	if slots == 0 || each == 0 && finished == 0 {
		return 0
	}
	seconds := each * max(left/speed, float64(slots)/speed/2)
	if j.Epoch == 0 && j.Started != 0 && finished >= 4*slots {
		seconds = max(now.Sub(j.Started).Std().Seconds()*left/float64(finished), each/2)
	}
	const century = 100 * 365 * 24 * 3600
	return now.Add(job.Duration(min(seconds, century) * float64(time.Second)))
}

// misfit says why no node can take a job's tasks, or returns "".
func misfit(l *ledger.Ledger, j *ledger.Job) string {
	working, count, cpus, mem := false, 0, 0, job.Size(0)
	fits := func(needs ledger.Needs) bool {
		for _, n := range l.Nodes() {
			if j.Admits(n, 0, needs) {
				return true
			}
		}
		return false
	}
	for _, n := range l.Nodes() {
		working = working || n.Working()
		if n.Working() && n.Meets(j.Spec.Require) {
			count, cpus, mem = count+1, max(cpus, n.CPUs), max(mem, n.Mem)
		}
	}
	needs := rows.NeedsOf(&j.Submit, job.Row{})
	switch {
	case !working:
		return "no node of the grid runs tasks, so the job waits for one that does"
	case count == 0:
		return fmt.Sprintf("no node has %s, so the job waits for one that does", strings.Join(j.Spec.Require, " and "))
	case count < j.Spec.Verify:
		return fmt.Sprintf("--verify %d needs as many nodes, and %d can run the job, so it waits for more", j.Spec.Verify, count)
	case j.Varied && j.Largest.CPUs > cpus:
		return fmt.Sprintf("some tasks need %d CPUs, and the largest node has %d", j.Largest.CPUs, cpus)
	case j.Varied && j.Largest.Mem > mem:
		return fmt.Sprintf("some tasks need %s, and the largest node has %s", j.Largest.Mem, mem)
	case j.Varied || fits(needs):
		return ""
	case needs.CPUs > cpus:
		return fmt.Sprintf("each task needs %d CPUs, and the largest node has %d", needs.CPUs, cpus)
	case needs.Mem > mem:
		return fmt.Sprintf("each task needs %s, and the largest node has %s", needs.Mem, mem)
	}
	return fmt.Sprintf("each task needs %d CPUs and %s, and no node has both", needs.CPUs, needs.Mem)
}
