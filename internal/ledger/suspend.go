package ledger

import "slices"

// Suspend stops one task of a job, or all of them when Task is 0, or lets them go on.
// Suspended tasks are not placed, and their nodes hold those that have been.
type Suspend struct {
	Job    JobID `msgpack:"job"`
	Task   int   `msgpack:"task,omitempty"`
	Resume bool  `msgpack:"resume,omitempty"`
}

// Suspended reports whether a user has suspended a task or, if task is 0, the whole job.
func (j *Job) Suspended(task int) bool {
	_, excepted := slices.BinarySearch(j.Excepted, task)
	return j.Halted != excepted
}

// suspend counts the unfinished tasks that it changed.
func (l *Ledger) suspend(c *Suspend) Effect {
	j := l.Job(c.Job)
	if j == nil {
		return Effect{Err: ErrNoJob}
	}
	e := Effect{Job: j.ID}
	first, last := j.span(c.Task)
	for task := first; task <= last; task++ {
		if !j.marks[task-1].state().Finished() && j.Suspended(task) == c.Resume {
			e.Count++
		}
	}
	switch i, excepted := slices.BinarySearch(j.Excepted, c.Task); {
	case c.Task == 0:
		j.Halted, j.Excepted = !c.Resume && j.Finished == 0, nil
	case e.Count == 0:
	case excepted:
		j.Excepted = slices.Delete(slices.Clone(j.Excepted), i, i+1)
	default:
		j.Excepted = slices.Insert(slices.Clone(j.Excepted), i, c.Task)
	}
	j.Releases++
	for _, n := range l.nodes {
		if slices.ContainsFunc(n.Queue, func(a *Attempt) bool { return a.owner == j }) {
			l.touchNode(n)
		}
	}
	return e
}
