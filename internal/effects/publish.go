package effects

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/github"
	"drover/internal/mirror"
	"drover/internal/report"
	"drover/store"
)

// runAgent reads, while the agent works, what publishing its work will need.
// If that fails, publish reads it again.
func (a *attempt) runAgent(ctx context.Context, e engine.RunAgent) (engine.Event, error) {
	var early sync.WaitGroup
	defer early.Wait()
	readCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	if e.Run.Decision == "" {
		early.Go(func() { _, _ = a.mustSign(readCtx, e.Run.ID) })
		early.Go(func() { _, _ = a.GitHub.Bot(readCtx, a.Task.Repo) })
	}
	return a.Agents.Perform(ctx, a.Job)
}

func (a *attempt) mustSign(ctx context.Context, run string) (bool, error) {
	if signed, known := a.signatures.Get(run); known {
		return signed, nil
	}
	base, err := a.repo.Branch(ctx, a.Task.Base)
	if err == nil {
		a.signatures.Add(run, base.Rules.Signed)
	}
	return base.Rules.Signed, err
}

func (a *attempt) publish(ctx context.Context, e engine.Publish) (engine.Event, error) {
	record, err := a.record(e.Run)
	if err != nil {
		return nil, err
	}
	m, err := a.Mirrors.Open(ctx, a.Task.Repo)
	if err != nil {
		return nil, err
	}
	head, err := a.pushable(ctx, m, e.Run, record.Commit)
	if err != nil {
		return nil, err
	}

	expected, own := record.Start, []string(nil)
	if a.Task.PR.Number == 0 { // the branch is new, or holds work whose pull request never opened
		expected = ""
		for _, r := range a.Task.Runs {
			own = append(own, r.Commit)
		}
	}
	if err := m.Push(ctx, a.Task.Branch, head, expected, own...); errors.Is(err, mirror.ErrMoved) {
		return engine.PushRefused{Epoch: a.Task.Epoch}, nil
	} else if err != nil {
		a.signatures.Remove(e.Run) // the rules may be why
		return nil, err
	}
	if pr := a.Task.PR; pr.Number != 0 {
		return engine.Published{Run: e.Run, Number: pr.Number, URL: pr.URL, Title: pr.Title, Head: head}, nil
	}

	title, body := report.PullRequest(a.Task)
	pr, err := a.openPullRequest(ctx, a.Task.Branch, head, title, body)
	if err != nil {
		return nil, err
	}
	err = a.Store.SetMemo(context.WithoutCancel(ctx), store.TaskMemo("pull", a.Task.Key), shown{Digest: store.Digest([]byte(pr.Body))})
	return engine.Published{Run: e.Run, Number: pr.Number, URL: pr.URL, Title: pr.Title, Head: head}, err
}

// openPullRequest opens or adopts the pull request from a branch. It also adopts
// one for the same head that has been closed since, rather than open another.
func (a *attempt) openPullRequest(ctx context.Context, branch, head, title, body string) (github.PullRequest, error) {
	find := func() (github.PullRequest, error) {
		all, err := a.repo.PullRequestsFrom(ctx, branch, "all")
		if i := slices.IndexFunc(all, func(pr github.PullRequest) bool { return pr.State == "open" || pr.Head.SHA == head }); i >= 0 {
			return all[i], nil
		}
		return github.PullRequest{}, err
	}
	if a.Repeat {
		if pr, err := find(); pr.Number != 0 || err != nil {
			return pr, err
		}
	}
	if err := ctx.Err(); err != nil {
		return github.PullRequest{}, err
	}
	// Once sent, the answer is awaited even by a task that was cancelled, so that it knows its pull request.
	var pr github.PullRequest
	request := github.Object{"title": title, "body": body, "head": branch, "base": a.Task.Base}
	err := a.repo.Post(context.WithoutCancel(ctx), a.repo.Path("/pulls"), request, &pr)
	if github.Refused(err, http.StatusUnprocessableEntity) {
		if pr, findErr := find(); pr.Number != 0 || findErr != nil {
			return pr, findErr
		}
	}
	return pr, err
}

// pushable returns a commit, or its signed twin where the base demands signatures.
func (a *attempt) pushable(ctx context.Context, m *mirror.Mirror, run, commit string) (string, error) {
	if signed, err := a.mustSign(ctx, run); err != nil || !signed {
		return commit, err
	}
	return remember(ctx, a, "twin", commit, func() (string, error) { return a.sign(ctx, m, commit) })
}

// sign has GitHub make a commit again, which it then signs as the App. The
// objects get there by a ref that is no branch, so that no CI starts.
func (a *attempt) sign(ctx context.Context, m *mirror.Mirror, commit string) (string, error) {
	original, err := m.Inspect(ctx, commit)
	if err != nil {
		return "", err
	}
	staging := "refs/drover/unsigned/" + commit
	if err := m.Push(ctx, staging, commit, ""); err != nil {
		return "", err
	}
	var created struct {
		SHA          string
		Verification struct {
			Verified bool
			Reason   string
		}
	}
	request := github.Object{"message": original.Message, "tree": original.Tree, "parents": original.Parents}
	if err := a.repo.Post(ctx, a.repo.Path("/git/commits"), request, &created); err != nil {
		return "", err
	}
	if err := errors.Join(m.Ensure(ctx, created.SHA), m.DeleteRef(ctx, staging, commit)); err != nil {
		return "", err
	}
	twin, err := m.Inspect(ctx, created.SHA)
	switch {
	case err != nil:
		return "", err
	case !created.Verification.Verified:
		return "", runner.Final(fmt.Errorf("%s requires signed commits, and GitHub did not sign Drover's: %s", a.Task.Base, created.Verification.Reason))
	case twin.Tree != original.Tree || !slices.Equal(twin.Parents, original.Parents):
		return "", runner.Final(fmt.Errorf("the commit that GitHub signed, %s, differs from the one that was checked, %s", twin.ID, commit))
	}
	return twin.ID, m.Pin(ctx, a.Task.Issue, twin.ID)
}
