package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"drover/app/api"
	"drover/internal/control"
	"drover/internal/text"
)

// session is what a command that talks to drover serve works with.
type session struct {
	*api.Client
	ctx  context.Context
	cmd  *cobra.Command
	out  io.Writer
	args []string
}

// remote makes a command's RunE of a function that talks to drover serve.
func (g *globals) remote(run func(session) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		home, err := g.home()
		if err != nil {
			return err
		}
		client, err := api.NewClient(home)
		if err != nil {
			return err
		}
		err = run(session{client, cmd.Context(), cmd, cmd.OutOrStdout(), args})
		if errors.Is(err, control.ErrInvalid) {
			return usageError{err}
		}
		return err
	}
}

func (s session) task() control.Ref { return taskArg(s.args) }

// taskArg returns the first argument, which taskThen has checked.
func taskArg(args []string) control.Ref {
	ref, _ := control.ParseRef(args[0])
	return ref
}

// optionalArg returns the first argument, if there is one.
func (s session) optionalArg() string { return strings.Join(s.args[:min(len(s.args), 1)], "") }

// taskThen checks that the first argument names a task, and the count with rest.
func taskThen(rest cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("name a task: %s", cmd.UseLine())
		}
		if _, err := control.ParseRef(args[0]); err != nil {
			return err
		}
		return rest(cmd, args)
	}
}

var oneTask = taskThen(cobra.ExactArgs(1))

var optionalRepo = cobra.MatchAll(cobra.MaximumNArgs(1), func(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return control.CheckRepo(args[0])
})

// withJSON gives a reading command its --json flag, which present obeys.
func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

// present prints a result as JSON if that was asked for, and otherwise through
// render, whose output is made safe for a terminal as a whole.
func present[T any](cmd *cobra.Command, result T, render func(io.Writer, T)) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	var b strings.Builder
	render(&b, result)
	_, err := io.WriteString(cmd.OutOrStdout(), text.Terminal(b.String()))
	return err
}

// columns prints rows with their cells aligned, each on one line.
func columns(w io.Writer, rows ...[]string) {
	var b strings.Builder
	aligned := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(aligned, text.Line(cell), "\t")
		}
		fmt.Fprintln(aligned)
	}
	_ = aligned.Flush() // a Builder does not fail
	for line := range strings.Lines(b.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

// quoted prints someone's text so that none of its lines passes for Drover's.
func quoted(w io.Writer, margin, s string) {
	for line := range strings.Lines(strings.TrimRight(text.Terminal(s), "\n")) {
		fmt.Fprintln(w, margin+"│ "+strings.TrimSuffix(line, "\n"))
	}
}
