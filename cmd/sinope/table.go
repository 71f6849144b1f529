package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

const (
	// sampleRows set a table's widths. The rest are printed as they come.
	sampleRows = 2000
	columnGap  = "  "
	// narrowest is what is left of a loose column at worst.
	narrowest = 8
	// roomy is what a loose column keeps before spare ones are left out.
	roomy = 14
)

// column is one column of a table of T.
type column[T any] struct {
	title string
	kind  columnKind
	cell  func(T) string
}

type columnKind int

const (
	plainColumn  columnKind = iota
	numberColumn            // set to the right
	spareColumn             // a number, which is left out when the table is too wide
	looseColumn             // free text, which is cut when the table is too wide
	pathColumn              // the same, but a path loses its beginning, which its neighbours share
)

func (k columnKind) loose() bool { return k == looseColumn || k == pathColumn }

// listing prints a list as a table or, with --json, as one object a line.
type listing[T any] struct {
	columns []column[T]
	// empty is what stderr is told in place of an empty table.
	empty  string
	asJSON bool
}

func (l *listing[T]) print(cmd *cobra.Command, items iter.Seq2[T, error]) error {
	return l.write(cmd.OutOrStdout(), cmd.ErrOrStderr(), screenWidth(cmd.OutOrStdout()), items)
}

// write tells messages if there is nothing to list.
func (l *listing[T]) write(w, messages io.Writer, room int, items iter.Seq2[T, error]) error {
	out := bufio.NewWriter(w)
	encoder := jsonEncoder(out)
	t := table[T]{out: out, columns: l.columns, room: room}
	var err error
	for item, listErr := range items {
		if err = listErr; err == nil && l.asJSON {
			err = encoder.Encode(item)
		} else if err == nil {
			t.add(item)
		}
		if err != nil {
			break
		}
	}
	if t.flush(); t.widths == nil && err == nil && !l.asJSON {
		fmt.Fprintln(messages, l.empty)
	}
	return cmp.Or(err, out.Flush())
}

// each yields a list that came whole, or the error that came in its place.
func each[T any](items []T, err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err != nil {
			var none T
			yield(none, err)
			return
		}
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// table lays out rows in room cells. Its writer keeps any error for its owner.
type table[T any] struct {
	out     *bufio.Writer
	columns []column[T]
	room    int
	held    [][]string
	widths  []int
}

func (t *table[T]) add(item T) {
	cells := make([]string, len(t.columns))
	for i, c := range t.columns {
		cells[i] = cmp.Or(printable(c.cell(item)), "-")
	}
	if t.held = append(t.held, cells); len(t.held) == sampleRows {
		t.flush()
	}
}

func (t *table[T]) flush() {
	if len(t.held) == 0 {
		return
	}
	if t.widths == nil {
		titles := make([]string, len(t.columns))
		for i, c := range t.columns {
			titles[i] = c.title
		}
		t.held = append([][]string{titles}, t.held...)
		t.dropSpares()
	}
	t.measure()
	for _, cells := range t.held {
		var line strings.Builder
		for i, cell := range cells {
			if t.columns[i].kind == pathColumn && looksLikePath(cell) {
				cell = shortenedInFront(cell, t.widths[i])
			}
			cell = shortened(cell, t.widths[i])
			padding := strings.Repeat(" ", t.widths[i]-textWidth(cell))
			if kind := t.columns[i].kind; kind == numberColumn || kind == spareColumn {
				cell, padding = padding, cell
			}
			line.WriteString(cell + padding + columnGap)
		}
		_, _ = t.out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	t.held = t.held[:0]
}

// dropSpares leaves out spare columns, the last first, until the held rows fit.
func (t *table[T]) dropSpares() {
	widths, total := make([]int, len(t.columns)), -len(columnGap)
	for i, c := range t.columns {
		for _, cells := range t.held {
			widths[i] = max(widths[i], textWidth(cells[i]))
		}
		if c.kind.loose() {
			widths[i] = min(widths[i], roomy)
		}
		total += widths[i] + len(columnGap)
	}
	for i := len(widths) - 1; i >= 0 && total > t.room; i-- {
		if t.columns[i].kind == spareColumn {
			total -= widths[i] + len(columnGap)
			t.columns = slices.Delete(slices.Clone(t.columns), i, i+1)
			for row, cells := range t.held {
				t.held[row] = slices.Delete(cells, i, i+1)
			}
		}
	}
}

// measure widens the columns for the held rows, then narrows the widest loose
// one until all fit.
func (t *table[T]) measure() {
	if t.widths == nil {
		t.widths = make([]int, len(t.columns))
	}
	total := -len(columnGap)
	for i := range t.columns {
		for _, cells := range t.held {
			t.widths[i] = max(t.widths[i], min(textWidth(cells[i]), t.room))
		}
		total += t.widths[i] + len(columnGap)
	}
	for ; total > t.room; total-- {
		widest := -1
		for i, c := range t.columns {
			if c.kind.loose() && t.widths[i] > narrowest && (widest < 0 || t.widths[i] > t.widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return
		}
		t.widths[widest]--
	}
}

// looksLikePath is false of a line of shell that only has a path among its words.
func looksLikePath(text string) bool {
	first, _, found := strings.Cut(text, "/")
	return found && !strings.Contains(first, " ")
}
