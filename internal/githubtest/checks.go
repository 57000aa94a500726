package githubtest

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Check is a check run.
type Check struct {
	ID                   int64
	App                  int64
	Name, SHA            string
	Status, Conclusion   string
	Title, Summary, Text string
	ExternalID           string
	DetailsURL           string
	Annotations          []Annotation
	Buttons              []Button
	Started, Completed   time.Time

	suite *suite
	log   string // of an Actions job
	// attempt is that of the Actions run in which the job ran.
	attempt int
}

// Annotation is a check's remark on some lines.
type Annotation struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line"`
	EndLine   int    `json:"end_line"`
	Level     string `json:"annotation_level"`
	Title     string `json:"title"`
	Message   string `json:"message"`
}

// Button is an action that a check offers.
type Button struct{ Label, Description, Identifier string }

// Passed says whether the check is complete, and does not stand in the way of a merge.
func (c Check) Passed() bool {
	return c.Conclusion == "success" || c.Conclusion == "neutral" || c.Conclusion == "skipped"
}

// suite holds one App's checks on a commit, or one Actions run's.
type suite struct {
	id          int64
	repo        *Repo
	app         *App
	sha, branch string
	checks      []*Check
	requeued    bool
	workflow    *Workflow
	created     time.Time
}

// Check reports a check run of a third-party CI, and returns its id. The result
// is "queued", "in_progress" or a conclusion, such as "success" or "failure". An
// unfinished run of that name is updated; after a finished one a new run starts.
func (r *Repo) Check(sha, name, result string) int64 {
	defer r.s.change()()
	return r.suiteOf(r.s.ci, sha).report(name, result, "").ID
}

// Annotate adds annotations to a check run or an Actions job.
func (r *Repo) Annotate(check int64, annotations ...Annotation) {
	defer r.s.change()()
	r.checks[check].Annotations = slices.Concat(r.checks[check].Annotations, annotations)
}

// Checks returns every check run on a commit, oldest first.
func (r *Repo) Checks(sha string) []Check {
	defer r.s.read()()
	return copies(r.resultsOn(sha).checks)
}

// LatestCheck returns the newest check run of a name on a commit, or the zero Check.
func (r *Repo) LatestCheck(sha, name string) Check {
	for _, c := range slices.Backward(r.Checks(sha)) {
		if c.Name == name {
			return c
		}
	}
	return Check{}
}

// HideCheck leaves a check out of the next lists of check runs, as GitHub can during a rerun.
func (r *Repo) HideCheck(name string, reads int) {
	defer r.s.change()()
	r.hiddenChecks[name] = reads
}

// Press presses one of a check's buttons. It fails if GitHub would not show it.
func (r *Repo) Press(by string, check int64, identifier string) error {
	defer r.s.change()()
	c := r.checks[check]
	if c == nil || c.Status != "completed" || !slices.ContainsFunc(c.Buttons, func(b Button) bool { return b.Identifier == identifier }) {
		return fmt.Errorf("check run %d shows no button %q", check, identifier)
	}
	r.emitTo(c.suite.app, "check_run", "requested_action", by, obj{"check_run": c.hookJSON(), "requested_action": obj{"identifier": identifier}})
	return nil
}

// Rerequest presses a check's re-run button, which requeues its suite but leaves the run as it is.
func (r *Repo) Rerequest(by string, check int64) {
	defer r.s.change()()
	c := r.checks[check]
	c.suite.requeued = true
	r.emitTo(c.suite.app, "check_run", "rerequested", by, obj{"check_run": c.hookJSON()})
}

// requestSuites makes a suite for each App that could report on a pushed commit.
func (r *Repo) requestSuites(push Push) {
	results := r.resultsFor(push.After)
	if results.branch != "" {
		return
	}
	results.branch = push.Branch
	r.suiteOf(r.s.ci, push.After)
	for _, app := range r.s.apps {
		if slices.ContainsFunc(app.installations, func(i *Installation) bool { return i.covers(r) && i.permissions.allow("checks", "write") }) {
			r.emitTo(app, "check_suite", "requested", push.By, obj{"check_suite": r.suiteOf(app, push.After).json()})
		}
	}
}

func (r *Repo) suiteOf(app *App, sha string) *suite {
	if s := find(r.resultsOn(sha).suites, func(s *suite) bool { return s.app == app }); s != nil {
		return s
	}
	return r.newSuite(app, sha)
}

func (r *Repo) newSuite(app *App, sha string) *suite {
	results := r.resultsFor(sha)
	s := &suite{id: r.s.newID(), repo: r, app: app, sha: sha, branch: results.branch, created: r.s.now()}
	results.suites = append(results.suites, s)
	return s
}

