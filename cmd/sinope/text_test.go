package main

import (
	"bufio"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/sinope-grid/sinope/broker/client"
)

func TestTablesFitAndHoldNoControlCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
		rows := rapid.SliceOfN(text, 1, 5).Draw(t, "rows")
		var printed strings.Builder
		out := bufio.NewWriter(&printed)
		cell := func(s string) string { return strings.Repeat(s, 3) }
		tab := table[string]{out: out, room: 80, columns: []column[string]{{"A", looseColumn, cell}, {"B", pathColumn, func(s string) string { return "/" + cell(s) }}}}
		for _, row := range rows {
			tab.add(row)
		}
		tab.flush()
		if err := out.Flush(); err != nil {
			t.Fatal(err)
		}
		lines := strings.Split(strings.TrimSuffix(printed.String(), "\n"), "\n")
		if len(lines) != len(rows)+1 {
			t.Fatalf("%d rows made %q", len(rows), lines)
		}
		for _, line := range lines {
			if textWidth(line) > 80 || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
				t.Fatalf("bad line %q", line)
			}
		}
	})
}

func TestALongPathKeepsItsName(t *testing.T) {
	var printed strings.Builder
	list := listing[string]{columns: []column[string]{{"VALUE", pathColumn, func(s string) string { return s }}}}
	err := list.write(&printed, &printed, 12, each([]string{"data/scenes/north.tif", "gzip data/scenes/a", "a/b"}, nil))
	if want := "VALUE\n…s/north.tif\ngzip data/s…\na/b\n"; err != nil || printed.String() != want {
		t.Errorf("%q, %v", &printed, err)
	}
}

func FuzzParseTarget(f *testing.F) {
	for _, seed := range []string{"7", "last", "7.12", "last.1", "0", "-1", "1.", ".1", "1.2.3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseTarget(text)
		if err != nil {
			return
		}
		// Task 0 means the whole job, so a slip must never become it.
		if (got.job == client.Last) != strings.HasPrefix(text, "last") || got.job == 0 || (got.task > 0) != strings.Contains(text, ".") {
			t.Errorf("%q was read as %+v", text, got)
		}
	})
}
