package monitor

import (
	"math"
	"testing"
	"testing/fstest"
)

const (
	unifiedMount = "30 20 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"
	unlimited    = math.MaxInt64
)

// tree is a file system, as names and contents.
type tree map[string]string

func (t tree) fs() fstest.MapFS {
	files := fstest.MapFS{}
	for name, text := range t {
		files[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return files
}

func TestCgroupLimits(t *testing.T) {
	for _, c := range []struct {
		name, member, mounts string
		files                tree
		cpus                 float64
		mem, free            int64
	}{
		{"no cgroups", "", "", tree{}, math.Inf(1), unlimited, unlimited},
		{"v2 without limits", "0::/a", unifiedMount,
			tree{"cg/a/cpu.max": "max 100000", "cg/a/memory.max": "max"}, math.Inf(1), unlimited, unlimited},
		{"v2 with a tighter ancestor", "0::/a/b", unifiedMount, tree{
			"cg/a/b/cpu.max": "400000 100000", "cg/a/cpu.max": "150000 100000", "cg/c/cpu.max": "1000 100000",
			"cg/a/b/memory.high": "800", "cg/a/b/memory.current": "100",
			"cg/a/memory.max": "1000", "cg/a/memory.current": "900", "cg/a/memory.stat": "active_file 7\ninactive_file 50\nslab 1",
		}, 1.5, 800, 150},
		{"v2 in a namespace, over its limit", "0::/", unifiedMount,
			tree{"cg/cpu.max": "50000 100000", "cg/memory.max": "500", "cg/memory.current": "600"}, 0.5, 500, 0},
		{"v2 outside the namespace", "0::/../b", unifiedMount, tree{"cg/cpu.max": "1 1"}, math.Inf(1), unlimited, unlimited},
		{"v1 container beside v2", "5:cpuset:/x\n4:cpu,cpuacct:/docker/1/in\n3:memory:/docker/1\n0::/",
			unifiedMount + "1 0 0:1 /docker/1 /v1/my\\040cpu ro - cgroup cgroup rw,cpu,cpuacct\n" +
				"2 0 0:2 /docker/1 /v1/memory ro - cgroup cgroup rw,memory", tree{
				"v1/my cpu/in/cpu.cfs_quota_us": "-1", "v1/my cpu/in/cpu.cfs_period_us": "100000",
				"v1/my cpu/cpu.cfs_quota_us": "150000", "v1/my cpu/cpu.cfs_period_us": "50000",
				"v1/memory/memory.limit_in_bytes": "1000", "v1/memory/memory.usage_in_bytes": "700",
				"v1/memory/memory.stat": "inactive_file 1\ntotal_inactive_file 200",
			}, 3, 1000, 500},
		{"v1 mount of another group", "3:memory:/docker/12", "2 0 0:2 /docker/1 /m ro - cgroup cgroup rw,memory",
			tree{"m/memory.limit_in_bytes": "1000"}, math.Inf(1), unlimited, unlimited},
	} {
		c.files["proc/self/cgroup"], c.files["proc/self/mountinfo"] = c.member, c.mounts
		g := findCgroups(c.files.fs())
		if cpus, mem, free := g.cpuLimit(), g.memLimit(), g.memFree(1<<30); cpus != c.cpus || mem != c.mem || free != c.free {
			t.Errorf("%s: got %v CPUs, %d bytes and %d free, want %v, %d and %d", c.name, cpus, mem, free, c.cpus, c.mem, c.free)
		}
	}
}

func FuzzCgroups(f *testing.F) {
	f.Add("0::/a", unifiedMount, "150000 100000")
	f.Add("1:cpu,memory:/a", "1 0 0:1 / /cg ro - cgroup cgroup cpu,memory", "-1")
	f.Fuzz(func(t *testing.T, member, mounts, value string) {
		files := tree{"proc/self/cgroup": member, "proc/self/mountinfo": mounts}
		for _, name := range []string{"cpu.max", "cpu.cfs_quota_us", "memory.max", "memory.current", "memory.stat"} {
			files["cg/a/"+name] = value
		}
		if g := findCgroups(files.fs()); !(g.cpuLimit() > 0) || g.memLimit() <= 0 || g.memFree(1<<30) < 0 {
			t.Errorf("got %v CPUs, %d bytes and %d free", g.cpuLimit(), g.memLimit(), g.memFree(1<<30))
		}
	})
}
