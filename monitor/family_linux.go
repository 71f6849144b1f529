package monitor

import (
	"io/fs"
	"strconv"
	"strings"
)

// family adds up the CPU time of a process and its descendants.
type family struct {
	proc fs.FS
	head string // a process ID, as /proc names it
	// childLists says whether the kernel lists each thread's children
	// (CONFIG_PROC_CHILDREN).
	childLists bool
	// strangers are known not to be descendants. Without childLists, they
	// save reading every process on the machine for every sample.
	strangers map[string]bool
}

func newFamily(proc fs.FS, pid int) *family {
	head := strconv.Itoa(pid)
	_, err := fs.Stat(proc, head+"/task/"+head+"/children")
	return &family{proc: proc, head: head, childLists: err == nil}
}

// ticks returns the family's CPU time in clock ticks, with that of members
// already reaped. Reading a parent before its children means that a child
// reaped meanwhile is counted late, and never twice.
func (f *family) ticks() int64 {
	children := f.listedChildren
	if !f.childLists {
		byParent := f.survey()
		children = func(pid string) []string { return byParent[pid] }
	}
	var sum int64
	seen := map[string]bool{}
	for queue := []string{f.head}; len(queue) > 0; queue = queue[1:] {
		if pid := queue[0]; !seen[pid] {
			seen[pid] = true
			delete(f.strangers, pid)
			_, ticks := f.stat(pid)
			sum += ticks
			queue = append(queue, children(pid)...)
		}
	}
	return sum
}

func (f *family) listedChildren(pid string) []string {
	var children []string
	threads, _ := fs.ReadDir(f.proc, pid+"/task") // A process may end at any time.
	for _, thread := range threads {
		list, _ := fs.ReadFile(f.proc, pid+"/task/"+thread.Name()+"/children")
		children = append(children, strings.Fields(string(list))...)
	}
	return children
}

// survey groups by parent the processes that are not known strangers. It
// marks every process a stranger, for the caller to clear those of the family.
func (f *family) survey() map[string][]string {
	entries, _ := fs.ReadDir(f.proc, ".")
	byParent, alive := map[string][]string{}, make(map[string]bool, len(entries))
	for _, entry := range entries {
		pid := entry.Name()
		if pid[0] < '0' || pid[0] > '9' {
			continue
		}
		alive[pid] = true
		if !f.strangers[pid] {
			parent, _ := f.stat(pid)
			byParent[parent] = append(byParent[parent], pid)
		}
	}
	f.strangers = alive
	return byParent
}

// stat returns zero values for a process that has gone.
func (f *family) stat(pid string) (parent string, ticks int64) {
	data, _ := fs.ReadFile(f.proc, pid+"/stat")
	// The name, in brackets, may itself hold spaces and brackets.
	line := string(data)
	fields := strings.Fields(line[strings.LastIndexByte(line, ')')+1:])
	if len(fields) < 15 {
		return "", 0
	}
	for _, field := range fields[11:15] { // utime, stime, cutime, cstime
		ticks += number(field)
	}
	return fields[1], ticks
}
