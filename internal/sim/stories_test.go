package sim

import (
	"slices"
	"strings"
	"time"

	"drover/engine"
	"drover/internal/githubtest"
)

// story is a task's life, and what it comes to however Drover crashes. Its people
// wait for what they can see.
type story struct {
	name, workflow string
	terms          terms
	tell           func(*world)

	runs          map[string]int // by role
	pulls, merges int
}

var stories = []story{straight, repair, cancel, plan}

const live = "extends: default\npolicies: { dry_run: false }\n"

var reviewed = terms{deciders: []string{"reviewer"}}

var straight = story{
	name: "merge", workflow: live + "verify: [make test]\n", terms: reviewed,
	runs: map[string]int{"triager": 1, "implementer": 1, "reviewer": 1}, pulls: 1, merges: 1,
	tell: func(w *world) {
		w.runCI(halfAMinute)
		issue := w.repo.OpenIssue("alice", "It leaks", "Grant wish-1.", label)
		w.waitPull()
		w.command(issue, engine.ShowStatus, "")
		w.until("the issue is closed", func() bool { return !issue.State().Open })
		w.expectFiles("main", "wish-1")
		w.expectPosts(issue, 2) // the status comment, and the reply
	},
}

// repair goes through each loop: the reviewer's findings, red CI, a person's feedback and a conflict.
var repair = story{
	name: "repair", workflow: live, terms: reviewed,
	runs: map[string]int{"triager": 1, "implementer": 5, "reviewer": 5}, pulls: 1, merges: 1,
	tell: func(w *world) {
		w.agents.flaws = []string{bug, smell}
		w.runCI(halfAMinute)
		issue := w.repo.OpenIssue("alice", "It leaks", "Steps.", label, "hold")
		pull := w.waitPull()
		ready := func() bool {
			head := pull.Head()
			return w.repo.LatestCheck(head, "test").Conclusion == "success" && w.repo.LatestCheck(head, engine.ReviewCheck).Conclusion == "success"
		}
		w.until("the change is green", ready)
		pull.Review("bob", githubtest.RequestChanges, "Grant wish-1.", githubtest.Inline{Path: "shared1", Line: 1, Body: "And wish-2."})
		w.until("the feedback is dealt with", func() bool { return w.has(pull.Head(), "wish-2") && ready() })
		base := w.repo.Push("carol", "main", "Get in the way", githubtest.Files{"shared1": "carol's\n"})
		w.until("the conflict is resolved", func() bool { return w.repo.MergeBase(base, pull.Head()) == base && ready() })
		pull.Review("bob", githubtest.Approve, "")
		w.until("the issue is closed", func() bool { return !issue.State().Open })
		w.expectFiles("main", "wish-1", "wish-2")
		w.expectPosts(pull.Issue, 1)
		if n := len(pull.ReviewComments()); n != 2 {
			w.t.Errorf("the thread on the diff has %d comments, want bob's and one answer", n)
		}
	},
}

// cancel stops an agent at work, whose tree the next one inherits, and then a task that is about to merge.
var cancel = story{
	name: "cancel", workflow: live, terms: reviewed,
	runs: map[string]int{"triager": 1, "implementer": 2, "reviewer": 1}, pulls: 1,
	tell: func(w *world) {
		w.agents.slow = true
		issue := w.repo.OpenIssue("alice", "It leaks", "Steps.", label)
		w.until("the implementer works", func() bool { return len(w.agents.all()) == 2 })
		w.obeyed(issue, engine.Cancel, "")
		w.until("the implementer is stopped", func() bool { return w.agents.all()[1].remains != nil })
		w.obeyed(issue, engine.Retry, "Grant wish-1.")
		pull := w.waitPull()
		w.until("the change is reviewed", func() bool { return w.repo.LatestCheck(pull.Head(), engine.ReviewCheck).ID != 0 })
		w.obeyed(pull.Issue, engine.Cancel, "")
		w.repo.Check(pull.Head(), "test", "success")
		time.Sleep(2 * time.Minute)
		w.expectFiles(pull.Head(), "wish-1")
	},
}

// plan splits an issue into two, of which the second waits for the first.
var plan = story{
	name: "plan", workflow: live + "entry_state: implement\nroles: { triager: null, implementer: { planner: true } }\n" +
		"decisions: { triage: null }\nstates: { triage: null, rejected: null }\n", terms: reviewed,
	runs: map[string]int{"implementer": 3, "reviewer": 2}, pulls: 2, merges: 2,
	tell: func(w *world) {
		w.runCI(halfAMinute)
		issue := w.repo.OpenIssue("alice", "Do a lot", "Split it.", label)
		w.until("the plan is shown", func() bool {
			return slices.ContainsFunc(issue.Comments(), func(c githubtest.Comment) bool { return strings.Contains(c.Body, "The second step") })
		})
		time.Sleep(time.Second)
		w.obeyed(issue, engine.Accept, "")
		w.until("the issue is closed", func() bool { return !issue.State().Open })
		if all, subs := w.repo.Issues(), issue.State().SubIssues; len(all) != 3 || len(subs) != 2 {
			w.t.Fatalf("there are %d issues, and the sub-issues %v", len(all), subs)
		}
		for _, r := range w.agents.all() {
			if r.Key.Issue == 3 && !w.has(r.Start, "work-2-1") {
				w.t.Errorf("the second step's %s started before the first was merged", r.Role)
			}
		}
	},
}

func halfAMinute() time.Duration { return 30 * time.Second }

func (w *world) waitPull() *githubtest.Pull {
	w.t.Helper()
	w.until("there is a pull request", func() bool { return len(w.repo.Pulls()) > 0 })
	return w.repo.Pulls()[0]
}

// obeyed writes a command, and waits for the thumbs up.
func (w *world) obeyed(thread *githubtest.Issue, verb engine.Verb, text string) {
	w.t.Helper()
	id := w.command(thread, verb, text)
	w.until(string(verb)+" is obeyed", func() bool { return slices.Contains(reactions(thread, id), "+1") })
}

func (w *world) expectFiles(ref string, paths ...string) {
	w.t.Helper()
	for _, path := range paths {
		if !w.has(ref, path) {
			w.t.Errorf("%s is lost: %s does not have it", path, ref)
		}
	}
}

func (w *world) expectPosts(thread *githubtest.Issue, want int) {
	w.t.Helper()
	w.settle()
	if posts := thread.CommentsBy(w.app.Login()); len(posts) != want {
		w.t.Errorf("Drover has %d comments on #%d, want %d: %+v", len(posts), thread.Number, want, posts)
	}
}
