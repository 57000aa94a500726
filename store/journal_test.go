package store

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"drover/engine"
)

func TestJournalKeepsEveryStep(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	want := []engine.Entry{
		{At: epoch, Event: engine.Labeled{By: "ada"}, Task: waiting(1, "a")},
		{At: epoch.Add(time.Nanosecond), Event: checksHint, Task: waiting(1, "b")},
	}
	must(s.Commit(ctx, engine.Commit{Key: key(1), Entries: want}))
	save(t, s, waiting(2, "c"))
	equal(t, "journal", must(s.Journal(ctx, key(1))), want)
	equal(t, "task", must(s.Task(ctx, key(1))), want[1].Task)
}

func TestTamperingBreaksTheChain(t *testing.T) {
	for tamper, want := range map[string]string{
		`UPDATE journal SET task = replace(task, '"b"', '"x"') WHERE seq = 2`: "entry 2",
		`UPDATE journal SET event = '{"a":1}' WHERE seq = 2`:                  "entry 2",
		`UPDATE journal SET kind = 'Merged' WHERE seq = 1`:                    "entry 1",
		`UPDATE journal SET at = at + 1 WHERE seq = 3`:                        "entry 3",
		`UPDATE journal SET seq = 9 WHERE seq = 2`:                            "entry 2",
		`DELETE FROM journal WHERE seq = 1`:                                   "entry 1",
		`DELETE FROM journal WHERE seq = 2`:                                   "entry 2",
		`DELETE FROM journal WHERE seq = 3`:                                   "ends",
		`DELETE FROM journal WHERE issue = 1`:                                 "ends",
	} {
		s, ctx := newStore(t), t.Context()
		save(t, s, waiting(1, "a"), waiting(1, "b"), waiting(1, "c"), waiting(2, "d"))
		check(s.VerifyJournal(ctx, key(1)))
		check(s.writer.exec(ctx, tamper))
		if err := s.VerifyJournal(ctx, key(1)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", tamper, err, want)
		}
		equal(t, "another task's journal", s.VerifyJournal(ctx, key(2)), nil)
	}
}

func dump(t *testing.T, s *Store, table string) []string {
	return must(all(t.Context(), s.reader, func(rows *sql.Rows) (string, error) {
		values := make([]any, len(must(rows.Columns())))
		targets := make([]any, len(values))
		for i := range values {
			targets[i] = &values[i]
		}
		err := rows.Scan(targets...)
		return fmt.Sprint(values), err
	}, `SELECT * FROM `+table))
}

func TestRebuildComesOutEqual(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	random := rand.New(rand.NewPCG(1, 2))
	phases := []engine.Phase{engine.PhaseQueued, engine.PhaseWaiting, engine.PhaseReady, engine.PhaseEnded}
	for range 150 {
		task := waiting(1+random.IntN(20), fmt.Sprint(random.IntN(5)))
		task.Phase, task.Unpushed = phases[random.IntN(len(phases))], fmt.Sprint(random.IntN(5))
		task.Look = engine.Depth(random.IntN(2))
		for range random.IntN(3) {
			task.Blockers = append(task.Blockers, engine.Related{Key: key(random.IntN(2))})
			task.Timers = map[engine.Timer]time.Time{engine.TimerRecheck: epoch.Add(time.Duration(random.Int64N(1e12)))}
		}
		save(t, s, task)
	}
	tasks, topics, listeners := dump(t, s, "tasks"), dump(t, s, "topics"), s.commits.listeners

	check(s.writer.exec(ctx, `DELETE FROM tasks WHERE issue < 9; UPDATE tasks SET grp = 9; UPDATE topics SET topic_repo = 9`))
	equal(t, "count", must(s.Rebuild(ctx)), len(tasks))
	equal(t, "tasks", dump(t, s, "tasks"), tasks)
	equal(t, "topics", dump(t, s, "topics"), topics)
	equal(t, "commit filter", s.commits.listeners, listeners)
}

func TestRebuildChangesNothingIfAnEntryIsUnreadable(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	save(t, s, waiting(1, "a"), waiting(2, "b"))
	before := dump(t, s, "tasks")
	check(s.writer.exec(ctx, `UPDATE journal SET version = 99 WHERE issue = 2`))
	if _, err := s.Rebuild(ctx); err == nil || !strings.Contains(err.Error(), "entry 2") {
		t.Errorf("got %v", err)
	}
	equal(t, "tasks", dump(t, s, "tasks"), before)
}
