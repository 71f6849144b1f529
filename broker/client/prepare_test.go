package client_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func writeFile(dir, name, content string) {
	check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
	check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666))
}

func wantFile(t *testing.T, dir, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
		t.Errorf("%s holds %.40q (%d bytes, %v), want %.40q (%d bytes)", name, got, len(got), err, want, len(want))
	}
}

func prepare(t *testing.T, spec job.Spec) *client.Prepared {
	t.Helper()
	prepared, err := client.Prepare(spec, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(prepared.Close)
	return prepared
}

func TestPrepareRefusesInputsThatCannotTravel(t *testing.T) {
	dir := t.TempDir()
	check(os.Symlink("nowhere", filepath.Join(dir, "dangling")))
	check(syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o666))
	check(os.Mkdir(filepath.Join(dir, "self"), 0o777))
	check(os.Symlink(".", filepath.Join(dir, "self", "again")))
	for input, want := range map[string]string{
		"absent":   "does not exist",
		"dangling": "does not exist",
		"self":     "links to a directory that holds it",
		"fifo":     "neither a file nor a directory",
	} {
		_, err := client.Prepare(job.Spec{Dir: dir, With: []string{input}, Command: []string{"true"}}, nil)
		if !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want bad input that %s", input, err, want)
		}
	}
}

func TestLongListsComeBackFromTheSpoolInOrder(t *testing.T) {
	const count = 30_000
	line := func(i int) string { return fmt.Sprintf("%0100d", i) }
	var list strings.Builder
	for i := range count {
		list.WriteString(line(i) + "\n")
	}
	prepared := must(client.Prepare(job.Spec{EachLine: "-", Command: []string{"echo"}}, strings.NewReader(list.String())))
	defer prepared.Close()
	i := 0
	for task, err := range prepared.Tasks() {
		if err != nil || task.Args[1] != line(i) {
			t.Fatalf("task %d is %v, %v", i+1, task.Args, err)
		}
		i++
	}
	if i != count || prepared.Len() != count {
		t.Errorf("%d tasks came and Len is %d, want %d", i, prepared.Len(), count)
	}
}

func TestFingerprintFollowsRowsAndInputsButNotTheDeadline(t *testing.T) {
	dir := t.TempDir()
	writeFile(dir, "list", "a\n")
	writeFile(dir, "shared", "old")
	spec := job.Spec{Dir: dir, EachLine: "list", With: []string{"shared"}, Command: []string{"echo"}}
	first := prepare(t, spec).Fingerprint()
	if spec.Deadline = 1 << 52; prepare(t, spec).Fingerprint() != first {
		t.Error("a deadline changed the fingerprint")
	}
	writeFile(dir, "list", "b\n")
	second := prepare(t, spec).Fingerprint()
	writeFile(dir, "shared", "newer")
	if third := prepare(t, spec).Fingerprint(); first == second || second == third {
		t.Errorf("another row and another input gave %s, %s and %s", first, second, third)
	}
}

func TestTheFirstDeadlineMayBeARows(t *testing.T) {
	dir := t.TempDir()
	writeFile(dir, "t.csv", "scene,deadline\na,2099-05-01T00:00:00Z\nb,2099-03-01T00:00:00Z\nc,\n")
	in := func(month time.Month) job.Time { return job.TimeOf(time.Date(2099, month, 1, 0, 0, 0, 0, time.UTC)) }
	for ofJob, want := range map[job.Time]job.Time{0: in(time.March), in(time.April): in(time.March), in(time.January): in(time.January)} {
		if got := prepare(t, job.Spec{Dir: dir, Command: []string{"echo"}, Table: "t.csv", Deadline: ofJob}).FirstDeadline(); got != want {
			t.Errorf("with %v for the job it is %v, not %v", ofJob, got, want)
		}
	}
}
