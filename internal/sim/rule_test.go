package sim

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"drover/engine"
	"drover/internal/githubtest"
)

// terms are what a workflow adds to the merge rule.
type terms struct {
	deciders []string // the roles and commands that judge a pull request
	approval bool     // a writer must approve
	// raced reports whether people did something at a moment. The API lets Drover
	// pin only the head, so it cannot answer for the rest between its read and its call.
	raced func(time.Time) bool
}

// judgeMerges holds each of Drover's merges against the merge rule. It goes by
// GitHub's record and the agents' own, and asks Drover nothing.
func (w *world) judgeMerges(terms terms) {
	for _, m := range w.gh.Merges() {
		broken := w.headClauses(m, terms)
		if terms.raced == nil || !terms.raced(m.At) {
			broken = append(broken, w.stateClauses(m, terms)...)
		}
		for _, clause := range broken {
			w.t.Errorf("seed %d: the merge of %.7s at %s broke the rule: %s", w.seed, m.Pull.Head, m.At.Sub(w.began), clause)
		}
	}
}

// headClauses returns what is wrong with the commit, which no race excuses.
func (w *world) headClauses(m githubtest.Merge, terms terms) (broken []string) {
	origins := w.origins(m)
	for _, role := range terms.deciders {
		if !slices.ContainsFunc(w.agents.all(), func(r agentRun) bool {
			return r.Role == role && r.verdict == r.Verdicts[0] && !r.due.After(m.At) && slices.Contains(origins, r.Start)
		}) {
			broken = append(broken, "the head was not reviewed by "+role)
		}
	}
	if !slices.ContainsFunc(w.repo.Checks(m.Pull.Head), func(c githubtest.Check) bool {
		return c.Name == "test" && c.Conclusion == "success" && !c.Completed.After(m.At)
	}) {
		broken = append(broken, "CI never passed on the head")
	}
	if m.Pinned != m.Pull.Head {
		broken = append(broken, "the call did not name the head")
	}
	return broken
}

// origins returns the head, and the commits from which only clean merges of the base lead to it.
func (w *world) origins(m githubtest.Merge) []string {
	c := w.repo.Commit(m.Pull.Head)
	origins := []string{c.SHA}
	for len(c.Parents) == 2 && c.Verified { // only GitHub's own merges are clean here
		c = w.repo.Commit(c.Parents[0])
		origins = append(origins, c.SHA)
	}
	return origins
}

// stateClauses returns what else stood in the way of a merge.
func (w *world) stateClauses(m githubtest.Merge, terms terms) (broken []string) {
	latest := map[string]githubtest.Review{}
	for _, r := range m.Reviews {
		if r.Writer && r.State != githubtest.Commented {
			latest[r.By] = r
		}
	}
	var objected, approved bool
	for _, r := range latest {
		objected = objected || r.State == githubtest.RequestChanges
		approved = approved || r.State == githubtest.Approve && slices.Contains(w.origins(m), r.Saw)
	}
	accepted := slices.ContainsFunc(w.orders, func(o order) bool { return o.verb == engine.Accept && !o.at.After(m.At) })
	issue := m.Issues[0]
	workflow, _ := w.repo.File(w.mainAt(m), workflowFile)
	for clause, breaks := range map[string]bool{
		"the task was cancelled":             w.halted(m.At, engine.Cancel, engine.Retry),
		"the task was paused":                w.halted(m.At, engine.Pause, engine.Retry, engine.Resume),
		"the workflow was in dry run":        !strings.Contains(workflow, "dry_run: false"),
		"the issue was closed":               !issue.Open,
		"the issue was not labelled":         !slices.Contains(issue.Labels, label),
		"the base was changed":               m.Pull.Base != "main",
		"a writer requested changes":         objected,
		"no writer approved the head":        terms.approval && !approved,
		"the hold label had no approval":     slices.Contains(issue.Labels, "hold") && !approved && !accepted,
		"a check on the head was not passed": slices.ContainsFunc(m.Checks, func(c githubtest.Check) bool { return !c.Passed() }),
	} {
		if breaks {
			broken = append(broken, clause)
		}
	}
	if !approved && !accepted {
		broken = append(broken, w.risks(m.Pull.Head, m.BaseHead)...)
	}
	return broken
}

// risks returns why a head needs a person's approval.
func (w *world) risks(head, base string) (risks []string) {
	for risk, taken := range map[string]bool{
		"a protected path was changed": w.has(head, protected),
		"a test was deleted":           w.has(base, oldTest) && !w.has(head, oldTest),
		"the change was too large":     w.has(head, bulk),
	} {
		if taken {
			risks = append(risks, risk)
		}
	}
	return risks
}

// mainAt returns the head of the default branch just before a merge.
func (w *world) mainAt(m githubtest.Merge) string {
	head := m.BaseHead
	for _, push := range w.repo.Pushes() {
		if push.After == m.Commit {
			break
		} else if push.Branch == "main" {
			head = push.After
		}
	}
	return head
}

// halted reports whether Drover had been told to stop by a moment, and nobody had since said to go on.
func (w *world) halted(at time.Time, stop engine.Verb, lifts ...engine.Verb) bool {
	return slices.ContainsFunc(w.orders, func(o order) bool {
		return o.verb == stop && w.heard(o, at) && !slices.ContainsFunc(w.orders, func(later order) bool {
			lifting := later.verb == "" || slices.Contains(lifts, later.verb)
			return lifting && !later.at.Before(o.at.Truncate(time.Second)) && !later.at.After(at) // GitHub's times are whole seconds
		})
	})
}

// heard reports whether Drover answers for knowing of a command by a moment: it
// acknowledged the webhook, or has started since that failed, and so must have caught up.
func (w *world) heard(o order, by time.Time) bool {
	id := strconv.AppendInt([]byte(`"id":`), o.comment, 10)
	return slices.ContainsFunc(w.app.Deliveries(), func(d githubtest.Delivery) bool {
		restarted := slices.ContainsFunc(w.boots, func(boot time.Time) bool { return d.At.Before(boot) && !boot.After(by) })
		return d.Event == "issue_comment" && d.At.Before(by) && (d.Status == "OK" || restarted) && bytes.Contains(d.Payload, id)
	})
}
