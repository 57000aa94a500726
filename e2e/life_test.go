package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/engine"
	"drover/internal/githubtest"
	"drover/internal/rig"
)

func TestCancelUnlabelOrCloseAtEachStage(t *testing.T) {
	t.Parallel()
	stops := map[string]struct {
		do   func(*githubtest.Issue)
		says string
	}{
		"cancel":  {func(i *githubtest.Issue) { i.Comment(rig.Writer, "/drover cancel") }, "was cancelled"},
		"unlabel": {func(i *githubtest.Issue) { i.Unlabel(rig.Writer, rig.Label) }, "label was removed"},
		"close":   {func(i *githubtest.Issue) { i.Close(rig.Writer) }, "issue was closed"},
	}
	stories := map[string]func(story){}
	for verb, stop := range stops {
		stories[verb+" while implementing"] = func(s story) {
			agent := s.next("implementer")
			agent.Write("half.txt", "half done\n")
			stop.do(s.issue)
			s.gone(agent)
			contains(s.t, "the comment", s.held("is kept"), stop.says)
			if head := s.Repo.Head(fmt.Sprint("agent/issue-", s.issue.Number)); head != "" {
				s.t.Errorf("%s was pushed", head)
			}
		}
		stories[verb+" in review"] = func(s story) {
			pull := s.through("implementer")
			s.pass(pull)
			agent := s.next("reviewer")
			stop.do(s.issue)
			s.gone(agent)
			s.held(stop.says)
		}
		stories[verb+" while waiting on CI"] = func(s story) {
			pull := s.through("implementer", "reviewer")
			s.held("Checks have not reported")
			stop.do(s.issue)
			s.pass(pull)
			s.held(stop.says)
		}
		stories[verb+" when ready"] = func(s story) {
			s.pass(s.through("implementer", "reviewer"))
			s.held("dry run")
			stop.do(s.issue)
			s.held(stop.says)
		}
	}
	s := newStage(t, rig.Options{Workflow: reviewed("")})
	s.play(stories)

	// Nine green pull requests are left, and only the task that is retried may merge.
	s.pushToBase(githubtest.Files{".github/drover.yml": reviewed("dry_run: false")})
	again := s.begin()
	again.next("implementer").Write("half.txt", "half done\n")
	again.issue.Comment(rig.Writer, "/drover cancel")
	again.held("is kept")
	again.issue.Comment(rig.Writer, "/drover retry")
	again.pass(again.through("implementer", "reviewer"))
	again.lands()
	if kept, _ := s.Repo.File("main", "half.txt"); kept != "half done\n" || len(s.GitHub.Merges()) != 1 {
		t.Errorf("the work from before the cancel is %q, and there are %d merges", kept, len(s.GitHub.Merges()))
	}
}

func TestPeopleActOnThePullRequest(t *testing.T) {
	t.Parallel()
	newStage(t, rig.Options{Workflow: reviewed("dry_run: false")}).play(map[string]func(story){
		"a person merges it": func(s story) {
			pull := s.through("implementer")
			reviewer := s.next("reviewer")
			s.pass(pull)
			_, err := pull.Merge(rig.Writer, "merge")
			must(s.t, err)
			s.gone(reviewer)
			s.says(s.issue, "Merged")
		},
		"a person closes it": func(s story) {
			pull := s.through("implementer")
			reviewer := s.next("reviewer")
			pull.Close(rig.Writer)
			s.gone(reviewer)
			s.held("pull request was closed")
			if s.pull(s.issue).State().Open {
				s.t.Error("a pull request is open again")
			}
			s.GitHub.Advance(time.Second)
			s.issue.Comment(rig.Writer, "/drover retry")
			agent := s.next("implementer")
			agent.Write("other.txt", "x\n")
			agent.Finish("--title", "Take another way", "--summary", "It starts over.")
			s.until("a new pull request tells only of the new work", func() bool {
				return slices.ContainsFunc(s.Repo.Pulls(), func(p *githubtest.Pull) bool {
					return p.State().Title == "Take another way" && !strings.Contains(p.State().Body, "It adds a file")
				})
			})
		},
		"a person pushes during a fix round": func(s story) {
			pull := s.through("implementer")
			s.next("reviewer").Verdict("request_changes")
			fixer := s.next("implementer")
			theirs := pull.Push(rig.Writer, "By hand", githubtest.Files{"theirs.txt": "theirs\n"})
			fixer.Write("fix.txt", "fix\n")
			fixer.Finish("--summary", "Fixed.")
			s.next("implementer").Finish("--summary", "It still holds.")
			reviewer := s.next("reviewer")
			contains(s.t, "the new head", reviewer.Sh("cat theirs.txt fix.txt; git rev-parse HEAD^").Output, "theirs\nfix\n"+theirs)
		},
		"the head moves while the reviewer works": func(s story) {
			pull := s.through("implementer")
			first := s.next("reviewer")
			moved := pull.Push(rig.Writer, "Meanwhile", githubtest.Files{"meanwhile.txt": "x\n"})
			s.pass(pull)
			first.Verdict("approve")
			second := s.next("reviewer")
			s.held("review")
			contains(s.t, "the second review", second.Sh("git rev-parse HEAD").Output, moved)
			second.Verdict("approve")
			s.lands()
		},
		"the fixer changes nothing": func(s story) {
			s.through("implementer")
			s.next("reviewer").Verdict("request_changes")
			for range 3 {
				s.next("implementer").Finish("--summary", "It is right as it is.")
			}
			s.held("all of its 3 rounds")
		},
		"no change is needed": func(s story) {
			s.next("implementer").Finish("--summary", "It works already.")
			contains(s.t, "the comment", s.held("no change is needed"), "It works already.")
			if s.Repo.PullFrom(fmt.Sprint("agent/issue-", s.issue.Number)) != nil {
				s.t.Error("a pull request was opened")
			}
		},
		"the reviewer's findings are annotations": func(s story) {
			pull := s.change(s.next("implementer"), "poem.txt", "roses\nviolets\n")
			s.next("reviewer").Verdict("request_changes", "--finding", "poem.txt:2:It does not rhyme")
			notes := s.checked(pull.Head(), engine.ReviewCheck).Annotations
			if len(notes) != 1 || notes[0].Path != "poem.txt" || notes[0].StartLine != 2 || notes[0].Message != "It does not rhyme" {
				s.t.Errorf("the annotations are %+v", notes)
			}
		},
	})
}

func TestReviewerAlwaysObjectsAndDroverRestartsBetweenRounds(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: reviewed("retry_caps: { revise: 2 }")}).begin()
	for round := range 3 {
		s.through("implementer")
		s.next("reviewer").Verdict("request_changes")
		if round < 2 {
			s.crashAndRestart()
		}
	}
	s.posted(s.issue, "needs a person")
	s.held("all of its 2 rounds")
}

func TestBaseGainsAHundredCommits(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: reviewed("")}).begin()
	implementer := s.next("implementer")
	for i := range 100 {
		s.pushToBase(githubtest.Files{"unrelated.txt": fmt.Sprintln(i)})
	}
	s.change(implementer, "mine.txt", "mine\n")
	if given := s.next("reviewer").Task; !strings.Contains(given, "+mine") || strings.Contains(given, "unrelated.txt") {
		t.Errorf("the reviewer was given:\n%s", given)
	}
}
