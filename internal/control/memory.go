package control

import (
	"context"
	"errors"
	"time"

	"drover/store"
)

// Note is a lesson that later runs in its repository are given.
type Note struct {
	ID   int64     `json:"id"`
	Task string    `json:"task"` // the one that taught it
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// Memory lists the notes of one repository, or with "" of all, newest first.
func (c *Control) Memory(ctx context.Context, repo string) ([]Note, error) {
	id, err := c.repoID(ctx, repo)
	if err != nil {
		return nil, err
	}
	lessons, err := c.Store.Lessons(ctx, id)
	if err != nil {
		return nil, err
	}
	repos, err := c.Store.Repos(ctx)
	names := map[int64]string{}
	for _, r := range repos {
		names[r.ID] = r.Name
	}
	notes := make([]Note, len(lessons))
	for i, l := range lessons {
		notes[i] = Note{l.ID, Ref{names[l.Task.RepoID], l.Task.Issue}.String(), l.At, l.Text}
	}
	return notes, err
}

// Forget removes a note.
func (c *Control) Forget(ctx context.Context, id int64) error {
	err := c.Store.RemoveLesson(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return Errorf(ErrNotFound, "there is no note %d", id)
	}
	return err
}
