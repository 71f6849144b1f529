package imaging

// MaxRadius bounds the median filter's radius, since its time grows with it.
const MaxRadius = 100

// Denoise returns the image with each sample replaced by the median of the
// square that reaches radius pixels each way, which is from 1 to MaxRadius.
// Edge pixels repeat beyond the edge. Alpha is kept. Pixels without data stay
// as they are and count for no median; of two middle values the lower wins.
func (r *Raster) Denoise(radius int) *Raster {
	out := *r
	out.channels = make([][]uint16, len(r.channels))
	for c, in := range r.channels {
		out.channels[c] = make([]uint16, len(in))
		if holes := r.holes(in); radius == 1 && holes == nil {
			r.medianOfNine(out.channels[c], in)
		} else {
			r.slidingMedian(out.channels[c], in, holes, radius)
		}
	}
	return &out
}

// rowStart returns the index of row y, or of the nearest row there is.
func (r *Raster) rowStart(y int) int { return min(max(y, 0), r.height-1) * r.width }

// medianOfNine sorts each column of three once. The median of three such
// columns is the middle one of the greatest low, the middle middle and the
// least high.
func (r *Raster) medianOfNine(out, in []uint16) {
	type column struct{ low, mid, high uint32 }
	for y := range r.height {
		above, here, below := in[r.rowStart(y-1):], in[r.rowStart(y):], in[r.rowStart(y+1):]
		sorted := func(x int) column {
			a, b, c := uint32(above[x]), uint32(here[x]), uint32(below[x])
			return column{min(a, b, c), middle(a, b, c), max(a, b, c)}
		}
		a, b := sorted(0), sorted(0)
		for x := range r.width {
			c := sorted(min(x+1, r.width-1))
			out[y*r.width+x] = uint16(middle(max(a.low, b.low, c.low), middle(a.mid, b.mid, c.mid), min(a.high, b.high, c.high)))
			a, b = b, c
		}
	}
}

func middle(a, b, c uint32) uint32 { return max(min(a, b), min(max(a, b), c)) }

// slidingMedian moves a histogram along each row, a column in and a column out.
func (r *Raster) slidingMedian(out, in []uint16, holes []bool, radius int) {
	window := &histogram{}
	rows := make([]int, 2*radius+1)
	column := func(x int, change int32) {
		x = min(max(x, 0), r.width-1)
		for _, row := range rows {
			if holes == nil || !holes[row+x] {
				window.add(in[row+x], change)
			}
		}
	}
	for y := range r.height {
		for i := range rows {
			rows[i] = r.rowStart(y - radius + i)
		}
		for x := -radius; x < radius; x++ {
			column(x, 1)
		}
		for x := range r.width {
			column(x+radius, 1)
			if i := y*r.width + x; holes != nil && holes[i] {
				out[i] = in[i]
			} else {
				out[i] = window.median()
			}
			column(x-radius, -1)
		}
		for x := r.width - radius; x < r.width+radius; x++ {
			column(x, -1)
		}
	}
}

const binWidth = 64

// histogram counts samples by value. It starts each search from the previous
// median, and its bins let it cross the gaps between 16-bit values quickly.
type histogram struct {
	counts       [1 << 16]int32
	bins         [1 << 16 / binWidth]int32
	at           uint16
	total, below int32 // below counts the samples less than at
}

func (h *histogram) add(v uint16, change int32) {
	h.counts[v] += change
	h.bins[v/binWidth] += change
	h.total += change
	h.below += change & ((int32(v) - int32(h.at)) >> 31) // if v < at, without a branch to mispredict
}

// median needs at least one sample.
func (h *histogram) median() uint16 {
	rank, at, below := (h.total-1)/2, h.at, h.below
	for below > rank {
		if bin := h.bins[(at-1)/binWidth]; at%binWidth == 0 && below-bin > rank {
			at, below = at-binWidth, below-bin
		} else {
			at, below = at-1, below-h.counts[at-1]
		}
	}
	for below+h.counts[at] <= rank {
		if bin := h.bins[at/binWidth]; at%binWidth == 0 && below+bin <= rank {
			at, below = at+binWidth, below+bin
		} else {
			at, below = at+1, below+h.counts[at]
		}
	}
	h.at, h.below = at, below
	return at
}
