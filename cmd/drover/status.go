package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"drover/engine"
	"drover/internal/control"
	"drover/internal/report"
	"drover/internal/text"
)

func statusCommand(g *globals) *cobra.Command {
	var (
		query control.Query
		watch bool
	)
	cmd := withJSON(&cobra.Command{
		Use:   "status [TASK | OWNER/REPO]",
		Short: "Show the tasks, those that need a person first, or one task",
		Args: func(cmd *cobra.Command, args []string) error {
			if optionalRepo(cmd, args) == nil {
				return nil
			}
			return oneTask(cmd, args)
		},
		RunE: g.remote(func(s session) error {
			show := func() error {
				if ref, err := control.ParseRef(s.optionalArg()); err == nil {
					task, err := s.Get(s.ctx, ref)
					if err != nil {
						return err
					}
					return present(s.cmd, task, printTask)
				}
				query.Repo = s.optionalArg()
				page, err := s.List(s.ctx, query)
				if err != nil {
					return err
				}
				return present(s.cmd, page, printPage)
			}
			if watch {
				return keepShowing(s, show)
			}
			return show()
		}),
	})
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep the view up to date")
	cmd.Flags().StringVar((*string)(&query.Group), "group", "", "only the tasks of a `group`: needs_person, running, waiting or done")
	cmd.Flags().IntVar(&query.Limit, "limit", control.DefaultLimit, "show at most `N` tasks")
	cmd.Flags().IntVar(&query.Offset, "offset", 0, "skip the first `N` tasks")
	return cmd
}

// keepShowing shows a view again each time that it changes, until interrupted.
func keepShowing(s session, show func() error) error {
	var frame bytes.Buffer
	s.cmd.SetOut(&frame)
	shown := ""
	for err := range s.Changes(s.ctx) {
		frame.Reset()
		if err == nil {
			err = show()
		}
		if s.ctx.Err() != nil {
			break
		} else if err != nil {
			return err
		}
		if frame.String() != shown {
			shown = frame.String()
			if _, err := io.WriteString(s.out, asFrame(s.out, shown)); err != nil {
				return err
			}
		}
	}
	return nil
}

// asFrame makes a view replace the last one on a terminal, and follow it elsewhere.
func asFrame(w io.Writer, view string) string {
	file, ok := w.(*os.File)
	if !ok {
		return view + "\n"
	}
	_, height, err := term.GetSize(int(file.Fd()))
	if err != nil || height < 2 {
		return view + "\n"
	}
	const clearScreen, noWrap, wrap = "\x1b[H\x1b[J", "\x1b[?7l", "\x1b[?7h"
	lines := strings.SplitAfter(view, "\n")
	return clearScreen + noWrap + strings.Join(lines[:min(len(lines), height-1)], "") + wrap
}

func printPage(w io.Writer, page control.Page) {
	defer printFleet(w, page.Fleet)
	total := 0
	var counts []string
	for _, group := range control.Groups {
		total += page.Counts[group]
		counts = append(counts, fmt.Sprintf("%s: %d", strings.ReplaceAll(string(group), "_", " a "), page.Counts[group]))
	}
	if total == 0 {
		fmt.Fprintln(w, "No tasks yet. Label an issue, or start one with: drover run owner/repo#N")
		return
	}
	fmt.Fprint(w, strings.Join(counts, " · "), "\n\n")
	rows := [][]string{{"TASK", "STATE", "PR", "UPDATED", "TITLE", "STATUS"}}
	for _, t := range page.Tasks {
		status, pr := t.Headline, "-"
		if len(t.Waits) > 0 {
			status += ": " + t.Waits[0].Reason
		} else if t.Outcome == engine.OutcomeNeedsHuman {
			status += ": " + t.Reason
		}
		if t.Host != "" {
			status += " on " + t.Host
		}
		if t.PRNumber != 0 {
			pr = fmt.Sprint("#", t.PRNumber)
		}
		rows = append(rows, []string{t.Name, cmp.Or(t.State, "-"), pr, t.Updated.Local().Format("Jan _2 15:04"), text.Cut(t.Title, 40), text.Cut(status, 100)})
	}
	columns(w, rows...)
	if page.More > 0 {
		fmt.Fprintf(w, "\n%d more. See --group, --limit and --offset.\n", page.More)
	}
}

