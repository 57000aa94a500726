package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"drover/internal/githubtest"
	"drover/internal/rig"
)

// diamond is a plan of twelve: one, then five, then five that each need two of those, then one.
func diamond() (plan string, needs map[string][]string) {
	needs = map[string][]string{"top": nil}
	for i := range 5 {
		upper, lower := fmt.Sprint("upper", i), fmt.Sprint("lower", i)
		needs[upper] = []string{"top"}
		needs[lower] = []string{upper, fmt.Sprint("upper", (i+1)%5)}
		needs["bottom"] = append(needs["bottom"], lower)
	}
	plan = "summary: A diamond.\ntasks:\n"
	for id, before := range needs {
		plan += fmt.Sprintf("  - { id: %s, title: %[1]s, body: Write %[1]s.txt., depends_on: [%s] }\n", id, strings.Join(before, ", "))
	}
	return plan, needs
}

func TestEpicOfTwelveThroughRestartsAndAFailedChild(t *testing.T) {
	t.Parallel()
	const agents = 4
	w := start(t, rig.Options{
		Workflow: strings.Replace(unreviewed(""), "implementer: {}", "implementer: { planner: true }", 1),
		Config:   map[string]any{"max_agents": agents},
	})
	w.greenCI()
	plan, needs := diamond()
	epic := w.label("An epic", "Split it.")
	planner := w.agent("implementer")
	planner.Write("plan.yaml", plan)
	planner.Finish("--plan", "plan.yaml", "--summary", "It is large.")
	contains(t, "the proposal", w.says(epic, "Proposed plan"), "```mermaid", "Write bottom.txt.")

	// Drover dies when GitHub has made the fifth sub-issue, and before it hears so.
	w.killAt(githubtest.Fault{On: "POST */widgets/issues", Skip: 4}, func() { w.accept(epic) })
	must(t, w.Start(w.ctx))

	work := func(agent *rig.Agent) {
		id := w.Repo.Issue(agent.Issue).State().Title
		checkout := agent.Sh("ls").Output
		for _, before := range needs[id] {
			contains(t, "the checkout of "+id, checkout, before+".txt")
		}
		agent.Write(id+".txt", id)
		agent.Finish("--title", "Write "+id)
	}
	work(w.agent("implementer"))

	// Five can start now, and four do. They outlive another restart, and one of them fails.
	var busy []*rig.Agent
	for range agents {
		busy = append(busy, w.agent("implementer"))
	}
	w.says(epic, "1 of 12 done")
	w.crashAndRestart()
	if launched := len(w.Agents()); launched != 2+agents {
		t.Errorf("%d agents work at once", launched-2)
	}
	failed := w.Repo.Issue(busy[0].Issue)
	busy[0].Exit()
	for _, agent := range busy[1:] {
		work(agent)
	}
	for range 1 + 3 { // the fifth, and the three that do not need the one that failed
		work(w.agent("implementer"))
	}
	contains(t, "the epic's comment", w.says(epic, "8 of 12 done"), fmt.Sprint("Sub-issues have stopped: #", failed.Number), ":::stopped")

	failed.Comment(rig.Writer, "/drover retry")
	for range 1 + 2 + 1 {
		work(w.agent("implementer"))
	}
	w.says(epic, "12 of 12 done")
	w.until("the epic is closed", func() bool { return epic.State().Reason == "completed" })

	var landed []string
	for _, merge := range w.GitHub.Merges() {
		id := merge.Issues[0].Title
		if slices.ContainsFunc(needs[id], func(before string) bool { return !slices.Contains(landed, before) }) {
			t.Errorf("%s landed after only %v", id, landed)
		}
		landed = append(landed, id)
	}
	got := []int{len(landed), len(w.Repo.Pulls()), len(w.Repo.Issues()) - 1, len(epic.State().SubIssues), len(w.Agents()) - 2}
	if want := []int{12, 12, 12, 12, 12}; !slices.Equal(got, want) {
		t.Errorf("merges, pull requests, new issues, sub-issues and runs that did work: %v", got)
	}
}
