package githubtest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Workflow is a run of a GitHub Actions workflow. Its jobs are check runs.
type Workflow struct {
	ID int64

	suite              *suite
	name               string
	number, attempt    int
	status, conclusion string
	updated            time.Time
}

// WorkflowState is an Actions run at one moment.
type WorkflowState struct {
	Name, SHA          string
	Status, Conclusion string
	Attempt            int // rises with each rerun, after which the rerun jobs are queued
}

// StartWorkflow queues an Actions run on a commit. It has no job yet.
func (r *Repo) StartWorkflow(sha, name string) *Workflow {
	defer r.s.change()()
	w := &Workflow{ID: r.s.newID(), suite: r.newSuite(r.s.actions, sha), name: name, number: len(r.workflows) + 1, attempt: 1}
	results := r.resultsFor(sha)
	w.suite.workflow, r.workflows, results.workflows = w, append(r.workflows, w), append(results.workflows, w)
	w.move("queued", "", "requested")
	return w
}

// Job reports a job as [Repo.Check] does a check, with its log, and returns its id.
func (w *Workflow) Job(name, result, log string) int64 {
	defer w.suite.repo.s.change()()
	if w.status != "in_progress" {
		w.move("in_progress", "", "in_progress")
	}
	return w.suite.report(name, result, log).ID
}

// Finish completes the run with what its jobs came to. With no job it is a startup failure.
func (w *Workflow) Finish() {
	defer w.suite.repo.s.change()()
	conclusion := conclude(w.suite.latest())
	if len(w.suite.checks) == 0 {
		conclusion = "startup_failure"
	}
	w.move("completed", conclusion, "completed")
	w.suite.announceIfCompleted()
}

// Rerun reruns the failed jobs of a finished run, as a person can.
func (w *Workflow) Rerun() {
	defer w.suite.repo.s.change()()
	check(w.rerun(failed))
}

// State returns the run as it is now.
func (w *Workflow) State() WorkflowState {
	defer w.suite.repo.s.read()()
	return w.snapshot()
}

func (w *Workflow) snapshot() WorkflowState {
	return WorkflowState{w.name, w.suite.sha, w.status, w.conclusion, w.attempt}
}

func (w *Workflow) move(status, conclusion, action string) {
	r := w.suite.repo
	w.status, w.conclusion, w.updated = status, conclusion, r.s.now()
	r.emit("workflow_run", action, r.s.actions.Login(), obj{
		"workflow_run": w.json(), "workflow": obj{"id": w.workflowID(), "name": w.name, "path": w.path(), "state": "active"},
	})
}

func failed(job *Check) bool { return !job.Passed() }

// rerun starts a new attempt, in which the chosen jobs are new check runs.
func (w *Workflow) rerun(chosen func(*Check) bool) error {
	if w.status != "completed" {
		return refuse(http.StatusForbidden, "This workflow is already running")
	}
	jobs := filter(w.suite.latest(), chosen)
	if len(jobs) == 0 {
		return refuse(http.StatusForbidden, "This workflow run cannot be retried")
	}
	w.attempt++
	w.move("queued", "", "requested")
	for _, job := range reversed(jobs) {
		w.suite.report(job.Name, "queued", "")
	}
	return nil
}

func (w *Workflow) path() string      { return ".github/workflows/" + slug(w.name) + ".yml" }
func (w *Workflow) workflowID() int64 { return userID(w.path()) }

func (w *Workflow) json() obj {
	s, r := w.suite, w.suite.repo
	url, pulls, event := r.apiURL("actions/runs", w.ID), r.openPullsJSON(s.sha), "push"
	if len(r.pullsAt[s.sha]) > 0 {
		event = "pull_request"
	}
	return obj{
		"id": w.ID, "node_id": nodeID("WFR", w.ID), "name": w.name, "display_title": w.name, "path": w.path(), "event": event,
		"run_number": w.number, "run_attempt": w.attempt, "status": w.status, "conclusion": orNull(w.conclusion),
		"head_sha": s.sha, "head_branch": orNull(s.branch), "head_commit": r.objects.commit(s.sha).briefJSON(),
		"workflow_id": w.workflowID(), "workflow_url": r.apiURL("actions/workflows", w.workflowID()),
		"check_suite_id": s.id, "check_suite_url": r.apiURL("check-suites", s.id), "pull_requests": pulls,
		"url": url, "html_url": r.webURL("actions/runs", w.ID), "repository": r.json(), "head_repository": r.json(),
		"created_at": stamp(s.created), "updated_at": stamp(w.updated),
	}.withURLs(url, "jobs", "logs", "cancel", "rerun", "artifacts")
}

