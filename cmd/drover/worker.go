package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"drover/app/doctor"
	"drover/internal/fleet"
	"drover/internal/logging"
	"drover/internal/text"
)

func workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run a controller's agents on this machine, until a signal drains it",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return handOver() },
	}
	new(logging.Flags).Register(cmd.Flags())
	return cmd
}

// handOver replaces this process with the same call of drover-temporal. That
// has Temporal's SDK, which would slow every start of this program.
func handOver() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := doctor.TemporalProgram()
	if err == nil {
		err = errors.Join(os.Setenv("DROVER_BIN", self), os.Setenv("DROVER_VERSION", buildVersion()))
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", program, syscall.Exec(program, append([]string{program}, os.Args[1:]...), os.Environ()))
}

func printFleet(w io.Writer, view *fleet.View) {
	if view == nil {
		return
	}
	fmt.Fprintln(w)
	if len(view.Workers) == 0 {
		fmt.Fprintln(w, "No workers. Start one with: drover worker")
	} else {
		rows := [][]string{{"WORKER", "POOLS", "RUNS", "TASKS"}}
		for _, worker := range view.Workers {
			rows = append(rows, []string{worker.Name, worker.Serves(), worker.Load(), text.Cut(strings.Join(worker.Tasks, " "), 100)})
		}
		columns(w, rows...)
	}
	for _, pool := range slices.Sorted(maps.Keys(view.Queued)) {
		fmt.Fprintf(w, "Queued for the pool %s: %d\n", text.Line(pool), view.Queued[pool])
	}
	if view.Trouble != "" {
		fmt.Fprintln(w, text.Line(view.Trouble))
	}
}
