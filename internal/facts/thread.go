package facts

import (
	"context"
	"slices"

	"drover/engine"
	"drover/internal/github"
	"drover/internal/taskfile"
)

// Thread returns the comments and images that go with a task's approved text.
// What others wrote counts only as it stood when a writer approved the issue.
func (r *Reader) Thread(ctx context.Context, task engine.Task) (taskfile.Thread, error) {
	body, err := r.Store.Blob(ctx, task.Approval.Body)
	if err != nil {
		return taskfile.Thread{}, err
	}
	self, err := r.GitHub.Identity(ctx)
	if err != nil {
		return taskfile.Thread{}, err
	}
	repo := r.GitHub.Repo(task.Repo)
	comments, err := repo.Comments(github.WithHTML(ctx), task.Issue)
	if err != nil {
		return taskfile.Thread{}, err
	}
	comments = slices.DeleteFunc(comments, func(c github.Comment) bool { return c.User.Login == self.Login() || remark(c.Body) == "" })
	var authors []github.User
	for _, c := range comments {
		authors = append(authors, c.User)
	}
	writers, err := writersAmong(ctx, repo, authors)
	if err != nil {
		return taskfile.Thread{}, err
	}

	var thread taskfile.Thread
	links, rendered := imageLinks(string(body)), ""
	if len(links) > 0 {
		issue, err := repo.Issue(github.WithHTML(ctx), task.Issue)
		if err != nil {
			return taskfile.Thread{}, err
		}
		rendered = issue.HTML
	}
	for _, c := range comments {
		writer := writers[c.User.Login]
		if writer || c.Created.Before(task.Approval.At) && c.Updated.Before(task.Approval.At) {
			thread.Comments = append(thread.Comments, taskfile.Comment{By: c.User.Login, Text: remark(c.Body), Writer: writer})
			links, rendered = append(links, imageLinks(c.Body)...), rendered+c.HTML
		}
	}
	thread.Images = r.images(ctx, links, rendered)
	return thread, ctx.Err()
}
