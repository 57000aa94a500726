package e2e

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"drover/internal/githubtest"
	"drover/internal/rig"
)

// reviewed is the shipped workflow without triage, with some policies changed.
func reviewed(policies string) string { return "extends: quick\npolicies: { " + policies + " }\n" }

// unreviewed is a live workflow for the cases in which a reviewer would only cost time.
func unreviewed(policies string) string {
	return `name: unreviewed
entry_state: implement
policies: { dry_run: false, max_concurrent_tasks: 100, retry_caps: { implement: 5 }, ` + policies + ` }
roles: { implementer: {} }
gates: { ci: { type: github_checks }, mergeable: { type: github_mergeable } }
states:
  implement:
    entry: { spawn: implementer }
    transitions:
      - { when: { event: agent.done }, to: wait }
  wait:
    transitions:
      - { when: { event: checks.failed }, to: implement }
      - { when: { event: pr.conflicted }, to: implement }
      - { when: { event: review.changes_requested }, to: implement }
      - { when: { gate: [ci, mergeable] }, branch: { pass: merge, fail: wait } }
      - { when: { timeout: 1h }, to: stuck }
  merge: { entry: { action: merge_pr } }
  stuck: { terminal: needs_human }
`
}

// stage is a world in which several issues run at once, each with agents of its own.
type stage struct {
	*world
	launches *sync.Map // by issue number
}

func newStage(t *testing.T, o rig.Options) stage {
	t.Helper()
	s := stage{launches: new(sync.Map)}
	o.Agent = func(agent *rig.Agent) { s.queue(agent.Issue) <- agent }
	if o.Config == nil {
		o.Config = map[string]any{"max_agents": 32}
	}
	s.world = start(t, o)
	return s
}

func (s stage) queue(issue int) chan *rig.Agent {
	queue, _ := s.launches.LoadOrStore(issue, make(chan *rig.Agent, 32))
	return queue.(chan *rig.Agent)
}

// story is one issue on a stage.
type story struct {
	stage
	issue *githubtest.Issue
}

// file opens an issue, which is not labelled yet.
func (s stage) file(title, body string) story {
	return story{s, s.Repo.OpenIssue("reporter", title, body)}
}

// begin opens an issue and labels it.
func (s stage) begin() story { return story{s, s.label("A change", "Please make it.")} }

// play runs independent stories at once, each as a subtest on a labelled issue.
func (s stage) play(stories map[string]func(story)) {
	cases := map[string]func(*testing.T){}
	for name, tell := range stories {
		cases[name] = func(t *testing.T) {
			tell(stage{&world{Rig: s.Rig, t: t, ctx: s.ctx}, s.launches}.begin())
		}
	}
	atOnce(s.t, cases)
}

// atOnce runs subtests that mostly wait, which t.Parallel would run only one to a core.
func atOnce(t *testing.T, cases map[string]func(*testing.T)) {
	var all sync.WaitGroup
	for name, test := range cases {
		all.Go(func() { t.Run(name, test) })
	}
	all.Wait()
}

// next waits for the issue's next launch, which must be of the role.
func (s story) next(role string) *rig.Agent {
	s.t.Helper()
	select {
	case agent := <-s.queue(s.issue.Number):
		if agent.Role != role {
			s.t.Fatalf("the %s was launched, want the %s", agent.Role, role)
		}
		return agent
	case <-s.ctx.Done():
		s.t.Fatalf("the %s is not launched:\n%s", role, s.statusComments(s.issue))
		return nil
	}
}

// through has the next agents do the obvious, and returns the pull request.
func (s story) through(roles ...string) *githubtest.Pull {
	s.t.Helper()
	for _, role := range roles {
		rig.Oblige(s.next(role))
	}
	return s.pull(s.issue)
}

// change has the implementer write a file, and returns the pull request once that is pushed.
func (s story) change(agent *rig.Agent, path, content string, flags ...string) *githubtest.Pull {
	s.t.Helper()
	agent.Write(path, content)
	if answer := agent.Finish(append([]string{"--title", "Write " + path}, flags...)...); answer.Code > 0 {
		s.t.Fatalf("finish was refused: %s", answer.Output)
	}
	var pull *githubtest.Pull
	s.until(path+" is pushed", func() bool {
		for _, pull = range s.Repo.Pulls() {
			if strings.HasSuffix(pull.State().Branch, fmt.Sprint("issue-", s.issue.Number)) {
				got, _ := s.Repo.File(pull.Head(), path)
				return got == content
			}
		}
		return false
	})
	return pull
}

// pass reports the required check as green on the head.
func (s story) pass(pull *githubtest.Pull) { s.Repo.Check(pull.Head(), "test", "success") }

// held waits until the comment gives a reason, with nothing merged and no agent waiting for orders.
func (s story) held(reason string) string {
	s.t.Helper()
	comment := s.says(s.issue, reason)
	if pull := s.Repo.PullFrom(fmt.Sprint("agent/issue-", s.issue.Number)); pull != nil && pull.State().Merged {
		s.t.Fatalf("it was merged, though %q", reason)
	}
	if queue := s.queue(s.issue.Number); len(queue) > 0 {
		s.t.Fatalf("the %s was launched, though %q", (<-queue).Role, reason)
	}
	return comment
}

// lands waits for the merge, which must name the head.
func (s story) lands() githubtest.Merge {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Logf("the comment says:\n%s", s.statusComments(s.issue))
		}
	}()
	merge := s.merged(s.issue)
	if !merge.Queued && merge.Pinned != merge.Pull.Head {
		s.t.Errorf("the merge named %q, with the head at %s", merge.Pinned, merge.Pull.Head)
	}
	return merge
}

// posted waits for a comment of Drover's on a thread.
func (s stage) posted(thread *githubtest.Issue, text string) {
	s.t.Helper()
	s.until("Drover posts "+text, func() bool {
		for _, c := range thread.CommentsBy(s.App.Login()) {
			if strings.Contains(c.Body, text) {
				return true
			}
		}
		return false
	})
}

// checked waits for a check run on a commit.
func (s stage) checked(sha, name string) githubtest.Check {
	s.t.Helper()
	s.until(name+" reports", func() bool { return s.Repo.LatestCheck(sha, name).Conclusion != "" })
	return s.Repo.LatestCheck(sha, name)
}

// pushToBase commits to the default branch as a writer.
func (s stage) pushToBase(files githubtest.Files) string {
	return s.Repo.Push(rig.Writer, s.Repo.DefaultBranch(), "Other work", files)
}

// mergeCall matches the calls that merge a pull request.
func mergeCall(pull *githubtest.Pull) string { return fmt.Sprintf("PUT */pulls/%d/merge", pull.Number) }

// accept gives the command a second later, since GitHub's times are whole seconds
// and Drover takes no acceptance that may be older than what it accepts.
func (w *world) accept(issue *githubtest.Issue) {
	w.GitHub.Advance(time.Second)
	issue.Comment(rig.Writer, "/drover accept")
}

// killAt returns once Drover has been killed in a call that trigger brings about:
// before GitHub acts on it if the fault has a status, and otherwise just after.
func (w *world) killAt(fault githubtest.Fault, trigger func()) {
	w.t.Helper()
	killed := make(chan struct{})
	kill := func() {
		w.Stop(syscall.SIGKILL)
		close(killed)
	}
	if fault.Times = 1; fault.Status != 0 {
		fault.Before = kill
	} else {
		fault.After = kill
	}
	w.GitHub.Inject(fault)
	trigger()
	select {
	case <-killed:
	case <-w.ctx.Done():
		w.t.Fatalf("Drover does not call %s", fault.On)
	}
}
