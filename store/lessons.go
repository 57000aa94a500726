package store

import (
	"context"
	"database/sql"
	"time"

	"drover/engine"
)

// Lesson is a note from a merged task for the later runs in its repository.
type Lesson struct {
	ID   int64
	Task engine.Key
	At   time.Time
	Text string
}

// KeepLessons remembers a task's lessons, but none that its repository already has.
func (s *Store) KeepLessons(ctx context.Context, task engine.Key, texts ...string) error {
	return s.writer.do(ctx, func(t tx) error {
		for _, text := range texts {
			err := t.exec(`INSERT OR IGNORE INTO lessons (repo, issue, at, text) VALUES (?, ?, ?, ?)`,
				task.RepoID, task.Issue, time.Now().UnixNano(), text)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Lessons returns a repository's lessons, or with zero everyone's, newest first.
func (s *Store) Lessons(ctx context.Context, repo int64) ([]Lesson, error) {
	return all(ctx, s.reader, func(rows *sql.Rows) (l Lesson, err error) {
		var at int64
		err = rows.Scan(&l.ID, &l.Task.RepoID, &l.Task.Issue, &at, &l.Text)
		l.At = time.Unix(0, at).UTC()
		return l, err
	}, `SELECT id, repo, issue, at, text FROM lessons WHERE ?1 IN (0, repo) ORDER BY id DESC`, repo)
}

// RemoveLesson forgets a lesson, or returns ErrNotFound.
func (s *Store) RemoveLesson(ctx context.Context, id int64) error {
	var removed bool
	err := s.writer.do(ctx, func(t tx) (err error) {
		removed, err = t.changed(`DELETE FROM lessons WHERE id = ?`, id)
		return err
	})
	if err == nil && !removed {
		return ErrNotFound
	}
	return err
}
