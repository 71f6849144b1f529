package imaging

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/sinope-grid/sinope/internal/testenv"
)

func TestLandsatMean(t *testing.T) {
	scene := "images/landsat5/LT52240631988227CUB02_"
	_, s, err := NDVI(read(t, testenv.Data(t, scene+"B3.TIF")), read(t, testenv.Data(t, scene+"B4.TIF")))
	if err != nil {
		t.Fatal(err)
	}
	if *s.Mean != 0.4873 || s.ValidPixels != 287*310 {
		t.Errorf("got a mean of %v over %d pixels", *s.Mean, s.ValidPixels)
	}
}

func TestSummary(t *testing.T) {
	for _, c := range []struct {
		red, nir *Raster
		want     string
	}{
		{grey(9, 0, 35, 0), grey(0, 9, 65, 0), `{"mean":0.1,"min":-1,"max":1,"width":4,"height":1,"pixels":4,"valid_pixels":3,"vegetation_share":0.6667}`},
		{grey(0), grey(0), `{"mean":null,"min":null,"max":null,"width":1,"height":1,"pixels":1,"valid_pixels":0,"vegetation_share":0}`},
		{grey(60001), grey(60000), `{"mean":0,"min":0,"max":0,`},
	} {
		_, s, err := NDVI(c.red, c.nir)
		if got, _ := json.Marshal(s); err != nil || !strings.HasPrefix(string(got), c.want) {
			t.Errorf("got %s, %v\nwant %s", got, err, c.want)
		}
	}
}

func TestColoursAndHoles(t *testing.T) {
	red, nir := grey(70, 90, 20, 0, 255, 50), grey(30, 110, 140, 0, 50, 50)
	red.geo, nir.alpha = noDataTag("255"), []uint16{255, 255, 1, 255, 255, 0}
	out, s, err := NDVI(red, nir)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(out.alpha, []uint16{255, 255, 255, 0, 0, 0}) || s.ValidPixels != 3 {
		t.Errorf("alpha is %v, with %d valid pixels", out.alpha, s.ValidPixels)
	}
	for i, strongest := range []int{2, 0, 1} { // Water is blue, soil reddish and forest green.
		rgb := []uint16{out.channels[0][i], out.channels[1][i], out.channels[2][i]}
		if rgb[strongest] != slices.Max(rgb) {
			t.Errorf("pixel %d is %v", i, rgb)
		}
	}
}

func TestBandsOfDifferentDepthsAreRefused(t *testing.T) {
	if _, _, err := NDVI(gradient(2, 8, 1), gradient(2, 16, 1)); err == nil || !strings.Contains(err.Error(), "16-bit") {
		t.Errorf("got %v", err)
	}
}