func printTask(w io.Writer, t control.Detail) {
	fmt.Fprint(w, t.Name, "  ", text.Line(t.Title), "\n\n")
	var rows [][]string
	row := func(label, value string) {
		if value != "" {
			rows = append(rows, []string{label, value})
		}
	}
	row("Status", t.Headline)
	row("State", t.State)
	row("Reason", t.Reason)
	for _, wait := range t.Waits {
		row("Waits", wait.Reason)
		row("", wait.Who)
	}
	for _, note := range t.Notes {
		row("Note", note)
	}
	for _, s := range t.Steering {
		row("Steering", fmt.Sprintf("%q: stored %s, delivered %s, acknowledged %s", text.Cut(s.Text, 60), clockTime(s.Stored), clockTime(s.Delivered), clockTime(s.Acknowledged)))
	}
	row("Issue", t.URL)
	row("Pull request", t.PRURL)
	row("Spent", report.Spending(t.Usage.Engine()))
	row("Commands", strings.Trim(fmt.Sprint(t.Commands), "[]"))
	columns(w, rows...)
	if t.Output != "" {
		fmt.Fprintln(w)
		quoted(w, "", t.Output)
	}
	printPlanItems(w, t.Plan)
	printRuns(w, t.Runs)
}

func printPlanItems(w io.Writer, items []control.PlanItem) {
	for _, item := range items {
		line := fmt.Sprintf("Sub-issue %s: %s", item.ID, item.Title)
		if item.Issue != 0 {
			line += fmt.Sprintf(" (#%d, %s)", item.Issue, cmp.Or(item.Status, engine.StatusWaiting))
		}
		if len(item.DependsOn) > 0 {
			line += ", after " + strings.Join(item.DependsOn, ", ")
		}
		fmt.Fprint(w, "\n", text.Line(line), "\n")
		quoted(w, "", item.Body)
	}
}

func printRuns(w io.Writer, runs []control.Run) {
	if len(runs) > 0 {
		rows := [][]string{{"RUN", "ROLE", "AGENT", "RESULT", "SPENT"}}
		for _, r := range runs {
			agent := r.Agent
			if r.Host != "" {
				agent += " on " + r.Host
			}
			rows = append(rows, []string{r.ID, r.Role, agent, cmp.Or(r.Verdict, string(r.Status)), report.Spending(r.Usage.Engine())})
		}
		fmt.Fprintln(w)
		columns(w, rows...)
	}
}

func clockTime(at time.Time) string {
	if at.IsZero() {
		return "not yet"
	}
	return at.Local().Format(time.TimeOnly)
}

func logCommand(g *globals) *cobra.Command {
	var transcripts bool
	cmd := withJSON(&cobra.Command{
		Use:   "log TASK",
		Short: "Tell the story of a task",
		Args:  oneTask,
		RunE: g.remote(func(s session) error {
			story, err := s.Log(s.ctx, s.task(), transcripts)
			if err != nil {
				return err
			}
			return present(s.cmd, story, printStory)
		}),
	})
	cmd.Flags().BoolVarP(&transcripts, "transcripts", "t", false, "include each run's transcript")
	return cmd
}

func printStory(w io.Writer, story []control.Line) {
	margin := strings.Repeat(" ", len(time.Stamp)+2)
	for _, line := range story {
		fmt.Fprint(w, line.At.Local().Format(time.Stamp), "  ", text.Line(line.Text), "\n")
		quoted(w, margin, line.Detail)
		if line.Transcript != "" {
			fmt.Fprint(w, margin, "Transcript of ", line.Run, ":\n")
			quoted(w, margin, line.Transcript)
		}
	}
}
