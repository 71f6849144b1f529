package job

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// linker holds back the rows of a table with an "after" column, since a row may
// name one that stands below it.
type linker struct {
	id, after int // columns
	rows      []Row
	lines     []int
}

// linkColumns returns the columns that name rows and their parents, or -1 for
// after if the table has no such column, or the job takes it for a value.
func (s *Spec) linkColumns() (id, after int) {
	find := func(name string) int {
		return slices.IndexFunc(s.Columns, func(column string) bool { return strings.EqualFold(column, name) })
	}
	id, after = max(find("id"), 0), find("after")
	names := newVocabulary(s.Columns)
	for _, text := range slices.Concat(s.commandTexts(), s.In, s.Out) {
		for _, p := range names.parse(text) {
			if (p.source == fromColumn || p.source == fromPosition) && p.column == after {
				return id, -1
			}
		}
	}
	if id == after {
		return id, -1
	}
	return id, after
}

// HasAfterColumn reports whether the rows of s's table can be after one another. Call it
// once s has its Columns.
func (s *Spec) HasAfterColumn() bool {
	_, after := s.linkColumns()
	return after >= 0
}

func (l *linker) name(i int) string { return fmt.Sprintf("%.40q", l.rows[i].Values[l.id]) }

// resolve sets the After of each row.
func (l *linker) resolve() error {
	const ambiguous = -1
	byID := make(map[string]int, len(l.rows))
	for i, row := range l.rows {
		id := row.Values[l.id]
		if _, taken := byID[id]; taken {
			i = ambiguous
		}
		byID[id] = i
	}
	parents := make([][]int, len(l.rows))
	for i, row := range l.rows {
		for _, id := range splitIDs(row.Values[l.after], byID) {
			parent, known := byID[id]
			if !known {
				return errorAt(l.lines[i], "after: no row is called %.40q; %s", id, l.advise(id))
			} else if parent == ambiguous {
				return errorAt(l.lines[i], "after: several rows are called %.40q; give each a name of its own in a column called id", id)
			}
			parents[i] = append(parents[i], parent)
		}
	}
	if _, cycle := sortByParents(len(l.rows), func(i int) []int { return parents[i] }); cycle != nil {
		return errorAt(l.lines[cycle[0]], "after: %s", describeCycle(cycle, l.name))
	}
	for i := range l.rows {
		slices.Sort(parents[i])
		for _, parent := range slices.Compact(parents[i]) {
			l.rows[i].After = append(l.rows[i].After, parent+1)
		}
	}
	return nil
}

// splitIDs cuts a cell at commas and semicolons, and at spaces that are no part of a name.
func splitIDs(cell string, known map[string]int) (ids []string) {
	for _, part := range strings.FieldsFunc(cell, func(r rune) bool { return r == ',' || r == ';' }) {
		part = strings.TrimSpace(part)
		if _, whole := known[part]; whole && part != "" {
			ids = append(ids, part)
		} else {
			ids = append(ids, strings.FieldsFunc(part, unicode.IsSpace)...)
		}
	}
	return ids
}

func (l *linker) advise(id string) string {
	ids := make([]string, len(l.rows))
	for i, row := range l.rows {
		ids[i] = row.Values[l.id]
	}
	if likely := Suggest(id, ids); likely != "" {
		return fmt.Sprintf("did you mean %q?", likely)
	}
	return "list values of the column id, or else of the first column"
}

// family is what [Template.Check] notes of the tasks that are after others.
type family struct {
	parents map[int][]int // by task, both from 0
	// inputs wait until all outputs are known, since those of parents are allowed.
	inputs []taskInput
}

type taskInput struct {
	task int
	path string
}

func (f *family) note(number int, after []int) {
	if f.parents == nil {
		f.parents = map[int][]int{}
	}
	parents := make([]int, len(after))
	for i, parent := range after {
		parents[i] = parent - 1
	}
	slices.Sort(parents)
	f.parents[number-1] = parents
}

func (f *family) check(count int, paths *claims) error {
	if f.parents == nil {
		return nil
	}
	for i := range count {
		if parents := f.parents[i]; len(parents) > 0 && (parents[0] < 0 || parents[len(parents)-1] >= count) {
			return fmt.Errorf("task %d is after a task that is not one of 1 to %d", i+1, count)
		}
	}
	if _, cycle := sortByParents(count, func(i int) []int { return f.parents[i] }); cycle != nil {
		return fmt.Errorf("after: %s", describeCycle(cycle, func(i int) string { return "task " + strconv.Itoa(i+1) }))
	}
	for _, input := range f.inputs {
		writer := paths.writer(input.path)
		if _, isParent := slices.BinarySearch(f.parents[input.task-1], writer-1); writer != 0 && writer != input.task && !isParent {
			return fmt.Errorf("input %q of task %d is an output of task %d, which it is not after; add that one to its after", input.path, input.task, writer)
		} else if isParent {
			continue
		}
		if err := paths.read(input.path, input.task); err != nil {
			return err
		}
	}
	return nil
}
