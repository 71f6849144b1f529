package ledger

import "slices"

// FailedSince lists in order the positions, from one on, of the records of the
// tasks that stand failed. It unpacks none.
func (j *Job) FailedSince(from int) []int {
	var positions []int
	for _, m := range j.marks {
		if m.state() == Failed && m.record() >= from {
			positions = append(positions, m.record())
		}
	}
	slices.Sort(positions)
	return positions
}
