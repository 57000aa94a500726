package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"drover/engine"
	"drover/internal/agentcmd"
	"drover/internal/config"
	"drover/internal/text"
)

// subcommands lists every command of the CLI.
func subcommands(g *globals) []*cobra.Command {
	return []*cobra.Command{
		serveCommand(g),
		workerCommand(),
		agentcmd.Command(),
		runCommand(g),
		statusCommand(g),
		logCommand(g),
		orderCommand(g, engine.Cancel),
		orderCommand(g, engine.Retry),
		orderCommand(g, engine.Steer),
		orderCommand(g, engine.Answer),
		orderCommand(g, engine.Pause),
		orderCommand(g, engine.Resume),
		orderCommand(g, engine.Accept),
		orderCommand(g, engine.Reject),
		orderCommand(g, engine.Revert),
		attachCommand(g),
		dashboardCommand(g),
		mcpConfigCommand(g),
		verifyCommand(g),
		reportCommand(g),
		memoryCommand(g),
		backupCommand(g),
		rebuildCommand(g),
		initCommand(),
		validateCommand(),
		planCommand(),
		pluginsCommand(g),
		loginCommand(g),
		simulateCommand(),
		doctorCommand(g),
		versionCommand(),
	}
}

// globals holds the flags that every command takes.
type globals struct {
	homeFlag  string
	noPlugins bool
}

// home returns the folder that --home, DROVER_HOME or the default names.
func (g *globals) home() (config.Home, error) { return config.FindHome(g.homeFlag) }

func newRoot() *cobra.Command {
	g := &globals{}
	root := &cobra.Command{
		Use:           "drover",
		Short:         "Drive labelled GitHub issues to merged pull requests with coding agents",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&g.homeFlag, "home", "", "Drover's `folder` (default: $DROVER_HOME, or the XDG data folder)")
	root.PersistentFlags().BoolVar(&g.noPlugins, "no-plugins", false, "run none of the plugins that drover.yaml lists")
	root.AddCommand(subcommands(g)...)
	return root
}

// The exit statuses, besides 0 for success.
const (
	exitFailure exitCode = 1
	exitUsage   exitCode = 2
)

// exitCode ends the program with that status and no message, for a command
// that has already said what went wrong.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// usageError is a wrong call, as opposed to a right call that failed.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// execute runs the command that args name, and returns the exit status.
func execute(ctx context.Context, root *cobra.Command, args []string) int {
	mountPlugin(root, args)
	// Cobra does not mark its own errors, but they all come before a command starts.
	started := false
	onStart(root, func() { started = true })
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	root.PrintErrln("drover:", text.Terminal(err.Error()))
	if _, wrong := errors.AsType[usageError](err); wrong || !started {
		root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
		return int(exitUsage)
	}
	return int(exitFailure)
}

// onStart makes every command below cmd call started before it runs. A command
// that only groups others is made to refuse an unknown one.
func onStart(cmd *cobra.Command, started func()) {
	for _, sub := range cmd.Commands() {
		onStart(sub, started)
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started()
			return run(cmd, args)
		}
	} else if cmd.HasParent() && !cmd.Runnable() {
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
}

// version is set by the release build, with -ldflags "-X main.version=...".
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print Drover's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "drover", buildVersion())
			return err
		},
	}
}
