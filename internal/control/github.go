package control

import (
	"context"
	"slices"
	"strings"

	"drover/engine"
	"drover/internal/github"
)

// GitHub implements Issues as the App.
type GitHub struct {
	App *github.App
	// Serves reports whether the host's configuration covers an owner/repo.
	Serves func(repo string) bool
	// StartLabel returns the label that starts tasks in a repository.
	StartLabel func(context.Context, engine.Repo) (string, error)
}

// Repo implements Issues.
func (g GitHub) Repo(ctx context.Context, name string) (engine.Repo, error) {
	unserved := Errorf(ErrRefused, "%s is not among the repos in drover.yaml", name)
	if !g.Serves(name) {
		return engine.Repo{}, unserved
	}
	installation, err := github.Get[struct{ ID int64 }](ctx, g.App.Client(), "repos/"+name+"/installation")
	if github.Missing(err) {
		return engine.Repo{}, Errorf(ErrNotFound, "the App is not installed on %s, or there is no such repository", name)
	} else if err != nil {
		return engine.Repo{}, err
	}
	repo, err := github.Get[struct {
		ID      int64
		Name    string `json:"full_name"`
		Private bool
		URL     string `json:"html_url"`
	}](ctx, g.App.Installation(installation.ID), "repos/"+name)
	if err == nil && !g.Serves(repo.Name) { // an old name leads to the new one
		err = unserved
	}
	return engine.Repo{ID: repo.ID, Name: repo.Name, Installation: installation.ID, Private: repo.Private, URL: repo.URL}, err
}

// File implements Issues.
func (g GitHub) File(ctx context.Context, repo engine.Repo, title, body string) (int, error) {
	var issue github.Issue
	r := g.App.Repo(repo)
	err := r.Post(ctx, r.Path("/issues"), github.Object{"title": title, "body": body}, &issue)
	return issue.Number, err
}

// Label implements Issues.
func (g GitHub) Label(ctx context.Context, repo engine.Repo, number int) (engine.Labeled, error) {
	r := g.App.Repo(repo)
	issue, err := github.Get[struct {
		github.Issue
		PullRequest *struct{} `json:"pull_request"`
	}](ctx, r.Client, r.Path("/issues/%d", number))
	switch {
	case github.Missing(err), err == nil && issue.Number != number:
		err = Errorf(ErrNotFound, "there is no such issue")
	case err == nil && issue.PullRequest != nil:
		err = Errorf(ErrRefused, "it is a pull request, not an issue")
	case err == nil && issue.State != "open":
		err = Errorf(ErrRefused, "the issue is closed")
	}
	if err != nil {
		return engine.Labeled{}, err
	}
	label, err := g.StartLabel(ctx, repo)
	if err == nil && !slices.ContainsFunc(issue.Labels.Names(), func(has string) bool { return strings.EqualFold(has, label) }) {
		err = r.Post(ctx, r.Path("/issues/%d/labels", number), github.Object{"labels": []string{label}}, nil)
	}
	return engine.Labeled{Label: label, Title: issue.Title, Body: issue.Body}, err
}
