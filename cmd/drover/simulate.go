package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"drover/internal/simulate"
	"drover/internal/yamldoc"
)

func simulateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "simulate WORKFLOW SCENARIO",
		Short: "Play a scenario through the engine, with no services",
		Long: "Play a scenario file through a workflow file or a shipped workflow, and print what Drover does below each step.\n" +
			"Output saved as the scenario is a test: the next play exits 1 if it differs.",
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			wf, problems, err := readWorkflow(args[0])
			if err != nil {
				return unreadable(cmd, err)
			}
			if wf == nil {
				return problems.Err()
			}
			data, err := os.ReadFile(args[1])
			if err != nil {
				return unreadable(cmd, err)
			}
			scenario, err := yamldoc.ReadText(data)
			if err != nil {
				return unreadable(cmd, fmt.Errorf("%s: %w", args[1], err))
			}
			played, err := simulate.Play(wf, scenario)
			fmt.Fprint(cmd.OutOrStdout(), played)
			if err != nil {
				return fmt.Errorf("%s: %w", args[1], err)
			}
			if line := simulate.Differs(scenario, played); line != 0 {
				return fmt.Errorf("%s: line %d expects something else", args[1], line)
			}
			return nil
		},
	}
}
