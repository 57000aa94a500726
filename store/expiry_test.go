package store

import (
	"fmt"
	"testing"
	"time"

	"drover/engine"
)

func TestExpiryLeavesOnlyTheTask(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	count := func(table string) int { return must(one(ctx, s.reader, column[int], `SELECT count(*) FROM `+table)) }
	live := func(issue int, outcome engine.Outcome) engine.Task {
		task, run := waiting(issue, "a"), fmt.Sprint("run-", issue)
		save(t, s, task, task)
		check(s.PutContract(ctx, run, []byte("{}")))
		check(s.PutFiles(ctx, task.Key, map[string][]byte{Digest([]byte("shared")): []byte("shared")}))
		check(s.SetMemo(ctx, TaskMemo("comment", task.Key), 7))
		task.Runs = []engine.RunRecord{{RunResult: engine.RunResult{Run: run}}}
		if task.Outcome = outcome; outcome != "" {
			task.Phase = engine.PhaseEnded
		}
		save(t, s, task)
		return task
	}
	merged, cancelled, open, retried := live(1, engine.OutcomeMerged), live(2, engine.OutcomeCancelled), live(10, ""), live(3, engine.OutcomeNeedsHuman)
	released := 0
	expire := func() {
		check(s.Expire(ctx, time.Now(), func(task engine.Task) error {
			if released++; task.Key == retried.Key {
				save(t, s, waiting(3, "b"))
			}
			return nil
		}))
	}
	expire()
	expire()
	equal(t, "tasks released", released, 3)
	equal(t, "journal, runs, files and memos", []int{count("journal"), count("runs"), count("files"), count("memos")}, []int{1 + 1 + 3 + 4, 2, 2, 3})
	equal(t, "the open task's file", string(must(s.File(ctx, open.Key, Digest([]byte("shared"))))), "shared")
	equal(t, "expired runs", must(s.Expiry(ctx, merged.Key)).Runs, merged.Runs)
	equal(t, "the expiry of a task that was retried just in time", must(s.Expiry(ctx, retried.Key)), Expiry{})
	equal(t, "tasks rebuilt", must(s.Rebuild(ctx)), 4)
	equal(t, "the merged task", must(s.Task(ctx, merged.Key)), merged)

	// The chain goes on from what is left, and can be cut again.
	save(t, s, waiting(2, "b"), cancelled)
	check(s.VerifyJournal(ctx, cancelled.Key))
	expire()
	equal(t, "entries", len(must(s.Journal(ctx, cancelled.Key))), 1)
	check(s.VerifyJournal(ctx, cancelled.Key))
	check(s.writer.exec(ctx, `UPDATE journal SET at = 0`))
	if s.VerifyJournal(ctx, cancelled.Key) == nil {
		t.Error("the entry that is left can be altered unnoticed")
	}
}
