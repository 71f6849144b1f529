package imaging

import (
	"fmt"
	"maps"
	"math"
)

const (
	// vegetationFrom is the least index that counts as vegetation.
	vegetationFrom = 0.3
	// rampSteps is the number of colours for each unit of the index.
	rampSteps = 200
)

// Summary describes a vegetation index. Fractions have four decimals. Mean,
// Min and Max are over the valid pixels, and are nil if there is none.
type Summary struct {
	Mean        *float64 `json:"mean"`
	Min         *float64 `json:"min"`
	Max         *float64 `json:"max"`
	Width       int      `json:"width"`
	Height      int      `json:"height"`
	Pixels      int      `json:"pixels"`
	ValidPixels int      `json:"valid_pixels"`
	// VegetationShare is the part of the valid pixels that is vegetation.
	VegetationShare float64 `json:"vegetation_share"`
}

// NDVI computes (nir - red) / (nir + red) from two results of Band, and paints
// it. A pixel is valid if both bands have data there and not both are 0. The
// rest are transparent. The picture has the coordinates of red.
func NDVI(red, nir *Raster) (*Raster, Summary, error) {
	if err := checkPair(red, nir); err != nil {
		return nil, Summary{}, err
	}
	out := newRaster(red.width, red.height, 8, 3)
	out.alpha = make([]uint16, red.width*red.height)
	out.geo = maps.Clone(red.geo)
	delete(out.geo, tagNoData)
	s := Summary{Width: red.width, Height: red.height, Pixels: red.width * red.height}
	redHoles, nirHoles, colours := red.holes(red.channels[0]), nir.holes(nir.channels[0]), ramp()
	sum, least, greatest, vegetation := 0.0, 1.0, -1.0, 0
	for i, sample := range red.channels[0] {
		r, n := int(sample), int(nir.channels[0][i])
		if r+n == 0 || redHoles != nil && redHoles[i] || nirHoles != nil && nirHoles[i] {
			continue
		}
		index := float64(n-r) / float64(n+r)
		sum, least, greatest = sum+index, min(least, index), max(greatest, index)
		s.ValidPixels++
		if index >= vegetationFrom {
			vegetation++
		}
		// This is (index + 1) × rampSteps, in integers so that all processors agree.
		for c, v := range colours[2*n*rampSteps/(n+r)] {
			out.channels[c][i] = uint16(v)
		}
		out.alpha[i] = 0xff
	}
	if valid := float64(s.ValidPixels); valid > 0 {
		s.Mean, s.Min, s.Max = new(round(sum/valid)), new(round(least)), new(round(greatest))
		s.VegetationShare = round(float64(vegetation) / valid)
	}
	return out, s, nil
}

func checkPair(red, nir *Raster) error {
	if red.width != nir.width || red.height != nir.height {
		return fmt.Errorf("%s is %dx%d pixels but %s is %dx%d; give two bands of one scene",
			red.name, red.width, red.height, nir.name, nir.width, nir.height)
	}
	if red.depth != nir.depth {
		return fmt.Errorf("%s has %d-bit samples but %s has %d-bit ones, so they do not compare; give two bands of one depth",
			red.name, red.depth, nir.name, nir.depth)
	}
	return nil
}

// round adds 0 to turn a negative zero into a plain one.
func round(x float64) float64 { return math.Round(x*1e4)/1e4 + 0 }

// ramp returns the colours of the indices from -1 to 1.
func ramp() [][3]int {
	stops := []struct {
		hundredths int
		rgb        [3]int
	}{
		{-100, [3]int{12, 44, 104}}, // water
		{-35, [3]int{38, 104, 176}},
		{-8, [3]int{104, 168, 214}},
		{0, [3]int{204, 208, 204}},  // rock, roofs and cloud
		{8, [3]int{200, 174, 134}},  // bare soil
		{18, [3]int{220, 196, 140}}, // dry grass
		{30, [3]int{204, 210, 118}}, // vegetation
		{45, [3]int{142, 190, 88}},
		{60, [3]int{72, 152, 66}},
		{78, [3]int{22, 104, 52}},
		{100, [3]int{4, 58, 34}},
	}
	var colours [][3]int
	for i, to := range stops[1:] {
		from := stops[i]
		steps := (to.hundredths - from.hundredths) * rampSteps / 100
		for step := range steps {
			var rgb [3]int
			for c := range rgb {
				rgb[c] = from.rgb[c] + (to.rgb[c]-from.rgb[c])*step/steps
			}
			colours = append(colours, rgb)
		}
	}
	return append(colours, stops[len(stops)-1].rgb)
}
