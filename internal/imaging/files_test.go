package imaging

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sinope-grid/sinope/internal/testenv"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func read(t failer, path string) *Raster {
	t.Helper()
	r, err := Read(path)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return r
}

func encode(t failer, r *Raster, format Format) []byte {
	t.Helper()
	data, err := r.Encode(format)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return data
}

func decodeBytes(data []byte) (*Raster, error) {
	return decode(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func mustDecode(t failer, data []byte) *Raster {
	t.Helper()
	r, err := decodeBytes(data)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return r
}

// grey returns an 8-bit image of one row.
func grey(samples ...uint16) *Raster {
	return &Raster{width: len(samples), height: 1, depth: 8, channels: [][]uint16{samples}}
}

// gradient returns an image whose channels differ.
func gradient(size, depth, channels int) *Raster {
	r := newRaster(size, size, depth, channels)
	for c, plane := range r.channels {
		for i := range plane {
			plane[i] = uint16((i%size + i/size + c*size/4) * int(r.full()) / (3 * size))
		}
	}
	return r
}

// drawRaster draws an image. Any alpha has a wholly transparent pixel.
func drawRaster(t *rapid.T, channels ...int) *Raster {
	side := rapid.IntRange(1, 11)
	r := newRaster(side.Draw(t, "width"), side.Draw(t, "height"),
		rapid.SampledFrom([]int{8, 16}).Draw(t, "depth"), rapid.SampledFrom(channels).Draw(t, "channels"))
	plane := rapid.SliceOfN(rapid.Uint16Max(r.full()), r.width*r.height, r.width*r.height)
	for c := range r.channels {
		r.channels[c] = plane.Draw(t, "samples")
	}
	if rapid.Bool().Draw(t, "has alpha") {
		r.alpha = plane.Draw(t, "alpha")
		r.alpha[0] = 0
	}
	return r
}

func wantPixels(t failer, got, want *Raster) {
	t.Helper()
	if got.width != want.width || got.depth != want.depth || !reflect.DeepEqual(got.channels, want.channels) || !slices.Equal(got.alpha, want.alpha) {
		t.Fatalf("got %+v\nwant %+v", got, want)
	}
}

func TestPNGKeepsEverySample(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawRaster(t, 1, 3)
		got := mustDecode(t, encode(t, want, PNG))
		if len(want.channels) == 1 {
			var err error
			if got, err = got.Band(0); err != nil {
				t.Fatal(err)
			}
		}
		wantPixels(t, got, want)
	})
}

func TestPaletteKeepsFaintColours(t *testing.T) {
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewPaletted(image.Rect(0, 0, 1, 1), color.Palette{color.NRGBA{201, 7, 99, 1}})); err != nil {
		t.Fatal(err)
	}
	wantPixels(t, mustDecode(t, file.Bytes()), &Raster{width: 1, depth: 8, channels: [][]uint16{{201}, {7}, {99}}, alpha: []uint16{1}})
}

func TestJPEGComesClose(t *testing.T) {
	for _, channels := range []int{1, 3} {
		got := mustDecode(t, encode(t, gradient(64, 16, channels), JPEG))
		if n := differing(got, gradient(64, 8, channels), 5); len(got.channels) != channels || got.depth != 8 || n > 0 {
			t.Errorf("%d channels became %d of %d bits, with %d samples far off", channels, len(got.channels), got.depth, n)
		}
	}
}

func TestEncodeRefusesToLoseData(t *testing.T) {
	faint := grey(1)
	faint.alpha = []uint16{9}
	for format, r := range map[Format]*Raster{JPEG: faint, PNG: gradient(2, 8, 4)} {
		if _, err := r.Encode(format); err == nil || !strings.Contains(err.Error(), "cannot hold") {
			t.Errorf("%s: got %v", format, err)
		}
	}
}

