package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"drover/engine/workflow"
	"drover/internal/plan"
	"drover/internal/yamldoc"
	"drover/workflows"
)

func validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate [FILE | PACK]",
		Short: "Check a workflow or a pack",
		Long: "Check a workflow file (default " + workflows.RepoFile + "), or a folder with a " + plan.PackFile + ".\n" +
			"Exits 0 if it is valid, 1 if it is not, and 2 if it cannot be read as YAML.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, problems, err := validatePath(workflowArg(args))
			if err != nil {
				return unreadable(cmd, err)
			}
			out := cmd.OutOrStdout()
			errs, warnings := printProblems(out, problems)
			if errs > 0 {
				fmt.Fprintf(out, "\nFAIL: %d error(s), %d warning(s)\n", errs, warnings)
				return exitFailure
			}
			_, err = fmt.Fprintf(out, "\nOK: %q valid (%d warning(s))\n", name, warnings)
			return err
		},
	}
}

func workflowArg(args []string) string {
	if len(args) == 0 {
		return workflows.RepoFile
	}
	return args[0]
}

func validatePath(path string) (name string, problems workflow.Problems, err error) {
	if filepath.Base(path) == plan.PackFile {
		path = filepath.Dir(path)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		problems, err := validatePack(path)
		return filepath.Clean(path), problems, err
	}
	w, problems, err := readWorkflow(path)
	if w != nil {
		name = w.Name
	}
	return name, problems, err
}

// validatePack uses the limits of the workflow in the current folder, if it has a valid one.
func validatePack(dir string) (workflow.Problems, error) {
	if _, err := os.Stat(filepath.Join(dir, plan.PackFile)); err != nil {
		return nil, err
	}
	w, _, _ := workflows.FromRepo(os.DirFS("."))
	if w == nil {
		w = workflows.Default()
	}
	_, err := plan.Pack(os.DirFS(dir), ".", w.Policies.Plans)
	invalid, ok := errors.AsType[*plan.Error](err)
	if !ok {
		return nil, err
	}
	for i, p := range invalid.Problems {
		invalid.Problems[i].File = filepath.Join(dir, p.File)
	}
	return invalid.Problems, syntaxError(invalid.Problems)
}

// readWorkflow loads a file, or a shipped workflow by a name that is no file.
// The error is for one that cannot be read as YAML.
func readWorkflow(path string) (*workflow.Workflow, workflow.Problems, error) {
	data, err := readBounded(path)
	if errors.Is(err, os.ErrNotExist) && slices.Contains(workflows.Names(), path) {
		data, err = []byte("extends: "+path), nil
	}
	if err != nil {
		return nil, nil, err
	}
	// The process is about to exit, so collecting garbage early only costs time.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	w, problems := workflows.Load(path, data, readBounded)
	return w, problems, syntaxError(problems)
}

// readBounded reads just enough of a huge file for it to be refused.
func readBounded(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, yamldoc.MaxBytes+1))
}

func syntaxError(problems workflow.Problems) error {
	if slices.ContainsFunc(problems, func(p workflow.Problem) bool { return p.Kind == yamldoc.Syntax }) {
		return problems.Err()
	}
	return nil
}

func unreadable(cmd *cobra.Command, err error) error {
	cmd.PrintErrln("drover:", err)
	return exitUsage
}

// printProblems lists and counts the problems. All that the schema finds is one error.
func printProblems(out io.Writer, problems workflow.Problems) (errs, warnings int) {
	for _, p := range problems.Warnings() {
		fmt.Fprintf(out, "  WARN  %s\n", p)
		warnings++
	}
	var mismatches []string
	for _, p := range problems.Errors() {
		if p.Kind == yamldoc.Mismatch {
			mismatches = append(mismatches, p.String())
			continue
		}
		fmt.Fprintf(out, "  ERROR %s\n", p)
		errs++
	}
	if len(mismatches) > 0 {
		fmt.Fprintf(out, "  ERROR %s\n", strings.Join(mismatches, "\n        "))
		errs++
	}
	return errs, warnings
}
