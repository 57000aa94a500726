package e2e

import (
	"net/http"
	"strings"
	"testing"

	"drover/engine"
	"drover/internal/githubtest"
	"drover/internal/rig"
)

func TestGateReadsTheChecks(t *testing.T) {
	t.Parallel()
	newStage(t, rig.Options{Workflow: unreviewed("")}).play(map[string]func(story){
		"an Actions run is queued with no job yet": func(s story) {
			pull := s.through("implementer")
			run := s.Repo.StartWorkflow(pull.Head(), "nightly")
			s.pass(pull)
			s.held("Checks are running: nightly")
			run.Job("build", "success", "")
			run.Job("deploy", "skipped", "") // an optional skip is no obstacle
			run.Finish()
			s.lands()
		},
		"every check was skipped": func(s story) {
			s.Repo.Check(s.through("implementer").Head(), "test", "skipped")
			s.held("Every check was skipped")
		},
		"a failed job is rerun and is missing from a read": func(s story) {
			pull := s.through("implementer")
			run := s.Repo.StartWorkflow(pull.Head(), "ci")
			run.Job("flaky", "failure", "timed out")
			run.Finish()
			s.until("the job is rerun", func() bool { return run.State().Attempt == 2 })
			s.Repo.HideCheck("flaky", 1<<20)
			s.pass(pull)
			s.held("Checks have not reported: flaky")
			s.Repo.HideCheck("flaky", 0)
			run.Job("flaky", "success", "")
			run.Finish()
			s.lands()
		},
		"a commit status fails": func(s story) {
			pull := s.through("implementer")
			s.Repo.Status(pull.Head(), "coverage", "error")
			s.pass(pull)
			contains(s.t, "the fixer's task", s.next("implementer").Task, "coverage")
			s.held("implement")
		},
		"the merge is refused once with base modified and no webhook follows": func(s story) {
			pull := s.through("implementer")
			s.GitHub.Inject(githubtest.Fault{On: mergeCall(pull), Times: 1, Status: http.StatusMethodNotAllowed,
				Message: "Base branch was modified. Review and try the merge again."})
			s.pass(pull)
			s.lands()
		},
		"the merge succeeds but the reply is a 502": func(s story) {
			pull := s.through("implementer")
			s.GitHub.Inject(githubtest.Fault{On: mergeCall(pull), Times: 1, LoseReply: true})
			s.pass(pull)
			contains(s.t, "the comment", s.says(s.issue, "Receipt"), s.lands().Commit)
			if calls := s.GitHub.Calls(mergeCall(pull)); len(calls) != 1 {
				s.t.Errorf("%d calls to merge", len(calls))
			}
		},
		"a rule violation is explained": func(s story) {
			pull := s.through("implementer")
			resolve := s.GitHub.Inject(githubtest.Fault{On: mergeCall(pull), Status: http.StatusMethodNotAllowed,
				Message: "Repository rule violations found\n\nA conversation must be resolved"})
			s.pass(pull)
			s.held("A conversation must be resolved")
			resolve()
			s.issue.Comment(rig.Writer, "/drover retry")
			s.lands()
		},
		"a person pushes a workflow that is not valid": func(s story) {
			pull := s.through("implementer")
			head := pull.Push(rig.Writer, "Tune Drover", githubtest.Files{".github/drover.yml": "extends: nonesuch\n"})
			s.checked(head, "drover/workflow")
			s.pass(pull)
			contains(s.t, "the fixer's task", s.next("implementer").Task, "nonesuch")
		},
	})
}

