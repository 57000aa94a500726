package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"drover/engine"
	"drover/internal/githubtest"
	"drover/internal/report"
	"drover/internal/rig"
)

func TestRiskNeedsAPersonsApproval(t *testing.T) {
	t.Parallel()
	o := rig.Options{Workflow: unreviewed("risk: { protected_paths: [migrations/], max_changed_lines: 50 }")}
	o.Repo.Files = githubtest.Files{"sum_test.go": "package sum\n"}
	newStage(t, o).play(map[string]func(story){
		"a person approves commit A and the agent pushes B": func(s story) {
			pull := s.change(s.next("implementer"), "migrations/1.sql", "A\n")
			pull.Review(rig.Writer, githubtest.Approve, "")
			s.Repo.Check(pull.Head(), "test", "failure")
			s.pass(s.change(s.next("implementer"), "migrations/1.sql", "B\n"))
			pull.Review("stranger", githubtest.Approve, "")
			s.held("protected paths: migrations/1.sql")
			pull.Review(rig.Writer, githubtest.Approve, "")
			s.lands()
		},
		"a large change": func(s story) {
			s.pass(s.change(s.next("implementer"), "long.txt", strings.Repeat("line\n", 51)))
			s.held("changes 51 lines")
			s.accept(s.issue)
			s.lands()
		},
		"a test is renamed so that it no longer runs": func(s story) {
			agent := s.next("implementer")
			agent.Sh("mv sum_test.go sum.txt")
			agent.Finish("--title", "Tidy up")
			s.pass(s.pull(s.issue))
			s.held("deletes tests")
		},
		"the hold label": func(s story) {
			pull := s.through("implementer")
			pull.Label(rig.Writer, "hold")
			s.pass(pull)
			s.held("label hold is set")
			pull.Unlabel(rig.Writer, "hold")
			s.lands()
		},
	})
}

func TestUpToDateBranchesLandOneAtATime(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: reviewed("dry_run: false")})
	s.Repo.AddRuleset("main", githubtest.Rules{Checks: []string{"test"}, UpToDate: true})
	tasks := []story{s.begin(), s.begin(), s.begin(), s.begin()}
	for _, task := range tasks {
		task.through("implementer")
	}
	s.greenCI()
	for _, task := range tasks {
		task.through("reviewer")
	}
	for _, task := range tasks {
		task.pass(s.pull(task.issue))
	}
	for _, task := range tasks {
		task.lands()
	}
	if updates, runs := len(s.GitHub.Calls("PUT */update-branch")), len(s.Agents()); updates != 3 || runs != 8 {
		t.Errorf("%d updates and %d runs, want an update for each but the first, and no second review", updates, runs)
	}
}

func TestMergeQueue(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: unreviewed("")})
	s.Repo.AddRuleset("main", githubtest.Rules{Checks: []string{"test", engine.TaskCheck}, Queue: true})
	enqueued := func() (story, *githubtest.Pull) {
		task := s.begin()
		pull := task.through("implementer")
		task.pass(pull)
		s.until("it is queued", func() bool { return pull.MergeGroup() != "" })
		return task, pull
	}
	for why, stop := range map[string]func(*githubtest.Issue){
		"a cancel":       func(issue *githubtest.Issue) { issue.Comment(rig.Writer, "/drover cancel") },
		"the hold label": func(issue *githubtest.Issue) { issue.Label(rig.Writer, "hold") },
	} {
		task, pull := enqueued()
		task.held("in the merge queue")
		stop(task.issue)
		s.until(why+" takes it out of the queue", func() bool { return !pull.State().Queued })
	}

	task, pull := enqueued()
	s.Repo.Check(pull.MergeGroup(), "test", "failure")
	task.held("taken out of the merge queue")
	s.Repo.Status(pull.Head(), "news", "pending") // no reason to join again
	task.held("Checks are running: news")
	s.Repo.Status(pull.Head(), "news", "success")
	task.held("taken out of the merge queue")
	task.issue.Comment(rig.Writer, "/drover retry")
	s.until("it is queued again", func() bool { return pull.MergeGroup() != "" })
	s.Repo.Check(pull.MergeGroup(), "test", "success")
	merge := task.lands()
	contains(t, "the comment", s.says(task.issue, "Receipt"), merge.Commit)

	s.greenCI()
	head := s.Repo.Push(rig.Writer, "theirs", "Their work", githubtest.Files{"theirs.txt": "x\n"})
	theirs := s.Repo.OpenPull(rig.Writer, "theirs", "Their work", "")
	s.checked(head, engine.TaskCheck)
	s.checked(head, "test")
	must(t, theirs.Enqueue(rig.Writer))
	s.until("a person's pull request passes the queue", func() bool { return theirs.State().Merged })
	if merges := s.GitHub.Merges(); len(merges) != 2 || !merge.Queued {
		t.Errorf("the merges are %+v", merges)
	}
}

func TestSignedCommitsSignOffPrefixAndMethod(t *testing.T) {
	t.Parallel()
	o := rig.Options{Workflow: reviewed("dry_run: false, sign_off: true, branch_prefix: bots/")}
	o.Repo.Methods = []string{"merge", "rebase"}
	stage := newStage(t, o)
	stage.Repo.AddRuleset("*", githubtest.Rules{Signed: true})
	s := stage.begin()
	s.change(s.next("implementer"), "a.txt", "one\n")
	s.next("reviewer").Verdict("request_changes")
	pull := s.change(s.next("implementer"), "a.txt", "two\n")
	s.next("reviewer").Verdict("approve")
	s.pass(pull)
	merge := s.lands()
	if merge.Method != "merge" || merge.Pull.Branch != "bots/issue-1" {
		t.Errorf("%s was merged by %s", merge.Pull.Branch, merge.Method)
	}
	second := s.Repo.Commit(merge.Pinned)
	for _, c := range []githubtest.Commit{s.Repo.Commit(second.Parents[0]), second, s.Repo.Commit(merge.Commit)} {
		if !c.Verified || !strings.Contains(c.Message, "\nSigned-off-by: "+s.App.Login()) {
			t.Errorf("the commit is %+v", c)
		}
	}
	s.says(s.issue, "Receipt")
	s.cli("verify", name(s.issue))
}