func TestNoDataBecomesTransparentInPNG(t *testing.T) {
	r := &Raster{width: 2, height: 1, depth: 8, channels: [][]uint16{{7, 7}, {7, 1}, {7, 7}}, geo: noDataTag("7")}
	if got := mustDecode(t, encode(t, r, PNG)).alpha; !slices.Equal(got, []uint16{0, 255}) {
		t.Errorf("alpha is %v", got)
	}
}

func TestLandsatFilesAreReadable(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Data(t, "images"), "landsat?", "*.[tT][iI][fF]"))
	if len(paths) != 12 {
		t.Fatalf("found %d images, want 12", len(paths))
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		got := read(t, path)
		wantPixels(t, got, libraryTIFF(t, data))
		if got.geo[tagGeoKeys].count() == 0 {
			t.Errorf("%s: no GeoTIFF keys", path)
		}
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	img := gradient(16, 8, 1)
	hugePNG, hugeJPEG := encode(t, img, PNG), encode(t, img, JPEG)
	binary.BigEndian.PutUint64(hugePNG[16:], 100_000<<32|100_000)
	binary.BigEndian.PutUint32(hugePNG[29:], crc32.ChecksumIEEE(hugePNG[12:29]))
	copy(hugeJPEG[bytes.Index(hugeJPEG, []byte{0xff, 0xc0})+5:], "\xff\xff\xff\xff")
	flipped := func(format Format, at int) []byte {
		data := encode(t, img, format)
		data[at] ^= 0x10
		return data
	}
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty.png":   {nil, "empty"},
		"text.png":    {[]byte("hello"), "not a PNG, JPEG or TIFF"},
		"short.png":   {encode(t, img, PNG)[:20], "cut short"},
		"flipped.png": {flipped(PNG, 50), "damaged"},
		"flipped.tif": {flipped(TIFF, 20), "copy"},
		"huge.png":    {hugePNG, "100000x100000"},
		"huge.jpg":    {hugeJPEG, "65535x65535"},
		"huge.tif":    {storedTIFF(nil, directory{tagWidth: numbers(typeLong, 100_000), tagHeight: numbers(typeLong, 100_000)}), "100000x100000"},
		"float.tif":   {storedTIFF(nil, directory{tagSampleFormat: numbers(typeShort, 3)}), "floating-point"},
		"zstd.tif":    {storedTIFF(nil, directory{tagCompression: numbers(typeShort, 50000)}), "gdal_translate"},
	} {
		path := filepath.Join(t.TempDir(), name)
		if err := WriteFile(path, c.data); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(path); err == nil || !strings.HasPrefix(err.Error(), path+": ") || !strings.Contains(err.Error()[len(path):], c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for _, format := range []Format{PNG, JPEG, TIFF} {
		data := encode(t, gradient(9, 16, 3), format)
		for n := range len(data) - 4 { // A TIFF ends with an offset that nothing needs.
			if _, err := decodeBytes(data[:n]); err == nil {
				t.Errorf("%s: %d of %d bytes gave no error", format, n, len(data))
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, format := range []Format{PNG, JPEG, TIFF} {
		f.Add(encode(f, gradient(3, 8, 1), format))
		f.Add(encode(f, gradient(3, 16, 3), format))
	}
	f.Add(blockTIFF(gradient(3, 8, 3), 2, true))
	f.Add(storedTIFF([]byte{0, 9}, directory{tagCompression: numbers(typeShort, compressionPackBits)}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := decodeBytes(data); err == nil && r.width*r.height < 1<<12 {
			r = r.Denoise(1)
			wantPixels(t, mustDecode(t, encode(t, r, TIFF)), r)
		}
	})
}

// differing counts the samples that are more than tolerance apart.
func differing(a, b *Raster, tolerance int) (n int) {
	for i, v := range a.channels[0] {
		if d := int(v) - int(b.channels[0][i]); max(d, -d) > tolerance {
			n++
		}
	}
	return n
}
