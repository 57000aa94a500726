// Package agentcmd is `drover agent`: the commands that run on an agent's side
// of a run. Any program that is to be a run's DROVER_BIN mounts it.
package agentcmd

import (
	"os"

	"github.com/spf13/cobra"

	"drover/internal/launcher"
)

// Command returns the `agent` command.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:           "agent",
		Short:         "Commands for use inside an agent's run",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	cmd.AddCommand(finishCommand(), &cobra.Command{
		Use:    "exec FOLDER",
		Short:  "Launch the run that Drover has prepared in a folder",
		Args:   cobra.ExactArgs(1),
		Hidden: true,
		RunE:   func(_ *cobra.Command, args []string) error { return launcher.Run(launcher.Folder(args[0])) },
	})
	return cmd
}

// RunIfCalled runs the command and exits, if the program's first argument is
// "agent". It is how a program without a cobra root, such as a test, mounts it.
func RunIfCalled() {
	if len(os.Args) < 2 || os.Args[1] != "agent" {
		return
	}
	cmd := Command()
	cmd.SetArgs(os.Args[2:])
	if err := cmd.Execute(); err != nil {
		cmd.PrintErrln("drover:", err)
		os.Exit(1)
	}
	os.Exit(0)
}
