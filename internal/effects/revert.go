package effects

import (
	"context"
	"errors"
	"slices"
	"time"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/mirror"
	"drover/internal/report"
)

// openRevert answers on the pull request if it cannot, since the task has ended
// and has no other way to say so.
func (a *attempt) openRevert(ctx context.Context, e engine.OpenRevert) (engine.Event, error) {
	number, err := a.revert(ctx, e.By)
	if runner.IsFinal(err) || errors.Is(err, mirror.ErrMoved) {
		refusal := engine.Reply{Text: "Drover cannot revert this merge: " + err.Error()}
		return nil, a.comment(ctx, a.Task.PR.Number, report.Reply(a.Task, refusal))
	}
	return engine.Reverted{Number: number}, err
}

func (a *attempt) revert(ctx context.Context, by string) (int, error) {
	m, err := a.Mirrors.Open(ctx, a.Task.Repo)
	if err != nil {
		return 0, err
	}
	title, body := report.Revert(a.Task, by)
	commit, err := remember(ctx, a, "revert", a.Task.Landing.Commit, func() (string, error) { return a.revertCommit(ctx, m, title) })
	if err != nil {
		return 0, err
	}
	head, err := a.pushable(ctx, m, commit, commit)
	if err != nil {
		return 0, err
	}
	branch := a.Task.Branch + "-revert"
	if err := m.Push(ctx, branch, head, ""); err != nil {
		return 0, err
	}
	pr, err := a.openPullRequest(ctx, branch, head, title, body)
	return pr.Number, err
}

func (a *attempt) revertCommit(ctx context.Context, m *mirror.Mirror, title string) (string, error) {
	author, err := a.Facts.Author(ctx, a.Task.Repo)
	if err != nil {
		return "", err
	}
	onto, err := m.Head(ctx, a.Task.Base)
	if err != nil {
		return "", err
	}
	merge := a.Task.Landing.Commit
	before, err := beforeMerge(ctx, m, merge, a.Task.PR.Head)
	if err != nil {
		return "", err
	}
	return m.Revert(ctx, onto, before, merge, mirror.Message{
		Text: title + "\n\nThis reverts commit " + merge + ".", By: author, At: time.Now(), SignOff: a.Workflow.Policies.SignOff,
	})
}

// beforeMerge returns the base as it was before a merge. A rebase leaves one
// commit for each of the branch's own, which are known by their messages.
func beforeMerge(ctx context.Context, m *mirror.Mirror, merge, head string) (string, error) {
	const mostRebased = 100 // GitHub's limit
	if err := m.Ensure(ctx, merge, head); err != nil {
		return "", err
	}
	landed, err := m.Log(ctx, merge, mostRebased)
	if err != nil {
		return "", err
	}
	branch, err := m.Log(ctx, head, mostRebased)
	if err != nil {
		return "", err
	}
	onBase := func(c mirror.Commit) bool {
		return slices.ContainsFunc(landed, func(l mirror.Commit) bool { return l.ID == c.ID })
	}
	branch = slices.DeleteFunc(branch, func(c mirror.Commit) bool { return len(c.Parents) > 1 || onBase(c) })
	n := 0
	for n < min(len(landed), len(branch)) && landed[n].Message == branch[n].Message {
		n++
	}
	return landed[max(n, 1)-1].ID + "^", nil
}