func TestBaseGoesRedAfterTheMerge(t *testing.T) {
	t.Parallel()
	merged := func(t *testing.T, policies string) (story, *githubtest.Pull) {
		s := newStage(t, rig.Options{Workflow: unreviewed(policies)}).begin()
		return s, s.change(s.next("implementer"), "README.md", "# Broken\n")
	}
	atOnce(t, map[string]func(*testing.T){
		"a revert is offered, and other merges are held": func(t *testing.T) {
			s, pull := merged(t, "hold_on_red_base: true")
			s.pass(pull)
			s.Repo.Check(s.lands().Commit, "deploy", "cancelled")
			s.Repo.Check(s.lands().Commit, "test", "failure")
			s.posted(pull.Issue, "/drover revert")
			if alert := pull.CommentsBy(s.App.Login())[0].Body; strings.Contains(alert, "deploy") {
				t.Errorf("a cancelled check counts as red:\n%s", alert)
			}
			other := s.begin()
			other.pass(other.through("implementer"))
			other.held("held until main is green")

			pull.Comment(rig.Writer, "/drover revert")
			revert, err := s.Repo.WaitPull(s.ctx, "agent/issue-1-revert")
			must(t, err)
			s.pass(revert)
			repaired, err := revert.Merge(rig.Writer, "squash")
			must(t, err)
			if readme, _ := s.Repo.File("main", "README.md"); readme != "# Widgets\n" {
				t.Errorf("after the revert, the file is %q", readme)
			}
			s.Repo.Check(repaired, "test", "success")
			other.lands()
		},
		"while Drover is down": func(t *testing.T) {
			s, pull := merged(t, "")
			s.pass(pull)
			s.says(s.issue, "Receipt")
			s.Stop(syscall.SIGKILL)
			for shard := range 100 { // too many to fetch one by one
				s.Repo.Status(s.lands().Commit, fmt.Sprint("shard ", shard), "failure")
			}
			must(t, s.GitHub.Flush(s.ctx))
			must(t, s.Start(s.ctx))
			s.posted(pull.Issue, "/drover revert")
		},
		"before Drover has heard of its merge": func(t *testing.T) {
			s, pull := merged(t, "")
			s.GitHub.Inject(githubtest.Fault{On: mergeCall(pull), LoseReply: true, After: func() {
				s.Repo.Check(s.Repo.Head("main"), "test", "failure")
				_ = s.GitHub.Flush(s.ctx) // if time runs out, so it does below
			}})
			s.pass(pull)
			s.posted(pull.Issue, "/drover revert")
		},
	})
}

func TestWorkflowIsCheckedOnAPullRequest(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: "extends: quick\nscope: { deny: [] }\n"})
	head := s.Repo.Push(rig.Writer, "tune", "Tune", githubtest.Files{".github/drover.yml": "extends: default\npolicies:\n  dry_rum: false\n"})
	pull := s.Repo.OpenPull(rig.Writer, "tune", "Tune Drover", "")
	check := s.checked(head, report.WorkflowCheckName)
	if notes := check.Annotations; check.Conclusion != "failure" || len(notes) != 1 || notes[0].StartLine != 3 || !strings.Contains(notes[0].Message, "dry_run") {
		t.Errorf("the check is %+v", check)
	}
	head = pull.Push(rig.Writer, "Spell it", githubtest.Files{".github/drover.yml": live})
	contains(t, "the check", s.checked(head, report.WorkflowCheckName).Summary, "```mermaid", "triager")

	// GitHub can announce Drover's own pull request before it answers the call that opens it.
	s.GitHub.Inject(githubtest.Fault{On: "POST */pulls", After: func() { _ = s.GitHub.Flush(s.ctx) }})
	task := s.begin()
	s.checked(task.change(task.next("implementer"), ".github/drover.yml", live).Head(), report.WorkflowCheckName)
}

func TestTeamWorkflow(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: `extends: team
policies: { dry_run: false }
roles: { implementer: { launch: [puppet] }, reviewer: { launch: [puppet] } }
`}).begin()
	s.next("planner").Finish("--verdict", "planned", "--summary", "Use a linked list.")
	contains(t, "the plan that awaits a person", s.held("/drover accept"), "Use a linked list.")
	s.issue.Comment(rig.Writer, "/drover reject Too slow")
	planner := s.next("planner")
	contains(t, "the planner's task", planner.Task, "Too slow")
	planner.Finish("--verdict", "planned", "--summary", "Use a tree.")
	s.held("Use a tree.")
	s.GitHub.Advance(-time.Minute) // an acceptance of the first plan arrives late
	s.issue.Comment(rig.Writer, "/drover accept")
	s.GitHub.Advance(time.Minute)
	s.posted(s.issue, "The plan is newer")
	s.accept(s.issue)
	implementer := s.next("implementer")
	contains(t, "the implementer's task", implementer.Task, "Use a tree.")
	pull := s.change(implementer, "tree.txt", "tree\n")
	s.pass(s.through("reviewer"))
	s.held("0 of the 1 approvals")
	pull.Review(rig.Writer, githubtest.Approve, "")
	s.lands()
}
