// Package doctor finds what would stop Drover from working, before it does, and
// says how to fix each thing. Its checks change nothing.
package doctor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"drover/internal/config"
	"drover/internal/text"
)

// Status is how a finding bears on Drover's work.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warning Status = "warning" // Drover works, but perhaps not as expected
	Failure Status = "failure"
)

// Finding is one thing that a check saw. Unless it is OK, it has a fix.
type Finding struct {
	Subject string `json:"subject"`
	Status  Status `json:"status"`
	Detail  string `json:"detail"`
	Fix     string `json:"fix,omitempty"`
}

// Pass returns a finding that all is well.
func Pass(subject, format string, args ...any) Finding {
	return Finding{Subject: subject, Status: OK, Detail: fmt.Sprintf(format, args...)}
}

// Warn returns a warning.
func Warn(subject, detail, fix string) Finding { return Finding{subject, Warning, detail, fix} }

// Fail returns a failure.
func Fail(subject, detail, fix string) Finding { return Finding{subject, Failure, detail, fix} }

// Check looks at one part of the system. To add one, list it in Checks.
type Check func(context.Context) Report

// Checks returns the checks of a host, and of a repository unless that is "".
func Checks(cfg config.Config, repo string) []Check {
	github := func(ctx context.Context) Report { return checkGitHub(ctx, cfg, repo) }
	machine := []Check{
		func(ctx context.Context) Report { return Report{checkBackend(ctx, cfg)} },
		func(ctx context.Context) Report { return Report{Sandbox(ctx, cfg)} },
		func(context.Context) Report { return checkAgents(cfg) },
		checkGit,
	}
	switch {
	case cfg.IsController():
		return []Check{github, checkGit, checkTemporalProgram, func(ctx context.Context) Report { return checkWorkers(ctx, cfg) }}
	case cfg.IsWorker():
		return append(machine, checkTemporalProgram, func(ctx context.Context) Report { return checkController(ctx, cfg) })
	}
	return append([]Check{github}, machine...)
}

// Run runs checks side by side, and reports in their order.
func Run(ctx context.Context, checks ...Check) Report {
	reports := make([]Report, len(checks))
	var wg sync.WaitGroup
	for i, check := range checks {
		wg.Go(func() { reports[i] = check(ctx) })
	}
	wg.Wait()
	return slices.Concat(reports...)
}

// Report is a list of findings.
type Report []Finding

// Failed reports whether any finding is a failure.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r, func(f Finding) bool { return f.Status == Failure })
}

var marks = map[Status]string{OK: "ok", Warning: "warn", Failure: "FAIL"}

// Print writes the report for a terminal.
func (r Report) Print(w io.Writer) {
	width := 0
	for _, f := range r {
		width = max(width, len(f.Subject))
	}
	for _, f := range r {
		lines := f.Detail
		if f.Fix != "" {
			lines += "\nFix: " + f.Fix
		}
		mark, subject := marks[f.Status], f.Subject
		for line := range strings.SplitSeq(text.Terminal(lines), "\n") {
			fmt.Fprintf(w, "%-4s  %-*s  %s\n", mark, width, subject, line)
			mark, subject = "", ""
		}
	}
}
