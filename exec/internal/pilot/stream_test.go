package pilot

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func newStream(t rapid.TB, dir string) (*Writer[[]byte], *Reader[[]byte]) {
	at := position{base: filepath.Join(dir, "stream")}
	if err := at.create(); err != nil {
		t.Fatal(err)
	}
	return &Writer[[]byte]{at: at}, &Reader[[]byte]{at: at}
}

func drain(t rapid.TB, r *Reader[[]byte]) (all [][]byte) {
	for {
		records, err := r.Read()
		if err != nil {
			t.Fatal(err)
		}
		if len(records) == 0 {
			return all
		}
		all = append(all, records...)
	}
}

func TestAStreamDeliversInOrderAndKeepsOneFile(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, _ := os.MkdirTemp(root, "")
		defer os.RemoveAll(dir)
		w, r := newStream(t, dir)
		var sent, got [][]byte
		for i, size := range rapid.SliceOfN(rapid.SampledFrom([]int{1, 2, 100, 5000, segmentSize / 2, segmentSize + 1}), 0, 6).Draw(t, "sizes") {
			sent = append(sent, bytes.Repeat([]byte{byte(i)}, size))
			if err := w.Write(sent[i]); err != nil {
				t.Fatal(err)
			}
			if rapid.Bool().Draw(t, "read") {
				got = append(got, drain(t, r)...)
			}
		}
		if got = append(got, drain(t, r)...); !slices.EqualFunc(got, sent, bytes.Equal) {
			t.Fatalf("%d records arrived of %d, or changed", len(got), len(sent))
		}
		if left, _ := os.ReadDir(dir); len(left) != 1 {
			t.Fatalf("%d files are left", len(left))
		}
	})
}

// A file server may show a record's end late, or zeros in place of any part of it.
func TestARecordThatIsNotWholeIsReadLater(t *testing.T) {
	w, r := newStream(t, t.TempDir())
	if err := w.Write([]byte("one record")); err != nil {
		t.Fatal(err)
	}
	whole, _ := os.ReadFile(r.at.path())
	show := func(data []byte) [][]byte {
		if err := os.WriteFile(r.at.path(), data, 0o600); err != nil {
			t.Fatal(err)
		}
		return drain(t, r)
	}
	for cut := range whole {
		for _, view := range [][]byte{whole[:cut], slices.Concat(whole[:cut], make([]byte, len(whole)-cut)), slices.Concat(make([]byte, cut+4), whole[min(cut+4, len(whole)):])} {
			if got := show(view); len(got) > 0 {
				t.Fatalf("%q was read as %q", view, got)
			}
		}
	}
	if got := show(whole); len(got) != 1 || string(got[0]) != "one record" {
		t.Fatalf("got %q", got)
	}
}
