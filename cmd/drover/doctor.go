package main

import (
	"errors"
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"drover/app/doctor"
	"drover/internal/config"
)

func doctorCommand(g *globals) *cobra.Command {
	var trial bool
	cmd := withJSON(&cobra.Command{
		Use:   "doctor [OWNER/REPO]",
		Short: "Check the App, this machine and a repository, and say how to fix what is wrong",
		Args:  optionalRepo,
		RunE: func(cmd *cobra.Command, args []string) error {
			home, err := g.home()
			if err != nil {
				return err
			}
			var report doctor.Report
			if cfg, err := config.Load(home); errors.Is(err, fs.ErrNotExist) {
				report = doctor.Report{doctor.Fail("config", "there is no "+home.ConfigFile(), "run `drover serve`, which sets Drover up")}
			} else if err != nil {
				report = doctor.Report{doctor.Fail("config", err.Error(), "correct "+home.ConfigFile())}
			} else {
				report = doctor.Run(cmd.Context(), doctor.Checks(cfg, append(args, "")[0])...)
				if trial {
					report = append(report, doctor.Prove(cmd.Context(), cfg))
				}
			}
			if err := present(cmd, report, func(w io.Writer, r doctor.Report) { r.Print(w) }); err != nil || !report.Failed() {
				return err
			}
			return exitFailure
		},
	})
	cmd.Flags().BoolVar(&trial, "trial", false, "also run the default agent once, which spends a few tokens")
	return cmd
}
