package e2e

import (
	"fmt"
	"strings"
	"testing"

	"drover/internal/githubtest"
	"drover/internal/rig"
)

func TestDependencies(t *testing.T) {
	t.Parallel()
	dependant := func(s story, number int) story {
		s.t.Helper()
		second := s.file("Second", fmt.Sprint("Depends on #", number))
		second.issue.Label(rig.Writer, rig.Label)
		return second
	}
	newStage(t, rig.Options{Workflow: unreviewed("")}).play(map[string]func(story){
		"a link and a line both wait, and work starts from the new base": func(first story) {
			chore := first.file("By hand", "").issue
			second := first.file("Second", fmt.Sprint("Depends on #", chore.Number))
			second.issue.AddBlocker(rig.Writer, first.issue)
			second.issue.Label(rig.Writer, rig.Label)
			second.held(fmt.Sprintf("depends on #%d, #%d", chore.Number, first.issue.Number))
			chore.Close(rig.Writer)
			second.held(fmt.Sprintf("depends on #%d.", first.issue.Number))
			first.pass(first.change(first.next("implementer"), "first.txt", "first\n"))
			contains(first.t, "the checkout", second.next("implementer").Sh("ls").Output, "first.txt")
		},
		"a cancelled prerequisite holds its dependant": func(first story) {
			second := dependant(first, first.issue.Number)
			second.held("depends on")
			first.issue.Comment(rig.Writer, "/drover cancel")
			first.posted(second.issue, "work that has stopped")
			first.issue.Close(rig.Writer)
			second.next("implementer")
		},
		"a cycle is named": func(s story) {
			egg := s.file("Egg", "")
			hen := dependant(s, egg.issue.Number)
			egg.issue.AddBlocker(rig.Writer, hen.issue)
			egg.issue.Label(rig.Writer, rig.Label)
			egg.held(fmt.Sprintf("depend on each other: #%d, #%d", egg.issue.Number, hen.issue.Number))
			egg.issue.RemoveBlocker(rig.Writer, hen.issue)
			egg.next("implementer")
		},
		"the prerequisite is a person's pull request": func(s story) {
			s.Repo.Check(s.Repo.Push(rig.Writer, "theirs", "Theirs", githubtest.Files{"theirs.txt": "x\n"}), "test", "success")
			pull := s.Repo.OpenPull(rig.Writer, "theirs", "Theirs", "")
			second := dependant(s, pull.Number)
			second.held("depends on")
			_, err := pull.Merge(rig.Writer, "squash")
			must(s.t, err)
			second.next("implementer")
		},
		"the prerequisite is closed while it is being read": func(s story) {
			chore := s.file("By hand", "").issue
			s.GitHub.Inject(githubtest.Fault{On: fmt.Sprint("GET */issues/", chore.Number), Times: 1, After: func() {
				chore.Close(rig.Writer)
				_ = s.GitHub.Flush(s.ctx) // if time runs out, so it does below
			}})
			dependant(s, chore.Number).next("implementer")
		},
	})
}

func TestPackBecomesAPlanWhoseTermsHold(t *testing.T) {
	t.Parallel()
	o := rig.Options{Workflow: unreviewed("")}
	o.Repo.Files = githubtest.Files{
		"packs/search/index.md": "Build the index.\n",
		"packs/search/pack.yaml": `summary: Search.
verify: [test -f search/index]
tasks:
  - { id: index, title: Index, prompt: index.md, scope: { allow: [search/] } }
  - { id: page, title: Page, body: Show results., depends_on: [index] }
`}
	s := newStage(t, o)
	s.greenCI()
	parent := s.file("Search", "")
	parent.issue.Comment(rig.Writer, "/drover pack packs/nothing")
	s.posted(parent.issue, "cannot be used")
	parent.issue.Comment(rig.Writer, "/drover pack packs/search")
	parent.held("Build the index.")
	s.pushToBase(githubtest.Files{"packs/search/index.md": "Something else.\n"})
	s.accept(parent.issue)
	s.until("the sub-issues exist", func() bool { return len(parent.issue.State().SubIssues) == 2 })

	index := story{s, s.Repo.Issues()[1]}
	agent := index.next("implementer")
	parent.issue.CloseAsNotPlanned(rig.Writer)
	s.gone(agent)
	parent.issue.Reopen(rig.Writer)
	parent.issue.Comment(rig.Writer, "/drover retry")
	agent = index.next("implementer")
	contains(t, "the task", agent.Task, "Build the index.")
	agent.Write("elsewhere.txt", "x\n")
	contains(t, "the answer to work out of scope", agent.Finish("--title", "Index").Output, "elsewhere.txt")
	agent.Sh("rm elsewhere.txt; mkdir search; echo x > search/other")
	contains(t, "the answer to work that fails", agent.Finish("--title", "Index").Output, "test -f search/index")
	parent.issue.Comment(rig.Writer, "/drover pause")
	index.held("#1 paused the task")
	parent.issue.Comment(rig.Writer, "/drover resume")
	index.change(agent, "search/index", "index\n")
	story{s, s.Repo.Issues()[2]}.through("implementer")
	s.until("the parent is closed", func() bool { return parent.issue.State().Reason == "completed" })
}

