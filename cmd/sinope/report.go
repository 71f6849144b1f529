package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/internal/report"
)

func newReportCommand() *cobra.Command {
	file, asJSON := reportFile{flag: "--output"}, false
	cmd := &cobra.Command{
		Use:   "report JOB",
		Short: "Write a page of charts about a job",
		Long: `Write one HTML page about a job, which needs no other file and no network: its
planned and actual schedule, utilisation, completions by site, estimated against
real time, and where the time went. An unfinished job is shown as it stands.`,
		Example: `  sinope report last -o report.html
  sinope report 7 --json`,
		Args: needs(aJob),
	}
	cmd.Flags().StringVarP(&file.path, "output", "o", "", "write the page to `FILE`, or - (default job-N.html)")
	addJSONFlag(cmd, &asJSON)
	return targetCommand(cmd, func(c *client.Client, t target) error {
		if asJSON && file.path == "-" {
			return badInputf("--json and -o - both want standard output; give -o a file")
		}
		if err := file.check(); err != nil && file.path != "-" {
			return err
		}
		timeline, err := c.Timeline(cmd.Context(), t.job)
		for err == nil && timeline.More {
			timeline, err = c.Timeline(cmd.Context(), timeline.Status.ID)
		}
		if err == nil && asJSON {
			err = jsonEncoder(cmd.OutOrStdout()).Encode(timeline)
		}
		if err != nil {
			return err
		}
		if file.path == "" && !asJSON {
			file.path = fmt.Sprintf("job-%d.html", timeline.Status.ID)
		}
		return file.write(cmd, func() report.Page {
			page := report.Job(timeline)
			page.Detail = oneLine(timeline.Status.Command)
			page.Footer = fmt.Sprintf("Submitted by %s at %s.", timeline.Status.User, report.Stamp(timeline.Status.Submitted.Std()))
			return page
		})
	})
}

// reportFile is where a command writes its page. Without a path it writes none.
type reportFile struct{ flag, path string }

func (f *reportFile) addFlag(cmd *cobra.Command, what string) {
	f.flag = "--report"
	cmd.Flags().StringVar(&f.path, "report", "", "write "+what+" to the HTML page `FILE`")
}

// check refuses a path that cannot be written, before work is spent on the page,
// and one that is among the command's inputs. It changes no file.
func (f *reportFile) check(inputs ...string) error {
	if f.path == "" {
		return nil
	}
	if strings.HasPrefix(f.path, "-") {
		return badInputf("%s: %q is not a file's name; give one such as report.html", f.flag, f.path)
	}
	info, err := os.Stat(f.path)
	flags := os.O_WRONLY
	switch {
	case err != nil:
		flags |= os.O_CREATE | os.O_EXCL
	case info.IsDir():
		return badInputf("%s: %s is a directory; give a file, such as report.html", f.flag, f.path)
	case !info.Mode().IsRegular():
		return nil // opening a pipe would disturb its reader
	}
	for _, input := range inputs {
		if other, err := os.Stat(input); err == nil && os.SameFile(info, other) {
			return badInputf("%s: the page would replace the input %s; give another file, such as report.html", f.flag, input)
		}
	}
	file, err := os.OpenFile(f.path, flags, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil // a link to a file that is yet to be made
	}
	if err != nil {
		return badInputf("%s: %w; give a file that you can write to", f.flag, err)
	}
	if err := file.Close(); err != nil || info != nil {
		return err
	}
	return os.Remove(f.path)
}

func (f *reportFile) write(cmd *cobra.Command, build func() report.Page) error {
	if f.path == "" {
		return nil
	}
	page := build()
	page.Footer = strings.TrimSpace(fmt.Sprintf("%s Written by sinope %s at %s.", page.Footer, cmd.Name(), report.Stamp(time.Now())))
	data, err := page.HTML()
	if err != nil {
		return err
	}
	if f.path == "-" {
		_, err = cmd.OutOrStdout().Write(data)
		return err
	}
	if err := os.WriteFile(f.path, data, 0o666); err != nil {
		return fmt.Errorf("%s: %w", f.flag, err)
	}
	cmd.PrintErrf("Wrote %s.\n", printable(f.path))
	return nil
}

// pageTable gives a page the same table that the terminal gets. Its first columns hold names.
func pageTable[T any](title string, names int, columns []column[T], items []T) report.Table {
	t := report.Table{Title: title, Names: names, Rows: make([][]string, len(items))}
	for _, c := range columns {
		t.Head = append(t.Head, sentenceCase(c.title))
		for i, item := range items {
			t.Rows[i] = append(t.Rows[i], c.cell(item))
		}
	}
	return t
}

func sentenceCase(title string) string { return title[:1] + strings.ToLower(title[1:]) }
