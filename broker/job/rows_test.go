package job_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/charmap"

	"github.com/sinope-grid/sinope/broker/job"
)

func TestListsHaveNoCRAndNoEmptyTask(t *testing.T) {
	for _, form := range saved(t, "a b.tif\n\n é.tif \n \n#c\n\n") {
		equal(t, form, values(t, &job.Spec{EachLine: "-"}, form), list{"a b.tif", " é.tif ", "#c"})
	}
	equal(t, "not UTF-8", values(t, &job.Spec{EachLine: "-"}, "\xe9.tif"), list{"\xe9.tif"})
	equal(t, "NUL", values(t, &job.Spec{EachLine: "-", NUL: true}, "a\x00b\r\n\x00 \x00"), list{"a", "b\r\n", " "})
	equal(t, "commands", values(t, &job.Spec{Commands: "-"}, "#!/bin/sh\necho {}\n"), list{"echo {}"})
	equal(t, "no source", values(t, &job.Spec{}, ""), list{""})
	equal(t, "at the limit", len(values(t, &job.Spec{EachLine: "-"}, strings.Repeat("x", job.MaxLine)+"\n")), 1)
}

func TestBadLists(t *testing.T) {
	dir := t.TempDir()
	for text, want := range map[string]string{
		"a\x00b\x00": "list:1: there is a NUL byte", "\n\n": "list: there are no tasks",
		"a\n" + strings.Repeat("x", job.MaxLine+1): "list:2: the line is longer than the limit of 128KiB",
	} {
		write(t, dir, "list", text)
		_, err := collect((&job.Spec{Dir: dir, EachLine: "list"}).Rows(nil, now()))
		refused(t, text, err, want)
		equal(t, "ErrNoTasks", errors.Is(err, job.ErrNoTasks), text == "\n\n")
	}
	_, err := collect((&job.Spec{Dir: dir, EachLine: "absent"}).Rows(nil, now()))
	refused(t, "absent", err, "absent: no such file")
}

func TestListsAreStreamed(t *testing.T) {
	stdin := io.MultiReader(strings.NewReader("first\n"), iotest.ErrReader(errors.New("read too far")))
	for row, err := range (&job.Spec{EachLine: "-"}).Rows(stdin, now()) {
		if err != nil || row.Values[0] != "first" {
			t.Errorf("got %v, %v", row, err)
		}
		break
	}
}

func TestGlobs(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "[x]")
	for _, name := range (list{"b.tif", "a.tif", ".hidden.tif", "c[1].png", "d.tif/e.tif", "d.tif/f/g.tif"}) {
		write(t, dir, name, "")
	}
	for name, target := range map[string]string{"link.tif": "a.tif", "broken.tif": "absent", "d.tif/f/loop": "..", "scene": "d.tif"} {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	for patterns, want := range map[string]list{
		"*.tif":              {"a.tif", "b.tif", "link.tif"},
		"**/*.tif":           {"a.tif", "b.tif", "d.tif/e.tif", "d.tif/f/g.tif", "link.tif"},
		"*/e.tif":            {"d.tif/e.tif", "scene/e.tif"},
		"c[1].png":           {"c[1].png"},
		"b.tif ./{a,b}.tif":  {"b.tif", "a.tif"},
		`../\[x\]/d.tif/e.*`: {"../[x]/d.tif/e.tif"},
	} {
		equal(t, patterns, values(t, &job.Spec{Dir: dir, Each: strings.Fields(patterns)}, ""), want)
	}
	for pattern, want := range map[string]string{"*.jpg": "matches no file", "absent/*": "matches no file", "d.tif": "d.tif/*", "[": "syntax"} {
		_, err := collect((&job.Spec{Dir: dir, Each: list{pattern}}).Rows(nil, now()))
		refused(t, pattern, err, want)
	}
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	for _, text := range (list{
		"name,gain\né,0.5\n007,1e3\n",
		"Survey\n\nName;GAIN\né;0,5\n;\n007;1e3\n",
		"Survey, March\nname,gain,,\né , 0.5,,\n007,1e3,,\n",
		"sep=;\nname;gain\n\"é\";0,5\n007;1e3",
		"name\tgain\né\t0.5\n007\t1e3\n",
	}) {
		for _, form := range saved(t, text, charmap.Windows1252) {
			spec := job.Spec{Table: "-", Command: list{"echo", "{name}"}}
			equal(t, form, values(t, &spec, form), list{"é|0.5", "007|1e3"})
			equal(t, form, strings.ToLower(strings.Join(spec.Columns, " ")), "name gain")
		}
	}
	equal(t, "grouped digits", values(t, &job.Spec{Table: "-"}, "a;b;c\n-1.250,5;1\u00a0250,5;1,2,3\n"), list{"-1250.5|1250.5|1,2,3"})
	equal(t, "positions", values(t, &job.Spec{Table: "-", Command: list{"x", "{1}", "{2}"}}, ",b\n1,2\n3,4\n"), list{"1|2", "3|4"})
	long := "Title,\na,b\n" + strings.Repeat("1,2\n", 50)
	equal(t, "a title, and no names to go by", len(values(t, &job.Spec{Table: "-"}, long)), 50)
}

func TestTableSettings(t *testing.T) {
	text := "name,Estimate,deadline,cpus,mem,priority\na,2 min,45m,02,1G,-1\nb\n"
	rows, err := collect((&job.Spec{Table: "-"}).Rows(strings.NewReader(text), now()))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "rows", rows, []job.Row{
		{
			Values: list{"a", "2 min", "45m", "02", "1G", "-1"}, Estimate: job.Duration(2 * time.Minute),
			Deadline: job.TimeOf(now().Add(45 * time.Minute)), CPUs: 2, Mem: 1 << 30, Priority: new(-1),
		},
		{Values: list{"b", "", "", "", "", ""}},
	})
}

func TestBadTables(t *testing.T) {
	for text, want := range map[string]string{
		"scene,b\n1,2\n1,2,3\n":          ":3: the header has 2 columns and this row has 3",
		"scene,b\n1\n":                   ":2: the header has 2",
		"scene,Scene\n1,2\n":             ":1: two columns",
		"scene,estimate\nx,30\n":         `:2: estimate: "30" has no unit`,
		"scene,deadline\nx,03/04/2027\n": "could be 3 April",
		"scene,cpus\nx,-1\n":             ":2: cpus: -1 is outside",
		"scenes,b\n1,2\n":                "did you mean {scenes}?",
		"scene,b,c\nx,y,2\nTotal,,2\n":   ":3: this looks like a row of totals",
		"scene,b,cpus\nTotal,,2\n":       ":2: this looks like a row of totals",
		"scene,b\n":                      "no tasks",
	} {
		_, err := collect((&job.Spec{Table: "-", Command: list{"echo", "{scene}"}}).Rows(strings.NewReader(text), now()))
		refused(t, text, err, want)
	}
}

func BenchmarkMillionLines(b *testing.B) {
	text := strings.Repeat("scenes/2027/LC08_0001234_B4.tif\n", 1_000_000)
	for b.Loop() {
		for _, err := range (&job.Spec{EachLine: "-"}).Rows(strings.NewReader(text), now()) {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
}
