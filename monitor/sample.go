package monitor

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"sync"

	"github.com/shirou/gopsutil/v3/disk"
	"github.com/shirou/gopsutil/v3/load"
	"github.com/shirou/gopsutil/v3/mem"
)

// othersNoise is the load, in cores, that clock ticks and an idle system's
// daemons account for.
const othersNoise = 0.1

// Sample is the state of the machine at one moment. Only the CPUs of this
// process's affinity mask count.
type Sample struct {
	// CPU is the part of the capacity that is in use, from 0 to 1.
	CPU float64
	// Others is the number of cores kept busy by programs other than this
	// process and its descendants, smoothed over a few seconds. It is
	// measured on Linux, and is 0 elsewhere.
	Others float64
	// Load1 is the host's load average over one minute.
	Load1 float64
	// MemFree is the memory that programs could still take, within cgroup limits, in bytes.
	MemFree int64
	// SwapUsed is the host's swap space in use, in bytes.
	SwapUsed int64
	// DiskFree is the free space of the sampler's disk, in bytes.
	DiskFree int64

	// cores is the size of the affinity mask, which exceeds Capacity.CPUs
	// under a quota.
	cores int
}

// Share returns the part of a core, above 0 and at most 1, that each of slots
// tasks can expect beside the other programs. It is 1 when the machine has
// room for both. Slots beyond the capacity do not lower it, nor does load on
// cores that a quota leaves unused.
func (s Sample) Share(c Capacity, slots int) float64 {
	if s.Others < othersNoise {
		return 1
	}
	cores := max(1, s.cores, c.CPUs)
	wanted := max(1, min(slots, c.CPUs))
	// The kernel divides the cores evenly among all that want one.
	return min(1, float64(cores)/(float64(wanted)+s.Others))
}

// Sampler takes samples. It comes from [NewSampler], and is safe for concurrent use.
type Sampler struct {
	dir    string
	groups cgroups

	mu    sync.Mutex
	meter cpuMeter
}

// NewSampler returns a sampler that reports the free space of the disk that
// holds dir.
func NewSampler(dir string) *Sampler {
	return &Sampler{dir: dir, groups: findCgroups(os.DirFS("/")), meter: newCPUMeter()}
}

// Sample returns the machine's state, with CPU use since the previous call or
// since NewSampler.
func (s *Sampler) Sample(ctx context.Context) (Sample, error) {
	if err := ctx.Err(); err != nil {
		return Sample{}, err
	}
	host, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return Sample{}, fmt.Errorf("measure memory: %w", err)
	}
	swap, err := swapUsed(ctx, host)
	if err != nil {
		return Sample{}, fmt.Errorf("measure swap: %w", err)
	}
	average, err := load.AvgWithContext(ctx)
	if err != nil {
		return Sample{}, fmt.Errorf("measure load: %w", err)
	}
	space, err := disk.UsageWithContext(ctx, s.dir)
	if err != nil {
		return Sample{}, fmt.Errorf("measure free space in %s: %w", s.dir, err)
	}
	use, err := s.cpuUse(ctx, average.Load1)
	if err != nil {
		return Sample{}, fmt.Errorf("measure CPU use: %w", err)
	}
	return Sample{
		CPU:      use.partOf(s.groups.cpuLimit()),
		Others:   max(0, use.others),
		Load1:    average.Load1,
		MemFree:  min(int64(host.Available), s.groups.memFree(int64(host.Total))),
		SwapUsed: swap,
		DiskFree: int64(space.Free),
		cores:    use.cores,
	}, nil
}

func (s *Sampler) cpuUse(ctx context.Context, load1 float64) (cpuUse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meter.read(ctx, load1)
}

func swapUsed(ctx context.Context, host *mem.VirtualMemoryStat) (int64, error) {
	if runtime.GOOS == "linux" {
		return int64(host.SwapTotal - host.SwapFree), nil
	}
	swap, err := mem.SwapMemoryWithContext(ctx)
	if err != nil {
		return 0, err
	}
	return int64(swap.Used), nil
}

// cpuUse is the use of the affinity mask's cores, in cores.
type cpuUse struct {
	cores  int
	busy   float64 // by anything
	own    float64 // by this process and its descendants
	others float64 // busy less own, smoothed; can dip below 0
}

// partOf returns the part of a quota that is in use. Other programs count
// only once they have filled the cores beyond it.
func (u cpuUse) partOf(quota float64) float64 {
	usable := min(float64(u.cores), quota)
	spare := float64(u.cores) - usable
	return min(1, max(0, u.own, u.busy-spare)/usable)
}
