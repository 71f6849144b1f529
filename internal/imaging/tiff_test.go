package imaging

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"testing"

	"golang.org/x/image/tiff"
	"pgregory.net/rapid"
)

func noDataTag(value string) geoTags { return geoTags{tagNoData: {typeText, []byte(value + "\x00")}} }

func libraryTIFF(t failer, data []byte) *Raster {
	t.Helper()
	img, err := tiff.Decode(bytes.NewReader(data))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return fromImage(img)
}

// storedTIFF returns a file of one grey pixel in one strip, unless changes
// say otherwise.
func storedTIFF(strip []byte, changes directory) []byte {
	dir := directory{
		tagWidth: numbers(typeLong, 1), tagHeight: numbers(typeLong, 1), tagBitsPerSample: numbers(typeShort, 8),
		tagStripOffsets: numbers(typeLong, 8), tagStripSizes: numbers(typeLong, len(strip)),
	}
	maps.Copy(dir, changes)
	return appendDirectory(append([]byte("II*\x00...."), strip...), dir)
}

// blockTIFF stores r in padded square tiles, interleaved or a plane at a time.
func blockTIFF(r *Raster, tile int, planar bool) []byte {
	groups, layout := [][][]uint16{r.channels}, 1
	if planar {
		groups, layout = slices.Collect(slices.Chunk(r.channels, 1)), planarSeparate
	}
	var data []byte
	var offsets, sizes []int
	for _, planes := range groups {
		for top := 0; top < r.height; top += tile {
			for left := 0; left < r.width; left += tile {
				start := len(data)
				for i := range tile * tile * len(planes) {
					x, y := left+i/len(planes)%tile, top+i/len(planes)/tile
					v := planes[i%len(planes)][r.rowStart(y)+min(x, r.width-1)]
					data = append(data, []byte{byte(v), byte(v >> 8)}[:r.depth/8]...)
				}
				offsets, sizes = append(offsets, 8+start), append(sizes, len(data)-start)
			}
		}
	}
	return storedTIFF(data, directory{
		tagWidth: numbers(typeLong, r.width), tagHeight: numbers(typeLong, r.height),
		tagBitsPerSample: numbers(typeShort, r.depth), tagSamples: numbers(typeShort, len(r.channels)),
		tagTileWidth: numbers(typeShort, tile), tagTileHeight: numbers(typeShort, tile), tagPlanar: numbers(typeShort, layout),
		tagTileOffsets: numbers(typeLong, offsets...), tagTileSizes: numbers(typeLong, sizes...),
	})
}

func TestTIFFKeepsEverySampleAndItsPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawRaster(t, 1, 2, 3, 4, 7)
		want.geo = noDataTag("255")
		want.geo[tagPixelScale] = numbers(typeDouble, 1, 2, 3)
		data := encode(t, want, TIFF)
		got := mustDecode(t, data)
		wantPixels(t, got, want)
		if !reflect.DeepEqual(got.geo, want.geo) {
			t.Fatalf("tags became %v", got.geo)
		}
		if n := len(want.channels); n == 3 || n == 1 && want.alpha == nil {
			wantPixels(t, libraryTIFF(t, data), want)
		}
	})
}

func TestTIFFOfSeveralStrips(t *testing.T) {
	want := gradient(300, 16, 3)
	wantPixels(t, libraryTIFF(t, encode(t, want, TIFF)), want)
}

func TestTilesAndPlanes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawRaster(t, 1, 3, 5)
		want.alpha = nil
		wantPixels(t, mustDecode(t, blockTIFF(want, rapid.IntRange(1, 16).Draw(t, "tile"), rapid.Bool().Draw(t, "planar"))), want)
	})
}

func TestTIFFVariants(t *testing.T) {
	short := func(v int) field { return numbers(typeShort, v) }
	bigEntry := func(tag, value int) string {
		return string([]byte{byte(tag >> 8), byte(tag), 0, typeShort, 11: 1, 12: byte(value >> 8), 13: byte(value), 19: 0})
	}
	bigEndianBigTIFF := "MM\x00+\x00\x08\x00\x00\x00\x00\x00\x00\x00\x00\x00\x12" + "\x01\x02" + "\x00\x00\x00\x00\x00\x00\x00\x05" +
		bigEntry(tagWidth, 1) + bigEntry(tagHeight, 1) + bigEntry(tagBitsPerSample, 16) + bigEntry(tagStripOffsets, 16) + bigEntry(tagStripSizes, 2)
	for name, c := range map[string]struct {
		file []byte
		want []uint16
	}{
		"big-endian BigTIFF": {[]byte(bigEndianBigTIFF), []uint16{0x0102}},
		"PackBits":           {storedTIFF([]byte{1, 4, 5, 128, 254, 9}, directory{tagWidth: short(5), tagCompression: short(compressionPackBits)}), []uint16{4, 5, 9, 9, 9}},
		"sparse":             {storedTIFF(nil, directory{tagStripOffsets: short(0), tagNoData: noDataTag("7")[tagNoData]}), []uint16{7}},
		"inverted":           {storedTIFF([]byte{5}, directory{tagPhotometric: short(photometricInverted)}), []uint16{250}},
		"premultiplied":      {storedTIFF([]byte{10, 51}, directory{tagSamples: short(2), tagExtraSamples: short(extraPremultiplied)}), []uint16{50}},
	} {
		if got, err := decodeBytes(c.file); err != nil || len(got.channels) != 1 || !slices.Equal(got.channels[0], c.want) {
			t.Errorf("%s: got %+v, %v, want %v", name, got, err, c.want)
		}
	}
}
