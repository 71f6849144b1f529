package monitor

import (
	"math"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMeasureAndSampleAgree(t *testing.T) {
	c, err := Measure()
	if err != nil || c.CPUs < 1 || c.CPUs > runtime.NumCPU() || c.Mem < 1<<20 {
		t.Fatalf("Measure() = %+v, %v", c, err)
	}
	s, err := NewSampler(t.TempDir()).Sample(t.Context())
	if err != nil || !(s.CPU >= 0 && s.CPU <= 1) || s.MemFree <= 0 || s.MemFree > c.Mem || s.DiskFree <= 0 || s.SwapUsed < 0 {
		t.Fatalf("Sample() = %+v, %v within %+v", s, err, c)
	}
}

func TestSampleNamesAMissingDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "gone")
	if _, err := NewSampler(dir).Sample(t.Context()); err == nil || !strings.Contains(err.Error(), dir) {
		t.Fatalf("got %v", err)
	}
}

func TestCalibrateGivesTwoDigits(t *testing.T) {
	if speed := Calibrate(); !(speed > 0) || speed != twoDigits(speed) {
		t.Errorf("Calibrate() = %v", speed)
	}
	for in, want := range map[float64]float64{1.04: 1, 0.987: 0.99, 0.996: 1, 12.6: 13, 0.01234: 0.012} {
		if got := twoDigits(in); got != want {
			t.Errorf("twoDigits(%v) = %v, want %v", in, got, want)
		}
	}
}

func TestShare(t *testing.T) {
	for _, c := range []struct {
		name               string
		cores, cpus, slots int
		others, want       float64
	}{
		{"idle", 4, 4, 4, 0.02, 1},
		{"room for both", 8, 8, 4, 4, 1},
		{"full of others", 4, 4, 4, 4, 0.5},
		{"more slots than cores", 2, 2, 16, 0, 1},
		{"more slots than cores, and others", 2, 2, 16, 2, 0.5},
		{"quota on a busy host with room", 64, 2, 2, 60, 1},
		{"quota on a full host", 6, 2, 2, 6, 0.75},
		{"sample made by the caller", 0, 4, 4, 4, 0.5},
	} {
		if got := (Sample{Others: c.others, cores: c.cores}).Share(Capacity{CPUs: c.cpus}, c.slots); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestShareNeverRisesWithLoad(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, load := rapid.IntRange(0, 64), rapid.Float64Range(0, 64)
		c, slots := Capacity{CPUs: count.Draw(t, "cpus")}, count.Draw(t, "slots")
		s := Sample{Others: load.Draw(t, "others"), cores: count.Draw(t, "cores")}
		before := s.Share(c, slots)
		s.Others += load.Draw(t, "more")
		if after := s.Share(c, slots); !(0 < after && after <= before && before <= 1) {
			t.Fatalf("share went from %v to %v", before, after)
		}
	})
}

func TestCPUIsAPartOfTheQuota(t *testing.T) {
	for _, c := range []struct{ busy, own, quota, want float64 }{
		{4, 1, math.Inf(1), 0.5},
		{4, 1, 2, 0.5},
		{7.5, 0, 2, 0.75},
		{3, 3, 2, 1},
	} {
		if got := (cpuUse{cores: 8, busy: c.busy, own: c.own}).partOf(c.quota); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func BenchmarkMeasure(b *testing.B) {
	for b.Loop() {
		if _, err := Measure(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCalibrate(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(Calibrate(), "speed")
	}
}

func BenchmarkSample(b *testing.B) {
	s := NewSampler(b.TempDir())
	for b.Loop() {
		if _, err := s.Sample(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}