func TestMemoryKeepsOnlyWhatMerged(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: unreviewed("")})
	dropped, kept := s.begin(), s.begin()
	dropped.change(dropped.next("implementer"), "a.txt", "a\n", "--note", "Never test.").Close(rig.Writer)
	pull := kept.change(kept.next("implementer"), "b.txt", "b\n", "--note", "Test with make check.")
	contains(t, "the pull request", pull.State().Body, "Test with make check.")
	kept.pass(pull)
	kept.lands()
	s.until("the merge is concluded", func() bool { return s.Repo.Head(pull.State().Branch) == "" })

	for _, text := range []string{s.cli("memory"), s.begin().next("implementer").Task} {
		contains(t, "the memory", text, "Test with make check.", fmt.Sprint("#", kept.issue.Number))
		if strings.Contains(text, "Never test.") {
			t.Errorf("a note that did not merge is remembered:\n%s", text)
		}
	}
	s.cli("memory", "remove", "1")
	if task := s.begin().next("implementer").Task; strings.Contains(task, "make check") {
		t.Errorf("a note that was removed is remembered:\n%s", task)
	}
}

func TestRoutingPicksTheRole(t *testing.T) {
	t.Parallel()
	const classify = `case $(cat) in
		*sure*) echo '{"version": 1, "class": "docs", "confidence": 0.9}';;
		*maybe*) echo '{"version": 1, "class": "docs", "confidence": 0.5}';;
		*) exit 1;; esac`
	s := newStage(t, rig.Options{
		Config: map[string]any{"max_agents": 8, "plugins": map[string]any{
			"classify": map[string]any{"kind": "decision", "command": []string{"/bin/sh", "-c", classify}},
		}},
		Workflow: `extends: quick
roles: { writer: {} }
routing:
  mode: typesafe
  provider: classify
  rules: [{ labels: [legal], needs_person: true }]
  routes: [{ class: docs, roles: { implementer: writer } }]
`})
	labelled := func(title string, labels ...string) story {
		return story{s, s.Repo.OpenIssue(rig.Writer, title, "Text.", append(labels, rig.Label)...)}
	}
	for title, role := range map[string]string{"sure": "writer", "maybe": "implementer", "docs: the provider fails": "writer"} {
		labelled(title).next(role)
	}
	legal := labelled("sure", "legal")
	legal.held("go-ahead")
	s.accept(legal.issue)
	legal.next("writer")
	unsure := labelled("maybe")
	unsure.next("implementer")
	contains(t, "the log", s.cli("log", name(unsure.issue)), "Routed by rules: class other", "0.5 is below 0.8")
}

func TestPriorityLabelMovesAQueuedIssue(t *testing.T) {
	t.Parallel()
	w := start(t, rig.Options{Workflow: reviewed(""), Config: map[string]any{"max_agents": 1}})
	w.label("First", "")
	busy := w.agent("implementer")
	w.says(w.label("Older", ""), "queued")
	urgent := w.label("Newer", "")
	w.says(urgent, "queued")
	urgent.Label(rig.Writer, "P1")
	urgent.Comment(rig.Writer, "/drover status") // its answer shows that the label was heard
	stage{world: w}.posted(urgent, "**⏳ Queued")
	busy.Exit()
	if next := w.agent("implementer"); next.Issue != urgent.Number {
		t.Errorf("the slot went to #%d", next.Issue)
	}
}
