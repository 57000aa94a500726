package runner_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"drover/engine"
	"drover/engine/admission"
	"drover/engine/runner"
	"drover/engine/workflow"
	"drover/store"
	"drover/workflows"
)

const graph = `version: 1
name: test
entry_state: implement
policies: { dry_run: false, max_concurrent_tasks: 100 }
roles: { implementer: {} }
gates:
  pr: { type: github_pr }
  ci: { type: github_checks, expect: [test] }
states:
  implement:
    entry: { spawn: implementer }
    transitions:
      - { when: { event: agent.done }, evaluate: { gate: pr }, branch: { pass: await, fail: stuck } }
  await:
    transitions:
      - { when: { event: status.changed }, evaluate: { gate: ci }, branch: { pass: merge, fail: stuck } }
      - { when: { timeout: 1h }, to: stuck }
  merge:
    entry: { action: merge_pr }
    transitions: [{ when: { event: pr.merged }, to: merged }]
  merged: { terminal: success }
  stuck: { terminal: needs_human }
`

var repo = engine.Repo{ID: 1, Name: "acme/widgets"}

// fixture is a runner on a real store and a fake clock. It plays GitHub and the agents itself.
type fixture struct {
	t     *testing.T
	store *store.Store
	wf    *workflow.Workflow
	stop  func()

	green, pushed, failWrites atomic.Bool
	skew                      atomic.Int64  // of the wall clock against the monotonic one
	afterSleep                chan struct{} // closed when the catch-up after a sleep is done
	// reading and performing, if set before start, run first in each read and effect.
	reading    func(context.Context, engine.Task)
	performing func(runner.Job)

	mu     sync.Mutex
	counts map[string]int // of reads, and of effects by kind
}

// play runs a test in a bubble.
func play(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		wf, problems := workflows.Load("graph", []byte(graph), nil)
		if wf == nil {
			t.Fatal(problems.Err())
		}
		db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "drover.db"))
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		f := &fixture{t: t, store: db, wf: wf, counts: map[string]int{}, stop: func() {}}
		defer func() { f.stop() }()
		test(t, f)
	})
}

// start runs a runner until f.stop.
func (f *fixture) start(caughtUp <-chan struct{}) {
	ctx, cancel := context.WithCancel(f.t.Context())
	r := runner.New(runner.Options{
		Store: failingStore{f.store, &f.failWrites}, Reader: f, Performer: f, Log: slog.New(slog.DiscardHandler), CaughtUp: caughtUp,
		Clock: func() time.Time { return time.Now().Add(time.Duration(f.skew.Load())) },
		Woke:  func() <-chan struct{} { return f.afterSleep },
		Host:  engine.Host{DefaultAgent: "agent", ReleaseAfter: 24 * time.Hour}, Limits: admission.Limits{MaxAgents: 4},
	})
	var running sync.WaitGroup
	running.Go(func() {
		if err := r.Run(ctx); err != nil {
			f.t.Error(err)
		}
	})
	f.stop = func() {
		cancel()
		running.Wait()
	}
	synctest.Wait()
}

// send stores an event, and lets the runner do all that takes no time.
func (f *fixture) send(issue int, event engine.Event) {
	f.t.Helper()
	if err := f.store.Accept(f.t.Context(), engine.Delivery{Repo: repo, Issue: issue, Event: event}); err != nil {
		f.t.Fatal(err)
	}
	synctest.Wait()
}

func (f *fixture) label(issue int) { f.send(issue, engine.Labeled{By: "alice", At: time.Now()}) }

func (f *fixture) checksChanged(issue int) { f.send(issue, engine.Hint{About: engine.AboutChecks}) }

// expect checks a task's outcome, or the state of one that is open.
func (f *fixture) expect(issue int, want string) {
	f.t.Helper()
	synctest.Wait()
	task, err := f.store.Task(f.t.Context(), engine.Key{RepoID: repo.ID, Issue: issue})
	got := task.State
	if !task.Open() {
		got = string(task.Outcome)
	}
	if err != nil || got != want {
		f.t.Fatalf("#%d is %q (%s, %v), want %q", issue, got, task.Reason, err, want)
	}
}

func (f *fixture) add(name string, n int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counts[name] += n
	return f.counts[name]
}

func (f *fixture) count(name string) int { return f.add(name, 0) }

func (*fixture) Writer(context.Context, engine.Repo, string) (bool, error) { return true, nil }
func (*fixture) OwnCheckRequired(context.Context, engine.Repo, string) (bool, error) {
	return false, nil
}
func (*fixture) Show(context.Context, engine.Task, *workflow.Workflow) error { return nil }

func (f *fixture) Intake(ctx context.Context, _ engine.Task, _ engine.Event) (*engine.Intake, error) {
	digest, err := f.store.PutWorkflow(ctx, f.wf)
	return &engine.Intake{Label: "go", Workflow: f.wf, Digest: digest, Approval: engine.Approval{Body: "text"}}, err
}

func (f *fixture) Snapshot(ctx context.Context, task engine.Task, _ *workflow.Workflow, depth engine.Depth) (*engine.Snapshot, error) {
	f.add("read", 1)
	seen := &engine.Snapshot{Depth: depth, DefaultBranch: "main", Issue: engine.Issue{Open: true, Labels: []string{"go"}}}
	if task.PR.Number != 0 {
		seen.PR = &engine.PullRequest{Open: true, Head: "c1", Base: "main", Mergeable: engine.MergeClean}
		if f.pushed.Load() {
			seen.PR.Head = "c2"
		}
		seen.Checks = []engine.Check{{Name: "test", State: engine.CheckPending}}
		if f.green.Load() {
			seen.Checks[0].State = engine.CheckPassed
		}
	}
	if f.reading != nil {
		f.reading(ctx, task)
	}
	return seen, ctx.Err()
}

func (f *fixture) Perform(_ context.Context, job runner.Job) (engine.Event, error) {
	if f.performing != nil {
		f.performing(job)
	}
	switch e := job.Effect.(type) {
	case engine.RunAgent:
		f.add("run", 1)
		return engine.RunEnded{RunResult: engine.RunResult{Run: e.Run.ID, Status: engine.RunFinished, Commit: "c1"}}, nil
	case engine.Publish:
		return engine.Published{Run: e.Run, Number: 1000 + job.Task.Issue, Head: "c1"}, nil
	case engine.Merge:
		f.add("merge", 1)
		return engine.Merged{Commit: "m1"}, nil
	}
	return nil, nil
}

// failingStore refuses the runner's commits while its disk is full.
type failingStore struct {
	*store.Store
	full *atomic.Bool
}

func (s failingStore) Commit(ctx context.Context, c engine.Commit) ([]engine.Pending, error) {
	if s.full.Load() {
		return nil, syscall.ENOSPC
	}
	return s.Store.Commit(ctx, c)
}
