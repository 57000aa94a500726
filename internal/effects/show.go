package effects

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/github"
	"drover/internal/report"
	"drover/store"
)

// shown remembers what was last written to a comment or a pull request.
type shown struct {
	ID     int64
	Digest string
}

// Show implements runner.Performer. It writes only what has changed.
func (p *Performer) Show(ctx context.Context, task engine.Task, wf *workflow.Workflow) error {
	if !task.Exists() {
		return nil
	}
	if p.Sidebar != nil && task.Kept {
		// A terminal that is down must not make GitHub's views be written again.
		if err := p.Sidebar.Show(ctx, task.Name(), report.Headline(task)); err != nil {
			p.Log.Debug("the sidebar was not updated", "task", task.Name(), "err", err)
		}
	}
	ctx = github.WithPriority(ctx, github.Cosmetic)
	return errors.Join(p.showComment(ctx, task, wf), p.showPullRequest(ctx, task))
}

// rewrite calls write, with the id that it returned last time, unless body is what it wrote then.
func (p *Performer) rewrite(ctx context.Context, memo, body string, write func(id int64) (int64, error)) error {
	var last shown
	digest := store.Digest([]byte(body))
	if err := p.Store.Memo(ctx, memo, &last); err != nil || last.Digest == digest {
		return err
	}
	id, err := write(last.ID)
	if err != nil {
		// The write may have happened, so not even the last text is known to be there.
		return errors.Join(err, p.Store.SetMemo(context.WithoutCancel(ctx), memo, shown{ID: last.ID}))
	}
	return p.Store.SetMemo(context.WithoutCancel(ctx), memo, shown{id, digest})
}

func (p *Performer) showComment(ctx context.Context, task engine.Task, wf *workflow.Workflow) error {
	proposal, err := p.proposedTexts(ctx, task.Plan)
	if err != nil {
		return err
	}
	repo, body := p.GitHub.Repo(task.Repo), report.Comment(task, wf, p.Config.Budget, proposal...)
	edit := func(id int64) error {
		return repo.Do(ctx, http.MethodPatch, repo.Path("/issues/comments/%d", id), github.Object{"body": body}, nil)
	}
	version := body + strconv.Itoa(task.Redraws)
	return p.rewrite(ctx, store.TaskMemo("comment", task.Key), version, func(id int64) (int64, error) {
		if id != 0 {
			if err := edit(id); !github.Missing(err) {
				return id, err
			}
		}
		comments, err := repo.Comments(ctx, task.Issue)
		if err != nil {
			return 0, unlessMissing(err)
		}
		if id, err = p.findOwn(ctx, comments, report.Marker); err != nil {
			return 0, err
		} else if id != 0 {
			return id, edit(id)
		}
		var created github.Comment
		err = repo.Post(ctx, repo.Path("/issues/%d/comments", task.Issue), github.Object{"body": body}, &created)
		return created.ID, err
	})
}

// proposedTexts returns the texts that accepting a plan would approve.
func (p *Performer) proposedTexts(ctx context.Context, plan engine.Plan) (texts []string, _ error) {
	if plan.AcceptedBy != "" {
		return nil, nil
	}
	for _, item := range plan.Items {
		text, err := p.Store.Blob(ctx, item.Body)
		if err != nil {
			return nil, err
		}
		texts = append(texts, string(text))
	}
	return texts, nil
}

func (p *Performer) showPullRequest(ctx context.Context, task engine.Task) error {
	if !task.Open() || task.PR.Number == 0 || task.PR.Closed {
		return nil
	}
	repo := p.GitHub.Repo(task.Repo)
	_, body := report.PullRequest(task)
	return p.rewrite(ctx, store.TaskMemo("pull", task.Key), body, func(int64) (int64, error) {
		return 0, repo.Do(ctx, http.MethodPatch, repo.Path("/pulls/%d", task.PR.Number), github.Object{"body": body}, nil)
	})
}
