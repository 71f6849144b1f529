package imaging

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// naiveMedian sorts every window.
func naiveMedian(r *Raster, in []uint16, radius int) []uint16 {
	noData, declared := r.geo.noData()
	hasData := func(i int) bool { return (!declared || in[i] != noData) && (r.alpha == nil || r.alpha[i] > 0) }
	out := slices.Clone(in)
	for i := range out {
		var window []uint16
		for y := i/r.width - radius; y <= i/r.width+radius; y++ {
			for x := i%r.width - radius; x <= i%r.width+radius; x++ {
				if j := min(max(y, 0), r.height-1)*r.width + min(max(x, 0), r.width-1); hasData(j) {
					window = append(window, in[j])
				}
			}
		}
		if slices.Sort(window); hasData(i) {
			out[i] = window[(len(window)-1)/2]
		}
	}
	return out
}

func TestDenoiseMatchesSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := drawRaster(t, 1, 3)
		r.geo = noDataTag(rapid.SampledFrom([]string{"nan", "-9999", "0", "255"}).Draw(t, "no data"))
		for _, radius := range []int{1, rapid.IntRange(2, 6).Draw(t, "radius")} {
			want := *r
			want.channels = nil
			for _, in := range r.channels {
				want.channels = append(want.channels, naiveMedian(r, in, radius))
			}
			wantPixels(t, r.Denoise(radius), &want)
		}
	})
}

// BenchmarkDenoise filters a megapixel of noise, the hardest case.
func BenchmarkDenoise(b *testing.B) {
	for _, depth := range []int{8, 16} {
		r, random := newRaster(1000, 1000, depth, 1), rand.New(rand.NewPCG(1, 2))
		for i := range r.channels[0] {
			r.channels[0][i] = uint16(random.Uint32()) & r.full()
		}
		for _, radius := range []int{1, 2, 10} {
			b.Run(fmt.Sprintf("depth=%d/radius=%d", depth, radius), func(b *testing.B) {
				for b.Loop() {
					r.Denoise(radius)
				}
			})
		}
	}
}
