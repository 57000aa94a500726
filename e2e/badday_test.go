package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"drover/internal/githubtest"
	"drover/internal/report"
	"drover/internal/rig"
)

// awaitingCI brings the story to an open pull request that lacks only its check.
func (s story) awaitingCI() *githubtest.Pull {
	s.t.Helper()
	pull := s.through("implementer")
	s.held("Checks have not reported")
	return pull
}

// reportedAs waits until drover status says something, for when the comment cannot.
func (s story) reportedAs(text string) {
	s.t.Helper()
	for {
		out, _ := s.Command(s.ctx, "status", name(s.issue)).CombinedOutput()
		if strings.Contains(string(out), text) {
			return
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-s.ctx.Done():
			s.t.Fatalf("drover status does not come to say %q:\n%s", text, out)
		}
	}
}

// gitHubFails waits until GitHub has failed one of some calls.
func (w *world) gitHubFails(pattern string) {
	w.t.Helper()
	w.until("GitHub fails "+pattern, func() bool {
		return slices.ContainsFunc(w.GitHub.Calls(pattern), func(c githubtest.Call) bool { return c.Status >= http.StatusBadRequest })
	})
}

// All of these happen at once, so each also shows that it does not stop the others.
func TestBadDayForOneIssue(t *testing.T) {
	t.Parallel()
	checksOf := func(pull *githubtest.Pull) string { return "GET */commits/" + pull.Head() + "/check-runs" }
	newStage(t, rig.Options{Workflow: unreviewed("")}).play(map[string]func(story){
		"the comment is deleted, and a stranger's has its marker": func(s story) {
			s.awaitingCI()
			forged := report.Marker + "\nMerged."
			s.issue.Comment("stranger", forged)
			s.issue.DeleteComment(rig.Writer, s.issue.CommentsBy(s.App.Login())[0].ID)
			s.held("Checks have not reported")
			if theirs := s.issue.CommentsBy("stranger")[0]; theirs.Body != forged {
				s.t.Errorf("the stranger's comment became %q", theirs.Body)
			}
		},
		"the issue is locked for a while": func(s story) {
			s.issue.Lock(rig.Writer)
			for _, c := range s.issue.Comments() {
				s.issue.DeleteComment(rig.Writer, c.ID)
			}
			pull := s.through("implementer")
			s.gitHubFails(fmt.Sprintf("POST */issues/%d/comments", s.issue.Number))
			s.pass(pull)
			s.lands()
			s.issue.Unlock(rig.Writer)
			s.says(s.issue, "Receipt")
		},
		"the issue is deleted": func(s story) {
			agent := s.next("implementer")
			s.issue.Delete(rig.Writer)
			s.gone(agent)
			s.reportedAs("Closed")
		},
		"the issue is transferred": func(s story) {
			pull := s.awaitingCI()
			s.issue.Transfer(rig.Writer, s.GitHub.CreateRepo("acme/elsewhere", githubtest.RepoOptions{}))
			s.pass(pull)
			s.reportedAs("Closed")
			if pull.State().Merged {
				s.t.Error("it was merged")
			}
		},
		"errors are no result": func(s story) {
			pull := s.awaitingCI()
			var heal []func()
			for _, f := range []githubtest.Fault{{Status: http.StatusNotFound, Times: 1}, {Cut: true, Times: 2}, {Status: http.StatusBadGateway}} {
				f.On = checksOf(pull)
				heal = append(heal, s.GitHub.Inject(f))
			}
			s.pass(pull)
			s.held("having trouble reading GitHub")
			heal[2]()
			s.lands()
		},
		"a read hangs, and a cancel does not wait for it": func(s story) {
			pull := s.awaitingCI()
			hung := make(chan struct{})
			s.GitHub.Inject(githubtest.Fault{On: checksOf(pull), Hang: true, Times: 1, If: onceClosing(hung)})
			s.pass(pull)
			<-hung
			s.issue.Comment(rig.Writer, "/drover cancel")
			s.held("cancelled")
			if slices.ContainsFunc(s.GitHub.Calls(checksOf(pull)), func(c githubtest.Call) bool { return c.Faulted }) {
				s.t.Error("the cancel came only when the read had given up")
			}
		},
	})
}

// onceClosing matches every call, and closes a channel at the first.
func onceClosing(c chan struct{}) func(githubtest.Call) bool {
	signal := sync.OnceFunc(func() { close(c) })
	return func(githubtest.Call) bool {
		signal()
		return true
	}
}

