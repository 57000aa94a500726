package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"drover/engine"
)

const (
	taskColumns = `j.repo, j.issue, j.at, j.version, j.task, r.name, r.installation, r.private, r.url`
	selectTasks = `SELECT ` + taskColumns + ` FROM tasks t CROSS JOIN journal j ON j.seq = t.entry LEFT JOIN repos r ON r.id = t.repo`
)

var errDamaged = errors.New("its row in the store is damaged: restore a backup")

// scanTask gives a task its repository's current address. With errDamaged it
// returns a placeholder that needs a person.
func scanTask(rows *sql.Rows) (engine.Task, error) {
	var (
		key          engine.Key
		at           int64
		version      int
		body         sql.RawBytes
		name, url    sql.NullString
		installation sql.NullInt64
		private      sql.NullBool
	)
	if err := rows.Scan(&key.RepoID, &key.Issue, &at, &version, &body, &name, &installation, &private, &url); err != nil {
		return engine.Task{}, err
	}
	task, err := decodeTask(version, body)
	if err != nil {
		changed := time.Unix(0, at).UTC()
		task = engine.Task{Key: key, Phase: engine.PhaseEnded, Outcome: engine.OutcomeNeedsHuman, Reason: errDamaged.Error(), Created: changed, Updated: changed}
		err = fmt.Errorf("%s#%d: %w (%w)", name.String, key.Issue, errDamaged, err)
	}
	if name.Valid {
		task.Repo = engine.Repo{ID: task.RepoID, Name: name.String, Installation: installation.Int64, Private: private.Bool, URL: url.String}
	}
	return task, err
}

// scanListed lets a damaged task stand in a list, rather than fail it.
func scanListed(rows *sql.Rows) (engine.Task, error) {
	task, err := scanTask(rows)
	if errors.Is(err, errDamaged) {
		err = nil
	}
	return task, err
}

// project makes the task tables reflect a journal entry.
func (t tx) project(task *engine.Task, entry int64) (topicChange, error) {
	_, wake := task.NextTimer()
	err := t.exec(`INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		task.RepoID, task.Issue, entry, int(task.Group()), task.Updated.UnixNano(),
		sql.NullInt64{Int64: wake.UnixNano(), Valid: !wake.IsZero()}, task.Contends(), task.Look != 0)
	if err != nil {
		return topicChange{}, err
	}
	return t.saveTopics(task)
}

// Task returns an issue's task. If there is none, the result has only its key
// and repository, and does not Exist.
func (s *Store) Task(ctx context.Context, key engine.Key) (engine.Task, error) {
	task, err := one(ctx, s.reader, scanTask, selectTasks+` WHERE t.repo = ? AND t.issue = ?`, key.RepoID, key.Issue)
	if !errors.Is(err, ErrNotFound) {
		return task, err
	}
	repo, err := one(ctx, s.reader, scanRepo, selectRepos+` WHERE id = ?`, key.RepoID)
	if errors.Is(err, ErrNotFound) {
		repo, err = engine.Repo{ID: key.RepoID}, nil
	}
	return engine.Task{Key: key, Repo: repo}, err
}

// Filter selects tasks. Its zero value selects all.
type Filter struct {
	Repo   int64
	Issue  int
	Groups []engine.Group
	Since  time.Time // last changed at or after
	// Limit and Offset page Tasks. A zero Limit is none.
	Limit, Offset int
}

func (f Filter) where() (string, []any) {
	clauses, args := []string{"1"}, []any{}
	add := func(applies bool, clause string, values ...any) {
		if applies {
			clauses, args = append(clauses, clause), append(args, values...)
		}
	}
	groups := make([]any, len(f.Groups))
	for i, g := range f.Groups {
		groups[i] = int(g)
	}
	add(f.Repo != 0, "t.repo = ?", f.Repo)
	add(f.Issue != 0, "t.issue = ?", f.Issue)
	add(!f.Since.IsZero(), "t.updated >= ?", f.Since.UnixNano())
	add(len(groups) > 0, "t.grp IN ("+strings.TrimSuffix(strings.Repeat("?,", len(groups)), ",")+")", groups...)
	return " WHERE " + strings.Join(clauses, " AND "), args
}

// EachTask visits tasks by group, the most recently changed first, without
// holding them all in memory. One whose row is damaged is only a placeholder.
func (s *Store) EachTask(ctx context.Context, f Filter, visit func(engine.Task) error) error {
	where, args := f.where()
	if f.Limit == 0 {
		f.Limit = -1
	}
	return each(ctx, s.reader, func(rows *sql.Rows) error {
		task, err := scanListed(rows)
		if err != nil {
			return err
		}
		return visit(task)
	}, selectTasks+where+` ORDER BY t.grp, t.updated DESC LIMIT ? OFFSET ?`, append(args, f.Limit, f.Offset)...)
}

// Tasks lists tasks in the order of EachTask.
func (s *Store) Tasks(ctx context.Context, f Filter) ([]engine.Task, error) {
	var tasks []engine.Task
	err := s.EachTask(ctx, f, func(task engine.Task) error {
		tasks = append(tasks, task)
		return nil
	})
	return tasks, err
}

// Count counts the tasks in each group.
func (s *Store) Count(ctx context.Context, f Filter) (map[engine.Group]int, error) {
	where, args := f.where()
	counts := map[engine.Group]int{}
	err := each(ctx, s.reader, func(rows *sql.Rows) error {
		var group, n int
		err := rows.Scan(&group, &n)
		counts[engine.Group(group)] = n
		return err
	}, `SELECT t.grp, count(*) FROM tasks t`+where+` GROUP BY t.grp`, args...)
	return counts, err
}

// Due returns the tasks with a timer that is due, and when the next of the
// others is, or a zero time.
func (s *Store) Due(ctx context.Context, now time.Time) (due []engine.Key, next time.Time, err error) {
	if due, err = all(ctx, s.reader, scanKey, `SELECT repo, issue FROM tasks WHERE wake <= ?`, now.UnixNano()); err != nil {
		return nil, next, err
	}
	wake, err := one(ctx, s.reader, column[sql.NullInt64], `SELECT min(wake) FROM tasks WHERE wake > ?`, now.UnixNano())
	if wake.Valid {
		next = time.Unix(0, wake.Int64)
	}
	return due, next, err
}
