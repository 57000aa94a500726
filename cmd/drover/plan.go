package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"drover/workflows"
)

func planCommand() *cobra.Command {
	var mermaid bool
	cmd := &cobra.Command{
		Use:   "plan [FILE | default | team | quick]",
		Short: "Show a workflow's states, edges and cycles",
		Long:  "Show the graph of a workflow file (default " + workflows.RepoFile + "), or of a shipped workflow.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			w, problems, err := readWorkflow(workflowArg(args))
			if err != nil {
				return unreadable(cmd, err)
			}
			if errs, _ := printProblems(cmd.ErrOrStderr(), problems); errs > 0 {
				cmd.PrintErrf("refusing to render: config invalid (%d error(s))\n", errs)
				return exitFailure
			}
			if mermaid {
				_, err = fmt.Fprint(cmd.OutOrStdout(), w.Mermaid(""))
			} else {
				_, err = fmt.Fprint(cmd.OutOrStdout(), w.Plan())
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&mermaid, "mermaid", false, "print a Mermaid flowchart")
	return cmd
}
