package githubtest

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// results is all that CI has said about one commit, oldest first.
type results struct {
	branch    string // where the commit was first pushed
	suites    []*suite
	checks    []*Check
	statuses  []Status
	workflows []*Workflow
}

// resultsOn is for reading, and takes any SHA.
func (r *Repo) resultsOn(sha string) *results {
	if found := r.results[sha]; found != nil {
		return found
	}
	return &results{}
}

// resultsFor is for writing, and needs a commit that exists.
func (r *Repo) resultsFor(sha string) *results {
	if r.objects.commit(sha) == nil {
		check(fmt.Errorf("%s has no commit %q", r.name, sha))
	}
	r.results[sha] = r.resultsOn(sha)
	return r.results[sha]
}

func firstOfEach[T any](items []T, key func(T) string) []T {
	seen := map[string]bool{}
	return filter(items, func(item T) bool {
		first := !seen[key(item)]
		seen[key(item)] = true
		return first
	})
}

func (r *results) latestChecks() []*Check {
	return firstOfEach(reversed(r.checks), func(c *Check) string { return fmt.Sprint(c.App, " ", c.Name) })
}

func (r *results) latestStatuses() []Status {
	return firstOfEach(reversed(r.statuses), func(s Status) string { return strings.ToLower(s.Context) })
}

func (r *results) allPass() bool {
	return !slices.ContainsFunc(r.latestChecks(), func(c *Check) bool { return !c.Passed() }) &&
		!slices.ContainsFunc(r.latestStatuses(), func(s Status) bool { return s.State != "success" })
}

// How a required check can stand, in the words of GitHub's refusals.
const (
	passing    = "passing"
	failing    = "failing"
	inProgress = "in progress"
	expected   = "expected"
)

// judge demands that a check and a status of the required name both pass.
func (r *results) judge(required requiredCheck) string {
	var states []string
	for _, c := range r.latestChecks() {
		switch {
		case c.Name != required.name || required.app != 0 && required.app != c.App:
		case c.Status != "completed":
			states = append(states, inProgress)
		case c.Passed():
			states = append(states, passing)
		default:
			states = append(states, failing)
		}
	}
	for _, s := range r.latestStatuses() {
		if strings.EqualFold(s.Context, required.name) && (required.app == 0 || required.app == CIAppID) {
			states = append(states, statusStates[s.State])
		}
	}
	for _, state := range []string{failing, inProgress, passing} {
		if slices.Contains(states, state) {
			return state
		}
	}
	return expected
}

var statusStates = map[string]string{"success": passing, "pending": inProgress, "failure": failing, "error": failing}

// Status is a commit status.
type Status struct {
	ID             int64
	Context, State string
	At             time.Time
}

// Status reports a commit status: "pending", "success", "failure" or "error".
func (r *Repo) Status(sha, context, state string) {
	defer r.s.change()()
	if statusStates[state] == "" {
		check(fmt.Errorf("%q is not the state of a status", state))
	}
	status, results := Status{r.s.newID(), context, state, r.s.now()}, r.resultsFor(sha)
	results.statuses = append(results.statuses, status)
	r.emit("status", "", r.s.ci.Login(), r.statusJSON(status).with(obj{
		"sha": sha, "name": r.name, "commit": r.commitJSON(r.objects.commit(sha)), "branches": []obj{},
	}))
	r.queueChanged()
}

func (r *Repo) statusJSON(s Status) obj {
	return obj{
		"id": s.ID, "node_id": nodeID("SC", s.ID), "context": s.Context, "state": s.State, "description": nil,
		"url": r.apiURL("statuses", s.ID), "target_url": r.webURL("statuses", s.ID), "avatar_url": nil,
		"created_at": stamp(s.At), "updated_at": stamp(s.At),
	}
}

func (c *call) listStatuses() (any, error) {
	commit, err := c.commit()
	if err != nil {
		return nil, err
	}
	return page(c, reversed(c.repo.resultsOn(commit.SHA).statuses), func(s Status) obj {
		return c.repo.statusJSON(s).with(obj{"creator": c.s.user(c.s.ci.Login())})
	}), nil
}

// getCombinedStatus ignores check runs, and says pending when there is no status.
func (c *call) getCombinedStatus() (any, error) {
	commit, err := c.commit()
	if err != nil {
		return nil, err
	}
	r, state := c.repo, "success"
	statuses := r.resultsOn(commit.SHA).latestStatuses()
	switch states := each(statuses, func(s Status) string { return statusStates[s.State] }); {
	case slices.Contains(states, failing):
		state = "failure"
	case slices.Contains(states, inProgress), len(states) == 0:
		state = "pending"
	}
	return obj{
		"state": state, "sha": commit.SHA, "total_count": len(statuses), "statuses": page(c, statuses, r.statusJSON),
		"repository": r.json(), "commit_url": r.apiURL("commits", commit.SHA), "url": r.apiURL("commits", commit.SHA, "status"),
	}, nil
}
