package rows

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
)

// Varies reports whether a row has needs of its own.
func Varies(row job.Row) bool {
	return row.Estimate != 0 || row.Deadline != 0 || row.CPUs != 0 || row.Mem != 0 || row.Priority != nil
}

// NeedsOf returns the needs of a task: its row's, and else its job's.
func NeedsOf(j *ledger.Submit, row job.Row) ledger.Needs {
	needs := ledger.Needs{
		CPUs:     cmp.Or(row.CPUs, j.Spec.CPUs, 1),
		Mem:      cmp.Or(row.Mem, j.Spec.Mem),
		Estimate: cmp.Or(row.Estimate, j.Spec.Estimate),
		Deadline: j.Spec.Deadline,
		Priority: *cmp.Or(row.Priority, &j.Spec.Priority),
	}
	if row.Deadline != 0 {
		needs.Deadline = row.Deadline.Add(j.Shift)
	}
	return needs
}

// Table holds the needs of all tasks of a job whose rows vary, and the order in
// which they enter batches.
type Table struct {
	needs []ledger.Needs
	order []int32
}

// NewTable reads a job's rows. Tasks go by priority, then by deadline, then by number.
func NewTable(j *ledger.Submit, rows iter.Seq2[job.Row, error]) (*Table, error) {
	t := &Table{needs: make([]ledger.Needs, 0, j.Total), order: make([]int32, 0, j.Total)}
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		t.needs = append(t.needs, NeedsOf(j, row))
		t.order = append(t.order, int32(len(t.needs)))
	}
	slices.SortFunc(t.order, func(a, b int32) int {
		x, y := &t.needs[a-1], &t.needs[b-1]
		return cmp.Or(
			cmp.Compare(y.Priority, x.Priority),
			cmp.Compare(cmp.Or(x.Deadline, math.MaxInt64), cmp.Or(y.Deadline, math.MaxInt64)),
			cmp.Compare(a, b))
	})
	return t, nil
}

// At returns the task at a place in the order, from 0, and its needs.
func (t *Table) At(place int) (task int, needs ledger.Needs) {
	task = int(t.order[place])
	return task, t.needs[task-1]
}
