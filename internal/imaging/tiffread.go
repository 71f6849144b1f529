package imaging

import (
	"bufio"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/image/tiff"
	"golang.org/x/image/tiff/lzw"
)

// maxBands bounds the channels of a TIFF.
const maxBands = 1024

// decodeTIFF reads samples itself, because x/image/tiff takes separate planes
// for interleaved ones, and refuses the extra bands and BigTIFF that GDAL
// writes. That library is left the palette, inverted and one-bit images.
func decodeTIFF(file *io.SectionReader) (*Raster, error) {
	var order [1]byte
	if _, err := file.ReadAt(order[:], 0); err != nil {
		return nil, err
	}
	f := tiffFile{file, order[0] == 'M'}
	dir, err := f.firstDirectory()
	if err != nil {
		return nil, damaged(err)
	}
	photometric := dir.number(tagPhotometric, photometricGrey)
	if dir.number(tagSamples, 1) == 1 &&
		(photometric == photometricInverted || photometric == photometricPalette || dir.number(tagBitsPerSample, 1) == 1) {
		return decodeWith(file, tiff.DecodeConfig, tiff.Decode)
	}
	l, err := newLayout(dir)
	if err != nil {
		return nil, err
	}
	r := newRaster(l.width, l.height, l.depth, l.samples)
	r.geo = geoTags{}
	for tag, value := range dir {
		if isGeoTag(tag) {
			r.geo[tag] = value
		}
	}
	if err := l.readBlocks(f, r); err != nil {
		return nil, damaged(err)
	}
	r.separateAlpha(dir[tagExtraSamples])
	return r, nil
}

// layout says how samples are stored. A block is a strip or a tile.
type layout struct {
	width, height, depth, samples int
	compression, predictor        int
	blockWidth, blockHeight       int
	blockSamples                  int // a pixel's samples within one block: all, or 1 for separate planes
	across, down                  int // blocks in a plane
	offsets, sizes                field
}

func newLayout(dir directory) (layout, error) {
	l := layout{
		width: dir.number(tagWidth, 0), height: dir.number(tagHeight, 0),
		depth: dir.number(tagBitsPerSample, 1), samples: dir.number(tagSamples, 1),
		compression: dir.number(tagCompression, compressionNone), predictor: dir.number(tagPredictor, predictorNone),
		offsets: dir[tagStripOffsets], sizes: dir[tagStripSizes],
	}
	if err := checkSize(l.width, l.height, l.samples); err != nil {
		return l, err
	}
	if what := l.unsupported(dir); what != "" {
		return l, fmt.Errorf("cannot read a TIFF with %s; convert it to Deflate and 8 or 16 unsigned bits, as gdal_translate can", what)
	}
	l.blockWidth, l.blockHeight, l.blockSamples = l.width, min(l.height, dir.number(tagRowsPerStrip, l.height)), l.samples
	if _, tiled := dir[tagTileWidth]; tiled {
		l.blockWidth, l.blockHeight = dir.number(tagTileWidth, 0), dir.number(tagTileHeight, 0)
		l.offsets, l.sizes = dir[tagTileOffsets], dir[tagTileSizes]
	}
	if dir.number(tagPlanar, 1) == planarSeparate {
		l.blockSamples = 1
	}
	if checkSize(l.blockWidth, l.blockHeight, l.blockSamples) != nil {
		return l, damaged(fmt.Errorf("TIFF blocks of %dx%d pixels", l.blockWidth, l.blockHeight))
	}
	l.across, l.down = (l.width-1)/l.blockWidth+1, (l.height-1)/l.blockHeight+1
	if min(l.offsets.count(), l.sizes.count()) < l.blocks() {
		return l, damaged(errors.New("too few TIFF strips or tiles"))
	}
	return l, nil
}

func (l layout) blocks() int { return l.across * l.down * l.samples / l.blockSamples }

// unsupported names the first feature that cannot be read, if any.
func (l layout) unsupported(dir directory) string {
	bits := dir[tagBitsPerSample]
	for i := range bits.count() {
		if bits.at(i) != l.depth {
			return "channels of different depths"
		}
	}
	known := []int{compressionNone, compressionLZW, compressionDeflate, compressionOldDeflate, compressionPackBits}
	switch photometric := dir.number(tagPhotometric, photometricGrey); {
	case dir.number(tagSampleFormat, formatUnsigned) != formatUnsigned:
		return "signed or floating-point samples"
	case l.depth != 8 && l.depth != 16:
		return fmt.Sprintf("%d-bit samples", l.depth)
	case l.samples > maxBands:
		return fmt.Sprintf("%d channels", l.samples)
	case !slices.Contains(known, l.compression):
		return fmt.Sprintf("compression %d, which is not LZW, Deflate or PackBits", l.compression)
	case l.predictor != predictorNone && l.predictor != predictorHorizontal:
		return fmt.Sprintf("predictor %d", l.predictor)
	case photometric != photometricGrey && photometric != photometricRGB:
		return fmt.Sprintf("colour space %d, which is not grey or RGB", photometric)
	}
	return ""
}

