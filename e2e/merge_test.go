package e2e

import (
	"slices"
	"testing"

	"drover/engine"
	"drover/internal/githubtest"
	"drover/internal/githubtest/contract"
	"drover/internal/rig"
)

func TestLabelToMerge(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, o rig.Options) {
		o.Workflow, o.Repo.DefaultBranch = live, "trunk"
		w := start(t, o)
		w.greenCI()
		issue := w.label("The greeting is missing", "Please add greeting.txt.")

		triager := w.agent("triager")
		contains(t, "the triager's task", triager.Task, "The greeting is missing", "Please add greeting.txt.")
		triager.Verdict("accept")

		implementer := w.agent("implementer")
		implementer.Write("greeting.txt", "helo\n")
		implementer.Finish("--title", "Add the greeting", "--summary", "Fixes #99, says @somebody.")

		w.agent("reviewer").Verdict("request_changes", "--finding", "greeting.txt:1:It is misspelt")

		implementer = w.agent("implementer")
		contains(t, "the second round's task", implementer.Task, "It is misspelt")
		implementer.Write("greeting.txt", "hello\n")
		implementer.Finish("--summary", "Spell it right")

		w.agent("reviewer").Verdict("approve")

		merge, pull := w.merged(issue), w.pull(issue)
		if got, _ := w.Repo.File("trunk", "greeting.txt"); got != "hello\n" || merge.Pinned != pull.Head() {
			t.Errorf("merged %q, pinned to %q with the head at %s", got, merge.Pinned, pull.Head())
		}
		if len(merge.Issues) != 1 || merge.Pull.Title != "Add the greeting" {
			t.Errorf("the pull request %q closes %v", merge.Pull.Title, merge.Issues)
		}
		w.until("the branch is deleted and the check complete", func() bool {
			return !slices.Contains(w.Repo.Branches(), merge.Pull.Branch) && w.Repo.LatestCheck(merge.Pinned, engine.TaskCheck).Conclusion == "success"
		})
		if review := w.Repo.LatestCheck(merge.Pinned, engine.ReviewCheck); review.Conclusion != "success" {
			t.Errorf("the review's check is %+v", review)
		}
		contains(t, "the comment", w.says(issue, "merged"), "Receipt", merge.Pinned)
		if comments := issue.CommentsBy(w.App.Login()); len(comments) != 1 {
			t.Errorf("Drover posted %d comments, though nobody had to act", len(comments))
		}
		w.cli("verify", name(issue))
		t.Run("contract", func(t *testing.T) { contract.Check(t, w.GitHub.Calls()) })
	})
}

func TestEveryWebhookFiveTimesAtOnce(t *testing.T) {
	t.Parallel()
	w := start(t, rig.Options{Workflow: live, Agent: rig.Oblige})
	w.App.Intercept(func(githubtest.Delivery) githubtest.Fate { return githubtest.Fate{Copies: 4} })
	w.greenCI()
	w.onceEach(w.Repo.OpenIssue(rig.Writer, "Once", "Only once.", "bug", rig.Label))
}

func TestKilledWhileEachAgentWorks(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, o rig.Options) {
		o.Workflow = live
		w := start(t, o)
		w.greenCI()
		issue := w.label("Survive", "Carry on after a crash.")
		for _, role := range []string{"triager", "implementer", "reviewer"} {
			agent := w.agent(role)
			w.crashAndRestart()
			rig.Oblige(agent)
		}
		w.onceEach(issue)
	})
}

// onceEach waits for the merge, and checks that nothing happened twice on the way.
func (w *world) onceEach(issue *githubtest.Issue) {
	w.t.Helper()
	w.merged(issue)
	w.says(issue, "merged")
	if roles := w.roles(); !slices.Equal(roles, []string{"triager", "implementer", "reviewer"}) {
		w.t.Errorf("the runs were %v", roles)
	}
	if pulls, comments, merges := len(w.Repo.Pulls()), len(issue.CommentsBy(w.App.Login())), len(w.GitHub.Merges()); pulls != 1 || comments != 1 || merges != 1 {
		w.t.Errorf("%d pull requests, %d comments and %d merges", pulls, comments, merges)
	}
}

func TestCommitPushedAfterTheReviewIsReviewed(t *testing.T) {
	t.Parallel()
	w := start(t, rig.Options{Workflow: live})
	issue := w.label("Review all of it", "Text.")
	w.oblige("triager", "implementer", "reviewer")
	w.says(issue, "Checks have not reported: test") // no checks yet is pending

	late := w.pull(issue).Push(rig.Writer, "One more thing", githubtest.Files{"late.txt": "late\n"})
	w.Repo.Check(late, "test", "success")
	reviewer := w.agent("reviewer")
	if head := reviewer.Sh("git rev-parse HEAD").Output; head != late+"\n" || len(w.GitHub.Merges()) != 0 {
		t.Fatalf("the reviewer has %q, want %s; merges: %d", head, late, len(w.GitHub.Merges()))
	}
	reviewer.Verdict("approve")
	if merge := w.merged(issue); merge.Pinned != late {
		t.Errorf("merged %s, want %s", merge.Pinned, late)
	}
}
