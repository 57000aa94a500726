package e2e

import (
	"testing"

	"drover/internal/githubtest"
	"drover/internal/rig"
)

func TestFortyIssuesAtOnceGoOldestFirst(t *testing.T) {
	t.Parallel()
	w := start(t, rig.Options{Workflow: unreviewed(""), GitHub: githubtest.Options{RateLimit: -1}, Config: map[string]any{"max_agents": 1}})
	w.label("The first", "It has the only slot.")
	agent := w.agent("implementer")
	var crowd []*githubtest.Issue
	for range 40 {
		crowd = append(crowd, w.Repo.OpenIssue("reporter", "One of many", "Text."))
	}
	for _, issue := range crowd {
		issue.Label(rig.Writer, rig.Label)
	}
	for _, issue := range crowd {
		w.says(issue, "queued")
	}
	for _, issue := range crowd[:4] {
		agent.Finish("--ask", "Which one?") // it now waits for a person
		if agent = w.agent("implementer"); agent.Issue != issue.Number {
			t.Fatalf("issue %d went before %d", agent.Issue, issue.Number)
		}
	}
}
