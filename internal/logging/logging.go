// Package logging sets up the log of a command that keeps running.
package logging

import (
	"io"
	"log/slog"

	"github.com/spf13/pflag"

	"drover/internal/secrets"
)

// Flags say how to log.
type Flags struct{ json, verbose bool }

// Register adds the flags to a command's.
func (f *Flags) Register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.json, "log-json", false, "log JSON lines rather than text")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "log details too")
}

// Logger returns the log that the flags ask for.
func (f *Flags) Logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{ReplaceAttr: redactAttr}
	if f.verbose {
		options.Level = slog.LevelDebug
	}
	if f.json {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// redactAttr keeps tokens out of the log, such as one that an error from git or an agent quotes.
func redactAttr(_ []string, a slog.Attr) slog.Attr {
	if _, isError := a.Value.Any().(error); isError || a.Value.Kind() == slog.KindString {
		a.Value = slog.StringValue(secrets.Redact(a.Value.String()))
	}
	return a
}
