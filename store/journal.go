package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"drover/engine"
)

// entryVersion is the form of the JSON in the journal. A release that changes
// that form raises it, and upgrades older entries in decodeTask.
const entryVersion = 1

// storedEntry is a journal entry as the table holds it.
type storedEntry struct {
	at                int64
	version           int
	kind, event, task string
}

// hash chains an entry to the task's one before it.
func (e storedEntry) hash(previous string) string {
	return Digest(fmt.Appendf(nil, "%s\n%d\n%d\n%s\n%s\n%s", previous, e.at, e.version, e.kind, e.event, e.task))
}

func encodeEntries(entries []engine.Entry) ([]storedEntry, error) {
	stored := make([]storedEntry, len(entries))
	for i, e := range entries {
		kind, event, err := events.encode(e.Event)
		if err != nil {
			return nil, err
		}
		task, err := json.Marshal(e.Task)
		if err != nil {
			return nil, err
		}
		stored[i] = storedEntry{e.At.UnixNano(), entryVersion, kind, event, string(task)}
	}
	return stored, nil
}

func decodeTask(version int, body []byte) (task engine.Task, err error) {
	if version != entryVersion {
		return task, fmt.Errorf("journal entry of unknown version %d", version)
	}
	err = json.Unmarshal(body, &task)
	return task, err
}

// appendJournal returns the number of the last entry.
func (t tx) appendJournal(key engine.Key, entries []storedEntry) (seq int64, err error) {
	hash, err := one(t.ctx, t, column[string], `SELECT hash FROM journal WHERE repo = ? AND issue = ? ORDER BY seq DESC LIMIT 1`, key.RepoID, key.Issue)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return 0, err
	}
	for _, e := range entries {
		hash = e.hash(hash)
		seq, err = t.insert(`INSERT INTO journal (repo, issue, at, version, kind, event, hash, task) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			key.RepoID, key.Issue, e.at, e.version, e.kind, e.event, hash, e.task)
		if err != nil {
			return 0, err
		}
	}
	return seq, nil
}

func (s *Store) eachEntry(ctx context.Context, key engine.Key, visit func(e storedEntry, hash string) error) error {
	return each(ctx, s.reader, func(rows *sql.Rows) error {
		var (
			e    storedEntry
			hash string
		)
		if err := rows.Scan(&e.at, &e.version, &e.kind, &e.event, &e.task, &hash); err != nil {
			return err
		}
		return visit(e, hash)
	}, `SELECT at, version, kind, event, task, hash FROM journal WHERE repo = ? AND issue = ? ORDER BY seq`, key.RepoID, key.Issue)
}

// Journal returns every event that changed a task, oldest first.
func (s *Store) Journal(ctx context.Context, key engine.Key) ([]engine.Entry, error) {
	var entries []engine.Entry
	err := s.eachEntry(ctx, key, func(e storedEntry, _ string) error {
		event, eventErr := events.decode(e.kind, e.event)
		task, taskErr := decodeTask(e.version, []byte(e.task))
		entries = append(entries, engine.Entry{At: time.Unix(0, e.at).UTC(), Event: event, Task: task})
		return errors.Join(eventErr, taskErr)
	})
	return entries, err
}

// VerifyJournal follows a task's hash chain, and names the first entry that breaks it.
func (s *Store) VerifyJournal(ctx context.Context, key engine.Key) error {
	previous, err := one(ctx, s.reader, column[string], `SELECT previous FROM expiries WHERE repo = ? AND issue = ?`, key.RepoID, key.Issue)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	n := 0
	err = s.eachEntry(ctx, key, func(e storedEntry, hash string) error {
		if n++; e.hash(previous) != hash {
			return fmt.Errorf("journal entry %d (%s) was altered, or one before it was removed", n, e.kind)
		}
		previous = hash
		return nil
	})
	if err != nil {
		return err
	}
	// A chain without its last links is still a chain, but the task names the last.
	lost, err := all(ctx, s.reader, column[int], `SELECT 1 FROM tasks t WHERE repo = ? AND issue = ?
		AND NOT EXISTS (SELECT 1 FROM journal WHERE seq = t.entry AND repo = t.repo AND issue = t.issue)`, key.RepoID, key.Issue)
	if len(lost) > 0 {
		return fmt.Errorf("the journal ends after %d entries, and later ones were removed", n)
	}
	return err
}

// Rebuild recreates the task tables from the journal and returns the number of
// tasks. No runner may be using the store.
func (s *Store) Rebuild(ctx context.Context) (n int, err error) {
	err = s.writer.do(ctx, func(t tx) error {
		if err := t.exec(`DELETE FROM tasks; DELETE FROM topics`); err != nil {
			return err
		}
		last, err := all(t.ctx, t, column[int64], `SELECT max(seq) FROM journal GROUP BY repo, issue`)
		if err != nil {
			return err
		}
		n = len(last)
		for _, seq := range last {
			task, err := one(t.ctx, t, scanTask, `SELECT `+taskColumns+` FROM journal j LEFT JOIN repos r ON r.id = j.repo WHERE j.seq = ?`, seq)
			if err != nil {
				return fmt.Errorf("journal entry %d: %w", seq, err)
			}
			if _, err := t.project(&task, seq); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return n, s.loadCommitFilter(ctx)
}