// Each of these strikes a task whose agent is working.
func TestBadDayForTheInstallation(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T){}
	for title, tell := range map[string]func(story, *rig.Agent){
		"tokens expire, and both rate limits are reached": func(s story, agent *rig.Agent) {
			s.GitHub.ExpireTokens()
			s.GitHub.Inject(githubtest.Fault{On: "POST */pulls", RetryAfter: time.Second, Times: 1})
			rig.Oblige(agent)
			pull := s.pull(s.issue)
			s.Installation.LimitCalls(0, 2*time.Second)
			s.pass(pull)
			s.lands()
			if tries := s.GitHub.Calls("POST */pulls"); len(tries) != 2 || tries[1].Start.Sub(tries[0].Start) < time.Second {
				s.t.Errorf("it did not wait as it was asked to: %v", tries)
			}
		},
		"a stale read hides a push": func(s story, agent *rig.Agent) {
			rig.Oblige(agent)
			pull := s.pull(s.issue)
			s.held("Checks have not reported")
			green := pull.Head()
			stale := s.GitHub.Inject(githubtest.Fault{On: fmt.Sprintf("GET */pulls/%d", pull.Number), Stale: true})
			pull.Push(rig.Writer, "Unchecked", githubtest.Files{"unchecked.txt": "x"})
			s.Repo.Check(green, "test", "success")
			s.gitHubFails(mergeCall(pull))
			stale()
			s.held("Checks have not reported")
			s.pass(pull)
			s.lands()
		},
		"permissions are withdrawn": func(s story, agent *rig.Agent) {
			s.Installation.SetPermission("contents", "read")
			rig.Oblige(agent)
			s.held("trouble pushing")
			s.Installation.SetPermission("checks", "")
			s.Installation.SetPermission("contents", "write")
			s.pass(s.pull(s.issue))
			s.held("trouble reading GitHub")
			s.Installation.SetPermission("checks", "write")
			s.lands()
		},
		"the App is suspended": func(s story, agent *rig.Agent) {
			s.Installation.Suspend()
			rig.Oblige(agent)
			s.reportedAs("trouble")
			s.Installation.Unsuspend()
			s.pass(s.pull(s.issue))
			s.lands()
		},
		"the App is removed, and installed again": func(s story, agent *rig.Agent) {
			rig.Oblige(agent)
			pull := s.pull(s.issue)
			s.held("Checks have not reported")
			s.Installation.Uninstall()
			s.reportedAs("trouble")
			s.pass(pull)
			s.App.Install("acme")
			s.lands()
			s.says(s.issue, "Receipt")
		},
		"the repository and its default branch are renamed": func(s story, agent *rig.Agent) {
			s.Repo.Rename(rig.Writer, "acme/gadgets")
			s.Repo.RenameBranch(rig.Writer, "trunk", "stable")
			s.Repo.AddRuleset("stable", githubtest.Rules{Checks: []string{"test"}})
			rig.Oblige(agent)
			s.pass(s.pull(s.issue))
			if merge := s.lands(); merge.Pull.Base != "stable" {
				s.t.Errorf("it was merged into %s", merge.Pull.Base)
			}
		},
		"the repository goes to an owner that is not served": func(s story, agent *rig.Agent) {
			s.App.Install("other")
			s.Repo.Rename(rig.Writer, "other/widgets")
			s.greenCI()
			rig.Oblige(agent)
			s.reportedAs("trouble")
			if pulls := s.Repo.Pulls(); len(pulls) > 0 {
				s.t.Error("a pull request was opened there")
			}
		},
		"the repository is archived": func(s story, agent *rig.Agent) {
			s.Repo.Archive(rig.Writer)
			s.gone(agent)
			s.reportedAs("archived")
		},
		"webhooks are reordered, and then dropped": func(s story, agent *rig.Agent) {
			s.App.Hold()
			s.issue.Comment(rig.Writer, "/drover pause")
			s.GitHub.Advance(2 * time.Second)
			s.issue.Comment(rig.Writer, "/drover cancel")
			must(s.t, s.GitHub.Flush(s.ctx))
			s.App.Release(slices.Reverse)
			s.gone(agent)
			s.held("cancelled")
			s.App.Intercept(func(githubtest.Delivery) githubtest.Fate { return githubtest.Fate{Drop: true} })
			s.issue.Comment(rig.Writer, "/drover retry")
			s.pass(s.through("implementer"))
			s.lands()
		},
		"the delivery log cannot be read after a restart": func(s story, agent *rig.Agent) {
			heal := s.GitHub.Inject(githubtest.Fault{On: "GET /app/hook/deliveries", Status: http.StatusInternalServerError})
			s.crashAndRestart()
			rig.Oblige(agent)
			s.pass(s.pull(s.issue))
			s.held("catching up on events")
			heal()
			s.lands()
		},
	} {
		cases[title] = func(t *testing.T) {
			s := newStage(t, rig.Options{
				Workflow: unreviewed(""), Repo: githubtest.RepoOptions{DefaultBranch: "trunk", Settings: githubtest.Settings{UnknownReads: -1}},
				Config: map[string]any{"events": map[string]any{"interval": "1s"}},
			}).begin()
			tell(s, s.next("implementer"))
		}
	}
	atOnce(t, cases)
}
