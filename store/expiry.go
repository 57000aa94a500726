package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"drover/engine"
)

// unexpired selects the tasks that have not changed since a time, have nothing
// left to do, and have a history that has not been expired.
const unexpired = ` WHERE t.updated < ? AND t.grp IN (?, ?)
	AND NOT EXISTS (SELECT 1 FROM expiries x WHERE x.repo = t.repo AND x.issue = t.issue AND x.entry = t.entry)
	AND (t.repo, t.issue) NOT IN (SELECT repo, issue FROM effects)`

// Expire removes the history of the tasks that ended before a time: their runs'
// contracts and files, and all of their journal but the last entry. The task
// itself stays, and can still be retried. Each is first passed to release.
func (s *Store) Expire(ctx context.Context, before time.Time, release func(engine.Task) error) error {
	args := []any{before.UnixNano(), int(engine.Done), int(engine.NeedsPerson)}
	keys, err := all(ctx, s.reader, scanKey, `SELECT repo, issue FROM tasks t`+unexpired, args...)
	if err != nil {
		return err
	}
	var failures []error
	for _, key := range keys {
		due := func(ctx context.Context, q querier) (engine.Task, error) {
			task, err := one(ctx, q, scanTask, selectTasks+unexpired+` AND t.repo = ? AND t.issue = ?`, append(args, key.RepoID, key.Issue)...)
			if err == nil && (task.Open() || task.Run != nil) {
				err = ErrNotFound
			}
			return task, err
		}
		task, err := due(ctx, s.reader)
		if err == nil {
			err = release(task)
		}
		if err == nil {
			err = s.writer.do(ctx, func(t tx) error {
				task, err := due(t.ctx, t) // it may have been retried meanwhile
				if err != nil {
					return err
				}
				return t.expire(task)
			})
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil && !errors.Is(err, ErrNotFound) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

func (t tx) expire(task engine.Task) error {
	const ofTask = ` WHERE repo = ?1 AND issue = ?2`
	err := t.exec(`INSERT OR REPLACE INTO expiries SELECT repo, issue, ?3, entry,
			coalesce((SELECT hash FROM journal`+ofTask+` AND seq < entry ORDER BY seq DESC LIMIT 1), '') FROM tasks`+ofTask,
		task.RepoID, task.Issue, time.Now().UnixNano())
	err = errors.Join(err,
		t.exec(`DELETE FROM journal`+ofTask+` AND seq < (SELECT entry FROM tasks`+ofTask+`)`, task.RepoID, task.Issue),
		t.exec(`DELETE FROM files`+ofTask, task.RepoID, task.Issue))
	for _, r := range task.Runs {
		err = errors.Join(err, t.exec(`DELETE FROM runs WHERE id = ?`, r.Run))
	}
	if task.Outcome.Done() { // a retry would need them
		err = errors.Join(err, t.exec(`DELETE FROM memos WHERE name BETWEEN ?1 AND ?1 || '~'`, TaskMemo("", task.Key)))
	}
	return err
}

// Expiry is when a task's history was last removed, and the runs that it had then.
type Expiry struct {
	At   time.Time
	Runs []engine.RunRecord
}

// Expiry returns a task's expiry, which is zero if it has had none.
func (s *Store) Expiry(ctx context.Context, key engine.Key) (Expiry, error) {
	expiry, err := one(ctx, s.reader, func(rows *sql.Rows) (Expiry, error) {
		var (
			at      int64
			version int
			body    sql.RawBytes
		)
		if err := rows.Scan(&at, &version, &body); err != nil {
			return Expiry{}, err
		}
		task, err := decodeTask(version, body)
		return Expiry{time.Unix(0, at).UTC(), task.Runs}, err
	}, `SELECT x.at, j.version, j.task FROM expiries x JOIN journal j ON j.seq = x.entry WHERE x.repo = ? AND x.issue = ?`, key.RepoID, key.Issue)
	if errors.Is(err, ErrNotFound) {
		return expiry, nil
	}
	return expiry, err
}
