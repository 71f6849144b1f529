package main

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/pflag"
)

// logFlags say what a node logs, and how.
type logFlags struct{ verbose, asJSON bool }

func (f *logFlags) add(flags *pflag.FlagSet) {
	flags.Var(parsed(&f.asJSON, parseLogFormat), "log-format", "log in `FORMAT` text (default) or json")
	flags.BoolVar(&f.verbose, "verbose", false, "log what goes well, too")
}

func parseLogFormat(text string) (asJSON bool, err error) {
	if text != "text" && text != "json" {
		err = fmt.Errorf("%q is not a format; use text or json", text)
	}
	return text == "json", err
}

// logger logs from level up, or with --verbose, everything.
func (f logFlags) logger(w io.Writer, level slog.Level) *slog.Logger {
	if f.verbose {
		level = slog.LevelDebug
	}
	if !f.asJSON {
		return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level}))
	}
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Value.Kind() == slog.KindDuration { // as in all our JSON
			return slog.Float64(a.Key+"_s", a.Value.Duration().Seconds())
		}
		return a
	}}))
}