// report updates the suite's unfinished check of a name, or adds one.
func (s *suite) report(name, result, log string) *Check {
	c := find(s.latest(), func(c *Check) bool { return c.Name == name && c.Status != "completed" })
	isNew := c == nil
	if isNew {
		c = s.add(name)
	}
	switch result {
	case "queued", "in_progress", "waiting", "requested", "pending":
		c.Status = result
	default:
		check(checkConclusion(result, "stale"))
		c.Status, c.Conclusion = "completed", result
	}
	c.log = log
	c.changed(isNew, false)
	return c
}

func checkConclusion(conclusion string, more ...string) error {
	if !slices.Contains(append(more, "success", "failure", "neutral", "cancelled", "skipped", "timed_out", "action_required"), conclusion) {
		return invalid("CheckRun", "conclusion", "%q is not a conclusion", conclusion)
	}
	return nil
}

func (s *suite) add(name string) *Check {
	r := s.repo
	c := &Check{ID: r.s.newID(), App: s.app.ID, Name: name, SHA: s.sha, Status: "queued", Started: r.s.now(), suite: s}
	if s.workflow != nil {
		c.attempt = s.workflow.attempt
	}
	results := r.resultsFor(s.sha)
	s.checks, s.requeued, results.checks, r.checks[c.ID] = append(s.checks, c), false, append(results.checks, c), c
	return c
}

// changed sends the webhooks for a check that was created or updated.
func (c *Check) changed(isNew, wasCompleted bool) {
	r, sender := c.suite.repo, c.suite.app.Login()
	completes := c.Status == "completed" && !wasCompleted
	if completes {
		c.Completed = r.s.now()
	}
	if isNew {
		r.emit("check_run", "created", sender, obj{"check_run": c.hookJSON()})
	}
	if completes {
		r.emit("check_run", "completed", sender, obj{"check_run": c.hookJSON()})
		c.suite.announceIfCompleted()
	}
	r.queueChanged()
}

func (s *suite) announceIfCompleted() {
	if status, _ := s.outcome(); status == "completed" {
		s.repo.emit("check_suite", "completed", s.app.Login(), obj{"check_suite": s.json()})
	}
}

// latest returns the newest check of each name, newest first.
func (s *suite) latest() []*Check {
	return firstOfEach(reversed(s.checks), func(c *Check) string { return c.Name })
}

func (s *suite) outcome() (status, conclusion string) {
	if w := s.workflow; w != nil {
		return w.status, w.conclusion
	}
	latest := s.latest()
	switch {
	case len(latest) == 0 || s.requeued:
		return "queued", ""
	case slices.ContainsFunc(latest, func(c *Check) bool { return c.Status != "completed" }):
		return "in_progress", ""
	}
	return "completed", conclude(latest)
}

func conclude(checks []*Check) string {
	if failed := find(checks, func(c *Check) bool { return !c.Passed() }); failed != nil {
		return cmp.Or(failed.Conclusion, "cancelled")
	}
	return "success"
}

func (s *suite) json() obj {
	r := s.repo
	status, conclusion := s.outcome()
	return obj{
		"id": s.id, "node_id": nodeID("CS", s.id), "head_sha": s.sha, "head_branch": orNull(s.branch),
		"status": status, "conclusion": orNull(conclusion), "before": nil, "after": s.sha, "app": s.app.json(),
		"url": r.apiURL("check-suites", s.id), "check_runs_url": r.apiURL("check-suites", s.id, "check-runs"),
		"pull_requests": r.openPullsJSON(s.sha), "created_at": stamp(s.created), "updated_at": stamp(s.created),
		"head_commit": r.objects.commit(s.sha).briefJSON(), "latest_check_runs_count": len(s.latest()),
	}
}

func (c *Check) json() obj {
	r := c.suite.repo
	url, web := r.apiURL("check-runs", c.ID), r.webURL("runs", c.ID)
	if w := c.suite.workflow; w != nil {
		web = r.webURL("actions/runs", w.ID, "job", c.ID)
	}
	return obj{
		"id": c.ID, "node_id": nodeID("CR", c.ID), "name": c.Name, "head_sha": c.SHA, "external_id": c.ExternalID,
		"status": c.Status, "conclusion": orNull(c.Conclusion), "started_at": stamp(c.Started), "completed_at": stamp(c.Completed),
		"url": url, "html_url": web, "details_url": cmp.Or(c.DetailsURL, web),
		"output": obj{
			"title": orNull(c.Title), "summary": orNull(c.Summary), "text": orNull(c.Text),
			"annotations_count": len(c.Annotations), "annotations_url": url + "/annotations",
		},
		"check_suite": obj{"id": c.suite.id}, "app": c.suite.app.json(), "pull_requests": r.openPullsJSON(c.SHA),
	}
}

func (c *Check) hookJSON() obj { return c.json().with(obj{"check_suite": c.suite.json()}) }
