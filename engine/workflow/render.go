package workflow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"drover/internal/text"
)

// Plan describes the graph as text for a terminal.
func (w *Workflow) Plan() string {
	var b strings.Builder
	next := w.successors()
	fmt.Fprintf(&b, "workflow: %s  (entry_state: %s)\nstates (%d):\n", w.Name, w.EntryState, len(w.States))
	for _, name := range names(w.States) {
		state := w.States[name]
		b.WriteString("  " + name)
		if state.Terminal != "" {
			fmt.Fprintf(&b, "  [terminal:%s]", state.Terminal)
		}
		if state.Merges() {
			b.WriteString("  [side-effecting]")
		}
		if state.WaitFor != "" {
			fmt.Fprintf(&b, "  [wait_for:%s]", state.WaitFor)
		}
		if targets := next[name]; len(targets) > 0 {
			b.WriteString("  ->  " + strings.Join(slices.Sorted(slices.Values(targets)), ", "))
		}
		b.WriteString("\n")
	}
	b.WriteString("cycles (non-trivial SCCs):\n")
	cycles := Cycles(next)
	for _, cycle := range cycles {
		fmt.Fprintf(&b, "  %s  retry-capped or timeout-bounded\n", braces(cycle))
	}
	if len(cycles) == 0 {
		b.WriteString("  (none)\n")
	}
	return text.Terminal(b.String())
}

// Mermaid draws the graph as a flowchart, with the state named current marked.
func (w *Workflow) Mermaid(current string) string {
	var b strings.Builder
	b.WriteString("flowchart TD\n")
	// Names are the user's text, so they appear only in labels.
	ids := make(map[string]int, len(w.States))
	for i, name := range names(w.States) {
		ids[name] = i
		state, label, shape := w.States[name], name, "  s%d[%s]\n"
		switch {
		case state.Terminal != "":
			shape = "  s%d([%s])\n"
		case state.Merges():
			shape = "  s%d[[%s]]\n"
		case state.Role() != "":
			label += " · " + state.Role()
		}
		if limit, ok := w.Policies.RetryCaps[name]; ok {
			label += fmt.Sprintf(" · at most %d", limit)
		}
		fmt.Fprintf(&b, shape, i, text.Mermaid(label))
	}
	fmt.Fprintf(&b, "  start((start)) --> s%d\n", ids[w.EntryState])
	for _, e := range w.Edges() {
		t, arrow := w.States[e.From].Transitions[e.Transition], "-->"
		if t.When.Timeout > 0 || t.When.Event == RetryExhausted {
			arrow = "-.->"
		}
		fmt.Fprintf(&b, "  s%d %s|%s| s%d\n", ids[e.From], arrow, text.Mermaid(w.EdgeLabel(e)), ids[e.To])
	}
	if id, ok := ids[current]; ok {
		fmt.Fprintf(&b, "  style s%d stroke-width:4px\n", id)
	}
	return b.String()
}

// EdgeLabel says in a few words when an edge is taken.
func (w *Workflow) EdgeLabel(e Edge) string {
	state := w.States[e.From]
	t := state.Transitions[e.Transition]
	trigger, result := string(t.When.Event), e.Key
	if t.When.Timeout > 0 {
		trigger = "after " + t.When.Timeout.String()
	}
	if gates := t.Gates(); len(gates) > 0 {
		result = strings.Join(gates, " + ") + ": " + result
	}
	if result == "" || e.Transition == state.Main() {
		return cmp.Or(result, trigger)
	}
	return strings.TrimPrefix(trigger+", "+result, ", ")
}
