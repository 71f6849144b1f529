package imaging

import (
	"bytes"
	"fmt"
	"image/jpeg"
	"image/png"
	"path/filepath"
	"strings"
)

const jpegQuality = 95

// Format is a kind of image file.
type Format string

// The formats that can be written.
const (
	PNG  Format = "PNG"
	JPEG Format = "JPEG"
	TIFF Format = "TIFF"
)

// FormatOf returns the format that a path's extension asks for.
func FormatOf(path string) (Format, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".png":
		return PNG, nil
	case ".jpg", ".jpeg":
		return JPEG, nil
	case ".tif", ".tiff":
		return TIFF, nil
	}
	return "", fmt.Errorf("%s: the extension names no image format; end it in .png, .jpg or .tif", path)
}

// Encode returns the image as a file. It fails rather than lose a channel or
// transparency. JPEG keeps only the top 8 bits.
func (r *Raster) Encode(format Format) ([]byte, error) {
	var file bytes.Buffer
	var err error
	switch n := len(r.channels); {
	case format == TIFF:
		return r.encodeTIFF()
	case n != 1 && n != 3:
		err = fmt.Errorf("%s cannot hold the %d channels of %s; write a .tif", format, n, r.name)
	case format == PNG:
		err = png.Encode(&file, r.toImage(r.depth, r.alphaWithNoData()))
	case !r.opaque():
		err = fmt.Errorf("JPEG cannot hold the transparency of %s; write a .png or .tif", r.name)
	default:
		err = jpeg.Encode(&file, r.toImage(8, nil), &jpeg.Options{Quality: jpegQuality})
	}
	return file.Bytes(), err
}

// alphaWithNoData makes transparent the pixels where no channel has data,
// since PNG has no other way to say so.
func (r *Raster) alphaWithNoData() []uint16 {
	if _, declared := r.geo.noData(); !declared {
		return r.alpha
	}
	alpha := make([]uint16, r.width*r.height)
	for _, channel := range r.channels {
		holes := r.holes(channel)
		if holes == nil {
			return r.alpha
		}
		for i, hole := range holes {
			switch {
			case hole:
			case r.alpha != nil:
				alpha[i] = r.alpha[i]
			default:
				alpha[i] = r.full()
			}
		}
	}
	return alpha
}
