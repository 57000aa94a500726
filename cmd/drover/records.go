package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"drover/internal/control"
	"drover/internal/evidence"
)

// offline makes a command's RunE of a function that needs only the home's files.
func (g *globals) offline(run func(*cobra.Command, *control.Control, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		home, err := g.home()
		if err != nil {
			return err
		}
		c, err := control.Open(cmd.Context(), home)
		if err != nil {
			return err
		}
		defer c.Store.Close()
		return run(cmd, c, args)
	}
}

func verifyCommand(g *globals) *cobra.Command {
	return withJSON(&cobra.Command{
		Use:   "verify TASK",
		Short: "Check a task's journal and sealed evidence, offline, and name what was altered",
		Args:  oneTask,
		RunE: g.offline(func(cmd *cobra.Command, c *control.Control, args []string) error {
			audit, err := c.Verify(cmd.Context(), taskArg(args))
			if err != nil {
				return err
			}
			if err := present(cmd, audit, printAudit); err != nil || audit.Intact() {
				return err
			}
			return exitFailure
		}),
	})
}

func printAudit(w io.Writer, audit evidence.Audit) {
	var rows [][]string
	judge := func(what, fine string, problems []string) {
		if len(problems) == 0 {
			rows = append(rows, []string{"ok", what, fine})
		}
		for _, problem := range problems {
			rows = append(rows, []string{"ALTERED", what, problem})
		}
	}
	judge("journal", "the hash chain holds", audit.Problems)
	for _, r := range audit.Runs {
		if r.Expired.IsZero() {
			judge(r.Run, fmt.Sprintf("seal %.12s", r.Seal), r.Problems)
		} else {
			rows = append(rows, []string{"expired", r.Run, "removed by retention on " + r.Expired.Format(time.DateOnly)})
		}
	}
	columns(w, rows...)
}

func rebuildCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "rebuild",
		Short: "Recreate the task tables from the journal, while drover serve is stopped",
		Args:  cobra.NoArgs,
		RunE: g.offline(func(cmd *cobra.Command, c *control.Control, _ []string) error {
			n, err := c.Rebuild(cmd.Context())
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Tasks rebuilt from the journal:", n)
			return err
		}),
	}
}

func backupCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the store to a new file, while drover serve runs",
		Long: "Copy the store to a new file, while drover serve runs. To restore it, stop Drover, remove the home's " +
			"drover.db, drover.db-wal and drover.db-shm, and put the copy there as drover.db.",
		Args: cobra.ExactArgs(1),
		RunE: g.remote(func(s session) error {
			file, err := os.OpenFile(s.args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return err
			}
			size, err := s.Backup(s.ctx, file)
			if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
				return errors.Join(err, os.Remove(file.Name()))
			}
			_, err = fmt.Fprintf(s.out, "Wrote %d bytes to %s\n", size, file.Name())
			return err
		}),
	}
}

func memoryCommand(g *globals) *cobra.Command {
	cmd := withJSON(&cobra.Command{
		Use:   "memory [OWNER/REPO]",
		Short: "List the notes that merged tasks left for later runs",
		Args:  optionalRepo,
		RunE: g.remote(func(s session) error {
			notes, err := s.Memory(s.ctx, s.optionalArg())
			if err != nil {
				return err
			}
			return present(s.cmd, notes, printNotes)
		}),
	})
	cmd.AddCommand(&cobra.Command{
		Use:   "remove ID",
		Short: "Remove a note, so that no later run is given it",
		Args:  cobra.ExactArgs(1),
		RunE: g.remote(func(s session) error {
			id, err := strconv.ParseInt(s.args[0], 10, 64)
			if err != nil {
				return usageErrorf("%q is not a note's id", s.args[0])
			}
			return s.Forget(s.ctx, id)
		}),
	})
	return cmd
}

func printNotes(w io.Writer, notes []control.Note) {
	if len(notes) == 0 {
		fmt.Fprintln(w, "No notes yet. An agent offers one with finish --note, and it is kept if the pull request merges.")
		return
	}
	rows := [][]string{{"ID", "FROM", "KEPT", "NOTE"}}
	for _, n := range notes {
		rows = append(rows, []string{fmt.Sprint(n.ID), n.Task, n.At.Local().Format(time.DateOnly), n.Text})
	}
	columns(w, rows...)
}
