package imaging

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"maps"
	"slices"
)

// stripBytes is about the size of a strip before compression.
const stripBytes = 256 << 10

// encodeTIFF writes interleaved Deflate strips. Unlike x/image/tiff, it keeps
// the number of channels and the GeoTIFF tags. Within maxSamples, every offset
// fits 32 bits.
func (r *Raster) encodeTIFF() ([]byte, error) {
	planes := slices.Clone(r.channels)
	photometric, extra := photometricGrey, make([]int, len(planes)-1)
	if len(planes) == 3 {
		photometric, extra = photometricRGB, nil
	}
	if r.alpha != nil {
		planes, extra = append(planes, r.alpha), append(extra, extraAlpha)
	}
	rows := max(1, stripBytes/(r.width*len(planes)*r.depth/8))
	file := bytes.NewBufferString("II*\x00....") // appendDirectory fills in its offset.
	offsets, sizes, err := r.writeStrips(file, planes, rows)
	if err != nil {
		return nil, err
	}
	dir := directory{
		tagWidth:         numbers(typeLong, r.width),
		tagHeight:        numbers(typeLong, r.height),
		tagBitsPerSample: numbers(typeShort, slices.Repeat([]int{r.depth}, len(planes))...),
		tagCompression:   numbers(typeShort, compressionDeflate),
		tagPhotometric:   numbers(typeShort, photometric),
		tagStripOffsets:  numbers(typeLong, offsets...),
		tagSamples:       numbers(typeShort, len(planes)),
		tagRowsPerStrip:  numbers(typeLong, rows),
		tagStripSizes:    numbers(typeLong, sizes...),
		tagPlanar:        numbers(typeShort, 1),
		tagPredictor:     numbers(typeShort, predictorHorizontal),
	}
	if len(extra) > 0 {
		dir[tagExtraSamples] = numbers(typeShort, extra...)
	}
	maps.Copy(dir, r.geo)
	return appendDirectory(file.Bytes(), dir), nil
}

func (r *Raster) writeStrips(file *bytes.Buffer, planes [][]uint16, rows int) (offsets, sizes []int, err error) {
	deflate := zlib.NewWriter(file)
	var row []byte
	for top := 0; top < r.height; top += rows {
		start := file.Len()
		deflate.Reset(file)
		for y := top; y < min(top+rows, r.height); y++ {
			row = r.appendDifferences(row[:0], planes, y)
			if _, err := deflate.Write(row); err != nil {
				return nil, nil, err
			}
		}
		if err := deflate.Close(); err != nil {
			return nil, nil, err
		}
		offsets, sizes = append(offsets, start), append(sizes, file.Len()-start)
	}
	return offsets, sizes, nil
}

// appendDifferences appends row y under the horizontal predictor.
func (r *Raster) appendDifferences(row []byte, planes [][]uint16, y int) []byte {
	for x := range r.width {
		for _, plane := range planes {
			v := plane[y*r.width+x]
			if x > 0 {
				v -= plane[y*r.width+x-1]
			}
			if row = append(row, byte(v)); r.depth == 16 {
				row = append(row, byte(v>>8))
			}
		}
	}
	return row
}

func numbers(kind int, values ...int) field {
	f := field{kind: kind}
	for _, v := range values {
		f.data = append(f.data, binary.LittleEndian.AppendUint64(nil, uint64(v))[:typeSize(kind)]...)
	}
	return f
}

// appendDirectory ends a little-endian file with its only directory.
func appendDirectory(file []byte, dir directory) []byte {
	le := binary.LittleEndian
	align := func() { file = append(file, make([]byte, len(file)%2)...) }
	entries := le.AppendUint16(nil, uint16(len(dir)))
	for _, tag := range slices.Sorted(maps.Keys(dir)) {
		f := dir[tag]
		var value [4]byte
		if len(f.data) <= len(value) {
			copy(value[:], f.data)
		} else {
			align()
			le.PutUint32(value[:], uint32(len(file)))
			file = append(file, f.data...)
		}
		entries = le.AppendUint16(le.AppendUint16(entries, uint16(tag)), uint16(f.kind))
		entries = append(le.AppendUint32(entries, uint32(f.count())), value[:]...)
	}
	align()
	le.PutUint32(file[4:], uint32(len(file)))
	return le.AppendUint32(append(file, entries...), 0)
}
