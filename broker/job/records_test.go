package job_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/sinope-grid/sinope/broker/job"
)

// saved returns text as various programs save it.
func saved(t *testing.T, text string, more ...encoding.Encoding) list {
	t.Helper()
	var forms list
	for _, end := range (list{"\n", "\r\n", "\r"}) {
		for _, enc := range append(more, unicode.UTF8, unicode.UTF8BOM,
			unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
			unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)) {
			form, err := enc.NewEncoder().String(strings.ReplaceAll(text, "\n", end))
			if err != nil {
				t.Fatal(err)
			}
			forms = append(forms, form)
		}
	}
	return forms
}

func TestText(t *testing.T) {
	for _, text := range (list{"", "a\n", "é\n\n€ “q”\n", strings.Repeat("café\n", 15000)}) {
		for _, form := range saved(t, text, charmap.Windows1252) {
			if got, err := io.ReadAll(job.DecodeText(strings.NewReader(form))); err != nil || string(got) != text {
				t.Errorf("%.40q: got %.40q, %v", form, got, err)
			}
		}
	}
	got, _ := io.ReadAll(job.DecodeText(iotest.OneByteReader(strings.NewReader("\ufeff€\r\n\r\n\xe9"))))
	equal(t, "a byte at a time", string(got), "€\n\né")
}

func TestReadErrorsAreNotAnEnd(t *testing.T) {
	broken := errors.New("broken")
	for _, start := range (list{"", "a", "a,b\n1,2\n"}) {
		if _, err := collect(job.ReadCSV(io.MultiReader(strings.NewReader(start), iotest.ErrReader(broken)))); !errors.Is(err, broken) {
			t.Errorf("%q: got %v", start, err)
		}
	}
}

func TestRecords(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n\n,\n 1 , 2 \n":              "a|b/1|2",
		"a;b\n1,5;2,5\n":                   "a|b/1,5|2,5",
		"1,5;2,5\n":                        "1,5|2,5",
		"a\tb\n1\t\n":                      "a|b/1|",
		"sep=|\na|b,c\n":                   "a|b,c",
		"a,b\nx;y,z\n":                     "a|b/x;y|z",
		"a,b\t\n1,2\t\n":                   "a|b/1|2",
		"\" a \" ,\"x\"\"\n\ny\",5\" disk": " a |x\"\n\ny|5\" disk",
	} {
		records, err := collect(job.ReadCSV(strings.NewReader(text)))
		var rows list
		for _, record := range records {
			rows = append(rows, strings.Join(record.Fields, "|"))
		}
		if got := strings.Join(rows, "/"); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
	records, _ := collect(job.ReadCSV(strings.NewReader("sep=;\n\n1,5;2\n")))
	if len(records) != 1 || records[0].Line != 3 || !records[0].DecimalComma {
		t.Errorf("got %+v, want line 3 with decimal commas", records)
	}
	for text, want := range map[string]string{
		"a,b\n1,\"2\n3,4\n": "line 2: a quote opens", "a,\"b\"c\n": "line 1: \"c\" follows", "PK\x03\x04\x14\x00": "save it as CSV",
		"\xd0\xcf\x11\xe0\xa1\xb1": "save it as CSV",
	} {
		_, err := collect(job.ReadCSV(strings.NewReader(text)))
		refused(t, text, err, want)
	}
}

func TestRecordsReadWhatEncodingCSVWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.StringMatching(`[a"é,;][a"é,;\n\t ]{0,4}[a"é,;]`)
		rows := rapid.SliceOf(rapid.SliceOfN(cell, 1, 4)).Draw(t, "rows")
		text := bytes.NewBufferString("sep=,\n")
		if err := csv.NewWriter(text).WriteAll(rows); err != nil {
			t.Fatal(err)
		}
		records, err := collect(job.ReadCSV(text))
		if err != nil || len(records) != len(rows) {
			t.Fatalf("got %d rows, %v", len(records), err)
		}
		for i, record := range records {
			if strings.Join(record.Fields, "|") != strings.Join(rows[i], "|") {
				t.Fatalf("got %q, want %q", record.Fields, rows[i])
			}
		}
	})
}

func FuzzSources(f *testing.F) {
	for _, seed := range (list{"a,b\n1,2\n", "Title\nname;estimate\nx;1,5s\n", "\xff\xfea\x00\n\x00", "sep=|\n\"a\nb\"|c"}) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := io.ReadAll(job.DecodeText(strings.NewReader(text))); err != nil || !utf8.Valid(got) || bytes.ContainsRune(got, '\r') {
			t.Errorf("Text gave %q, %v", got, err)
		}
		for _, spec := range []job.Spec{{Table: "-", Command: list{"echo", "{name}"}}, {EachLine: "-"}} {
			rows, err := collect(spec.Rows(strings.NewReader(text), now()))
			if err == nil && len(rows) == 0 {
				t.Error("no rows and no error")
			}
			for _, row := range rows {
				equal(t, "values", len(row.Values), max(len(spec.Columns), 1))
			}
		}
	})
}
