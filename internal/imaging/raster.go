// Package imaging holds the image steps that every node has: a vegetation
// index and a median filter, with the PNG, JPEG and TIFF files they work on.
// Equal inputs give equal outputs, byte for byte.
package imaging

import (
	"errors"
	"fmt"
	"slices"
)

// maxSamples bounds width × height × channels, and with that the memory that
// a file's header can claim. A 10980×10980 Sentinel-2 band fits.
const maxSamples = 1 << 28

// Raster is an image as one plane of samples a channel, row by row.
type Raster struct {
	name          string // the file it came from, for errors
	width, height int
	depth         int        // 8 or 16 bits; samples are not scaled
	channels      [][]uint16 // grey; or red, green and blue; or a TIFF's bands
	alpha         []uint16   // not premultiplied; nil if there is none
	geo           geoTags
}

func newRaster(width, height, depth, channels int) *Raster {
	r := &Raster{width: width, height: height, depth: depth, channels: make([][]uint16, channels)}
	for c := range r.channels {
		r.channels[c] = make([]uint16, width*height)
	}
	return r
}

// checkSize comes before any allocation. Floats cannot overflow here.
func checkSize(width, height, channels int) error {
	if width < 1 || height < 1 || channels < 1 {
		return errors.New("the image has no pixels")
	}
	if float64(width)*float64(height)*float64(channels) > maxSamples {
		return fmt.Errorf("%dx%d pixels in %d channel(s) exceed the limit of %d samples; if that size is right, cut the image into tiles",
			width, height, channels, maxSamples)
	}
	return nil
}

// full is the greatest value of a sample.
func (r *Raster) full() uint16 { return uint16(1<<r.depth - 1) }

func (r *Raster) opaque() bool {
	return !slices.ContainsFunc(r.alpha, func(a uint16) bool { return a != r.full() })
}

// holes marks the pixels of a channel that hold no data: those that are
// wholly transparent or have the file's no-data value. It is nil if none do.
func (r *Raster) holes(channel []uint16) []bool {
	noData, declared := r.geo.noData()
	if !declared && r.alpha == nil {
		return nil
	}
	var holes []bool
	for i, v := range channel {
		if declared && v == noData || r.alpha != nil && r.alpha[i] == 0 {
			if holes == nil {
				holes = make([]bool, len(channel))
			}
			holes[i] = true
		}
	}
	return holes
}

// Band returns one channel, counted from 1, as a grey image. Channel 0 asks
// for the only one, which a colour image has only if its channels are equal.
func (r *Raster) Band(channel int) (*Raster, error) {
	if channel < 0 || channel > len(r.channels) {
		return nil, fmt.Errorf("%s: has %d channel(s), so there is no channel %d", r.name, len(r.channels), channel)
	}
	differs := func(c []uint16) bool { return !slices.Equal(c, r.channels[0]) }
	if channel == 0 && slices.ContainsFunc(r.channels[1:], differs) {
		return nil, fmt.Errorf("%s: has %d channels that differ, so it is not one band", r.name, len(r.channels))
	}
	band := *r
	band.channels = [][]uint16{r.channels[max(0, channel-1)]}
	return &band, nil
}
