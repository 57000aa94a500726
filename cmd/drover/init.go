package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"drover/internal/toolchain"
	"drover/internal/yamldoc"
	"drover/workflows"
)

func initCommand() *cobra.Command {
	var dir, base, label string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write " + workflows.RepoFile + " with this repository's setup and verify commands",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !slices.Contains(workflows.Names(), base) {
				return usageErrorf("--extends: no workflow is named %q; %s", base, yamldoc.Choices(base, workflows.Names()))
			}
			if _, err := os.ReadDir(dir); err != nil {
				return err
			}
			proposal := toolchain.Propose(os.DirFS(dir))
			file := filepath.Join(dir, workflows.RepoFile)
			if err := createWorkflow(file, starterWorkflow(base, label, proposal)); err != nil {
				return err
			}
			next := "Check its setup and verify commands"
			if len(proposal.Verify) == 0 {
				next = "No test command was found: add yours under verify"
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s.\n%s, run drover validate, and commit it to the default branch.\n", file, next)
			return err
		},
	}
	cmd.Flags().StringVar(&dir, "dir", ".", "the root `folder` of the repository")
	cmd.Flags().StringVar(&base, "extends", "default", "the shipped `workflow` to start from: "+strings.Join(workflows.Names(), ", "))
	cmd.Flags().StringVar(&label, "label", "", "the `label` that starts a task (default: the host's)")
	return cmd
}

func starterWorkflow(base, label string, proposal toolchain.Proposal) string {
	content := fmt.Sprintf(`# Changes only the keys below. "drover plan" shows the whole workflow.
extends: %s

policies:
  dry_run: true # false lets Drover merge

# setup prepares a checkout, and verify must pass before anything is pushed.
%s`, base, cmp.Or(proposal.YAML(), "# setup: [make deps]\n# verify: [make test]\n"))
	if label != "" {
		content += fmt.Sprintf("\nsources:\n  - { id: issues, type: github_issues, select: { label: %q } }\n", label)
	}
	return content
}

func createWorkflow(file, content string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists, and was left as it is", file)
	} else if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	return errors.Join(err, f.Close())
}
