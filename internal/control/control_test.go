package control_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/engine"
	"drover/internal/config"
	"drover/internal/control"
	"drover/internal/control/controltest"
	"drover/internal/evidence"
	"drover/store"
)

const repo, otherRepo = controltest.Repo, controltest.OtherRepo

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func TestParseRef(t *testing.T) {
	for in, want := range map[string]control.Ref{
		"acme/api#7": {"acme/api", 7}, "acme/.github#7": {"acme/.github", 7}, "#7": {"", 7}, " 7 ": {"", 7},
		"https://github.com/acme/api/issues/7#issuecomment-1": {"acme/api", 7},
		"acme/api": {}, "acme/api7": {}, "api#7": {}, "acme/..#7": {}, "acme/api#0": {}, "acme/api#-1": {}, "": {},
	} {
		if got, err := control.ParseRef(in); got != want || (err != nil) != (want == control.Ref{}) {
			t.Errorf("ParseRef(%q) = %v, %v; want %v", in, got, err, want)
		}
	}
}

func FuzzParseRef(f *testing.F) {
	f.Add("acme/api#7")
	f.Add("https://github.com/acme/api/issues/7")
	f.Fuzz(func(t *testing.T, s string) {
		if ref, err := control.ParseRef(s); err == nil && must(control.ParseRef(ref.String())) != ref {
			t.Errorf("%q does not survive being printed as %s", s, ref)
		}
	})
}

func TestListPutsPeopleFirstAndPages(t *testing.T) {
	d, ctx := controltest.New(t), t.Context()
	d.Start(repo, "merges")
	d.Start(repo, controltest.DryRun)
	d.Start(otherRepo, controltest.Busy)
	for q, want := range map[control.Query]string{
		{}:                    "[acme/api#2 acme/web#1 acme/api#1] +0",
		{Limit: 1, Offset: 1}: "[acme/web#1] +1",
		{Repo: "ACME/api"}:    "[acme/api#2 acme/api#1] +0",
		{Group: "done"}:       "[acme/api#1] +0",
	} {
		page := must(d.List(ctx, q))
		var names []string
		for _, task := range page.Tasks {
			names = append(names, task.Name)
		}
		if got := fmt.Sprintf("%v +%d", names, page.More); got != want || page.Counts["needs_person"] != 1 {
			t.Errorf("List(%+v) = %s with %v, want %s", q, got, page.Counts, want)
		}
	}
	if task := must(d.Get(ctx, control.Ref{Issue: 2})); task.Repo != repo || task.Workflow == nil {
		t.Errorf("#2 alone is %+v", task.Summary)
	}
	if _, err := d.Get(ctx, control.Ref{Issue: 1}); !errors.Is(err, control.ErrInvalid) || !strings.Contains(err.Error(), "acme/web#1") {
		t.Errorf("#1, which two repositories have: %v", err)
	}
}

func TestCommandsReturnTheTaskThatResulted(t *testing.T) {
	d, ctx := controltest.New(t), t.Context()
	task := d.Start(repo, controltest.Busy)
	ref := task.Ref()
	if screen := must(d.Screen(ctx, ref)); screen != "screen of "+task.Runs[0].ID {
		t.Errorf("screen: %q", screen)
	}
	if got := must(d.Do(ctx, ref, engine.Steer, " use a table ")); got.Pending || got.Steering[0].Text != "use a table" {
		t.Errorf("after steer: %+v", got.Steering)
	}
	if got := must(d.Enqueue(ctx, control.Request{Issue: ref.Issue})); len(got.History) != len(task.History) {
		t.Errorf("enqueuing a task that is under way moved it: %v", got.History)
	}
	if got := must(d.Do(ctx, ref, engine.Cancel, "")); got.Outcome != engine.OutcomeCancelled || !slices.Contains(got.Commands, engine.Retry) {
		t.Errorf("after cancel: %s with %v", got.Outcome, got.Commands)
	}
	if got := must(d.Enqueue(ctx, control.Request{Issue: ref.Issue})); got.Outcome != "" {
		t.Errorf("after enqueuing again: %s", got.Outcome)
	}
}

func TestErrorsHaveKinds(t *testing.T) {
	d, ctx := controltest.New(t), t.Context()
	merged := d.Start(repo, "merges").Ref()
	for kind, errs := range map[error][]error{
		control.ErrInvalid: {
			errOf(d.Do(ctx, merged, "deploy", "")),
			errOf(d.Do(ctx, merged, engine.Help, "")),
			errOf(d.Do(ctx, merged, engine.Retry, strings.Repeat("x", control.MaxText+1))),
			errOf(d.List(ctx, control.Query{Group: "asleep"})),
			errOf(d.List(ctx, control.Query{Limit: -1})),
			errOf(d.Enqueue(ctx, control.Request{Repo: repo})),
			errOf(d.Enqueue(ctx, control.Request{Repo: "../app", Issue: 1})),
			errOf(d.Evidence(ctx, merged, "", "../../drover.db")),
			errOf(d.Report(ctx, "", -1)),
		},
		control.ErrNotFound: {
			errOf(d.Get(ctx, control.Ref{Repo: repo, Issue: 9})),
			errOf(d.Log(ctx, control.Ref{Repo: "acme/none", Issue: 1}, false)),
			errOf(d.Enqueue(ctx, control.Request{Repo: repo, Issue: 9})),
			errOf(d.Evidence(ctx, merged, "another-run", "")),
			errOf(d.Verify(ctx, control.Ref{Repo: repo, Issue: 9})),
			d.Forget(ctx, 9),
		},
		control.ErrRefused: {
			errOf(d.Do(ctx, merged, engine.Cancel, "")),
			errOf(d.Enqueue(ctx, control.Request{Repo: repo, Issue: merged.Issue})),
			errOf(d.Attach(ctx, merged)),
		},
	} {
		for i, err := range errs {
			if !errors.Is(err, kind) {
				t.Errorf("case %d of %q: %v", i, kind, err)
			}
		}
	}
}

