package ga

import (
	"math"
	"math/bits"
)

// rounding is the relative error allowed for in a sum of times.
const rounding = 1e-12

// mul multiplies and rounds. Some architectures would otherwise fuse the
// product with a later sum, and one seed would give two schedules.
func mul(a, b float64) float64 { return float64(a * b) }

// random is the SplitMix64 generator. It inlines into the local search, and
// its sequence cannot change with the Go release.
type random struct{ state uint64 }

func (r *random) bits() uint64 {
	r.state += 0x9e3779b97f4a7c15
	z := r.state
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// below returns a number in [0, n).
func (r *random) below(n int) int {
	high, _ := bits.Mul64(r.bits(), uint64(n))
	return int(high)
}

// fraction returns a number in [0, 1).
func (r *random) fraction() float64 { return mul(float64(int64(r.bits()>>11)), 0x1p-53) }

// halvings returns a number that exceeds x with a chance of about 2^-x. It
// reads the logarithm off a float's bits, as math.Log differs by architecture.
func (r *random) halvings() float64 {
	const log2Of2To53 = (1023 + 53) << 52
	u := float64(int64(r.bits()>>11) + 1)
	return mul(float64(int64(log2Of2To53-math.Float64bits(u))), 0x1p-52)
}
