package imaging

import (
	"bufio"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"io/fs"
	"os"
	"strings"
)

// Read reads a PNG, JPEG or TIFF file, whatever its extension.
func Read(path string) (*Raster, error) {
	r, err := readFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r.name = path
	return r, nil
}

func readFile(path string) (*Raster, error) {
	// Opening a named pipe would block, so this looks first.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file; name a PNG, JPEG or TIFF file")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return decode(io.NewSectionReader(f, 0, info.Size()))
}

func decode(file *io.SectionReader) (*Raster, error) {
	var start [4]byte
	n, err := file.ReadAt(start[:], 0)
	switch magic := string(start[:n]); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case magic == "":
		return nil, errors.New("the file is empty")
	case magic == "\x89PNG":
		return decodeWith(file, png.DecodeConfig, png.Decode)
	case strings.HasPrefix(magic, "\xff\xd8"):
		return decodeWith(file, jpeg.DecodeConfig, jpeg.Decode)
	case magic == "II*\x00", magic == "MM\x00*", magic == "II+\x00", magic == "MM\x00+":
		return decodeTIFF(file)
	}
	return nil, errors.New("not a PNG, JPEG or TIFF image")
}

// decodeWith runs a library's decoder, once the header has passed checkSize.
func decodeWith(file *io.SectionReader, header func(io.Reader) (image.Config, error), pixels func(io.Reader) (image.Image, error)) (*Raster, error) {
	config, err := header(io.NewSectionReader(file, 0, file.Size()))
	if err != nil {
		return nil, damaged(err)
	}
	channels := 3
	if config.ColorModel == color.GrayModel || config.ColorModel == color.Gray16Model {
		channels = 1
	}
	if err := checkSize(config.Width, config.Height, channels); err != nil {
		return nil, err
	}
	img, err := pixels(struct {
		*bufio.Reader
		io.ReaderAt // The TIFF decoder would otherwise buffer as much as an offset claims.
	}{bufio.NewReaderSize(file, 1<<16), file})
	if err != nil {
		return nil, damaged(err)
	}
	return fromImage(img), nil
}

func damaged(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the image is cut short; copy the file again")
	}
	return fmt.Errorf("the image is damaged or of an unknown kind (%w); copy or export it again", err)
}
