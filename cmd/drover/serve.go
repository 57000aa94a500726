package main

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"

	"github.com/spf13/cobra"

	"drover/app"
	"drover/app/setup"
	"drover/internal/config"
	"drover/internal/secrets"
)

func serveCommand(g *globals) *cobra.Command {
	var logging logFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run Drover, and set it up first if it has no configuration",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			home, err := g.home()
			if err != nil {
				return err
			}
			cfg, err := config.Load(home)
			if errors.Is(err, fs.ErrNotExist) {
				cfg, err = setup.Run(cmd.Context(), setup.Options{Home: home, Out: cmd.OutOrStdout(), In: cmd.InOrStdin()})
			}
			if err != nil {
				return err
			}
			drover, err := app.Open(cmd.Context(), app.Options{
				Config: cfg, Version: buildVersion(), NoPlugins: g.noPlugins, Log: logging.logger(cmd.ErrOrStderr()),
			})
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, drover.Close()) }()
			return drover.Serve(cmd.Context())
		},
	}
	logging.register(cmd)
	return cmd
}

// logFlags say how a command that keeps running logs.
type logFlags struct{ json, verbose bool }

func (f *logFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.json, "log-json", false, "log JSON lines rather than text")
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "log details too")
}

func (f *logFlags) logger(w io.Writer) *slog.Logger {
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
