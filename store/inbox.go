package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"drover/engine"
)

// Accept puts events into the inbox, all or none. It passes over a delivery
// whose id it has seen, and one that is for nobody.
func (s *Store) Accept(ctx context.Context, deliveries ...engine.Delivery) error {
	deliveries = slices.DeleteFunc(slices.Clone(deliveries), func(d engine.Delivery) bool {
		return d.Issue == 0 && s.commits.excludes(d.Topic)
	})
	if len(deliveries) == 0 {
		return nil
	}
	var reached []engine.Key
	err := s.writer.do(ctx, func(t tx) (err error) {
		reached, err = t.deliver(deliveries)
		return err
	})
	if err == nil {
		s.signals.arrived(reached...)
	}
	return err
}

// deliver returns the tasks that it reached. Deliveries that came from one
// webhook share its id.
func (t tx) deliver(deliveries []engine.Delivery) ([]engine.Key, error) {
	var reached []engine.Key
	fresh := map[string]bool{"": true}
	for _, d := range deliveries {
		if _, known := fresh[d.ID]; !known {
			first, err := t.changed(`INSERT OR IGNORE INTO deliveries VALUES (?, ?)`, d.ID, time.Now().UnixNano())
			if err != nil {
				return nil, err
			}
			fresh[d.ID] = first
		}
		if !fresh[d.ID] {
			continue
		}
		keys, err := t.addressees(d)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			if err := t.post(key, d.Event); err != nil {
				return nil, err
			}
		}
		if err := t.saveRepo(d.Repo); err != nil {
			return nil, err
		}
		reached = append(reached, keys...)
	}
	return reached, nil
}

func (t tx) addressees(d engine.Delivery) (keys []engine.Key, err error) {
	if d.Topic.Name != "" {
		keys, err = all(t.ctx, t, scanKey, `SELECT repo, issue FROM topics WHERE name = ? AND topic_repo = ?`, d.Topic.Name, d.Topic.RepoID)
	}
	if len(keys) == 0 && d.Issue != 0 {
		keys = []engine.Key{{RepoID: d.Repo.ID, Issue: d.Issue}}
	}
	return keys, err
}

// post adds an event to a task's inbox. A hint that replaces another gets a new
// number, so it is not consumed along with the one that the runner has read.
func (t tx) post(key engine.Key, e engine.Event) error {
	kind, body, err := events.encode(e)
	if err != nil {
		return err
	}
	hint, isHint := e.(engine.Hint)
	return t.exec(`INSERT OR REPLACE INTO inbox (repo, issue, hint, kind, event) VALUES (?, ?, ?, ?, ?)`,
		key.RepoID, key.Issue, sql.NullString{String: string(hint.About), Valid: isHint}, kind, body)
}

// Inbox returns a task's waiting events, oldest first.
func (s *Store) Inbox(ctx context.Context, key engine.Key) ([]engine.Mail, error) {
	return all(ctx, s.reader, func(rows *sql.Rows) (m engine.Mail, err error) {
		var kind, body string
		if err := rows.Scan(&m.Seq, &kind, &body); err != nil {
			return m, err
		}
		m.Event, err = events.decode(kind, body)
		return m, err
	}, `SELECT seq, kind, event FROM inbox WHERE repo = ? AND issue = ? ORDER BY seq`, key.RepoID, key.Issue)
}

// Seen reports whether a delivery was accepted.
func (s *Store) Seen(ctx context.Context, id string) (bool, error) {
	_, err := one(ctx, s.reader, column[int], `SELECT 1 FROM deliveries WHERE id = ?`, id)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// ExpireDeliveries forgets the ids of the deliveries accepted before a time.
func (s *Store) ExpireDeliveries(ctx context.Context, before time.Time) error {
	return s.writer.exec(ctx, `DELETE FROM deliveries WHERE at < ?`, before.UnixNano())
}

func scanKey(rows *sql.Rows) (key engine.Key, err error) {
	err = rows.Scan(&key.RepoID, &key.Issue)
	return key, err
}
