package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"drover/internal/agentcli"
	"drover/internal/config"
)

func loginCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "login AGENT [-- FLAG...]",
		Short: "Log an agent in, for all of Drover's runs",
		Long: "Run an agent's own login and keep the result in Drover's home. Your own login to that agent is not touched.\n" +
			"An API key in the environment of `drover serve` needs no login.",
		Example:   "  drover login claude\n  drover login claude < token.txt\n  drover login codex -- --device-auth",
		Args:      cobra.MinimumNArgs(1),
		ValidArgs: agentcli.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if names := agentcli.Names(); !slices.Contains(names, args[0]) {
				return usageErrorf("%q is not a built-in agent: use one of %s", args[0], strings.Join(names, ", "))
			}
			home, err := g.home()
			if err != nil {
				return err
			}
			return login(cmd, home, args[0], args[1:]...)
		},
	}
}

// login logs the named agent in on cmd's terminal. It needs no drover.yaml.
func login(cmd *cobra.Command, home config.Home, name string, flags ...string) error {
	cfg, err := config.Load(home)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	terminal := agentcli.Terminal{In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Environ: os.Environ(), Args: flags}
	if err := agentcli.Find(name, cfg.Agents[name].Command).Login(cmd.Context(), home.Login(name), terminal); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Saved %s's login in %s.\n", name, home.Login(name))
	return err
}
