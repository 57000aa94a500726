package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"drover/internal/control"
	"drover/internal/report"
)

func reportCommand(g *globals) *cobra.Command {
	var days int
	cmd := withJSON(&cobra.Command{
		Use:   "report [OWNER/REPO]",
		Short: "Show merge rates, rounds, time, cost and scores by repository, role and agent",
		Args:  optionalRepo,
		RunE: g.remote(func(s session) error {
			r, err := s.Report(s.ctx, s.optionalArg(), days)
			if err != nil {
				return err
			}
			return present(s.cmd, r, printReport)
		}),
	})
	cmd.Flags().IntVar(&days, "days", control.DefaultDays, "cover the tasks that changed in the last `N` days")
	return cmd
}

func printReport(w io.Writer, r control.Report) {
	fmt.Fprintf(w, "Tasks that changed since %s: %d\n", r.Since.Format(time.DateOnly), r.Total.Tasks)
	if r.Total.Tasks == 0 {
		return
	}
	repos := r.Repos
	if len(repos) > 1 {
		repos = append(repos, r.Total)
	}
	var work, scores [][]string
	for _, part := range []struct {
		heading string
		figures []control.Figures
	}{{"REPO", repos}, {"ROLE", r.Roles}, {"AGENT", r.Agents}} {
		// A row of empty cells keeps the parts in the same columns.
		work = append(work, make([]string, 11), []string{part.heading, "TASKS", "MERGED", "FIRST PASS", "ROUNDS", "RUNS", "AGENT", "HOST", "WAITING", "TOKENS", "COST"})
		scores = append(scores, make([]string, 4), []string{part.heading, "COMPLETION", "COMMANDS", "CRITERIA"})
		for _, f := range part.figures {
			work = append(work, workRow(f))
			scores = append(scores, []string{f.Name, scoreCell(f, control.ScoreCompletion), scoreCell(f, control.ScoreCommands), scoreCell(f, control.ScoreCriteria)})
		}
	}
	columns(w, work...)
	fmt.Fprintln(w, "\nRuns that pass, judged from sealed evidence")
	columns(w, scores...)
	printRouting(w, r.Routing)
}

func workRow(f control.Figures) []string {
	seconds := func(s float64) string { return report.Duration(time.Duration(s * float64(time.Second))) }
	rounds := "-"
	if f.Merged > 0 {
		rounds = fmt.Sprintf("%.1f", f.MeanRounds)
	}
	return []string{
		f.Name, fmt.Sprint(f.Tasks), share(f.Merged, f.Ended), share(f.FirstPass, f.Merged), rounds, fmt.Sprint(f.Runs),
		seconds(f.Usage.Seconds), seconds(f.HostSeconds), seconds(f.WaitingSeconds), report.Tokens(f.Usage.Tokens), report.Cost(f.Usage.Engine()),
	}
}

func share(part, whole int) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%d%% (%d/%d)", 100*part/whole, part, whole)
}

func scoreCell(f control.Figures, score string) string {
	grades := f.Scores[score]
	cell := share(grades[control.Pass], grades[control.Pass]+grades[control.Fail]+grades[control.Missing])
	if n := grades[control.Missing]; n > 0 {
		cell += fmt.Sprintf(", %d missing", n)
	}
	return cell
}

func printRouting(w io.Writer, c control.Comparison) {
	if c.Compared == 0 && len(c.Fallbacks) == 0 {
		return
	}
	fmt.Fprint(w, "\nRouting: the provider against the rules\n\n")
	rows := [][]string{
		{"Same class", share(c.SameClass, c.Compared)},
		{"Same risk", share(c.SameRisk, c.Compared)},
		{"Same need for a person", share(c.SamePerson, c.Compared)},
	}
	for _, source := range slices.Sorted(maps.Keys(c.Applied)) {
		rows = append(rows, []string{"Applied: " + source, fmt.Sprint(c.Applied[source])})
	}
	for _, reason := range slices.Sorted(maps.Keys(c.Fallbacks)) {
		rows = append(rows, []string{"Not applied: " + reason, fmt.Sprint(c.Fallbacks[reason])})
	}
	columns(w, rows...)
}
