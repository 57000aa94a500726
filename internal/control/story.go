package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/engine"
	"drover/internal/report"
	"drover/internal/routing"
)

// Line is one thing that happened to a task.
type Line struct {
	At         time.Time `json:"at"`
	Text       string    `json:"text"`
	Detail     string    `json:"detail,omitzero"` // what someone said or something printed
	Run        string    `json:"run,omitzero"`    // set where a run ended
	Transcript string    `json:"transcript,omitzero"`
}

// Log tells a task's story from its journal. Later calls only add to its end.
func (c *Control) Log(ctx context.Context, ref Ref, transcripts bool) ([]Line, error) {
	task, err := c.task(ctx, ref)
	if err != nil {
		return nil, err
	}
	journal, err := c.Store.Journal(ctx, task.Key)
	if err != nil {
		return nil, err
	}
	s := story{lines: []Line{}}
	var before engine.Task
	for _, entry := range journal {
		s.at = entry.At
		s.event(entry.Event, before, entry.Task)
		s.changes(before, entry.Task)
		before = entry.Task
	}
	for i, line := range s.lines {
		if record, ok := task.Record(line.Run); ok && transcripts {
			s.lines[i].Transcript = c.transcript(record)
		}
	}
	return s.lines, nil
}

type story struct {
	at    time.Time
	lines []Line
}

func (s *story) tell(detail, format string, args ...any) {
	s.lines = append(s.lines, Line{At: s.at, Text: fmt.Sprintf(format, args...), Detail: strings.TrimSpace(detail)})
}

// event tells what came from outside. Hints, reads and timers show only in their consequences.
func (s *story) event(event engine.Event, before, after engine.Task) {
	switch e := event.(type) {
	case engine.Labeled:
		if !before.Open() {
			s.tell(e.Title, "Labelled by %s", e.By)
		}
	case engine.Command:
		s.tell(e.Text, "Command from %s: %s", e.By, e.Verb)
	case engine.RunEnded:
		if record, ok := after.Record(e.Run); ok && len(after.Runs) > len(before.Runs) {
			s.runEnded(record)
		}
	case engine.Published:
		if before.PR.Number == 0 {
			s.tell(e.URL, "Opened pull request #%d: %s", e.Number, e.Title)
		} else {
			s.tell("", "Pushed %.7s to pull request #%d", e.Head, e.Number)
		}
	case engine.PushRefused:
		s.tell("", "The push was held back: someone else's commit is on the branch")
	case engine.Enqueued:
		s.tell("", "Joined the merge queue")
	case engine.MergeRefused:
		s.tell(e.Reason, "The merge did not go through")
	case engine.UpdateRefused:
		s.tell(e.Reason, "GitHub would not update the branch")
	case engine.RerunRefused:
		s.tell("", "The check %s could not be run again", e.Check)
	case engine.PlanCreated:
		s.tell("", "Created the plan's %d sub-issues", len(e.Issues))
	case engine.Reverted:
		s.tell("", "Opened pull request #%d to revert the merge", e.Number)
	}
}

var runEndings = map[engine.RunStatus]string{
	engine.RunAsked: "asked a question", engine.RunStopped: "was stopped", engine.RunLost: "was lost",
	engine.RunLimited: "met a usage limit", engine.RunLoggedOut: "was logged out",
}

func (s *story) runEnded(r engine.RunRecord) {
	how := cmp.Or(runEndings[r.Status], string(r.Status))
	if r.Verdict != "" {
		how = "answered " + r.Verdict
	}
	var details []string
	for _, repair := range r.Repairs {
		details = append(details, "sent back: "+repair)
	}
	details = append(details, r.Reason, r.Summary)
	for _, f := range r.Findings {
		details = append(details, fmt.Sprintf("%s:%d: %s", f.Path, f.Line, f.Message))
	}
	for _, c := range r.Proof.Commands {
		details = append(details, map[bool]string{true: "passed: ", false: "failed: "}[c.Passed]+c.Command)
	}
	details = slices.DeleteFunc(append(details, r.Output), func(s string) bool { return s == "" })
	s.tell(strings.Join(details, "\n"), "The %s %s (%s)", cmp.Or(r.Role, "command"), how, report.Spending(r.Usage))
	s.lines[len(s.lines)-1].Run = r.Run
}

// changes tells what the engine made of an event.
func (s *story) changes(before, after engine.Task) {
	// With no provider asked and no rule met, there is nothing to tell.
	if r := after.Route; before.Workflow == "" && (r.Rules != nil || r.Source != "" && r.Classification != routing.Unmatched()) {
		s.tell(r.Reason, "Routed by %s: class %s, risk %s", r.Source, r.Class, r.Risk)
	}
	for i, now := range after.Steering {
		var was engine.Steering
		if i < len(before.Steering) {
			was = before.Steering[i]
		}
		if was.Delivered.IsZero() && !now.Delivered.IsZero() {
			s.tell("", "Steering %d was delivered", now.ID)
		}
		if was.Acknowledged.IsZero() && !now.Acknowledged.IsZero() {
			s.tell("", "Steering %d was acknowledged", now.ID)
		}
	}
	for _, m := range newMoves(before.History, after.History) {
		s.tell("", "%s (%s)", strings.TrimSpace(m.From+" → "+m.To), report.Cause(m))
	}
	if r := after.Run; r != nil && (before.Run == nil || before.Run.ID != r.ID) {
		s.tell("", "The %s started (%s)", cmp.Or(r.Role, "command"), strings.TrimSpace(r.Agent+" "+r.ID))
	}
	known := report.Waits(before)
	for _, w := range report.Waits(after) {
		if !slices.Contains(known, w) {
			s.tell(w.Who, "Waiting: %s", w.Reason)
		}
	}
	for _, note := range report.Notes(after) {
		if !slices.Contains(report.Notes(before), note) {
			s.tell("", "Note: %s", note)
		}
	}
	if len(after.Landing.BrokeBase) > len(before.Landing.BrokeBase) {
		s.tell(strings.Join(after.Landing.BrokeBase, "\n"), "%s went red on the merge commit", after.Base)
	}
	if after.Phase != before.Phase && (after.Phase == engine.PhaseEnded || after.Phase == engine.PhaseReady) {
		s.tell(after.Reason+"\n"+after.Detail, "%s", report.Headline(after))
	}
}

// newMoves returns the moves after the last known one. A history may lose its oldest.
func newMoves(before, after []engine.Move) []engine.Move {
	if len(after) > len(before) || len(before) == 0 {
		return after[len(before):]
	}
	for i, m := range slices.Backward(after) {
		if m == before[len(before)-1] {
			return after[i+1:]
		}
	}
	return after
}
