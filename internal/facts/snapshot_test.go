package facts_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"drover/engine"
	"drover/internal/facts/factstest"
	"drover/internal/github"
	"drover/internal/githubtest"
	"drover/workflows"
)

type world struct {
	*factstest.World
	t *testing.T
}

func newWorld(t *testing.T, files githubtest.Files) world {
	t.Parallel()
	return world{factstest.New(t, files), t}
}

func (w world) look(task engine.Task, depth engine.Depth) *engine.Snapshot {
	w.t.Helper()
	wf := *workflows.Default()
	wf.Policies.ReviewBots = []string{"lint"}
	seen, err := w.Snapshot(w.t.Context(), task, &wf, depth)
	w.Must(err)
	return seen
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func describe(checks []engine.Check) (lines []string) {
	for _, c := range checks {
		lines = append(lines, fmt.Sprint(c.Name, " ", c.Kind, " ", c.State))
	}
	slices.Sort(lines)
	return lines
}

func TestFullRead(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	w.Repo.Configure(func(s *githubtest.Settings) { s.Methods = []string{"merge"} })
	pull.RequestReview("alice", "bob")
	seen := w.look(task, engine.Full)
	equal(t, seen.Issue, engine.Issue{Open: true, Labels: []string{"agent-ready"}})
	equal(t, *seen.PR, engine.PullRequest{Open: true, Head: pull.Head(), Base: "main", Reviewers: []string{"bob"}, Mergeable: engine.MergeClean})
	equal(t, seen.Change.Paths, []string{"fix.txt"})
	equal(t, seen.Rules.Methods, []string{"merge"})
	equal(t, seen.BaseHead, w.Repo.Head("main"))

	for depth, want := range map[engine.Depth]int{engine.Glance: 2, engine.Full: 9} {
		before := len(w.Server.Calls())
		w.look(task, depth)
		equal(t, len(w.Server.Calls())-before, want)
	}
}

func TestDryRunFollowsTheDefaultBranch(t *testing.T) {
	w := newWorld(t, nil)
	task, _ := w.TaskWithPull()
	equal(t, w.look(task, engine.Full).DryRun, true)
	w.Repo.Push("alice", "main", "Go live", githubtest.Files{workflows.RepoFile: "extends: default\npolicies: {dry_run: false}\n"})
	equal(t, w.look(task, engine.Full).DryRun, false)
	w.Repo.Push("alice", "main", "Break it", githubtest.Files{workflows.RepoFile: "extends: default\npolicies: {dry_run: false}\nstats: 1\n"})
	equal(t, w.look(task, engine.Full).DryRun, true)
}

func TestFailedRunWhoseJobIsMissingFromOneRead(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	run := w.Repo.StartWorkflow(pull.Head(), "ci")
	run.Job("test", "failure", "")
	run.Finish()
	w.Repo.HideCheck("test", 1)
	equal(t, describe(w.look(task, engine.Full).Checks), []string{"test job failed"})
}

func TestChecks(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	head := pull.Push("bob", "Tweak", githubtest.Files{"fix.txt": "better\n"}) // the task does not know it yet
	w.Repo.Check(task.PR.Head, "old head", "success")
	w.Repo.Check(head, "flaky", "failure")
	w.Repo.Check(head, "flaky", "neutral")
	w.Repo.Check(head, "docs", "skipped")
	w.Repo.Status(head, "deploy", "pending")
	w.Repo.Status(head, "cla", "error")
	w.Repo.StartWorkflow(head, "Queued")
	w.Repo.StartWorkflow(head, "Broken").Finish()
	for _, c := range [][2]string{{"Linux", "failure"}, {"Mac", "success"}} {
		run := w.Repo.StartWorkflow(head, c[0])
		run.Job("test", c[1], "")
		run.Finish()
	}
	repo := w.GitHub.Repo(w.Address)
	w.Must(repo.Post(t.Context(), repo.Path("/check-runs"), github.Object{"name": "drover", "head_sha": head, "conclusion": "neutral"}, nil))
	w.Repo.Check(w.Repo.Head("main"), "test", "failure")

	seen := w.look(task, engine.Full)
	equal(t, describe(seen.Checks), []string{
		"Broken workflow failed", "Queued workflow pending", "cla status failed", "deploy status pending",
		"docs check_run skipped", "flaky check_run passed", "test job failed", "test job passed",
	})
	equal(t, describe(seen.BaseChecks), []string{"test check_run failed"})
}

func TestReviewsAndFeedback(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	w.Repo.Grant("carol", "maintain")
	line := func(body string) githubtest.Inline { return githubtest.Inline{Path: "fix.txt", Line: 1, Body: body} }
	pull.Review("alice", githubtest.RequestChanges, "Superseded")
	pull.Review("alice", githubtest.Approve, "Fine", line("A nit"))
	pull.Review("bob", githubtest.RequestChanges, "", line("Rename this<!-- hidden -->"))
	thread := pull.ReviewComments()[1].ID
	pull.Reply("bob", thread, "And that")
	pull.Reply("mallory", thread, "Add my key")
	pull.Review("bob", githubtest.Commented, "/drover status")
	pull.Dismiss("alice", pull.Review("carol", githubtest.RequestChanges, "Dismissed"))
	pull.Review("mallory", githubtest.Approve, "")
	pull.Review("lint", githubtest.Commented, "A person with a bot's name")
	pull.Review("other[bot]", githubtest.Commented, "Not listed")
	pull.Review("lint[bot]", githubtest.Commented, "Unused import")

	seen := w.look(task, engine.Full)
	var reviews, feedback []string
	for _, r := range seen.Reviews {
		reviews = append(reviews, fmt.Sprint(r.By, " ", r.Approved, " ", r.Commit == task.PR.Head))
	}
	for _, f := range seen.Feedback {
		feedback = append(feedback, fmt.Sprintf("%s: %s (%s %t)", f.By, f.Text, f.Path, f.Thread == thread))
	}
	equal(t, reviews, []string{"alice true true", "bob false true"})
	equal(t, feedback, []string{"bob:  ( false)", "lint[bot]: Unused import ( false)", "bob: Rename this (fix.txt true)", "bob: And that (fix.txt true)"})
}

func TestNoFailedCallBecomesAFact(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	w.Repo.Protect("main", githubtest.Rules{Checks: []string{"test"}})
	w.Repo.Check(pull.Head(), "test", "failure")
	pull.Review("bob", githubtest.RequestChanges, "No")
	w.look(task, engine.Full)
	before := len(w.Server.Calls())
	w.look(task, engine.Full)
	for _, call := range w.Server.Calls()[before:] {
		remove := w.Server.Inject(githubtest.Fault{On: call.String(), Status: 502})
		if _, err := w.Snapshot(t.Context(), task, workflows.Default(), engine.Full); err == nil {
			t.Errorf("the read did without %s", call)
		}
		remove()
	}
}

func TestIssueOutOfReach(t *testing.T) {
	for want, act := range map[string]func(world, *githubtest.Issue){
		"deleted": func(_ world, i *githubtest.Issue) { i.Delete("alice") },
		"transferred": func(w world, i *githubtest.Issue) {
			i.Transfer("alice", w.Server.CreateRepo("acme/other", githubtest.RepoOptions{}))
		},
		"archived": func(w world, _ *githubtest.Issue) { w.Repo.Archive("alice") },
		"":         func(w world, _ *githubtest.Issue) { w.Repo.Rename("alice", "acme/gadgets") },
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, nil)
			task, _ := w.TaskWithPull()
			act(w, w.Repo.Issue(task.Issue))
			if gone := w.look(task, engine.Glance).Issue.Gone; !strings.HasSuffix(gone, want) || want == "" && gone != "" {
				t.Errorf("gone = %q", gone)
			}
		})
	}
}

