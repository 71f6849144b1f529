package predict

import (
	"math"
	"slices"

	"github.com/sinope-grid/sinope/internal/portable"
)

// curve is work as a function of size: fixed + scale·(size/typical)^power.
type curve struct {
	fixed, scale, typical, power float64
	// least and most, unless they are 0, bound the sizes for which the curve is trusted.
	least, most float64
}

// reach is by what factor a curve is trusted beyond the sizes that it has seen.
const reach = 3

// temper brings a size that the curve is not trusted for much nearer to one that it is.
func (c *curve) temper(size float64) float64 {
	if trusted := min(max(size, c.least), c.most); size > 0 && trusted > 0 && trusted != size {
		return trusted * math.Sqrt(math.Sqrt(math.Sqrt(size/trusted)))
	}
	return size
}

func (c *curve) at(size float64) float64 {
	size = c.temper(size)
	switch {
	case size <= 0 || c.power == 0:
		return c.fixed + c.scale
	case c.power == 1:
		return c.fixed + c.scale*size/c.typical
	}
	return c.fixed + portable.Mul(c.scale, portable.Exp(c.power*portable.Log(size/c.typical)))
}

func (c *curve) times(factor float64) {
	c.fixed, c.scale = portable.Mul(c.fixed, factor), portable.Mul(c.scale, factor)
}

// powerPrior is the weight of the belief that work is proportional to size, against
// the sum of the squared logarithms by which sizes differ.
const powerPrior = 0.1

// fitCurve returns whichever fits better: a power of size, or a fixed part and a proportional one.
func fitCurve(samples []sample) curve {
	var xs, ys, all []float64
	for _, s := range samples {
		if all = append(all, portable.Log(s.work)); s.size > 0 {
			xs, ys = append(xs, portable.Log(s.size)), append(ys, all[len(all)-1])
		}
	}
	if len(xs) == 0 {
		return curve{scale: portable.Exp(median(all))}
	}
	meanX, meanY, n := 0.0, 0.0, float64(len(xs))
	for i := range xs {
		meanX, meanY = meanX+xs[i]/n, meanY+ys[i]/n
	}
	squares, products := powerPrior, powerPrior
	for i := range xs {
		squares += portable.Mul(xs[i]-meanX, xs[i]-meanX)
		products += portable.Mul(xs[i]-meanX, ys[i]-meanY)
	}
	c := curve{scale: portable.Exp(meanY), typical: portable.Exp(meanX), power: min(max(products/squares, 0), 3)}
	if line, ok := c.straighten(samples); ok && line.misfit(samples) < c.misfit(samples) {
		c = line
	}
	c.least, c.most = portable.Exp(slices.Min(xs))/reach, portable.Mul(portable.Exp(slices.Max(xs)), reach)
	return c
}

// straighten fits a line by least squares, with errors relative to what c expects.
func (c *curve) straighten(samples []sample) (line curve, ok bool) {
	var w, x, y, xx, xy float64
	for _, s := range samples {
		if s.size <= 0 {
			continue
		}
		expected, size := c.at(s.size), s.size/c.typical
		weight := 1 / portable.Mul(expected, expected)
		w, x, y = w+weight, x+portable.Mul(weight, size), y+portable.Mul(weight, s.work)
		xx, xy = xx+portable.Mul(weight*size, size), xy+portable.Mul(weight*size, s.work)
	}
	variance := portable.Mul(w, xx) - portable.Mul(x, x)
	slope := (portable.Mul(w, xy) - portable.Mul(x, y)) / variance
	line = curve{fixed: (y - portable.Mul(slope, x)) / w, scale: slope, typical: c.typical, power: 1}
	return line, len(samples) >= ownRuns && variance > 1e-3*w*xx && line.fixed > 0 && slope > 0
}

func (c *curve) misfit(samples []sample) (sum float64) {
	for _, s := range samples {
		sum += math.Abs(portable.Log(s.work / c.at(s.size)))
	}
	return sum
}
