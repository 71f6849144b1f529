package proc

import (
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// markResource holds a tree's mark as its soft limit. Linux has not enforced
// this limit since 2.4, and a process inherits it through fork, exec, setsid, a
// cleared environment and closed descriptors.
const markResource = unix.RLIMIT_LOCKS

// marker lets the reaper wear one mark at a time, for a child to inherit. A fork
// returns only after the child's exec and the parent's next turn on a core, so
// the next fork need not wait for that: it takes over once the child exists.
type marker struct {
	unmarked unix.Rlimit

	mu   sync.Mutex
	free sync.Cond
	// worn is a mark or zero, and thread is where its fork will probably run.
	worn   uint64
	thread int
}

func newMarker() *marker {
	m := &marker{}
	m.free.L = &m.mu
	_ = unix.Getrlimit(markResource, &m.unmarked)
	return m
}

// wear comes before a fork. No process may have the mark yet.
func (m *marker) wear(mark uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.worn != 0 && !m.inherited() {
		m.free.Wait()
	}
	m.worn, m.thread = mark, unix.Gettid()
	_ = unix.Setrlimit(markResource, &unix.Rlimit{Cur: mark, Max: m.unmarked.Max})
}

// inherited reports whether a child is seen to have the worn mark. Missing one only costs time.
func (m *marker) inherited() bool {
	return slices.ContainsFunc(childrenOfThread(os.Getpid(), m.thread), func(pid int) bool { return hasMark(pid, m.worn) })
}

// shed comes after the fork.
func (m *marker) shed(mark uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.worn == mark {
		m.worn = 0
		_ = unix.Setrlimit(markResource, &m.unmarked)
	}
	m.free.Signal()
}

func hasMark(pid int, mark uint64) bool {
	var limit unix.Rlimit
	return unix.Prlimit(pid, markResource, nil, &limit) == nil && limit.Cur == mark
}

// killMarked ends a tree whose reaper has died. It repeats, because a process
// may fork after it was listed.
func killMarked(mark uint64) {
	killed := map[int]bool{}
	for before := -1; len(killed) > before; {
		before = len(killed)
		for _, pid := range allPIDs() {
			if !killed[pid] && hasMark(pid, mark) {
				killed[pid] = true
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
	}
}
