package effects_test

import (
	"strings"
	"testing"
	"time"

	"drover/engine"
	"drover/internal/githubtest"
	"drover/internal/mirror"
	"drover/workflows"
)

// finish gives a task a finished run on top of start, whose commit is only in the mirror.
func (w *world) finish(task *engine.Task, start string) engine.Publish {
	w.t.Helper()
	ctx, run := w.t.Context(), "run-"+start
	work := w.Repo.Push("bob", run, "Work", githubtest.Files{"work.txt": run})
	m, err := w.Mirrors.Open(ctx, w.Address)
	w.Must(err)
	w.Must(m.Ensure(ctx, start, work))
	commit, err := m.Commit(ctx, work, mirror.Message{Text: "Fix the leak", By: mirror.Identity{Name: "Drover", Email: "drover@example.com"}, At: time.Now()}, start)
	w.Must(err)
	task.Runs = append(task.Runs, engine.RunRecord{RunResult: engine.RunResult{
		Run: run, Status: engine.RunFinished, Start: start, Commit: commit, Title: "Fix the leak", Summary: "Closed the tap.",
	}})
	task.Unpushed = commit
	return engine.Publish{Run: run}
}

func TestPublish(t *testing.T) {
	w := newWorld(t, nil)
	task := w.Task(w.Repo.OpenIssue("alice", "It leaks", ""))
	publish := w.finish(&task, w.Repo.Head("main"))
	published := w.doBadly(task, publish).(engine.Published)
	pull := w.Repo.Pull(published.Number)
	equal(t, []any{len(w.Repo.Pulls()), pull.Head(), published.Head, pull.State().Title}, []any{1, task.Unpushed, task.Unpushed, "Fix the leak"})
	equal(t, w.do(task, publish), engine.Event(published)) // a retry is a new job

	task.PR = engine.PR{Number: pull.Number, Head: pull.Head()}
	publish = w.finish(&task, pull.Head())
	w.doBadly(task, publish)
	equal(t, pull.Head(), task.Unpushed)

	publish = w.finish(&task, pull.Head())
	theirs := pull.Push("bob", "Meanwhile", githubtest.Files{"theirs.txt": "x"})
	equal(t, w.do(task, publish), engine.Event(engine.PushRefused{}))
	equal(t, pull.Head(), theirs)
}

func TestPublishLeavesAnothersBranch(t *testing.T) {
	w := newWorld(t, nil)
	task := w.Task(w.Repo.OpenIssue("alice", "It leaks", ""))
	theirs := w.Repo.Push("bob", task.Branch, "Mine", githubtest.Files{"theirs.txt": "x"})
	publish := w.finish(&task, w.Repo.Head("main"))
	equal(t, w.do(task, publish), engine.Event(engine.PushRefused{}))
	equal(t, []any{w.Repo.Head(task.Branch), len(w.Repo.Pulls())}, []any{theirs, 0})
}

func TestRepeatNeverReopens(t *testing.T) {
	w := newWorld(t, nil)
	task := w.Task(w.Repo.OpenIssue("alice", "It leaks", ""))
	publish := w.finish(&task, w.Repo.Head("main"))
	job := w.job(task, publish)
	for range 2 {
		result, err := w.performer.Perform(t.Context(), job)
		w.Must(err)
		if pull := w.Repo.Pull(result.(engine.Published).Number); !job.Repeat {
			pull.Close("bob")
		}
		job.Repeat = true
	}
	equal(t, len(w.Repo.Pulls()), 1)
}

func TestPublishSigned(t *testing.T) {
	w := newWorld(t, nil)
	w.Repo.AddRuleset("main", githubtest.Rules{Signed: true})
	task := w.Task(w.Repo.OpenIssue("alice", "It leaks", ""))
	publish := w.finish(&task, w.Repo.Head("main"))
	published := w.doBadly(task, publish).(engine.Published)
	pushed := w.Repo.Commit(task.Branch)
	equal(t, []any{pushed.SHA, pushed.Verified, pushed.Tree, pushed.Parents},
		[]any{published.Head, true, w.Repo.Commit(publish.Run).Tree, []string{w.Repo.Head("main")}})
}

func TestMerge(t *testing.T) {
	for name, c := range map[string]struct {
		arrange         func(*world, *githubtest.Pull)
		merges          int
		refused, byRule bool
	}{
		"clean":      {arrange: func(*world, *githubtest.Pull) {}, merges: 1},
		"head moved": {arrange: func(_ *world, p *githubtest.Pull) { p.Push("bob", "More", githubtest.Files{"x": "x"}) }, refused: true},
		"reply lost": {arrange: func(w *world, _ *githubtest.Pull) {
			w.Server.Inject(githubtest.Fault{On: "PUT */merge", LoseReply: true})
		}, merges: 1, refused: true},
		"base modified": {arrange: func(w *world, _ *githubtest.Pull) {
			w.Server.Inject(githubtest.Fault{On: "PUT */merge", Status: 405, Message: "Base branch was modified. Review and try the merge again."})
		}, refused: true},
		"conflict": {arrange: func(w *world, _ *githubtest.Pull) {
			w.Repo.Push("bob", "main", "Clash", githubtest.Files{"fix.txt": "other\n"})
		}, refused: true},
		"check on its way": {arrange: func(w *world, _ *githubtest.Pull) {
			w.Repo.AddRuleset("main", githubtest.Rules{Checks: []string{"drover"}})
		}, refused: true},
		"approval missing": {arrange: func(w *world, _ *githubtest.Pull) {
			w.Repo.AddRuleset("main", githubtest.Rules{Approvals: 1})
		}, refused: true, byRule: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nil)
			task, pull := w.TaskWithPull()
			c.arrange(w, pull)
			result := w.do(task, engine.Merge{Commit: task.PR.Head, Method: "squash"})
			refusal, refused := result.(engine.MergeRefused)
			if refused != c.refused || refusal.Rule != c.byRule || len(w.Server.Merges()) != c.merges || refused && refusal.Reason == "" {
				t.Fatalf("result %+v after %d merges", result, len(w.Server.Merges()))
			}
			if !refused {
				merge := w.Server.Merges()[0]
				equal(t, []any{result, merge.Pinned, merge.Method}, []any{engine.Merged{Commit: merge.Commit}, task.PR.Head, "squash"})
			}
		})
	}
}

