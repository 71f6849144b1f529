package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/internal/imaging"
)

func newImageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "image",
		Short: "Image steps that every node has",
		Long:  "Image steps that every node has. They read PNG, JPEG and TIFF, of 8 or 16 bits, and need no grid.",
		Example: `  sinope image denoise noisy.png clean.png
  sinope image ndvi red.tif nir.tif ndvi.png`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return badInputf("there is no image step %q; use ndvi or denoise", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newNDVICommand(), newDenoiseCommand())
	return cmd
}

func imageFiles(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != n {
			return badInputf("%s takes %d files, not %d; use %s", cmd.Name(), n, len(args), cmd.UseLine())
		}
		return nil
	}
}

type ndviOptions struct {
	summary                string
	redChannel, nirChannel int
}

func newNDVICommand() *cobra.Command {
	var o ndviOptions
	cmd := &cobra.Command{
		Use:   "ndvi RED NIR OUT.png",
		Short: "Paint the vegetation index of a red and a near-infrared band",
		Long: `Paint the vegetation index (NIR - RED) / (NIR + RED), and print a JSON summary.
Water comes out blue, bare soil tan and vegetation green. Pixels without data are transparent.`,
		Example: `  sinope image ndvi testdata/scenes/delta_red.png testdata/scenes/delta_nir.png delta.png
  sinope image ndvi B3.TIF B4.TIF ndvi.png --summary ndvi.json
  sinope image ndvi stack.tif stack.tif ndvi.png --red-channel 3 --nir-channel 4`,
		Args: imageFiles(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd.OutOrStdout(), args[0], args[1], args[2])
		},
	}
	cmd.Flags().StringVar(&o.summary, "summary", "", "also write the JSON summary to `FILE`")
	cmd.Flags().IntVar(&o.redChannel, "red-channel", 0, "take channel `N` of RED, counted from 1")
	cmd.Flags().IntVar(&o.nirChannel, "nir-channel", 0, "take channel `N` of NIR, counted from 1")
	return cmd
}

func (o ndviOptions) run(stdout io.Writer, redPath, nirPath, out string) error {
	outputs := []string{out}
	if o.summary != "" {
		outputs = append(outputs, o.summary)
	}
	format, err := imageOutputFormat([]string{redPath, nirPath}, outputs)
	if err != nil {
		return err
	}
	red, err := readBand(redPath, o.redChannel, "--red-channel")
	if err != nil {
		return err
	}
	nir, err := readBand(nirPath, o.nirChannel, "--nir-channel")
	if err != nil {
		return err
	}
	picture, summary, err := imaging.NDVI(red, nir)
	if err != nil {
		return badInput(err)
	}
	if err := writeImage(out, format, picture); err != nil {
		return err
	}
	return o.report(stdout, summary)
}

func (o ndviOptions) report(stdout io.Writer, summary imaging.Summary) error {
	line, err := json.Marshal(summary)
	if err != nil {
		return err
	}
	line = append(line, '\n')
	if o.summary != "" {
		if err := imaging.WriteFile(o.summary, line); err != nil {
			return err
		}
	}
	_, err = stdout.Write(line)
	return err
}

func readBand(path string, channel int, flag string) (*imaging.Raster, error) {
	img, err := imaging.Read(path)
	if err != nil {
		return nil, badInput(err)
	}
	band, err := img.Band(channel)
	if err != nil {
		return nil, badInputf("%w; pick one with %s, counting from 1", err, flag)
	}
	return band, nil
}

func newDenoiseCommand() *cobra.Command {
	var radius int
	cmd := &cobra.Command{
		Use:   "denoise IN OUT",
		Short: "Remove speckle from an image with a median filter",
		Long: `Replace each pixel by the median of the square around it, channel by channel.
The extension of OUT chooses its format: .png, .jpg or .tif.`,
		Example: `  sinope image denoise testdata/scenes/delta_red.png clean.png
  sinope image denoise --radius 2 B4.TIF clean.tif`,
		Args: imageFiles(2),
		RunE: func(_ *cobra.Command, args []string) error { return denoiseFile(args[0], args[1], radius) },
	}
	cmd.Flags().IntVar(&radius, "radius", 1, "reach `N` pixels each way: 1 is a square of 3x3")
	return cmd
}

func denoiseFile(in, out string, radius int) error {
	if radius < 1 || radius > imaging.MaxRadius {
		return badInputf("--radius: %d is out of range; give 1 to %d", radius, imaging.MaxRadius)
	}
	format, err := imageOutputFormat([]string{in}, []string{out})
	if err != nil {
		return err
	}
	img, err := imaging.Read(in)
	if err != nil {
		return badInput(err)
	}
	return writeImage(out, format, img.Denoise(radius))
}

// imageOutputFormat checks the outputs before any work is done, and returns
// the format of the first.
func imageOutputFormat(inputs, outputs []string) (imaging.Format, error) {
	format, err := imaging.FormatOf(outputs[0])
	if err == nil {
		err = imaging.CheckOutputs(inputs, outputs)
	}
	if err != nil {
		return "", badInput(err)
	}
	return format, nil
}

func writeImage(path string, format imaging.Format, img *imaging.Raster) error {
	data, err := img.Encode(format)
	if err != nil {
		return badInput(fmt.Errorf("%s: %w", path, err))
	}
	return imaging.WriteFile(path, data)
}
