package imaging

import (
	"bytes"
	"image"
	"image/color"
	"io"
	"slices"
)

// Preview reads an image, and gives a copy for the eye that is at most side
// pixels each way. Fewer than three channels show as grey, and of more the first
// three. The contrast is stretched, since a sensor fills little of its range.
func Preview(file []byte, side int) (image.Image, error) {
	r, err := decode(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))))
	if err != nil {
		return nil, err
	}
	step := (max(r.width, r.height) + side - 1) / side
	out := image.NewNRGBA(image.Rect(0, 0, (r.width+step-1)/step, (r.height+step-1)/step))
	planes := [3][]uint16{r.channels[0], r.channels[0], r.channels[0]}
	if len(r.channels) >= 3 {
		planes = [3][]uint16(r.channels)
	}
	holes := r.holes(r.channels[0])
	eachPixel := func(visit func(x, y, source int)) {
		for y := range out.Rect.Dy() {
			for x := range out.Rect.Dx() {
				if source := (y*r.width + x) * step; holes == nil || !holes[source] {
					visit(x, y, source)
				}
			}
		}
	}
	var samples []uint16
	eachPixel(func(_, _, i int) { samples = append(samples, planes[0][i], planes[1][i], planes[2][i]) })
	level := stretch(samples, r.full())
	eachPixel(func(x, y, i int) {
		out.SetNRGBA(x, y, color.NRGBA{level(planes[0][i]), level(planes[1][i]), level(planes[2][i]), 0xff})
	})
	return out, nil
}

// stretch spreads all but the darkest and the brightest hundredth of samples from black to white.
func stretch(samples []uint16, full uint16) func(uint16) uint8 {
	slices.Sort(samples)
	low, high := uint16(0), full
	if n := len(samples); n > 0 && samples[n/100] < samples[n-1-n/100] {
		low, high = samples[n/100], samples[n-1-n/100]
	}
	return func(v uint16) uint8 { return uint8(255 * int(min(max(v, low), high)-low) / int(high-low)) }
}