func TestMergeQueue(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	w.Repo.AddRuleset("main", githubtest.Rules{Queue: true})
	w.Repo.Configure(func(s *githubtest.Settings) { s.QueuePaused = true })
	if result, ok := w.do(task, engine.Merge{Commit: w.Repo.Head("main"), Queue: true}).(engine.MergeRefused); !ok || result.Rule {
		t.Errorf("another head: %+v", result)
	}
	for range 2 {
		equal(t, w.do(task, engine.Merge{Commit: pull.Head(), Queue: true}), engine.Event(engine.Enqueued{}))
	}
	task.Landing.Enqueued = true
	seen, err := w.Snapshot(t.Context(), task, nil, engine.Glance)
	w.Must(err)
	equal(t, seen.PR.Enqueued, true)
	w.doBadly(task, engine.Dequeue{})
	equal(t, pull.State().Queued, false)
}

func TestUpdateBranch(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	base := w.Repo.Push("bob", "main", "Move on", githubtest.Files{"other.txt": "x"})
	update := engine.UpdateBranch{Commit: pull.Head()}
	equal(t, w.do(task, update), nil)
	w.Must(w.Server.Flush(t.Context()))
	equal(t, w.do(task, update), engine.Event(engine.Hint{About: engine.AboutPR}))
	equal(t, w.Repo.Commit(pull.Head()).Parents, []string{update.Commit, base})

	w.Repo.Push("bob", "main", "Add CI", githubtest.Files{".github/workflows/ci.yml": "on: push"})
	if result, _ := w.do(task, engine.UpdateBranch{Commit: pull.Head()}).(engine.UpdateRefused); !strings.Contains(result.Reason, "workflow") {
		t.Errorf("result = %+v", result)
	}
}

func (w *world) land(task *engine.Task, pull *githubtest.Pull, method string) {
	w.t.Helper()
	commit, err := pull.Merge("alice", method)
	w.Must(err)
	task.PR.Head, task.Landing.Commit = pull.Head(), commit
	task.Phase, task.Outcome = engine.PhaseEnded, engine.OutcomeMerged
}

func TestConclude(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	task.Runs[0].Lesson = "Run `make` <first>, @bob."
	w.Must(w.performer.Show(t.Context(), task, workflows.Default()))
	task.Runs = append(task.Runs, engine.RunRecord{RunResult: engine.RunResult{Status: engine.RunFinished, Lesson: "Nobody saw this."}})
	w.land(&task, pull, "squash")
	later := w.Repo.Push("bob", task.Branch, "After the merge", githubtest.Files{"x": "x"})
	w.doBadly(task, engine.Conclude{})
	equal(t, w.Repo.Head(task.Branch), later)

	w.Repo.SetBranch("bob", task.Branch, task.PR.Head)
	w.doBadly(task, engine.Conclude{})
	lessons, err := w.Store.Lessons(t.Context(), task.RepoID)
	w.Must(err)
	equal(t, []any{w.Repo.Branches(), w.Repo.Issue(task.Issue).State().Open, len(lessons)}, []any{[]string{"main"}, false, 1})
}

func TestRevert(t *testing.T) {
	for _, method := range []string{"squash", "merge", "rebase"} {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t, nil)
			task, pull := w.TaskWithPull()
			pull.Push("bob", "Second commit", githubtest.Files{"more.txt": "x"})
			before := w.Repo.Push("bob", "main", "Move on", githubtest.Files{"other.txt": "x"})
			w.land(&task, pull, method)
			reverted := w.doBadly(task, engine.OpenRevert{By: "alice"}).(engine.Reverted)
			equal(t, []any{len(w.Repo.Pulls()), w.Repo.Commit(w.Repo.Pull(reverted.Number).Head()).Tree}, []any{2, w.Repo.Commit(before).Tree})
		})
	}
}

func TestRevertThatConflictsIsExplained(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	w.land(&task, pull, "squash")
	w.Repo.Push("bob", "main", "Build on it", githubtest.Files{"fix.txt": "changed\n"})
	equal(t, w.doBadly(task, engine.OpenRevert{By: "alice"}), nil)
	if comments := pull.Comments(); len(comments) != 1 || !strings.Contains(comments[0].Body, "cannot revert") {
		t.Errorf("comments = %+v", comments)
	}
}
