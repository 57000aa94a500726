package store

import (
	"errors"
	"strings"
	"testing"

	"drover/engine"
)

func TestCommitIsWholeOrNothing(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	check(s.Accept(ctx, toIssue("", 1, engine.Labeled{})))
	c := step(waiting(1, "a"))
	c.Consumed = []int64{must(s.Inbox(ctx, key(1)))[0].Seq}
	c.Memos = map[string]any{"spent": 7}
	for _, effect := range engine.Effects() {
		c.Effects = append(c.Effects, engine.Pending{Key: key(1), Epoch: 2, Effect: effect})
	}
	type state struct {
		Exists, Listens bool
		Entries, Memo   int
		Backlog         engine.Backlog
	}
	look := func() (now state) {
		task := must(s.Task(ctx, key(1)))
		now.Exists, now.Listens = task.Exists(), !s.commits.excludes(engine.CommitTopic(acme.ID, "a"))
		now.Entries, now.Backlog = len(must(s.Journal(ctx, key(1)))), must(s.Backlog(ctx))
		check(s.Memo(ctx, "spent", &now.Memo))
		return now
	}

	c.Deliveries = []engine.Delivery{toIssue("", 2, unstorable{})} // the last thing that is written
	if _, err := s.Commit(ctx, c); err == nil {
		t.Fatal("no error")
	}
	equal(t, "after a failure", look(), state{Backlog: engine.Backlog{Busy: []engine.Key{key(1)}}})

	c.Deliveries[0].Event = checksHint
	pending := must(s.Commit(ctx, c))
	equal(t, "effects", len(pending), len(c.Effects))
	equal(t, "after a success", look(), state{true, true, 1, 7,
		engine.Backlog{Busy: []engine.Key{key(2)}, Unshown: []engine.Key{key(1)}, Effects: pending}})
}

func TestCompleteTradesAnEffectForItsResult(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	p := must(s.Commit(ctx, engine.Commit{Effects: []engine.Pending{{Key: key(1), Effect: engine.Effects()[0]}}}))[0]
	if s.Complete(ctx, p, unstorable{}) == nil {
		t.Fatal("no error")
	}
	equal(t, "effects after a failure", must(s.Backlog(ctx)).Effects, []engine.Pending{p})
	check(s.Complete(ctx, p, engine.Merged{Commit: "m"}))
	equal(t, "effects", must(s.Backlog(ctx)).Effects, nil)
	equal(t, "inbox", drain(t, s, key(1)), []engine.Event{engine.Merged{Commit: "m"}})
}

func TestShowCatchesUpWithTheLastChange(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	save(t, s, waiting(1, "a"))
	down := errors.New("down")
	equal(t, "error", s.Show(ctx, key(1), func(engine.Task) error { return down }), down)
	var shown []string
	for range 3 {
		check(s.Show(ctx, key(1), func(task engine.Task) error {
			if shown = append(shown, task.PR.Head); len(shown) == 1 {
				save(t, s, waiting(1, "b"))
			}
			return nil
		}))
	}
	equal(t, "shown", shown, []string{"a", "b"})
}

func TestWatchCoalescesChanges(t *testing.T) {
	s := newStore(t)
	changes := s.Watch(t.Context())
	save(t, s, waiting(1, "a"), waiting(2, "b"))
	equal(t, "signals", len(changes), 1)
}

func TestADamagedRowKeepsNoOtherTaskFromStarting(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	for issue := 1; issue <= 2; issue++ {
		c := step(engine.Task{Key: key(issue), Phase: engine.PhaseQueued})
		c.Effects = []engine.Pending{{Key: key(issue), Effect: engine.Conclude{}}}
		must(s.Commit(ctx, c))
	}
	check(s.writer.exec(ctx, `UPDATE journal SET task = '{"Phase": 7}' WHERE issue = 1; UPDATE effects SET kind = 'Rot' WHERE issue = 1`))
	b := must(s.Backlog(ctx))
	equal(t, "tasks, effects and damage", []int{len(b.Contenders), len(b.Effects), len(b.Unreadable)}, []int{1, 1, 2})

	outcomes := map[int]engine.Outcome{}
	for _, task := range must(s.Tasks(ctx, Filter{})) {
		outcomes[task.Issue] = task.Outcome
	}
	equal(t, "the list", outcomes, map[int]engine.Outcome{1: engine.OutcomeNeedsHuman, 2: ""})
	if _, err := s.Task(ctx, key(1)); err == nil || !strings.Contains(err.Error(), "#1: its row in the store is damaged") {
		t.Errorf("the task itself must not be worked on: %v", err)
	}
}