func (l layout) readBlocks(f tiffFile, r *Raster) error {
	row := make([]byte, l.blockWidth*l.blockSamples*l.depth/8)
	stored := bufio.NewReader(nil)
	noData, _ := r.geo.noData()
	for b := range l.blocks() {
		planes := r.channels[b/(l.across*l.down):][:l.blockSamples]
		left, top := b%l.across*l.blockWidth, b/l.across%l.down*l.blockHeight
		columns, bottom := min(l.blockWidth, l.width-left), min(top+l.blockHeight, l.height)
		if l.offsets.at(b) == 0 && l.sizes.at(b) == 0 { // A sparse file omits blocks without data.
			for y := top; y < bottom; y++ {
				fill(planes, y*l.width+left, columns, noData)
			}
			continue
		}
		stored.Reset(io.NewSectionReader(f, int64(l.offsets.at(b)), int64(l.sizes.at(b))))
		block, err := l.decompress(stored)
		if err != nil {
			return err
		}
		for y := top; y < bottom; y++ {
			if _, err := io.ReadFull(block, row); err != nil {
				return err
			}
			l.spread(f.normalise(row, l.depth/8), planes, y*l.width+left, columns)
		}
		if err := l.verify(block, int64(len(row))*int64(top+l.blockHeight-bottom)); err != nil {
			return err
		}
	}
	return nil
}

func fill(planes [][]uint16, start, n int, value uint16) {
	for _, plane := range planes {
		for i := range n {
			plane[start+i] = value
		}
	}
}

func (l layout) decompress(stored *bufio.Reader) (io.Reader, error) {
	switch l.compression {
	case compressionLZW:
		return lzw.NewReader(stored, lzw.MSB, 8), nil
	case compressionDeflate, compressionOldDeflate:
		return zlib.NewReader(stored)
	case compressionPackBits:
		return &packBits{from: stored}, nil
	}
	return stored, nil
}

// verify reads past a block's padding to its checksum, which only Deflate has.
func (l layout) verify(block io.Reader, padding int64) error {
	if l.compression != compressionDeflate && l.compression != compressionOldDeflate {
		return nil
	}
	_, err := io.Copy(io.Discard, io.LimitReader(block, padding+1))
	return err
}

// spread deals n little-endian pixels out to the planes, from index start.
func (l layout) spread(row []byte, planes [][]uint16, start, n int) {
	// Writers ignore the predictor unless the compression is LZW or Deflate.
	predicted := l.predictor == predictorHorizontal && l.compression != compressionNone && l.compression != compressionPackBits
	full := uint16(1<<l.depth - 1)
	for c, plane := range planes {
		out := plane[start:][:n]
		for x := range out {
			if i := x*len(planes) + c; l.depth == 8 {
				out[x] = uint16(row[i])
			} else {
				out[x] = uint16(row[2*i]) | uint16(row[2*i+1])<<8
			}
			if predicted && x > 0 {
				out[x] = (out[x] + out[x-1]) & full
			}
		}
	}
}

// separateAlpha moves the channel that extra calls alpha out of the bands.
func (r *Raster) separateAlpha(extra field) {
	for i := range extra.count() {
		c, kind := len(r.channels)-extra.count()+i, extra.at(i)
		if c < 1 || kind != extraAlpha && kind != extraPremultiplied {
			continue
		}
		r.alpha = r.channels[c]
		r.channels = slices.Delete(r.channels, c, c+1)
		if kind == extraPremultiplied {
			r.unpremultiply()
		}
		return
	}
}

func (r *Raster) unpremultiply() {
	full := uint32(r.full())
	for _, plane := range r.channels {
		for i, a := range r.alpha {
			if a != 0 {
				plane[i] = uint16(min(full, (uint32(plane[i])*full+uint32(a)/2)/uint32(a)))
			}
		}
	}
}

// packBits undoes TIFF's run-length coding.
type packBits struct {
	from    *bufio.Reader
	run     [128]byte
	pending []byte
}

func (p *packBits) Read(out []byte) (int, error) {
	for len(p.pending) == 0 {
		code, err := p.from.ReadByte()
		switch {
		case err != nil:
		case code < 128:
			p.pending = p.run[:code+1]
			_, err = io.ReadFull(p.from, p.pending)
		case code > 128:
			p.pending = p.run[:257-int(code)]
			p.run[0], err = p.from.ReadByte()
			for i := range p.pending {
				p.pending[i] = p.run[0]
			}
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(out, p.pending)
	p.pending = p.pending[n:]
	return n, nil
}
