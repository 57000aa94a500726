package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"
)

func attachCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "attach TASK",
		Short: "Join the pane of a task's agent",
		Long:  "Join the pane of a task's agent. To take over for a while, pause the task first, and resume it afterwards.",
		Args:  oneTask,
		RunE: g.remote(func(s session) error {
			argv, err := s.Attach(s.ctx, s.task())
			if err != nil {
				return err
			}
			if len(argv) == 0 {
				return errors.New("the backend gave no command to attach with")
			}
			// Not tied to the context: Ctrl-C in the pane is for the agent.
			pane := exec.Command(argv[0], argv[1:]...)
			pane.Stdin, pane.Stdout, pane.Stderr = os.Stdin, s.out, s.cmd.ErrOrStderr()
			return pane.Run()
		}),
	}
}

func dashboardCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "dashboard",
		Short: "Print a link that signs a browser in to the dashboard",
		Long:  "Print a link that signs a browser in to the dashboard for a week. The link works once, within five minutes.",
		Args:  cobra.NoArgs,
		RunE: g.remote(func(s session) error {
			link, err := s.LoginLink(s.ctx)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(s.out, link)
			return err
		}),
	}
}

func mcpConfigCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "mcp-config",
		Short: "Print the configuration with which an MCP client reaches Drover",
		Args:  cobra.NoArgs,
		RunE: g.remote(func(s session) error {
			type object = map[string]any
			s.cmd.PrintErrln("This holds the admin token: keep it out of repositories, where agents would read it.")
			encoder := json.NewEncoder(s.out)
			encoder.SetIndent("", "  ")
			return encoder.Encode(object{"mcpServers": object{"drover": object{
				"type":    "http",
				"url":     s.URL + "/mcp",
				"headers": object{"Authorization": "Bearer " + s.Token},
			}}})
		}),
	}
}
