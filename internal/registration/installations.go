package registration

import (
	"context"
	"time"

	"drover/engine"
	"drover/internal/github"
)

// Installation is the App on one account, with what that account has granted.
type Installation struct {
	ID          int64
	Account     github.User
	URL         string `json:"html_url"` // its settings
	Permissions map[string]string
	Events      []string
	Suspended   time.Time `json:"suspended_at"`
}

// Installations lists where the App is installed.
func Installations(ctx context.Context, app *github.App) ([]Installation, error) {
	return github.List[Installation](ctx, app.Client(), "app/installations")
}

// Repos lists the repositories that the App can work on and that serves accepts.
func Repos(ctx context.Context, app *github.App, serves func(name string) bool) ([]engine.Repo, error) {
	type repository struct {
		ID                int64
		Name              string `json:"full_name"`
		URL               string `json:"html_url"`
		Private, Archived bool
	}
	installations, err := Installations(ctx, app)
	if err != nil {
		return nil, err
	}
	var repos []engine.Repo
	for _, in := range installations {
		if !in.Suspended.IsZero() {
			continue
		}
		listed, err := github.ListIn(ctx, app.Installation(in.ID), "installation/repositories",
			func(page struct{ Repositories []repository }) []repository { return page.Repositories })
		if err != nil {
			return nil, err
		}
		for _, r := range listed {
			if !r.Archived && serves(r.Name) {
				repos = append(repos, engine.Repo{ID: r.ID, Name: r.Name, Installation: in.ID, Private: r.Private, URL: r.URL})
			}
		}
	}
	return repos, nil
}

// InstallURL is the page on which a person installs the App or adds repositories to it.
func InstallURL(self github.Identity) string { return self.URL + "/installations/new" }