func TestLogTellsTheStoryInOrder(t *testing.T) {
	d := controltest.New(t)
	task := d.Start(repo, controltest.Revised)
	story := string(must(json.Marshal(must(d.Log(t.Context(), task.Ref(), true)))))
	rest := story
	for _, want := range []string{
		"Labelled by the operator", "The triager started", "The triager answered accept", "of " + task.Runs[0].ID, "triage → implement",
		"passed: go test", "Opened pull request #101", "answered request_changes", "price.go:12", "Pushed", "answered approve", "Merged",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is not where it belongs in %s", want, story)
		}
	}
}

func TestReportScoresOnlyIntactEvidence(t *testing.T) {
	d, ctx := controltest.New(t), t.Context()
	first := d.Start(repo, "merges")
	d.Start(repo, controltest.Revised)
	d.Start(otherRepo, controltest.Rejected)

	implemented := first.Runs[1].ID
	receipts := filepath.Join(d.Home.Evidence(), implemented, evidence.Receipts)
	if err := errors.Join(os.Remove(receipts), os.WriteFile(receipts, []byte("[{},{}]"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if must(d.Verify(ctx, first.Ref())).Intact() {
		t.Error("the audit missed an altered file")
	}
	if e := must(d.Evidence(ctx, first.Ref(), implemented, evidence.Receipts)); e.Content != "" || !strings.Contains(e.Problem, "altered") {
		t.Errorf("an altered file was served: %+v", e)
	}

	r := must(d.Report(ctx, "", 2))
	line := func(f control.Figures) string {
		return fmt.Sprint(f.Name, " ", f.Tasks, f.Merged, f.FirstPassRate, f.MeanRounds, f.Runs, f.Usage.Cost, f.Scores[control.ScoreCommands])
	}
	for got, want := range map[string]string{
		line(r.Total):    "total 3 2 0.5 1.5 9 2.25 map[missing:1 pass:2]",
		line(r.Repos[1]): "acme/web 1 0 0 0 1 0.25 map[]",
		line(r.Roles[0]): "implementer 2 2 0.5 1.5 3 0.75 map[missing:1 pass:2]",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if merged := r.Days[0].Merged + r.Days[1].Merged; merged != 2 {
		t.Errorf("days: %+v", r.Days)
	}
}

func TestTimeOfARunThatHasNotEnded(t *testing.T) {
	d := controltest.New(t)
	task, now := d.Start(repo, controltest.Rejected).Task, time.Now()
	// It was cancelled during its second pause, and its host has reported nothing yet.
	task.Usage, task.Runs, task.Run = engine.Usage{Time: time.Minute}, nil, &engine.Run{
		Started: now.Add(-10 * time.Minute), Waited: 2 * time.Minute, WaitsSince: now.Add(-3 * time.Minute), Stopping: true,
	}
	put(t, d.Store, task)
	got := must(d.Get(t.Context(), control.Ref{Issue: task.Issue}))
	if run, all := got.Runs[0].Usage.Seconds, got.Usage.Seconds; math.Round(run) != 300 || math.Round(all) != 360 {
		t.Errorf("the run has taken %v s and the task %v s, want 300 and 360", run, all)
	}
}

func TestRestoredTasksReadGitHubAgain(t *testing.T) {
	d, ctx := controltest.New(t), t.Context()
	ready := d.Start(repo, controltest.DryRun).Task.Key
	backup, home := must(d.Backup(ctx)), config.Home(t.TempDir())
	if err := errors.Join(os.WriteFile(home.Store(), must(io.ReadAll(backup)), 0o600), backup.Close()); err != nil {
		t.Fatal(err)
	}
	restored := must(control.Open(ctx, home)).Store
	defer restored.Close()
	inbox := must(restored.Inbox(ctx, ready))
	if !slices.ContainsFunc(inbox, func(m engine.Mail) bool { return m.Event == engine.Hint{About: engine.AboutAll} }) {
		t.Errorf("a merge since the backup would go unnoticed: the inbox holds %v", inbox)
	}
}

func TestReportComparesRouting(t *testing.T) {
	d := controltest.New(t)
	bug, chore := &engine.Classification{Class: "bug"}, &engine.Classification{Class: "chore"}
	for i, route := range []engine.Route{{Rules: bug, Provider: bug}, {Rules: bug, Provider: chore}, {Reason: "timeout"}} {
		put(t, d.Store, engine.Task{Key: engine.Key{RepoID: 1, Issue: i + 1}, Phase: engine.PhaseEnded, Updated: time.Now(), Route: route})
	}
	if c := must(d.Report(t.Context(), "", 0)).Routing; c.Compared != 2 || c.SameClass != 1 || c.SameRisk != 2 || c.Fallbacks["timeout"] != 1 {
		t.Errorf("%+v", c)
	}
}

func put(t testing.TB, s *store.Store, task engine.Task) {
	if _, err := s.Commit(t.Context(), engine.Commit{Key: task.Key, Entries: []engine.Entry{{At: task.Updated, Event: engine.Observed{}, Task: task}}}); err != nil {
		t.Error(err)
	}
}
