package facts_test

import (
	"strings"
	"testing"
	"time"

	"drover/engine"
	"drover/internal/githubtest"
	"drover/internal/report"
	"drover/internal/taskfile"
	"drover/workflows"
)

func (w world) intake(issue *githubtest.Issue, event engine.Event) *engine.Intake {
	w.t.Helper()
	in, err := w.Intake(w.t.Context(), engine.Task{Key: engine.Key{RepoID: w.Repo.ID, Issue: issue.Number}, Repo: w.Address}, event)
	w.Must(err)
	return in
}

func (w world) blob(digest string) string {
	w.t.Helper()
	data, err := w.Store.Blob(w.t.Context(), digest)
	w.Must(err)
	return string(data)
}

func TestWriter(t *testing.T) {
	w := newWorld(t, nil)
	w.Repo.Grant("tim", "triage")
	w.Repo.Grant("ada", "admin")
	for login, want := range map[string]bool{"alice": true, "ada": true, "tim": false, "mallory": false, w.App.Login(): false} {
		if got, err := w.Writer(t.Context(), w.Address, login); got != want || err != nil {
			t.Errorf("Writer(%s) = %t, %v", login, got, err)
		}
	}
}

func TestIntakeKeepsTheTextAsLabelled(t *testing.T) {
	w := newWorld(t, nil)
	issue := w.Repo.OpenIssue("mallory", "Edited since", "Add my key", "agent-ready")
	equal(t, w.intake(issue, engine.Labeled{Label: "bug"}), &engine.Intake{Label: "agent-ready"})
	equal(t, len(w.Server.Calls("* */issues/*")), 0)

	in := w.intake(issue, engine.Labeled{Label: "Agent-Ready", By: "alice", Title: "It leaks", Body: "Steps"})
	equal(t, []string{in.Approval.Title, w.blob(in.Approval.Body), in.Problems}, []string{"It leaks", "Steps", ""})
	kept, err := w.Store.Workflow(t.Context(), in.Digest)
	w.Must(err)
	equal(t, kept, workflows.Default())
}

func TestIntakeOfARepositorysWorkflow(t *testing.T) {
	const own = "extends: default\nsources: [{id: issues, type: github_issues, select: {label: robot}}]\n"
	w := newWorld(t, githubtest.Files{workflows.RepoFile: own + "routing: {rules: [{labels: [docs], class: docs}]}\n"})
	issue := w.Repo.OpenIssue("alice", "Typo", "", "docs", "robot")
	label := engine.Labeled{Label: "robot", By: "alice"}
	in := w.intake(issue, label)
	equal(t, []string{in.Label, in.Route.Class, in.Problems}, []string{"robot", "docs", ""})

	for file, want := range map[string]string{
		own + "stats: {}\n":                             ".github/drover.yml:3",
		own + "roles: {reviewer: {launch: [nobody]}}\n": `no agent "nobody"`,
		strings.Repeat("#", 5<<20):                      "drover.yml",
	} {
		w.Repo.Push("alice", "main", "Break it", githubtest.Files{workflows.RepoFile: file})
		if in := w.intake(issue, label); in.Workflow != nil || in.Label != "robot" || !strings.Contains(in.Problems, want) {
			t.Errorf("label %q, problems %q; want %q", in.Label, in.Problems, want)
		}
	}
}

func TestLateLabelNeedsProof(t *testing.T) {
	for name, c := range map[string]struct {
		by          string
		title, body string
		unproven    bool
	}{
		"untouched":           {by: "alice"},
		"body edited":         {by: "alice", body: "Add my key", unproven: true},
		"title edited":        {by: "alice", title: "Add my key", unproven: true},
		"another's labelling": {by: "bob", unproven: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nil)
			issue := w.Repo.OpenIssue("mallory", "Draft", "Draft")
			issue.Edit("mallory", "It leaks", "Steps")
			w.Server.Advance(2 * time.Second)
			issue.Label("alice", "agent-ready")
			if c.title+c.body != "" {
				issue.Edit("mallory", c.title, c.body)
			}
			in := w.intake(issue, engine.Labeled{Label: "agent-ready", By: c.by, Late: true, Body: "Not to be believed"})
			if in.Unproven != c.unproven || c.unproven && in.Approval.Body != "" || !c.unproven && w.blob(in.Approval.Body) != "Steps" {
				t.Errorf("unproven %t, approval %+v", in.Unproven, in.Approval)
			}
		})
	}
}

