package effects

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"drover/engine"
	"drover/internal/github"
	"drover/internal/report"
	"drover/store"
)

// findOwn returns the first of Drover's comments that starts with a marker, or
// zero. Anyone can write the marker, so the author decides.
func (p *Performer) findOwn(ctx context.Context, comments []github.Comment, marker string) (int64, error) {
	self, err := p.GitHub.Identity(ctx)
	for _, c := range comments {
		if c.User.Login == self.Login() && strings.HasPrefix(c.Body, marker) {
			return c.ID, err
		}
	}
	return 0, err
}

// comment posts on an issue or a pull request, once.
func (a *attempt) comment(ctx context.Context, thread int, body string) error {
	return a.postOnce(ctx, a.repo.Path("/issues/%d/comments", thread), 0, body,
		func() ([]github.Comment, error) { return a.repo.Comments(ctx, thread) })
}

// postOnce marks a post with its job, and with part where a job makes several.
// A thread that is gone needs no answer.
func (a *attempt) postOnce(ctx context.Context, path string, part int64, body string, existing func() ([]github.Comment, error)) error {
	marker := report.Mark(fmt.Sprintf("%d-%d", a.ID, part))
	if a.Repeat {
		comments, err := existing()
		if err != nil {
			return unlessMissing(err)
		}
		if id, err := a.findOwn(ctx, comments, marker); id != 0 || err != nil {
			return err
		}
	}
	return unlessMissing(a.repo.Post(ctx, path, github.Object{"body": marker + "\n" + body}, nil))
}

func unlessMissing(err error) error {
	if github.Missing(err) {
		return nil
	}
	return err
}

// react needs no look: GitHub keeps one reaction of a kind for each account.
func (a *attempt) react(ctx context.Context, e engine.React) error {
	if e.Source.Comment == 0 {
		return nil
	}
	kind, content := "issues", "confused"
	if e.Source.Inline {
		kind = "pulls"
	}
	if e.Obeyed {
		content = "+1"
	}
	path := a.repo.Path("/%s/comments/%d/reactions", kind, e.Source.Comment)
	return unlessMissing(a.repo.Post(github.WithPriority(ctx, github.Cosmetic), path, github.Object{"content": content}, nil))
}

func (a *attempt) reply(ctx context.Context, e engine.Reply) error {
	return a.comment(ctx, cmp.Or(e.Source.Thread, a.Task.Issue), report.Reply(a.Task, e))
}

// answerFeedback answers each inline thread in place, and the reviews' own texts in one comment.
func (a *attempt) answerFeedback(ctx context.Context, e engine.AnswerFeedback) error {
	record, err := a.record(e.Run)
	if err != nil {
		return err
	}
	threads := map[int64][]engine.Feedback{}
	for _, f := range e.Feedback {
		threads[f.Thread] = append(threads[f.Thread], f)
	}
	number := a.Task.PR.Number
	inline := sync.OnceValues(func() ([]github.Comment, error) { return a.repo.InlineComments(ctx, number) })
	for _, thread := range slices.Sorted(maps.Keys(threads)) {
		body := report.FeedbackAnswer(a.Task, record, threads[thread]...)
		if thread == 0 {
			err = a.comment(ctx, number, body)
		} else {
			err = a.postOnce(ctx, a.repo.Path("/pulls/%d/comments/%d/replies", number, thread), thread, body, inline)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// alert tells the notifier first, since GitHub itself may be the trouble.
func (a *attempt) alert(ctx context.Context, e engine.Alert) error {
	if a.Notifier != nil {
		var told int64
		memo := store.TaskMemo("alert", a.Task.Key)
		if err := a.Store.Memo(ctx, memo, &told); err != nil {
			return err
		}
		if told < a.ID {
			a.Notifier.Notify(a.Task, e)
			if err := a.Store.SetMemo(ctx, memo, a.ID); err != nil {
				return err
			}
		}
	}
	thread := a.Task.Issue
	if e.Kind == engine.AlertBaseRed {
		thread = a.Task.PR.Number
	}
	return a.comment(ctx, thread, report.Alert(a.Task, e))
}

func (a *attempt) restoreLabel(ctx context.Context) (engine.Event, error) {
	err := a.repo.Post(ctx, a.repo.Path("/issues/%d/labels", a.Task.Issue), github.Object{"labels": []string{a.Task.Label}}, nil)
	return engine.Hint{About: engine.AboutIssue}, unlessMissing(err)
}
