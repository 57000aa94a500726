package control_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"drover/engine"
	"drover/internal/control"
	"drover/internal/control/controltest"
	"drover/internal/github"
	"drover/internal/githubtest"
	"drover/internal/mirror/mirrortest"
	"drover/internal/run"
)

func TestEnqueueOnGitHub(t *testing.T) {
	gh, d, ctx := githubtest.New(t), controltest.New(t), t.Context()
	options := githubtest.RepoOptions{Files: githubtest.Files{"README.md": "Hello\n"}, Writers: []string{"writer"}}
	widgets := gh.CreateRepo("acme/widgets", options)
	gh.CreateRepo("acme/unserved", options)
	app := gh.CreateApp(githubtest.AppOptions{})
	app.Install("acme")
	d.Issues = control.GitHub{
		App:        must(github.New(github.Options{AppID: app.ID, Key: app.PrivateKey, APIURL: gh.APIURL})),
		Serves:     func(name string) bool { return name != "acme/unserved" },
		StartLabel: func(context.Context, engine.Repo) (string, error) { return "agent-ready", nil },
	}

	existing := widgets.OpenIssue("reporter", "busy leak", "Steps.")
	for title, r := range map[string]control.Request{
		"busy leak":  {Repo: "acme/widgets", Issue: existing.Number},
		"busy chore": {Repo: "acme/widgets", Title: "busy chore", Body: "Tidy up."},
	} {
		task := must(d.Enqueue(ctx, r))
		if issue := widgets.Issue(task.Issue).State(); task.Title != title || issue.Title != title || !slices.Contains(issue.Labels, "agent-ready") {
			t.Errorf("the task %q is on %+v", task.Title, issue)
		}
	}

	closed := widgets.OpenIssue("reporter", "Closed", "")
	closed.Close("writer")
	widgets.Push("writer", "topic", "Change", githubtest.Files{"a": "b"})
	for r, want := range map[control.Request]error{
		{Repo: "acme/widgets", Issue: closed.Number}:                                        control.ErrRefused,
		{Repo: "acme/widgets", Issue: widgets.OpenPull("writer", "topic", "PR", "").Number}: control.ErrRefused,
		{Repo: "acme/widgets", Issue: 99}:                                                   control.ErrNotFound,
		{Repo: "acme/unserved", Title: "No"}:                                                control.ErrRefused,
		{Repo: "other/repo", Issue: 1}:                                                      control.ErrNotFound,
	} {
		if _, err := d.Enqueue(ctx, r); !errors.Is(err, want) {
			t.Errorf("%+v: %v, want %v", r, err, want)
		}
	}
}

func TestDiffHoldsOnlyTheTasksChange(t *testing.T) {
	origin, d, ctx := mirrortest.New(t), controltest.New(t), t.Context()
	fork := origin.Commit("trunk", mirrortest.Files{"price.go": "old\n"})
	work := origin.Commit("work", mirrortest.Files{"price.go": "new\n"}, fork)
	base := origin.Commit("trunk", mirrortest.Files{"other.go": "later\n"}, fork)
	origin.Mirror(work, base)
	d.Mirrors = origin.Set

	contract := must(json.Marshal(run.Contract{BaseCommit: base, Start: work}))
	if err := errors.Join(d.Store.SaveRepo(ctx, engine.Repo{ID: mirrortest.Repo.ID, Name: mirrortest.Repo.Name, Installation: 1}), d.Store.PutContract(ctx, "review", contract)); err != nil {
		t.Fatal(err)
	}
	put(t, d.Store, engine.Task{Key: engine.Key{RepoID: mirrortest.Repo.ID, Issue: 1}, Phase: engine.PhaseEnded, Runs: []engine.RunRecord{
		{RunResult: engine.RunResult{Run: "review"}}, {RunResult: engine.RunResult{Run: "never launched"}},
	}})
	if diff := must(d.Diff(ctx, control.Ref{Issue: 1})); !strings.Contains(diff.Patch, "+new") || strings.Contains(diff.Patch, "other.go") {
		t.Errorf("%+v", diff)
	}
}

func TestGetShowsWhatAPlanWouldFile(t *testing.T) {
	d, ctx := controltest.New(t), t.Context()
	task := d.Start(repo, controltest.Rejected).Task
	task.Issue, task.Plan.Items = 2, []engine.PlanItem{{ID: "a", Body: must(d.Store.PutBlob(ctx, []byte("Add a type.")))}}
	put(t, d.Store, task)
	if plan := must(d.Get(ctx, control.Ref{Issue: 2})).Plan; len(plan) != 1 || plan[0].Body != "Add a type." {
		t.Errorf("%+v", plan)
	}
}
