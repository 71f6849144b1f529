package imaging

import (
	"image"
	"image/color"
	"image/draw"
	"slices"
)

// fromImage converts what the library decoders return.
func fromImage(img image.Image) *Raster {
	size := img.Bounds().Size()
	switch img := img.(type) {
	case *image.Gray:
		return unpack(size, img.Pix, img.Stride, 8, 1)
	case *image.Gray16:
		return unpack(size, img.Pix, img.Stride, 16, 1)
	case *image.NRGBA:
		return unpack(size, img.Pix, img.Stride, 8, 4)
	case *image.NRGBA64:
		return unpack(size, img.Pix, img.Stride, 16, 4)
	case *image.RGBA: // The decoders use the premultiplied types only for opaque images.
		return unpack(size, img.Pix, img.Stride, 8, 4)
	case *image.RGBA64:
		return unpack(size, img.Pix, img.Stride, 16, 4)
	case *image.Paletted:
		return fromImage(expandPalette(img))
	}
	rgb := image.NewRGBA(img.Bounds())
	draw.Draw(rgb, rgb.Rect, img, rgb.Rect.Min, draw.Src)
	return fromImage(rgb)
}

// expandPalette avoids draw.Draw, whose premultiplying would round colours.
func expandPalette(img *image.Paletted) *image.NRGBA {
	var palette [256][4]byte
	for i, entry := range img.Palette {
		c := color.NRGBAModel.Convert(entry).(color.NRGBA)
		palette[i] = [4]byte{c.R, c.G, c.B, c.A}
	}
	out := image.NewNRGBA(img.Rect)
	for y := range img.Rect.Dy() {
		for x, index := range img.Pix[y*img.Stride:][:img.Rect.Dx()] {
			copy(out.Pix[y*out.Stride+4*x:], palette[index][:])
		}
	}
	return out
}

// unpack splits big-endian pixels of 1 or 4 samples into planes.
func unpack(size image.Point, pix []byte, stride, depth, samples int) *Raster {
	r := newRaster(size.X, size.Y, depth, samples)
	for c, plane := range r.channels {
		for y := range size.Y {
			from, row := pix[y*stride:], plane[y*size.X:][:size.X]
			for x := range row {
				if i := x*samples + c; depth == 8 {
					row[x] = uint16(from[i])
				} else {
					row[x] = uint16(from[2*i])<<8 | uint16(from[2*i+1])
				}
			}
		}
	}
	if samples == 4 {
		r.channels, r.alpha = slices.Clone(r.channels[:3]), r.channels[3]
		if r.opaque() {
			r.alpha = nil
		}
	}
	return r
}

// toImage converts a grey or RGB raster for the library encoders.
func (r *Raster) toImage(depth int, alpha []uint16) image.Image {
	rect := image.Rect(0, 0, r.width, r.height)
	if len(r.channels) == 1 && alpha == nil {
		pix := r.pack(depth, r.channels)
		if depth == 8 {
			return &image.Gray{Pix: pix, Stride: r.width, Rect: rect}
		}
		return &image.Gray16{Pix: pix, Stride: 2 * r.width, Rect: rect}
	}
	n := len(r.channels)
	pix := r.pack(depth, [][]uint16{r.channels[0], r.channels[1%n], r.channels[2%n], alpha})
	switch {
	case depth == 16:
		return &image.NRGBA64{Pix: pix, Stride: 8 * r.width, Rect: rect}
	case alpha == nil: // The JPEG encoder has a fast path for this type.
		return &image.RGBA{Pix: pix, Stride: 4 * r.width, Rect: rect}
	}
	return &image.NRGBA{Pix: pix, Stride: 4 * r.width, Rect: rect}
}

// pack interleaves planes as big-endian pixels. A nil plane is all ones.
func (r *Raster) pack(depth int, planes [][]uint16) []byte {
	pix := slices.Repeat([]byte{0xff}, r.width*r.height*len(planes)*depth/8)
	drop := r.depth - depth
	for c, plane := range planes {
		for p, v := range plane {
			if i := p*len(planes) + c; depth == 8 {
				pix[i] = byte(v >> drop)
			} else {
				pix[2*i], pix[2*i+1] = byte(v>>8), byte(v)
			}
		}
	}
	return pix
}
