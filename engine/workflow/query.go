package workflow

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Role returns the role that the state launches, if any.
func (s State) Role() string { return cmp.Or(s.Entry.Spawn, s.Entry.Resume) }

// Resumes reports whether the state continues its role's last session.
func (s State) Resumes() bool { return s.Entry.Spawn == "" && s.Entry.Resume != "" }

// Merges reports whether entering the state merges the pull request.
func (s State) Merges() bool { return s.Role() == "" && s.Entry.Action == "merge_pr" }

// On returns the index of the first transition that an event triggers, or -1.
func (s State) On(e Event) int {
	return slices.IndexFunc(s.Transitions, func(t Transition) bool { return t.When.Event == e })
}

// Timeout returns the state's timeout and the index of its transition, or -1.
func (s State) Timeout() (time.Duration, int) {
	for i, t := range s.Transitions {
		if t.When.Timeout > 0 {
			return time.Duration(t.When.Timeout), i
		}
	}
	return 0, -1
}

// Main returns the index of the transition that the state exists for, or -1.
// After an agent that is the first with agent.done, when.decision or when.gate;
// without one, the first with status.changed, when.decision or when.gate.
func (s State) Main() int {
	event := StatusChanged
	if s.Role() != "" {
		event = AgentDone
	}
	return slices.IndexFunc(s.Transitions, func(t Transition) bool {
		return t.When.Event == event || t.When.Decision != "" || len(t.When.Gate) > 0
	})
}

// Decision returns the decision that picks the transition's branch, if any.
func (t Transition) Decision() string { return cmp.Or(t.When.Decision, t.Evaluate.Decision) }

// Gates returns the gates that pick the transition's branch, if any.
func (t Transition) Gates() []string {
	if len(t.When.Gate) > 0 {
		return t.When.Gate
	}
	return t.Evaluate.Gate
}

// Priority is highest for the first priority label, and zero for an issue with none.
func (p Policies) Priority(labels ...string) int {
	for i, wanted := range p.PriorityLabels {
		if slices.ContainsFunc(labels, func(label string) bool { return strings.EqualFold(label, wanted) }) {
			return len(p.PriorityLabels) - i
		}
	}
	return 0
}

// Label returns the label that starts a task, or "" to leave it to the host.
func (w *Workflow) Label() string {
	for _, s := range w.Sources {
		if s.Select.Label != "" {
			return s.Select.Label
		}
	}
	return ""
}
