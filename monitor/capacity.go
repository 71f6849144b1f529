// Package monitor measures the machine that a node runs on: what it may use,
// how fast it is, and how busy. It honours cgroup limits and CPU affinity.
package monitor

import (
	"fmt"
	"math"
	"os"
	"runtime"

	"github.com/shirou/gopsutil/v3/mem"
)

// Capacity is what this process and its descendants may use.
type Capacity struct {
	CPUs int   // whole cores, at least 1; a fractional quota is rounded up
	Mem  int64 // bytes
}

// Measure returns the machine's capacity, within this process's CPU affinity
// and the limits of its cgroup and of every ancestor of that cgroup.
func Measure() (Capacity, error) {
	host, err := mem.VirtualMemory()
	if err != nil {
		return Capacity{}, fmt.Errorf("measure memory: %w", err)
	}
	groups := findCgroups(os.DirFS("/"))
	// The runtime counts only the CPUs of the affinity mask.
	cores := min(float64(runtime.NumCPU()), groups.cpuLimit())
	return Capacity{CPUs: int(math.Ceil(cores)), Mem: min(int64(host.Total), groups.memLimit())}, nil
}