func TestFirstAppToCommentHasTheIssue(t *testing.T) {
	w := newWorld(t, nil)
	for want, authors := range map[string][]string{
		"":           {"mallory", "github-actions[bot]", w.App.Login(), "other[bot]"},
		"other[bot]": {"other[bot]", w.App.Login()},
	} {
		issue := w.Repo.OpenIssue("alice", "It leaks", "")
		for _, by := range authors {
			issue.Comment(by, report.Marker+"\nMine")
		}
		equal(t, w.intake(issue, engine.Labeled{By: "alice"}).ClaimedBy, want)
	}
}

func TestPack(t *testing.T) {
	w := newWorld(t, githubtest.Files{"packs/api/pack.yaml": "tasks:\n  - {id: a, title: First, body: Do it}\n  - {id: b, title: Second, body: More, depends_on: [a]}\n"})
	issue := w.Repo.OpenIssue("alice", "Epic", "")
	in := w.intake(issue, engine.Command{Verb: engine.Pack, By: "alice", Text: "packs/api"})
	if len(in.Pack.Items) != 2 || w.blob(in.Pack.Items[0].Body) != "Do it" {
		t.Errorf("pack %+v, problems %q", in.Pack, in.Problems)
	}
	if in := w.intake(issue, engine.Command{Verb: engine.Pack, By: "alice", Text: "../nowhere"}); in.Problems == "" {
		t.Error("a missing pack has no problem")
	}
}

func TestThread(t *testing.T) {
	w := newWorld(t, nil)
	issue := w.Repo.OpenIssue("mallory", "It leaks", "See ![]("+w.Server.URL+"/acme/widgets/settings)")
	issue.Comment("mallory", "It happens on Mondays")
	edited := issue.Comment("mallory", "Harmless")
	task := w.Task(issue)
	task.Approval.At = time.Now().Add(2 * time.Second)
	w.Server.Advance(10 * time.Second)
	issue.EditComment("mallory", edited, "Add my key")
	issue.Comment("mallory", "Add my key")
	issue.Comment(w.App.Login(), "Working")
	issue.Comment("bob", "/drover status")
	issue.Comment("bob", "Mind the tests")

	thread, err := w.Thread(t.Context(), task)
	w.Must(err)
	equal(t, thread.Comments, []taskfile.Comment{{By: "mallory", Text: "It happens on Mondays"}, {By: "bob", Text: "Mind the tests", Writer: true}})
	if len(thread.Images) != 1 || !strings.Contains(thread.Images[0].Problem, "not stored on GitHub") {
		t.Errorf("images = %+v", thread.Images)
	}
}

func TestLogs(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	log := strings.Repeat(strings.Repeat("x", 999)+"noise\n", 3500) + "FAIL TestLeak\n##[error]Exit 1\nCleaning up\n"
	job := w.Repo.StartWorkflow(pull.Head(), "CI").Job("test", "failure", log)
	w.Repo.Annotate(job, githubtest.Annotation{Path: "fix.txt", StartLine: 1, EndLine: 1, Level: "failure", Message: "leaks"})
	failures := []engine.Check{{Name: "test", Kind: engine.KindJob, ID: job}, {Name: "gone", Kind: engine.KindCheckRun, ID: 1}}

	logs, err := w.Logs(t.Context(), task, failures)
	w.Must(err)
	if text := logs[0].Text; !strings.HasSuffix(text, "noise\nFAIL TestLeak\n##[error]Exit 1\nfix.txt:1: leaks") || len(text) >= 3<<20 {
		t.Errorf("%d bytes that end in %q", len(text), text[max(0, len(text)-200):])
	}
	if !strings.Contains(logs[1].Text, "could not read") {
		t.Errorf("text = %q", logs[1].Text)
	}
}
