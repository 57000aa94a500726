package controltest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"drover/engine"
	"drover/engine/runner"
	"drover/engine/workflow"
	"drover/internal/config"
	"drover/internal/control"
	"drover/internal/evidence"
	"drover/internal/run"
	"drover/store"
	"drover/workflows"
)

const (
	label    = "agent-ready"
	busyHost = "worker-1"
)

// world is everything outside the runner.
type world struct {
	store *store.Store
	home  config.Home

	mu     sync.Mutex
	issues map[engine.Key]engine.Labeled
}

func (*world) Repo(_ context.Context, name string) (engine.Repo, error) {
	i := slices.Index([]string{Repo, OtherRepo}, name)
	if i < 0 {
		return engine.Repo{}, control.Errorf(control.ErrNotFound, "the App is not installed on %s", name)
	}
	return engine.Repo{ID: int64(i + 1), Name: name, Installation: 1, Private: true, URL: "https://github.example/" + name}, nil
}

func (w *world) File(_ context.Context, repo engine.Repo, title, body string) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := engine.Key{RepoID: repo.ID, Issue: 1}
	for w.issues[key].Label != "" {
		key.Issue++
	}
	w.issues[key] = engine.Labeled{Label: label, Title: title, Body: body}
	return key.Issue, nil
}

func (w *world) Label(_ context.Context, repo engine.Repo, issue int) (engine.Labeled, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	labeled, ok := w.issues[engine.Key{RepoID: repo.ID, Issue: issue}]
	if !ok {
		return labeled, control.Errorf(control.ErrNotFound, "there is no such issue")
	}
	return labeled, nil
}

func (*world) Screen(_ context.Context, c run.Contract) (string, error) {
	return "screen of " + c.ID, nil
}

func (*world) Attach(_ context.Context, c run.Contract) ([]string, error) {
	return []string{"echo", "pane of " + c.ID}, nil
}

func (*world) Writer(context.Context, engine.Repo, string) (bool, error) { return false, nil }

func (*world) OwnCheckRequired(context.Context, engine.Repo, string) (bool, error) { return false, nil }

func (*world) Show(context.Context, engine.Task, *workflow.Workflow) error { return nil }

func (w *world) Intake(ctx context.Context, _ engine.Task, event engine.Event) (*engine.Intake, error) {
	labeled, _ := event.(engine.Labeled)
	wf := workflows.Default()
	digest, wfErr := w.store.PutWorkflow(ctx, wf)
	body, bodyErr := w.store.PutBlob(ctx, []byte(labeled.Body))
	return &engine.Intake{Label: label, Workflow: wf, Digest: digest, Approval: engine.Approval{Title: labeled.Title, Body: body}}, cmp.Or(wfErr, bodyErr)
}

func follows(t engine.Task, script string) bool { return strings.HasPrefix(t.Approval.Title, script) }

func (*world) Snapshot(_ context.Context, t engine.Task, _ *workflow.Workflow, depth engine.Depth) (*engine.Snapshot, error) {
	s := &engine.Snapshot{
		Depth: depth, DefaultBranch: "main", Issue: engine.Issue{Open: true, Labels: []string{label}}, DryRun: follows(t, DryRun),
		Checks: []engine.Check{{Name: "test", Kind: engine.KindJob, State: engine.CheckPassed}},
		Rules:  engine.Rules{Checks: []engine.RequiredCheck{{Name: "test"}}, Methods: []string{"squash"}},
	}
	if follows(t, Held) {
		s.Issue.Labels = append(s.Issue.Labels, "hold")
	}
	if t.PR.Number != 0 {
		merged := t.Landing.Commit != ""
		s.PR = &engine.PullRequest{Open: !merged, Merged: merged, MergeCommit: t.Landing.Commit, Head: t.PR.Head, Base: "main", Mergeable: engine.MergeClean}
	}
	return s, nil
}

func sha(of string) string { return store.Digest([]byte(of))[:40] }

func (w *world) Perform(ctx context.Context, job runner.Job) (engine.Event, error) {
	t := job.Task
	switch e := job.Effect.(type) {
	case engine.RunAgent:
		return w.runAgent(ctx, job, e.Run)
	case engine.StopAgent:
		return w.seal(t, engine.RunResult{Run: e.Run.ID, Status: engine.RunStopped})
	case engine.SteerAgent:
		return engine.RunReport{Run: e.Run, Delivered: []int{e.Steering.ID}}, nil
	case engine.Publish:
		record, _ := t.Record(e.Run)
		number := t.Issue + 100
		return engine.Published{Run: e.Run, Number: number, URL: fmt.Sprint(t.Repo.URL, "/pull/", number), Title: record.Title, Head: record.Commit}, nil
	case engine.Merge:
		return engine.Merged{Commit: sha("merge of " + e.Commit)}, nil
	}
	return nil, nil
}

func (w *world) runAgent(ctx context.Context, job runner.Job, r engine.Run) (engine.Event, error) {
	t := job.Task
	contract, err := json.Marshal(run.Contract{ID: r.ID})
	if err := cmp.Or(err, w.store.PutContract(ctx, r.ID, contract)); err != nil {
		return nil, err
	}
	result := engine.RunResult{
		Run: r.ID, Status: engine.RunFinished, Start: cmp.Or(t.PR.Head, sha("base")), HostTime: time.Second,
		Usage: engine.Usage{Tokens: 1000, Cost: 0.25, Time: time.Minute},
	}
	switch {
	case follows(t, Busy):
		if err := job.Notify(engine.RunReport{Run: r.ID, Host: busyHost}); err != nil {
			return nil, err
		}
		<-ctx.Done()
		return nil, ctx.Err()
	case follows(t, Rejected):
		result.Verdict, result.Summary = "reject", "This is a question, not a change."
	case r.Decision == "triage":
		result.Verdict = "accept"
	case r.Decision == "":
		result.Commit, result.Title, result.Summary = sha(r.ID), "Round prices half up", "Prices were truncated. They are now rounded."
		result.Proof.Commands = []engine.CommandResult{{Command: "go test ./...", Passed: true, Took: 3 * time.Second}}
	case follows(t, Revised) && len(t.Runs) == 2:
		result.Verdict, result.Summary = "request_changes", "Refunds are rounded the wrong way."
		result.Findings = []engine.Finding{{Path: "price.go", Line: 12, Message: "This is wrong below zero."}}
	default:
		result.Verdict = "approve"
	}
	return w.seal(t, result)
}

func (w *world) seal(t engine.Task, result engine.RunResult) (engine.Event, error) {
	result, err := evidence.Archive(w.home.Evidence()).Seal(t, result, map[string][]byte{
		evidence.Transcript: []byte("\x1b[1mtranscript\x1b[0m of " + result.Run),
		evidence.Receipts:   []byte("[{}]"),
	})
	return engine.RunEnded{RunResult: result}, err
}
