package imaging

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"
)

// Tags of TIFF 6.0, GeoTIFF and GDAL.
const (
	tagWidth         = 256
	tagHeight        = 257
	tagBitsPerSample = 258
	tagCompression   = 259
	tagPhotometric   = 262
	tagStripOffsets  = 273
	tagSamples       = 277
	tagRowsPerStrip  = 278
	tagStripSizes    = 279
	tagPlanar        = 284
	tagPredictor     = 317
	tagTileWidth     = 322
	tagTileHeight    = 323
	tagTileOffsets   = 324
	tagTileSizes     = 325
	tagExtraSamples  = 338
	tagSampleFormat  = 339
	tagPixelScale    = 33550
	tagTiePoints     = 33922
	tagTransform     = 34264
	tagGeoKeys       = 34735
	tagGeoDoubles    = 34736
	tagGeoText       = 34737
	tagNoData        = 42113
)

// Values of those tags.
const (
	compressionNone       = 1
	compressionLZW        = 5
	compressionDeflate    = 8
	compressionPackBits   = 32773
	compressionOldDeflate = 32946

	photometricInverted = 0
	photometricGrey     = 1
	photometricRGB      = 2
	photometricPalette  = 3

	planarSeparate      = 2
	predictorNone       = 1
	predictorHorizontal = 2
	formatUnsigned      = 1
	extraPremultiplied  = 1
	extraAlpha          = 2
)

// Types of field.
const (
	typeByte   = 1
	typeText   = 2
	typeShort  = 3
	typeLong   = 4
	typeDouble = 12
	typeLong8  = 16
)

// maxDirectoryBytes bounds all the fields of one image together.
const maxDirectoryBytes = 64 << 20

// field is a tag's values, little-endian whatever the file's order.
type field struct {
	kind int
	data []byte
}

// typeSize is 0 for the types that no tag above has.
func typeSize(kind int) int {
	switch kind {
	case typeByte, typeText:
		return 1
	case typeShort:
		return 2
	case typeLong:
		return 4
	case typeDouble, typeLong8:
		return 8
	}
	return 0
}

func (f field) count() int { return len(f.data) / max(1, typeSize(f.kind)) }

func (f field) at(i int) int {
	size := typeSize(f.kind)
	return littleEndian(f.data[i*size:][:size])
}

// littleEndian reads a number of up to 8 bytes. It is never negative.
func littleEndian(b []byte) int {
	var wide [8]byte
	copy(wide[:], b)
	return int(min(binary.LittleEndian.Uint64(wide[:]), math.MaxInt/2))
}

// directory holds the fields of an image, by tag.
type directory map[int]field

func (d directory) number(tag, fallback int) int {
	if d[tag].count() == 0 {
		return fallback
	}
	return d[tag].at(0)
}

// tiffFile is a TIFF or BigTIFF file.
type tiffFile struct {
	*io.SectionReader
	bigEndian bool
}

func (f tiffFile) bytes(offset, n int) ([]byte, error) {
	if int64(offset)+int64(n) > f.Size() {
		return nil, io.ErrUnexpectedEOF
	}
	b := make([]byte, n)
	_, err := f.ReadAt(b, int64(offset))
	return b, err
}

// normalise makes values of the given size little-endian, in place.
func (f tiffFile) normalise(b []byte, size int) []byte {
	for at := 0; f.bigEndian && at < len(b); at += size {
		for i, j := at, at+size-1; i < j; i, j = i+1, j-1 {
			b[i], b[j] = b[j], b[i]
		}
	}
	return b
}

// take reads a number from b, which it spoils.
func (f tiffFile) take(b []byte) int { return littleEndian(f.normalise(b, len(b))) }

// firstDirectory reads the fields of the first image. Later ones are overviews
// or further pages.
func (f tiffFile) firstDirectory() (directory, error) {
	header, err := f.bytes(0, 16)
	if err != nil {
		return nil, err
	}
	word, countSize := 4, 2
	if f.take(header[2:4]) == '+' { // BigTIFF
		word, countSize = 8, 8
	}
	start := f.take(header[word : 2*word])
	count, err := f.bytes(start, countSize)
	if err != nil {
		return nil, err
	}
	entries, err := f.bytes(start+countSize, min(f.take(count), math.MaxUint16)*(4+2*word))
	if err != nil {
		return nil, err
	}
	return f.fields(entries, word)
}

// fields reads entries of a tag, a type, a count, and the values or, if they
// do not fit a word, their offset.
func (f tiffFile) fields(entries []byte, word int) (directory, error) {
	dir, budget := directory{}, maxDirectoryBytes
	for ; len(entries) > 0; entries = entries[4+2*word:] {
		tag, kind, count := f.take(entries[:2]), f.take(entries[2:4]), f.take(entries[4:4+word])
		size, data := typeSize(kind), entries[4+word:][:word]
		if size == 0 || tag > tagSampleFormat && !isGeoTag(tag) {
			continue
		}
		if count > budget/size {
			return nil, errors.New("TIFF tags too large")
		}
		budget -= count * size
		if count*size > word {
			var err error
			if data, err = f.bytes(f.take(data), count*size); err != nil {
				return nil, err
			}
		}
		dir[tag] = field{kind, f.normalise(data[:count*size], size)}
	}
	return dir, nil
}

// geoTags place a GeoTIFF on the Earth and give its no-data value. They pass
// unchanged from a TIFF input to a TIFF output.
type geoTags directory

func isGeoTag(tag int) bool {
	switch tag {
	case tagPixelScale, tagTiePoints, tagTransform, tagGeoKeys, tagGeoDoubles, tagGeoText, tagNoData:
		return true
	}
	return false
}

func (g geoTags) noData() (value uint16, declared bool) {
	v, err := strconv.ParseFloat(strings.Trim(string(g[tagNoData].data), " \x00"), 64)
	if err != nil || v < 0 || v > math.MaxUint16 || v != math.Trunc(v) {
		return 0, false
	}
	return uint16(v), true
}
