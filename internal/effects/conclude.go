package effects

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/github"
	"drover/internal/mirror"
	"drover/internal/report"
)

func (a *attempt) conclude(ctx context.Context) error {
	if a.Task.Landing.Commit == "" {
		return a.closeIssue(ctx)
	}
	return errors.Join(
		a.keepLessons(ctx),
		a.closeIssue(ctx),
		a.deleteBranch(ctx),
	)
}

// keepLessons keeps only what people could read before the merge, and did not strike out.
func (a *attempt) keepLessons(ctx context.Context) error {
	if !slices.ContainsFunc(a.Task.Runs, func(r engine.RunRecord) bool { return r.Lesson != "" }) {
		return nil
	}
	pr, err := a.repo.PullRequest(ctx, a.Task.PR.Number)
	if err != nil {
		return err
	}
	return a.Store.KeepLessons(ctx, a.Task.Key, report.Lessons(a.Task, pr.Body)...)
}

// closeIssue does not count on the pull request's keyword, which works only on
// the default branch and can be turned off.
func (a *attempt) closeIssue(ctx context.Context) error {
	request := github.Object{"state": "closed", "state_reason": "completed"}
	return unlessMissing(a.repo.Do(ctx, http.MethodPatch, a.repo.Path("/issues/%d", a.Task.Issue), request, nil))
}

// deleteBranch leaves a branch that has gained a commit, or that a rule protects.
func (a *attempt) deleteBranch(ctx context.Context) error {
	m, err := a.Mirrors.Open(ctx, a.Task.Repo)
	if err != nil {
		return err
	}
	if err := m.DeleteRef(ctx, a.Task.Branch, a.Task.PR.Head); !errors.Is(err, mirror.ErrMoved) && !runner.IsFinal(err) {
		return err
	}
	return nil
}
