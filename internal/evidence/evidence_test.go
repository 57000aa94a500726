package evidence_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"drover/engine"
	"drover/internal/evidence"
	"drover/store"
)

type fixture struct {
	evidence.Archive
	t      *testing.T
	db     string
	store  *store.Store
	task   engine.Task
	result engine.RunResult
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sealed returns a task with one sealed run.
func sealed(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Archive: evidence.Archive(filepath.Join(t.TempDir(), "evidence")), t: t, db: filepath.Join(t.TempDir(), "drover.db")}
	var err error
	f.store, err = store.Open(t.Context(), f.db)
	must(t, err)
	t.Cleanup(func() { must(t, f.store.Close()) })
	f.task = engine.Task{Key: engine.Key{RepoID: 1, Issue: 2}, Phase: engine.PhaseWaiting, Updated: time.Now()}
	f.result, err = f.Seal(f.task, engine.RunResult{Run: "run", Verdict: "object"}, map[string][]byte{evidence.Diff: []byte("+x")})
	must(t, err)
	f.record(engine.RunEnded{RunResult: f.result})
	return f
}

func (f *fixture) record(e engine.Event) {
	_, err := f.store.Commit(f.t.Context(), engine.Commit{Key: f.task.Key, Entries: []engine.Entry{{At: time.Now(), Event: e, Task: f.task}}})
	must(f.t, err)
}

func (f *fixture) write(name, content string) {
	path := filepath.Join(f.Dir("run"), name)
	must(f.t, errors.Join(os.RemoveAll(path), os.WriteFile(path, []byte(content), 0o600)))
}

func (f *fixture) audit() evidence.Audit {
	audit, err := f.Verify(f.t.Context(), f.store, f.task.Key)
	must(f.t, err)
	return audit
}

func TestTheFirstSealStays(t *testing.T) {
	f := sealed(t)
	again, err := f.Seal(f.task, engine.RunResult{Run: "run", Verdict: "approve"}, nil)
	if err != nil || !reflect.DeepEqual(again, f.result) || !f.audit().Intact() {
		t.Errorf("sealing again gave %+v, %v", again, err)
	}
	if diff, err := f.Read("run", f.result.Seal, evidence.Diff); err != nil || string(diff) != "+x" {
		t.Errorf("the diff is %q, %v", diff, err)
	}
	f.write(evidence.Diff, "+y")
	if _, err := f.Read("run", f.result.Seal, evidence.Diff); !errors.Is(err, evidence.ErrAltered) {
		t.Errorf("reading an altered file: %v", err)
	}
}

func TestVerifyNamesWhatWasAltered(t *testing.T) {
	for want, alter := range map[string]func(*fixture){
		"diff.patch was altered":   func(f *fixture) { f.write(evidence.Diff, "+y") },
		"verdict.json was removed": func(f *fixture) { must(f.t, os.Remove(filepath.Join(f.Dir("run"), evidence.Verdict))) },
		`"extra" was added`:        func(f *fixture) { f.write("extra", "") },
		"not by expiry":            func(f *fixture) { must(f.t, os.RemoveAll(f.Dir("run"))) },
		"manifest.json was altered": func(f *fixture) {
			must(f.t, os.RemoveAll(f.Dir("run")))
			_, err := f.Seal(f.task, engine.RunResult{Run: "run", Verdict: "approve"}, nil)
			must(f.t, err)
		},
		"journal entry 1": func(f *fixture) {
			db, err := sql.Open("sqlite", f.db)
			must(f.t, err)
			_, err = db.Exec(`UPDATE journal SET event = replace(event, 'object', 'approve')`)
			must(f.t, errors.Join(err, db.Close()))
		},
	} {
		t.Run(want, func(t *testing.T) {
			f := sealed(t)
			alter(f)
			audit := f.audit()
			problems := append(audit.Problems, audit.Runs[0].Problems...)
			if audit.Intact() || len(problems) != 1 || !strings.Contains(problems[0], want) {
				t.Errorf("got %q", problems)
			}
		})
	}
}

func TestExpiryIsNotTampering(t *testing.T) {
	f := sealed(t)
	expire := func(before time.Duration, want int) {
		t.Helper()
		must(t, f.store.Expire(t.Context(), time.Now().Add(before), func(engine.Task) error { return nil }))
		if n, err := f.Expire(t.Context(), f.store); n != want || err != nil {
			t.Fatalf("%d runs expired, want %d: %v", n, want, err)
		}
	}
	expire(time.Hour, 0) // the task is open
	f.task.Phase, f.task.Runs = engine.PhaseEnded, []engine.RunRecord{{RunResult: f.result}}
	f.record(engine.Observed{})
	expire(-time.Hour, 0)
	expire(time.Hour, 1)
	if audit := f.audit(); !audit.Intact() || audit.Runs[0].Expired.IsZero() {
		t.Errorf("got %+v", audit)
	}
	if _, err := f.Read("run", f.result.Seal, evidence.Diff); !errors.Is(err, evidence.ErrExpired) {
		t.Errorf("reading: %v", err)
	}
}