func TestGateInARepositoryOfItsOwn(t *testing.T) {
	t.Parallel()
	atOnce(t, map[string]func(*testing.T){
		"one fast check is green and the real CI registers later and fails": func(t *testing.T) {
			s := newStage(t, rig.Options{Workflow: unreviewed("")})
			s.Repo.ClearRules()
			task := s.begin()
			head := task.through("implementer").Head()
			s.Repo.Check(head, "lint", "success")
			task.held("CI has a minute")
			s.Repo.Check(head, "test", "failure")
			task.next("implementer")
			task.held("implement")
		},
		"a required check never reports": func(t *testing.T) {
			task := newStage(t, rig.Options{Workflow: strings.Replace(unreviewed(""), "1h", "1s", 1)}).begin()
			task.Repo.Check(task.through("implementer").Head(), "lint", "success")
			contains(t, "the comment", task.held("timed out"), "Checks have not reported: test")
		},
		"rules come from a ruleset, classic protection or both, or answer 403": func(t *testing.T) {
			s := newStage(t, rig.Options{Workflow: unreviewed("")})
			s.Repo.Protect("main", githubtest.Rules{Checks: []string{"classic"}})
			task := s.begin()
			pull := task.through("implementer")
			contains(t, "the comment", task.held("Checks have not reported"), "classic", "test")
			s.Repo.Configure(func(settings *githubtest.Settings) { settings.RulesUnreadable = true })
			task.pass(pull)
			task.held("Could not read")
		},
		"Drover is killed just before merging and a red commit is pushed meanwhile": func(t *testing.T) {
			task := newStage(t, rig.Options{Workflow: unreviewed("")}).begin()
			pull := task.through("implementer")
			task.killAt(githubtest.Fault{On: mergeCall(pull), Status: http.StatusBadGateway}, func() { task.pass(pull) })
			task.Repo.Check(pull.Push(rig.Writer, "Break it", githubtest.Files{"broken.txt": "x\n"}), "test", "failure")
			must(t, task.Start(task.ctx))
			task.next("implementer")
			if calls := task.GitHub.Calls(mergeCall(pull)); len(calls) != 1 {
				t.Errorf("%d calls to merge, want only the one that was cut short", len(calls))
			}
		},
		"dry_run is switched off while a ready pull request has gone red": func(t *testing.T) {
			s := newStage(t, rig.Options{Workflow: strings.Replace(unreviewed(""), "dry_run: false", "dry_run: true", 1)})
			red, green := s.begin(), s.begin()
			for _, task := range []story{red, green} {
				task.pass(task.through("implementer"))
			}
			red.held("dry run")
			green.held("dry run")
			s.App.Intercept(func(d githubtest.Delivery) githubtest.Fate {
				return githubtest.Fate{Vanish: strings.HasPrefix(d.Event, "check_")}
			})
			s.Repo.Check(s.pull(red.issue).Head(), "test", "failure")
			s.pushToBase(githubtest.Files{".github/drover.yml": unreviewed("")})
			green.lands()
			red.next("implementer")
			red.held("implement")
		},
	})
}

func TestPushBetweenTheLastReadAndTheMerge(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: reviewed("dry_run: false")}).begin()
	pull := s.through("implementer", "reviewer")
	s.GitHub.Inject(githubtest.Fault{On: mergeCall(pull), Times: 1, Before: func() {
		pull.Push(rig.Writer, "Slip in", githubtest.Files{"late.txt": "late\n"})
		s.pass(pull)
	}})
	s.pass(pull)
	reviewer := s.next("reviewer")
	if calls := s.GitHub.Calls(mergeCall(pull)); len(calls) != 1 || calls[0].Status != http.StatusConflict {
		t.Errorf("the calls to merge: %v", calls)
	}
	contains(t, "the reviewer's checkout", reviewer.Sh("cat late.txt").Output, "late\n")
	reviewer.Verdict("approve")
	s.lands()
}

func TestDroversOwnCheckIsRequired(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: unreviewed("")})
	s.Repo.AddRuleset("main", githubtest.Rules{Checks: []string{engine.TaskCheck}, CheckApp: s.App.ID})
	neutral := func(s story, pull *githubtest.Pull) {
		s.t.Helper()
		if check := s.checked(pull.Head(), engine.TaskCheck); check.Conclusion != "neutral" {
			s.t.Errorf("the check is %+v", check)
		}
	}
	s.play(map[string]func(story){
		"on its own pull request": func(s story) {
			s.pass(s.through("implementer"))
			s.lands()
		},
		"on a person's pull request": func(s story) {
			s.Repo.Push(rig.Writer, "theirs", "Their work", githubtest.Files{"theirs.txt": "1\n"})
			pull := s.Repo.OpenPull(rig.Writer, "theirs", "Their work", "")
			neutral(s, pull)
			pull.Push(rig.Writer, "More", githubtest.Files{"theirs.txt": "2\n"})
			neutral(s, pull)
		},
		"on one that a person took over after a cancel": func(s story) {
			pull := s.through("implementer")
			s.issue.Comment(rig.Writer, "/drover cancel")
			s.held("cancelled")
			pull.Push(rig.Writer, "Mine now", githubtest.Files{"mine.txt": "1\n"})
			neutral(s, pull)
		},
		"on one that a person closed and reopened": func(s story) {
			pull := s.through("implementer")
			pull.Close(rig.Writer)
			s.held("pull request was closed")
			pull.Reopen(rig.Writer)
			pull.Push(rig.Writer, "Mine now", githubtest.Files{"mine.txt": "2\n"})
			neutral(s, pull)
		},
	})
}
