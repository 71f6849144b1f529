package job

import (
	"fmt"
	"io"
)

// List is one of the lists whose product makes a job's tasks, as after ":::" in
// GNU parallel.
type List struct {
	// Values are the list itself, unless there is a File.
	Values []string
	// File, if set, has the values, one to a line. "-" is standard input.
	File string
	// Linked pairs each value with the one at the same place in the list before,
	// up to the end of the shorter.
	Linked bool
}

// readLists emits the product of the lists, in which the last varies fastest.
func (s *Spec) readLists(stdin io.Reader, emit emitter) error {
	var factors [][][]string // for each run of linked lists, its tuples
	for i, list := range s.Lists {
		values, err := s.listValues(list, stdin)
		if err != nil {
			return err
		}
		if len(values) == 0 {
			return fmt.Errorf("%w: list %d is empty; put values after its ::: mark", ErrNoTasks, i+1)
		}
		if !list.Linked || i == 0 {
			factors = append(factors, make([][]string, len(values)))
		}
		tuples := &factors[len(factors)-1]
		*tuples = (*tuples)[:min(len(*tuples), len(values))]
		for k := range *tuples {
			(*tuples)[k] = append((*tuples)[k], values[k])
		}
	}
	total := 1
	for _, tuples := range factors {
		if total *= len(tuples); total > MaxTasks {
			return errTooManyTasks
		}
	}
	for n := range total {
		values, stride := make([]string, 0, len(s.Lists)), total
		for _, tuples := range factors {
			stride /= len(tuples)
			values = append(values, tuples[n/stride%len(tuples)]...)
		}
		if err := emit(Row{Values: values}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Spec) listValues(list List, stdin io.Reader) (values []string, err error) {
	if list.File == "" {
		return list.Values, nil
	}
	err = s.readSource(list.File, stdin, func(r io.Reader) error {
		return s.readList(r, func(row Row) error {
			values = append(values, row.Values[0])
			return nil
		})
	})
	return values, err
}
