package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"drover/engine"
)

// TaskMemo names a memo that expires with a task, once that is done.
func TaskMemo(what string, key engine.Key) string {
	return fmt.Sprintf("task/%d/%d/%s", key.RepoID, key.Issue, what)
}

// Memo decodes a small named value into v, and leaves v alone if there is none.
func (s *Store) Memo(ctx context.Context, name string, v any) error {
	data, err := one(ctx, s.reader, column[[]byte], `SELECT value FROM memos WHERE name = ?`, name)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}

// SetMemo keeps v as JSON under a name. A nil v removes it.
func (s *Store) SetMemo(ctx context.Context, name string, v any) error {
	return s.writer.do(ctx, func(t tx) error { return t.saveMemo(name, v) })
}

func (t tx) saveMemo(name string, v any) error {
	if v == nil {
		return t.exec(`DELETE FROM memos WHERE name = ?`, name)
	}
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return t.exec(`INSERT OR REPLACE INTO memos VALUES (?, ?)`, name, string(data))
}
