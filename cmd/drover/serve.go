package main

import (
	"errors"
	"io/fs"

	"github.com/spf13/cobra"

	"drover/app"
	"drover/app/setup"
	"drover/internal/config"
	"drover/internal/logging"
)

func serveCommand(g *globals) *cobra.Command {
	var logs logging.Flags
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
			if cfg.IsController() {
				return handOver()
			}
			drover, err := app.Open(cmd.Context(), app.Options{
				Config: cfg, Version: buildVersion(), NoPlugins: g.noPlugins, Log: logs.Logger(cmd.ErrOrStderr()),
			})
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, drover.Close()) }()
			return drover.Serve(cmd.Context())
		},
	}
	logs.Register(cmd.Flags())
	return cmd
}
