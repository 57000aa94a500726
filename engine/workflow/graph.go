package workflow

import (
	"iter"
	"slices"
	"strings"
)

// Edge is one way from a state to another, or to itself.
type Edge struct {
	From, To   string
	Transition int    // its index in From
	Key        string // the verdict or gate result that takes it, if it is a branch
}

// Edges lists the edges by state name, then in the order of the transitions. A
// terminal state has none.
func (w *Workflow) Edges() []Edge {
	var edges []Edge
	for _, name := range names(w.States) {
		if w.States[name].Terminal != "" {
			continue
		}
		for i, t := range w.States[name].Transitions {
			for key, target := range t.targets() {
				edges = append(edges, Edge{name, target, i, key})
			}
		}
	}
	return edges
}

// targets yields each branch key and its state, or "" and To.
func (t Transition) targets() iter.Seq2[string, string] {
	return func(yield func(key, state string) bool) {
		if t.To != "" {
			yield("", t.To)
			return
		}
		for _, key := range names(t.Branch) {
			if !yield(key, t.Branch[key]) {
				return
			}
		}
	}
}

func (w *Workflow) successors() map[string][]string {
	next := make(map[string][]string, len(w.States))
	for _, e := range w.Edges() {
		next[e.From] = append(next[e.From], e.To)
	}
	return next
}

func (w *Workflow) reachable() map[string]bool {
	next, reached := w.successors(), map[string]bool{}
	var visit func(string)
	visit = func(name string) {
		if _, declared := w.States[name]; declared && !reached[name] {
			reached[name] = true
			for _, target := range next[name] {
				visit(target)
			}
		}
	}
	visit(w.EntryState)
	return reached
}

// Cycles returns the groups of nodes that can each reach themselves and one
// another, all sorted. It is Tarjan's algorithm.
func Cycles(next map[string][]string) [][]string {
	var (
		cycles [][]string
		stack  []string
		depth  = map[string]int{} // a node's place on the stack, counted from 1
		placed = map[string]bool{}
		visit  func(node string) int
	)
	// visit returns the lowest place on the stack that node reaches.
	visit = func(node string) int {
		if depth[node] > 0 {
			return depth[node]
		}
		stack = append(stack, node)
		depth[node] = len(stack)
		low := depth[node]
		for _, target := range next[node] {
			if !placed[target] {
				low = min(low, visit(target))
			}
		}
		if low == depth[node] {
			group := slices.Sorted(slices.Values(stack[low-1:]))
			stack = stack[:low-1]
			for _, member := range group {
				placed[member] = true
			}
			if len(group) > 1 || slices.Contains(next[node], node) {
				cycles = append(cycles, group)
			}
		}
		return low
	}
	for node := range next {
		visit(node)
	}
	slices.SortFunc(cycles, slices.Compare)
	return cycles
}

func braces(states []string) string { return "{" + strings.Join(states, ", ") + "}" }
