package web

import (
	"cmp"
	"fmt"
	"html/template"
	"time"

	"github.com/dustin/go-humanize"

	"drover/engine"
	"drover/internal/control"
	"drover/internal/report"
	"drover/internal/text"
)

// words are the templates' functions. Package template keeps text from becoming
// markup; line and lines also drop what would hide it or turn it around.
var words = template.FuncMap{
	"line":     text.Line,
	"lines":    text.Terminal,
	"link":     link,
	"path":     taskPath,
	"tone":     tone,
	"why":      why,
	"ago":      ago,
	"describe": report.Describe,
	"tokens":   report.Tokens,
	"cost":     func(u control.Usage) string { return report.Cost(u.Engine()) },
	"took":     func(seconds float64) string { return report.Duration(time.Duration(seconds * float64(time.Second))) },
	"count":    func(n int) string { return humanize.Comma(int64(n)) },
	"percent":  func(share float64) string { return humanize.FtoaWithDigits(100*share, 1) + "%" },
	"short":    func(sha string) string { return fmt.Sprintf("%.7s", sha) },
}

func taskPath(repo string, issue int) string { return fmt.Sprintf("/tasks/%s/%d", repo, issue) }

// tone names the colour of a task.
func tone(t control.Summary) string {
	switch {
	case t.Outcome.Done():
		return "good"
	case t.Outcome == engine.OutcomeNeedsHuman:
		return "bad"
	}
	return string(t.Group)
}

// why is the first thing that holds a task, or else what stopped it.
func why(t control.Summary) string {
	switch {
	case len(t.Waits) > 0:
		return t.Waits[0].Reason
	case t.Phase == engine.PhaseReady:
		return "The gates have passed, and the merge is yours"
	case t.Outcome.Done():
		return ""
	case t.Agent != "" && t.Host != "":
		return t.Agent + " on " + t.Host
	}
	return cmp.Or(t.Reason, t.Agent)
}

func ago(at time.Time) string {
	switch d := time.Since(at); {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return report.Duration(d.Truncate(time.Minute)) + " ago"
	case d < 24*time.Hour:
		return report.Duration(d.Truncate(time.Hour)) + " ago"
	default:
		return report.Duration(d.Truncate(24*time.Hour)) + " ago"
	}
}
