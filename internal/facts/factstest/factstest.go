// Package factstest sets up a real Reader, store and mirror against the GitHub stand-in.
package factstest

import (
	"context"
	"os"
	"testing"
	"time"

	"drover/engine"
	"drover/internal/config"
	"drover/internal/facts"
	"drover/internal/github"
	"drover/internal/githubtest"
	"drover/internal/githubtest/contract"
	"drover/internal/mirror"
	"drover/internal/routing"
	"drover/store"
	"drover/workflows"
)

// World is the repository acme/widgets, where alice and bob can write, and a Drover that is installed on it.
type World struct {
	*facts.Reader
	Server       *githubtest.Server
	Repo         *githubtest.Repo
	App          *githubtest.App
	Installation *githubtest.Installation
	Address      engine.Repo

	t *testing.T
}

// New returns a World whose repository starts with files. Where GitHub's OpenAPI
// description is at hand, the test's calls must also agree with it.
func New(t *testing.T, files githubtest.Files) *World {
	t.Helper()
	w := &World{Server: githubtest.New(t), t: t}
	t.Cleanup(func() {
		if calls := w.Server.Calls(); len(calls) > 0 && os.Getenv(contract.Variable) != "" {
			w.Must(contract.Validate(context.Background(), calls))
		}
	})
	w.Repo = w.Server.CreateRepo("acme/widgets", githubtest.RepoOptions{
		Files: files, Writers: []string{"alice", "bob"}, Settings: githubtest.Settings{UnknownReads: -1},
	})
	w.App = w.Server.CreateApp(githubtest.AppOptions{})
	w.Installation = w.App.Install("acme")
	w.Address = engine.Repo{ID: w.Repo.ID, Name: w.Repo.Name(), Installation: w.Installation.ID}

	app, err := github.New(github.Options{AppID: w.App.ID, Key: w.App.PrivateKey, APIURL: w.Server.APIURL})
	w.Must(err)
	cfg := config.Defaults(config.Home(t.TempDir()))
	db, err := store.Open(t.Context(), cfg.Home.Store())
	w.Must(err)
	t.Cleanup(func() { w.Must(db.Close()) })
	w.Reader = facts.New(facts.Options{
		GitHub: app, Store: db, Mirrors: mirror.NewSet(cfg.Home, facts.Access(app)), Config: cfg, Router: routing.New(cfg, true),
	})
	return w
}

// Must stops the test at an error.
func (w *World) Must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// Task returns the task of an issue that alice has just labelled.
func (w *World) Task(issue *githubtest.Issue) engine.Task {
	w.t.Helper()
	state := issue.State()
	body, err := w.Store.PutBlob(w.t.Context(), []byte(state.Body))
	w.Must(err)
	return engine.Task{
		Key: engine.Key{RepoID: w.Repo.ID, Issue: issue.Number}, Repo: w.Address, Label: w.Config.Label,
		Approval: engine.Approval{By: "alice", At: time.Now(), Title: state.Title, Body: body},
		State:    workflows.Default().EntryState, Phase: engine.PhaseQueued, Edge: -1, Branch: "agent/fix", Base: "main",
	}
}

// TaskWithPull returns a task that waits with a pull request, which adds fix.txt.
func (w *World) TaskWithPull() (engine.Task, *githubtest.Pull) {
	w.t.Helper()
	task := w.Task(w.Repo.OpenIssue("alice", "It leaks", "Steps", w.Config.Label))
	head := w.Repo.Push(w.App.Login(), task.Branch, "Fix the leak", githubtest.Files{"fix.txt": "fixed\n"})
	pull := w.Repo.OpenPull(w.App.Login(), task.Branch, "Fix the leak", "")
	task.Phase, task.PR = engine.PhaseWaiting, engine.PR{Number: pull.Number, Title: "Fix the leak", Head: head}
	task.Runs = []engine.RunRecord{{RunResult: engine.RunResult{Run: "first", Status: engine.RunFinished, Commit: head, Summary: "Done."}}}
	return task, pull
}