func (c *Check) jobJSON() obj {
	r, w := c.suite.repo, c.suite.workflow
	status := "in_progress"
	if c.Status == "completed" {
		status = c.Status
	}
	return obj{
		"id": c.ID, "node_id": nodeID("CR", c.ID), "name": c.Name, "run_id": w.ID, "run_attempt": c.attempt, "workflow_name": w.name,
		"head_sha": c.SHA, "head_branch": orNull(c.suite.branch), "status": c.Status, "conclusion": orNull(c.Conclusion),
		"created_at": stamp(c.Started), "started_at": stamp(c.Started), "completed_at": stamp(c.Completed),
		"url": r.apiURL("actions/jobs", c.ID), "html_url": r.webURL("actions/runs", w.ID, "job", c.ID),
		"run_url": r.apiURL("actions/runs", w.ID), "check_run_url": r.apiURL("check-runs", c.ID),
		"labels": []string{"ubuntu-latest"}, "runner_id": nil, "runner_name": nil, "runner_group_id": nil, "runner_group_name": nil,
		"steps": []obj{{
			"number": 1, "name": "Run " + c.Name, "status": status, "conclusion": orNull(c.Conclusion),
			"started_at": stamp(c.Started), "completed_at": stamp(c.Completed),
		}},
	}
}

func (c *call) listWorkflows() (any, error) {
	runs := c.repo.workflows
	if sha := c.query.Get("head_sha"); sha != "" {
		runs = c.repo.resultsOn(sha).workflows
	}
	runs = filter(reversed(runs), func(w *Workflow) bool {
		return c.wants("branch", w.suite.branch) && c.wants("check_suite_id", fmt.Sprint(w.suite.id)) &&
			(c.wants("status", w.status) || c.wants("status", w.conclusion))
	})
	return obj{"total_count": len(runs), "workflow_runs": page(c, runs, (*Workflow).json)}, nil
}

// withWorkflow answers with what use makes of the run in the path.
func (c *call) withWorkflow(use func(*Workflow) (any, error)) (any, error) {
	if w := find(c.repo.workflows, func(w *Workflow) bool { return w.ID == c.id("run_id") }); w != nil {
		return use(w)
	}
	return nil, errNotFound
}

// withJob answers with what use makes of the job in the path.
func (c *call) withJob(use func(*Check) (any, error)) (any, error) {
	if job := c.repo.checks[c.id("job_id")]; job != nil && job.suite.workflow != nil {
		return use(job)
	}
	return nil, errNotFound
}

func (c *call) getWorkflow() (any, error) {
	return c.withWorkflow(func(w *Workflow) (any, error) { return w.json(), nil })
}

func (c *call) listJobs() (any, error) {
	return c.withWorkflow(func(w *Workflow) (any, error) {
		jobs := reversed(w.suite.latest())
		if c.query.Get("filter") == "all" {
			jobs = w.suite.checks
		}
		return obj{"total_count": len(jobs), "jobs": page(c, jobs, (*Check).jobJSON)}, nil
	})
}

func (c *call) rerunWorkflow() (any, error) {
	return c.withWorkflow(func(w *Workflow) (any, error) { return obj{}, w.rerun(func(*Check) bool { return true }) })
}

func (c *call) rerunFailedJobs() (any, error) {
	return c.withWorkflow(func(w *Workflow) (any, error) { return obj{}, w.rerun(failed) })
}

func (c *call) getJob() (any, error) {
	return c.withJob(func(job *Check) (any, error) { return job.jobJSON(), nil })
}

func (c *call) rerunJob() (any, error) {
	return c.withJob(func(job *Check) (any, error) {
		return obj{}, job.suite.workflow.rerun(func(other *Check) bool { return other == job })
	})
}

// logLink is a short-lived address of a job's log.
type logLink struct {
	text    string
	expires time.Time
}

// getJobLog redirects to what is another host by name. Each line gets a timestamp.
func (c *call) getJobLog() (any, error) {
	return c.withJob(func(job *Check) (any, error) {
		if job.Status != "completed" {
			return nil, errNotFound
		}
		var text strings.Builder
		for line := range strings.Lines(job.log) {
			text.WriteString(job.Started.UTC().Format("2006-01-02T15:04:05.0000000Z ") + line)
		}
		key := rand.Text()
		c.s.logs[key] = logLink{text.String(), c.s.now().Add(time.Minute)}
		c.header.Set("Location", strings.Replace(c.s.URL, "127.0.0.1", "localhost", 1)+"/_logs/"+key)
		return nil, nil
	})
}

// serveLog refuses a request that brings its token along. It takes the lock.
func (s *Server) serveLog(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	link := s.logs[r.PathValue("key")]
	valid := s.now().Before(link.expires)
	s.mu.Unlock()
	if !valid || r.Header.Get("Authorization") != "" {
		http.Error(w, "Server failed to authenticate the request.", http.StatusForbidden)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(link.text))
}
