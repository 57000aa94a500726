// Package facts reads from GitHub and the mirrors what the engine decides on.
// Reads that do not depend on each other run side by side, and an answer is
// whole or an error: a call that failed never becomes a fact.
package facts

import (
	"context"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"drover/engine"
	"drover/engine/runner"
	"drover/handlers"
	"drover/internal/config"
	"drover/internal/github"
	"drover/internal/mirror"
	"drover/internal/routing"
	"drover/internal/text"
	"drover/store"
)

// parallelReads bounds the calls of one fan-out.
const parallelReads = 8

// Options are what a Reader reads from.
type Options struct {
	GitHub  *github.App
	Store   *store.Store
	Mirrors *mirror.Set
	Config  config.Config
	Router  *routing.Router
}

// Reader reads facts for the runner, and the material of task files. It is safe
// for concurrent use.
type Reader struct {
	Options
	policies *lru.Cache[revision, Policy]
}

var _ runner.Reader = (*Reader)(nil)

// New returns a Reader.
func New(o Options) *Reader {
	policies, _ := lru.New[revision, Policy](cachedPolicies)
	return &Reader{Options: o, policies: policies}
}

// Access gives mirrors their remotes and tokens.
func Access(app *github.App) mirror.Access {
	return func(ctx context.Context, repo engine.Repo) (remote mirror.Remote, err error) {
		if remote.URL, err = app.Repo(repo).CloneURL(ctx); err == nil {
			remote.Token, err = app.Token(ctx, repo)
		}
		return remote, err
	}
}

// Writer implements runner.Reader. It is urgent, since a cancel waits for it.
func (r *Reader) Writer(ctx context.Context, repo engine.Repo, login string) (bool, error) {
	if strings.HasSuffix(login, "[bot]") { // an App is never a collaborator
		return false, nil
	}
	return r.GitHub.Repo(repo).Writer(github.WithPriority(ctx, github.Urgent), login)
}

// OwnCheckRequired implements runner.Reader.
func (r *Reader) OwnCheckRequired(ctx context.Context, repo engine.Repo, branch string) (bool, error) {
	base, err := r.GitHub.Repo(repo).Branch(ctx, branch)
	if github.Missing(err) {
		return false, nil
	}
	return base.Rules.OwnCheck, err
}

// Author returns who Drover's commits are by.
func (r *Reader) Author(ctx context.Context, repo engine.Repo) (mirror.Identity, error) {
	bot, err := r.GitHub.Bot(ctx, repo)
	return mirror.Identity{Name: bot.Login, Email: bot.Email}, err
}

// remark returns what people saw of a comment, or "" if it is a command, which
// takes its own path.
func remark(body string) string {
	if _, command := handlers.ParseCommand(body); command {
		return ""
	}
	return strings.TrimSpace(text.Visible(body))
}
