package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"drover/internal/config"
)

func pluginsCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "plugins",
		Short: "List the plugins that drover.yaml names",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := g.pluginConfig()
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			for _, name := range slices.Sorted(maps.Keys(cfg.Plugins)) {
				plugin, note := cfg.Plugins[name], ""
				if plugin.Kind == config.CommandPlugin && isBuiltin(cmd.Root(), name) {
					note = " (hidden by the built-in command)"
				}
				fmt.Fprintf(table, "%s\t%s\t%s%s\n", name, plugin.Kind, strings.Join(plugin.Command, " "), note)
			}
			if len(cfg.Plugins) == 0 {
				fmt.Fprintln(table, "No plugins.")
			}
			return table.Flush()
		},
	}
}

// pluginConfig is empty if plugins are turned off or there is no drover.yaml.
func (g *globals) pluginConfig() (config.Config, error) {
	home, err := g.home()
	if err != nil || g.noPlugins {
		return config.Config{}, err
	}
	cfg, err := config.Load(home)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return cfg, err
}

func isBuiltin(root *cobra.Command, name string) bool {
	// Cobra adds help and completion only when it runs.
	return name == "help" || name == "completion" || strings.HasPrefix(name, "__") ||
		slices.ContainsFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == name || c.HasAlias(name) })
}

// mountPlugin adds the plugin that args name as a command, unless a built-in one
// has that name. Drover's own flags come before the name, and the plugin's after.
func mountPlugin(root *cobra.Command, args []string) {
	var g globals
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SetInterspersed(false)
	flags.StringVar(&g.homeFlag, "home", "", "")
	flags.BoolVar(&g.noPlugins, "no-plugins", false, "")
	if flags.Parse(args) != nil || flags.NArg() == 0 || isBuiltin(root, flags.Arg(0)) {
		return
	}
	cfg, err := g.pluginConfig()
	if err != nil {
		root.PrintErrln("drover: cannot look for a plugin:", err)
	}
	plugin := cfg.Plugins[flags.Arg(0)]
	if plugin.Kind != config.CommandPlugin {
		return
	}
	root.AddCommand(&cobra.Command{
		Use:                flags.Arg(0),
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return runPlugin(cmd, cfg.Home, slices.Concat(plugin.Command, flags.Args()[1:]))
		},
	})
}

func runPlugin(cmd *cobra.Command, home config.Home, argv []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	plugin := exec.CommandContext(cmd.Context(), argv[0], argv[1:]...)
	plugin.Cancel = func() error { return plugin.Process.Signal(syscall.SIGTERM) }
	plugin.Stdin, plugin.Stdout, plugin.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	plugin.Env = append(os.Environ(), "DROVER_HOME="+string(home), "DROVER_BIN="+self)
	err = plugin.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exitCode(exit.ExitCode())
	} else if err != nil {
		return fmt.Errorf("the plugin %s: %w", cmd.Name(), err)
	}
	return nil
}
