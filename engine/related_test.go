package engine_test

import (
	"slices"
	"testing"

	"drover/engine"
)

func TestSubIssuesFollowTheirParent(t *testing.T) {
	parent := func(child int, outcome engine.Outcome, holds ...engine.Hold) *engine.Task {
		task := &engine.Task{Phase: engine.PhaseWaiting, Outcome: outcome, Holds: holds, History: []engine.Move{{By: "writer"}}}
		task.Plan.Items = []engine.PlanItem{{Issue: child}}
		if outcome != "" {
			task.Phase = engine.PhaseEnded
		}
		return task
	}
	const cancelled = engine.OutcomeCancelled
	paused := engine.Hold{Kind: engine.HoldPaused}
	for name, c := range map[string]struct {
		before, after *engine.Task
		want          []engine.Verb
	}{
		"cancelled":                  {parent(2, ""), parent(2, cancelled), []engine.Verb{engine.Cancel}},
		"retried":                    {parent(2, cancelled), parent(2, ""), []engine.Verb{engine.Retry}},
		"paused":                     {parent(2, ""), parent(2, "", paused), []engine.Verb{engine.Pause}},
		"resumed":                    {parent(2, "", paused), parent(2, ""), []engine.Verb{engine.Resume}},
		"cancelled as they are made": {parent(0, cancelled), parent(2, cancelled), []engine.Verb{engine.Cancel}},
		"paused as they are made":    {parent(0, "", paused), parent(2, "", paused), []engine.Verb{engine.Pause}},
		"they are made":              {parent(0, ""), parent(2, ""), nil},
		"still paused":               {parent(2, "", paused), parent(2, "", paused), nil},
		"done while paused":          {parent(2, "", paused), parent(2, engine.OutcomeSuccess), nil},
	} {
		var got []engine.Verb
		for _, news := range engine.Announcements(c.before, c.after) {
			if order, ok := news.Event.(engine.Command); ok && news.Issue == 2 {
				got = append(got, order.Verb)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the sub-issue is told %v, want %v", name, got, c.want)
		}
	}
}
