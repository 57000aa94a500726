package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"drover/engine"
)

// The functions in this file return plain text, for every interface.

// Headline says in a few words where a task stands.
func Headline(t engine.Task) string {
	if t.Phase == engine.PhaseEnded {
		return ending(t)
	}
	for _, hold := range t.Holds {
		if headline, ok := holdHeadlines[hold.Kind]; ok {
			return headline
		}
	}
	switch {
	case !t.Exists():
		return "Not started"
	case t.Phase == engine.PhaseQueued:
		return "Queued for an agent"
	case t.Phase == engine.PhaseRunning && t.Run != nil && t.Run.Agent != "":
		return "The " + cmp.Or(t.Run.Role, "agent") + " is at work"
	case t.Phase == engine.PhaseRunning:
		return "Running a command"
	case t.Phase == engine.PhasePublishing:
		return "Pushing the change"
	case t.Phase == engine.PhaseReady:
		return "Ready to merge"
	case t.Phase == engine.PhaseMerging && t.Landing.Enqueued:
		return "In the merge queue"
	case t.Phase == engine.PhaseMerging:
		return "Merging"
	case t.Group() == engine.NeedsPerson:
		return "Waiting for a person"
	}
	return "Waiting"
}

var holdHeadlines = map[engine.HoldKind]string{
	engine.HoldPaused:     "Paused",
	engine.HoldQuestion:   "Waiting for an answer",
	engine.HoldDialog:     "The agent is blocked",
	engine.HoldDependency: "Waiting for other issues",
	engine.HoldPlan:       "A plan awaits approval",
	engine.HoldChildren:   "The sub-issues are under way",
	engine.HoldRouting:    "Waiting for a go-ahead",
	engine.HoldTrouble:    "Having trouble, and still trying",
}

func ending(t engine.Task) string {
	switch t.Outcome {
	case engine.OutcomeMerged:
		if t.Landing.By != "" {
			return "Merged by " + t.Landing.By
		}
		return "Merged"
	case engine.OutcomeSuccess:
		return "Done"
	case engine.OutcomeNeedsHuman:
		return "Needs a person"
	}
	return capital(string(t.Outcome))
}

// Waits returns everything that keeps a task from going on, holds first.
func Waits(t engine.Task) []engine.Wait {
	if !t.Open() {
		return nil
	}
	var waits []engine.Wait
	for _, hold := range t.Holds {
		waits = append(waits, engine.Wait{Reason: hold.Reason, Who: hold.Who})
	}
	return append(waits, t.Waits...)
}

// Notes returns what is worth knowing and blocks nothing.
func Notes(t engine.Task) []string {
	if t.Run == nil || t.Run.Outage == "" {
		return t.Notes
	}
	return append(slices.Clip(t.Notes), t.Run.Outage+", so "+t.Run.Agent+" stands in")
}

// Cause says what brought a move about.
func Cause(m engine.Move) string {
	cause := m.Trigger
	if m.Result != "" {
		cause += ": " + m.Result
	}
	if m.By != "" {
		cause += " by " + m.By
	}
	return cause
}

// Spending sums up what agents spent.
func Spending(u engine.Usage) string {
	return fmt.Sprintf("%s, %s tokens, cost %s", Duration(u.Time), Tokens(u.Tokens), Cost(u))
}

// Cost is an amount in dollars, as far as the agents reported it.
func Cost(u engine.Usage) string {
	switch {
	case u.Unpriced && u.Cost == 0:
		return "unknown"
	case u.Unpriced:
		return "at least " + dollars(u.Cost)
	}
	return dollars(u.Cost)
}

func dollars(amount float64) string { return fmt.Sprintf("$%.2f", amount) }

// Tokens is a count to about three figures: 950, 12.5k, 3M.
func Tokens(n int64) string {
	return strings.ReplaceAll(humanize.SIWithDigits(float64(n), 1, ""), " ", "")
}

// Duration is a length of time in at most two units: 45s, 3m 20s, 2h, 3d 4h.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	pair := func(big time.Duration, bigName string, small time.Duration, smallName string) string {
		if d%big < small {
			return fmt.Sprintf("%d%s", d/big, bigName)
		}
		return fmt.Sprintf("%d%s %d%s", d/big, bigName, d%big/small, smallName)
	}
	switch {
	case d >= day:
		return pair(day, "d", time.Hour, "h")
	case d >= time.Hour:
		return pair(time.Hour, "h", time.Minute, "m")
	case d >= time.Minute:
		return pair(time.Minute, "m", time.Second, "s")
	case d > 0 && d < time.Second:
		return "<1s"
	}
	return fmt.Sprintf("%ds", max(d, 0)/time.Second)
}

func capital(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	if size == 0 {
		return s
	}
	return string(unicode.ToUpper(first)) + s[size:]
}

// sentence gives a clause its capital and its full stop.
func sentence(s string) string {
	s = strings.TrimSpace(s)
	if s == "" || strings.ContainsAny(s[len(s)-1:], ".?!:") {
		return capitalWord(s)
	}
	return capitalWord(s) + "."
}

// capitalWord leaves alone a first word that may be a name, such as a path.
func capitalWord(s string) string {
	first, _, _ := strings.Cut(s, " ")
	if strings.ContainsAny(first, "/._-#:") || first == "drover" {
		return s
	}
	return capital(s)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func moment(at time.Time) string { return at.UTC().Format("Jan 2 15:04") }
