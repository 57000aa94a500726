package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"drover/engine"
)

var (
	acme  = engine.Repo{ID: 1, Name: "acme/app", Installation: 5}
	epoch = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
)

func key(issue int) engine.Key { return engine.Key{RepoID: acme.ID, Issue: issue} }

// must ends the test, by a panic, over an error that is not its subject.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func openAt(t *testing.T, path string) *Store {
	s := must(Open(t.Context(), path))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func newStore(t *testing.T) *Store { return openAt(t, filepath.Join(t.TempDir(), "drover.db")) }

// waiting returns a task that waits on a pull request.
func waiting(issue int, head string) engine.Task {
	return engine.Task{
		Key: key(issue), Repo: acme, Phase: engine.PhaseWaiting, Base: "main",
		Updated: epoch.Add(time.Duration(issue) * time.Second), PR: engine.PR{Number: 100 + issue, Head: head},
	}
}

func step(task engine.Task) engine.Commit {
	return engine.Commit{Key: task.Key, Entries: []engine.Entry{{At: epoch, Event: engine.Observed{}, Task: task}}}
}

func save(t *testing.T, s *Store, tasks ...engine.Task) {
	for _, task := range tasks {
		must(s.Commit(t.Context(), step(task)))
	}
}

func TestStoreIsPrivateAndDurable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?#% name.db")
	s := openAt(t, path)
	save(t, s, waiting(1, "a"))
	for _, file := range []string{path, path + "-wal"} {
		equal(t, file, must(os.Stat(file)).Mode().Perm(), 0o600)
	}
	equal(t, "journal mode", must(one(t.Context(), s.writer.db, column[string], `PRAGMA journal_mode`)), "wal")
	equal(t, "synchronous", must(one(t.Context(), s.writer.db, column[int], `PRAGMA synchronous`)), 2)
}

func TestNewerStoreIsRefusedUntouched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "drover.db")
	s := openAt(t, path)
	check(s.writer.exec(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`))
	check(s.Close())
	before := must(os.ReadFile(path))

	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "newer Drover") {
		t.Errorf("got %v", err)
	}
	if !bytes.Equal(must(os.ReadFile(path)), before) {
		t.Error("the file changed")
	}
}

func TestOtherFileIsRefusedUntouched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "drover.db")
	content := bytes.Repeat([]byte("not a database\n"), 100)
	check(os.WriteFile(path, content, 0o600))
	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
	equal(t, "content", must(os.ReadFile(path)), content)
}

func TestBackupDuringWrites(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	save(t, s, waiting(1, "a"))
	writes := make(chan struct{})
	go func() {
		defer close(writes)
		for issue := 2; issue < 30; issue++ {
			save(t, s, waiting(issue, "b"))
		}
	}()
	path := filepath.Join(t.TempDir(), "copy.db")
	check(s.Backup(ctx, path))
	<-writes

	equal(t, "mode", must(os.Stat(path)).Mode().Perm(), 0o600)
	if err := s.Backup(ctx, path); !errors.Is(err, os.ErrExist) {
		t.Errorf("a second backup to the same file: %v", err)
	}
	restored := openAt(t, path)
	equal(t, "first task", must(restored.Task(ctx, key(1))), waiting(1, "a"))
	equal(t, "tasks in the journal", len(must(restored.Tasks(ctx, Filter{}))), must(restored.Rebuild(ctx)))
}

func TestBlobs(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	for _, content := range []string{"", "text\x00"} {
		digest := must(s.PutBlob(ctx, []byte(content)))
		equal(t, "content", string(must(s.Blob(ctx, digest))), content)
	}
	check(s.writer.exec(ctx, `UPDATE blobs SET data = 'other'`))
	if _, err := s.Blob(ctx, Digest(nil)); err == nil {
		t.Error("an altered blob was returned")
	}
	if _, err := s.Blob(ctx, "none"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a missing blob: %v", err)
	}
}

func TestFirstContractStays(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	check(s.PutContract(ctx, "run", []byte("first")))
	check(s.PutContract(ctx, "run", []byte("second")))
	equal(t, "contract", string(must(s.Contract(ctx, "run"))), "first")
}

func TestLessons(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	check(s.KeepLessons(ctx, key(1), "run make", "run make"))
	check(s.KeepLessons(ctx, engine.Key{RepoID: 2, Issue: 1}, "run make"))
	lessons := must(s.Lessons(ctx, acme.ID))
	equal(t, "in one repository", len(lessons), 1)
	equal(t, "in all", len(must(s.Lessons(ctx, 0))), 2)
	check(s.RemoveLesson(ctx, lessons[0].ID))
	equal(t, "removed again", s.RemoveLesson(ctx, lessons[0].ID), ErrNotFound)
}

func TestTasksFollowARename(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	check(s.SaveRepo(ctx, acme))
	save(t, s, waiting(1, "a"))
	renamed := engine.Repo{ID: acme.ID, Name: "acme/App2", Installation: 6}
	check(s.SaveRepo(ctx, renamed))
	check(s.SaveRepo(ctx, engine.Repo{ID: acme.ID}))
	equal(t, "the task's", must(s.Task(ctx, key(1))).Repo, renamed)
	equal(t, "by name", must(s.Repo(ctx, "ACME/app2")), renamed)

	successor := engine.Repo{ID: 2, Name: renamed.Name, Installation: 6}
	check(s.SaveRepo(ctx, successor))
	equal(t, "a name that was reused", must(s.Repo(ctx, renamed.Name)), successor)
}

func TestListsAndTimers(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	early, late, ready := waiting(1, "a"), waiting(2, "b"), waiting(3, "c")
	early.Timers = map[engine.Timer]time.Time{engine.TimerTimeout: epoch}
	late.Timers = map[engine.Timer]time.Time{engine.TimerTimeout: epoch.Add(time.Hour)}
	ready.Phase = engine.PhaseReady
	save(t, s, early, late, ready)

	equal(t, "order", must(s.Tasks(ctx, Filter{})), []engine.Task{ready, late, early})
	equal(t, "page", must(s.Tasks(ctx, Filter{Groups: []engine.Group{engine.Waiting}, Limit: 1, Offset: 1})), []engine.Task{early})
	equal(t, "counts", must(s.Count(ctx, Filter{Since: late.Updated})), map[engine.Group]int{engine.NeedsPerson: 1, engine.Waiting: 1})
	due, next, err := s.Due(ctx, epoch)
	check(err)
	equal(t, "due", due, []engine.Key{key(1)})
	equal(t, "next", next.UTC(), epoch.Add(time.Hour))
}