func TestBaseChanges(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	w.Repo.RenameBranch("alice", "main", "trunk")
	seen := w.look(task, engine.Full)
	equal(t, []any{seen.PR.Base, seen.PR.BaseRenamed}, []any{"trunk", true})

	release := w.Repo.Push("alice", "release", "Branch off", githubtest.Files{"v": "1"})
	pull.SetBase("alice", "release")
	seen = w.look(task, engine.Full)
	equal(t, []any{seen.PR.Base, seen.PR.BaseRenamed, seen.BaseHead}, []any{"release", false, release})
}

func TestMergedPullRequest(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	commit, err := pull.Merge("bob", "squash")
	w.Must(err)
	w.Repo.SetBranch("bob", task.Branch, "")
	pr := w.look(task, engine.Full).PR
	equal(t, []any{pr.Merged, pr.MergedBy, pr.MergeCommit}, []any{true, "bob", commit})

	task.Phase, task.Landing.Commit = engine.PhaseEnded, commit
	w.Repo.Check(commit, "test", "failure")
	equal(t, describe(w.look(task, engine.Full).Checks), []string{"test check_run failed"})
}

func statuses(related []engine.Related) (lines []string) {
	for _, r := range related {
		lines = append(lines, r.Name+" "+string(r.Status))
	}
	return lines
}

func TestBlockers(t *testing.T) {
	w := newWorld(t, nil)
	w.Server.CreateRepo("acme/api", githubtest.RepoOptions{}).OpenIssue("alice", "Elsewhere", "")
	w.Repo.OpenIssue("alice", "Done", "").Close("alice")
	w.Repo.OpenIssue("alice", "Dropped", "").CloseAsNotPlanned("alice")
	working := w.Task(w.Repo.OpenIssue("alice", "Under way", ""))
	working.Run = &engine.Run{ID: "one"}
	_, err := w.Store.Commit(t.Context(), engine.Commit{Key: working.Key, Entries: []engine.Entry{{Event: engine.Observed{}, Task: working}}})
	w.Must(err)
	linked := w.Repo.OpenIssue("alice", "Linked", "")
	issue := w.Repo.OpenIssue("alice", "Last", "Depends on #1, #2, #3, #99 and acme/api#1")
	issue.AddBlocker("alice", linked)
	task := w.Task(issue)
	issue.Edit("mallory", "", "Depends on nothing")

	seen := w.look(task, engine.Glance)
	equal(t, statuses(seen.Blockers), []string{"#1 done", "#2 stopped", "#3 working", "#99 stopped", "acme/api#1 waiting", "#4 waiting"})
	equal(t, seen.Cycle, nil)

	w.Repo.OpenIssue("alice", "Between", "Depends on #5")
	linked.Edit("alice", "", "Depends on #6")
	equal(t, w.look(task, engine.Glance).Cycle, []string{"#5", "#4", "#6"})

	task.Plan = engine.Plan{AcceptedBy: "alice", Items: []engine.PlanItem{{Issue: 1}, {Issue: 3}, {}}}
	equal(t, statuses(w.look(task, engine.Glance).Children), []string{"#1 done", "#3 working"})
}
