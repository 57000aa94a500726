package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"drover/engine"
)

// Commit stores a task's steps in one transaction, and returns their effects with ids.
func (s *Store) Commit(ctx context.Context, c engine.Commit) ([]engine.Pending, error) {
	entries, err := encodeEntries(c.Entries) // before the one writer is taken
	if err != nil {
		return nil, err
	}
	var (
		pending []engine.Pending
		topics  topicChange
		reached []engine.Key
	)
	err = s.writer.do(ctx, func(t tx) (err error) {
		for _, seq := range c.Consumed {
			if err := t.exec(`DELETE FROM inbox WHERE seq = ?`, seq); err != nil {
				return err
			}
		}
		if len(entries) > 0 {
			if topics, err = t.record(entries, &c.Entries[len(entries)-1].Task); err != nil {
				return err
			}
		}
		for name, value := range c.Memos {
			if err := t.saveMemo(name, value); err != nil {
				return err
			}
		}
		if pending, err = t.addEffects(c.Effects); err != nil {
			return err
		}
		reached, err = t.deliver(c.Deliveries)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.commits.add(topics.added, 1)
	s.commits.add(topics.removed, -1)
	s.signals.arrived(reached...)
	s.signals.changed()
	return pending, nil
}

func (t tx) record(entries []storedEntry, task *engine.Task) (topicChange, error) {
	seq, err := t.appendJournal(task.Key, entries)
	if err != nil {
		return topicChange{}, err
	}
	if err := t.exec(`INSERT OR REPLACE INTO unshown VALUES (?, ?, ?)`, task.RepoID, task.Issue, seq); err != nil {
		return topicChange{}, err
	}
	return t.project(task, seq)
}

func (t tx) addEffects(list []engine.Pending) ([]engine.Pending, error) {
	added := make([]engine.Pending, len(list))
	for i, p := range list {
		kind, body, err := effects.encode(p.Effect)
		if err != nil {
			return nil, err
		}
		p.ID, err = t.insert(`INSERT INTO effects (repo, issue, epoch, kind, effect) VALUES (?, ?, ?, ?, ?)`,
			p.Key.RepoID, p.Key.Issue, p.Epoch, kind, body)
		if err != nil {
			return nil, err
		}
		added[i] = p
	}
	return added, nil
}

// Complete removes an effect and puts its result, if any, into the inbox.
func (s *Store) Complete(ctx context.Context, p engine.Pending, result engine.Event) error {
	err := s.writer.do(ctx, func(t tx) error {
		if err := t.exec(`DELETE FROM effects WHERE id = ?`, p.ID); err != nil || result == nil {
			return err
		}
		return t.post(p.Key, result)
	})
	if err == nil && result != nil {
		s.signals.arrived(p.Key)
	}
	return err
}

// Show calls show with the task if its comment may be behind, and records that
// it has caught up, unless the task changed again meanwhile.
func (s *Store) Show(ctx context.Context, key engine.Key, show func(engine.Task) error) error {
	entry, err := one(ctx, s.reader, column[int64], `SELECT entry FROM unshown WHERE repo = ? AND issue = ?`, key.RepoID, key.Issue)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	task, err := s.Task(ctx, key)
	if err != nil {
		return err
	}
	if err := show(task); err != nil {
		return err
	}
	return s.writer.exec(ctx, `DELETE FROM unshown WHERE repo = ? AND issue = ? AND entry = ?`, key.RepoID, key.Issue, entry)
}

// Backlog returns the work that is unfinished.
func (s *Store) Backlog(ctx context.Context) (b engine.Backlog, err error) {
	if b.Busy, err = all(ctx, s.reader, scanKey, `SELECT repo, issue FROM inbox UNION SELECT repo, issue FROM tasks WHERE looks`); err != nil {
		return b, err
	}
	if b.Unshown, err = all(ctx, s.reader, scanKey, `SELECT repo, issue FROM unshown`); err != nil {
		return b, err
	}
	if err = each(ctx, s.reader, salvage(scanTask, &b.Contenders, &b.Unreadable), selectTasks+` WHERE t.contends`); err != nil {
		return b, err
	}
	err = each(ctx, s.reader, salvage(scanPending, &b.Effects, &b.Unreadable), `SELECT id, repo, issue, epoch, kind, effect FROM effects ORDER BY id`)
	return b, err
}

// salvage collects the rows that can be read, so that one damaged task does not stop the others.
func salvage[T any](scan func(*sql.Rows) (T, error), values *[]T, failures *[]error) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		if v, err := scan(rows); err != nil {
			*failures = append(*failures, err)
		} else {
			*values = append(*values, v)
		}
		return nil
	}
}

func scanPending(rows *sql.Rows) (p engine.Pending, err error) {
	var kind, body string
	if err := rows.Scan(&p.ID, &p.Key.RepoID, &p.Key.Issue, &p.Epoch, &kind, &body); err != nil {
		return p, err
	}
	if p.Effect, err = effects.decode(kind, body); err != nil {
		return p, fmt.Errorf("an effect of issue %d in repository %d: %w", p.Key.Issue, p.Key.RepoID, err)
	}
	return p, nil
}
