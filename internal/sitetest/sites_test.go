package sitetest

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/testenv"
)

const fileBytes = 32 << 20

func (w *world) writeRandom(name string) {
	data := make([]byte, fileBytes)
	_, _ = rand.Read(data)
	w.check(os.WriteFile(filepath.Join(w.home(), name), data, 0o666))
}

func (w *world) submit(args ...string) string {
	w.t.Helper()
	return strings.TrimSpace(w.do(append([]string{"submit"}, args...)...))
}

// holdsLarge reports whether a node stores a file of writeRandom's.
func (n *node) holdsLarge() bool {
	entries, _ := os.ReadDir(filepath.Join(n.dir, "blobs"))
	for _, entry := range entries {
		if _, err := job.ParseHash(entry.Name()); err == nil {
			if info, err := entry.Info(); err == nil && info.Size() == fileBytes {
				return true
			}
		}
	}
	return false
}

func TestAFileCrossesToASiteOnce(t *testing.T) {
	for name, flags := range map[string][]string{"open": {"--roles", "executor"}, "outbound-only": {"--outbound-only"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			lab, vault, far := w.addSite("lab"), w.addSite("vault"), w.addSite("far")
			leader := lab.start(nil, "--roles", "broker,agent")
			lab.start(leader, "--roles", "broker")
			if flags[0] == "--outbound-only" {
				far.allowOnly(leader)
			}
			// The file is safe elsewhere before the far site exists, whose three
			// tasks then start together.
			w.writeRandom("big")
			id := w.submit("--require", "site=far", "--array", "1-3", "--in", "big", "--",
				"sh", "-c", fmt.Sprintf("until [ -e %s/gate ]; do sleep 0.1; done; wc -c <big", far.dir()))
			w.do("suspend", id)
			testenv.Eventually(t, "a site that joins gets a copy", vault.start(leader, "--roles", "broker").holdsLarge)
			nodes := []*node{far.start(leader, flags...), far.start(leader, flags...), far.start(leader, flags...)}
			before := far.received()
			w.do("resume", id)
			for _, n := range nodes {
				testenv.Eventually(t, n.name+" has the file", n.holdsLarge)
			}
			w.check(os.WriteFile(filepath.Join(far.dir(), "gate"), nil, 0o666))
			w.do("wait", id)
			crossed := float64(far.received()-before) / fileBytes
			if t.Logf("%.3f times the file crossed", crossed); crossed < 1 || crossed > 1.2 {
				t.Error("it should cross once")
			}
		})
	}
}

// Case 12, and what becomes of it when the way out is lost.
func TestANodeBehindAFirewall(t *testing.T) {
	w := newWorld(t)
	lab, home := w.addSite("lab"), w.addSite("home")
	leader := lab.start(nil, "--roles", "broker,agent")
	first, second := lab.start(leader, "--roles", "broker"), lab.start(leader, "--roles", "broker")
	home.allowOnly(first, second)
	hidden := home.start(first, "--outbound-only")
	hidden.until("shows its load", func(n client.Node) bool { return n.MemFree > 0 && !n.Voter })

	w.writeRandom("big")
	id := w.submit("--in", "big", "--out", "copy", "--", "sh", "-c", fmt.Sprintf(
		"echo ran >>%[1]s/runs; echo early; until [ -e %[1]s/gate ]; do sleep 0.1; done; cp big copy; touch %[1]s/done", home.dir()))
	hidden.until("runs the task", func(n client.Node) bool { return n.Running == 1 })
	testenv.Eventually(t, "its log shows", func() bool { return w.do("logs", id+".1") == "early\n" })

	first.stop(syscall.SIGKILL)
	w.desk = hidden
	testenv.Eventually(t, "a client at home works through the second peer", func() bool { return w.works("logs", id+".1") })
	w.desk = leader

	home.cut()
	hidden.until("is lost", lost)
	w.check(os.WriteFile(filepath.Join(home.dir(), "gate"), nil, 0o666))
	testenv.Eventually(t, "the task ends during the cut", func() bool {
		_, err := os.Stat(filepath.Join(home.dir(), "done"))
		return err == nil
	})
	home.heal()
	w.do("wait", id)
	w.do("fetch", id)
	files := w.filesUnder(".")
	runs, _ := os.ReadFile(filepath.Join(home.dir(), "runs"))
	if files["copy"] != files["big"] || string(runs) != "ran\n" {
		t.Errorf("the copy has %d bytes, and the task left %q", len(files["copy"]), runs)
	}
}
