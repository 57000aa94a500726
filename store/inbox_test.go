package store

import (
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"drover/engine"
)

var checksHint = engine.Hint{About: engine.AboutChecks}

// unstorable is an event that the codec does not know.
type unstorable struct{ engine.Hint }

func toIssue(id string, issue int, e engine.Event) engine.Delivery {
	return engine.Delivery{ID: id, Repo: acme, Issue: issue, Event: e}
}

func toCommit(sha string) engine.Delivery {
	return engine.Delivery{Topic: engine.CommitTopic(acme.ID, sha), Event: checksHint}
}

// drain consumes a task's inbox and returns its events.
func drain(t *testing.T, s *Store, k engine.Key) (got []engine.Event) {
	c := engine.Commit{Key: k}
	for _, m := range must(s.Inbox(t.Context(), k)) {
		got, c.Consumed = append(got, m.Event), append(c.Consumed, m.Seq)
	}
	must(s.Commit(t.Context(), c))
	return got
}

func TestEveryEventComesBackInOrder(t *testing.T) {
	s := newStore(t)
	want := append(engine.Events(), engine.Labeled{Label: "é", At: epoch, Body: "<a>\x00\r\n"})
	for _, e := range want {
		check(s.Accept(t.Context(), toIssue("", 1, e)))
	}
	equal(t, "events", drain(t, s, key(1)), want)
}

func TestDeliveryIsAcceptedOnce(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	webhook := []engine.Delivery{toIssue("guid", 1, engine.Labeled{}), toIssue("guid", 1, engine.Reviewed{})}
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() { check(s.Accept(ctx, webhook...)) })
	}
	wg.Wait()
	equal(t, "of twenty at once", drain(t, s, key(1)), []engine.Event{engine.Labeled{}, engine.Reviewed{}})
	check(s.Accept(ctx, webhook...))
	equal(t, "after it was consumed", drain(t, s, key(1)), nil)

	check(s.ExpireDeliveries(ctx, time.Now().Add(-time.Hour)))
	equal(t, "seen while recent", must(s.Seen(ctx, "guid")), true)
	check(s.ExpireDeliveries(ctx, time.Now().Add(time.Hour)))
	equal(t, "seen once expired", must(s.Seen(ctx, "guid")), false)
}

func TestAcceptIsAllOrNone(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	if s.Accept(ctx, toIssue("guid", 1, engine.Labeled{}), toIssue("guid", 1, unstorable{})) == nil {
		t.Fatal("no error")
	}
	equal(t, "events", drain(t, s, key(1)), nil)
	equal(t, "seen", must(s.Seen(ctx, "guid")), false)
}

func TestBadWriteSparesItsBatch(t *testing.T) {
	s := newStore(t)
	bad := errors.New("bad")
	keep := func(name string, err error) write {
		return write{func(t tx) error { return errors.Join(t.saveMemo(name, 1), err) }, make(chan error, 1)}
	}
	batch := []write{keep("a", nil), keep("b", bad), keep("c", nil)}
	s.writer.finish(batch)
	for i, w := range batch {
		equal(t, "failed", errors.Is(<-w.result, bad), i == 1)
	}
	equal(t, "stored", must(all(t.Context(), s.reader, column[string], `SELECT name FROM memos`)), []string{"a", "c"})
}

func TestHintsCoalesceButOneDuringAReadSurvives(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	for range 3 {
		check(s.Accept(ctx, toIssue("", 1, checksHint)))
	}
	read := must(s.Inbox(ctx, key(1)))
	equal(t, "of a burst", len(read), 1)
	check(s.Accept(ctx, toIssue("", 1, checksHint)))
	must(s.Commit(ctx, engine.Commit{Key: key(1), Consumed: []int64{read[0].Seq}}))
	equal(t, "after the read", drain(t, s, key(1)), []engine.Event{checksHint})
}

func TestTopicsReachTheirListeners(t *testing.T) {
	path := filepath.Join(t.TempDir(), "drover.db")
	s := openAt(t, path)
	elsewhere := waiting(1, "a")
	elsewhere.RepoID = 2
	save(t, s, waiting(1, "a"), waiting(2, "a"), elsewhere)
	reached := func(d engine.Delivery) (keys []engine.Key) {
		s.OnArrival(func(k engine.Key) { keys = append(keys, k) })
		check(s.Accept(t.Context(), d))
		for _, k := range keys {
			equal(t, "inbox", drain(t, s, k), []engine.Event{d.Event})
		}
		return keys
	}
	onThread := func(number int) engine.Delivery {
		return engine.Delivery{Repo: acme, Topic: engine.ThreadTopic(acme.ID, number), Issue: number, Event: engine.Command{}}
	}

	equal(t, "a shared commit", reached(toCommit("a")), []engine.Key{key(1), key(2)})
	equal(t, "nobody's commit", reached(toCommit("z")), nil)
	equal(t, "a task's pull request", reached(onThread(101)), []engine.Key{key(1)})
	equal(t, "nobody's pull request", reached(onThread(7)), []engine.Key{key(7)})

	save(t, s, waiting(1, "b"))
	equal(t, "the commit that one task left", reached(toCommit("a")), []engine.Key{key(2)})
	check(s.Close())
	s = openAt(t, path)
	equal(t, "after a restart", reached(toCommit("b")), []engine.Key{key(1)})
}

func TestChecksOnOtherCommitsNeverReachTheDatabase(t *testing.T) {
	s := newStore(t)
	save(t, s, waiting(1, "old"), waiting(1, "new"))
	check(s.Close())
	equal(t, "a past head", s.Accept(t.Context(), toCommit("old")), nil)
	equal(t, "the head", s.Accept(t.Context(), toCommit("new")), errClosed)
}
