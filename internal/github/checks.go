package github

import "context"

// CheckRun is one App's report on a commit.
type CheckRun struct {
	ID                 int64
	Name               string
	Status, Conclusion string
	URL                string `json:"html_url"`
	ExternalID         string `json:"external_id"`
	App                struct {
		ID   int64
		Slug string
	}
	Suite  struct{ ID int64 } `json:"check_suite"`
	Output struct{ Title, Summary, Text string }
}

// IsJob reports whether the check run is a job of GitHub Actions, which has the same id.
func (c CheckRun) IsJob() bool { return c.App.Slug == "github-actions" }

// CheckRuns lists a commit's check runs. A name can come more than once.
func (r Repo) CheckRuns(ctx context.Context, commit string) ([]CheckRun, error) {
	type page struct {
		Runs []CheckRun `json:"check_runs"`
	}
	return ListIn(ctx, r.Client, r.Path("/commits/%s/check-runs", commit), func(p page) []CheckRun { return p.Runs })
}

// WorkflowRun is a run of a GitHub Actions workflow.
type WorkflowRun struct {
	ID                 int64
	Name, Path, Event  string
	Status, Conclusion string
	URL                string `json:"html_url"`
	Workflow           int64  `json:"workflow_id"`
	Suite              int64  `json:"check_suite_id"`
	Attempt            int    `json:"run_attempt"`
}

// WorkflowRuns lists a commit's workflow runs.
func (r Repo) WorkflowRuns(ctx context.Context, commit string) ([]WorkflowRun, error) {
	type page struct {
		Runs []WorkflowRun `json:"workflow_runs"`
	}
	runs, err := ListIn(ctx, r.Client, r.Path("/actions/runs?head_sha=%s", commit), func(p page) []WorkflowRun { return p.Runs })
	if Missing(err) { // a server without Actions, provided that there is such a repository
		_, err = r.Settings(ctx)
	}
	return runs, err
}

// Job is a job of a workflow run.
type Job struct {
	Run     int64 `json:"run_id"`
	Attempt int   `json:"run_attempt"`
	Steps   []struct{ Name, Conclusion string }
}

// Job reads a job.
func (r Repo) Job(ctx context.Context, id int64) (Job, error) {
	return Get[Job](ctx, r.Client, r.Path("/actions/jobs/%d", id))
}
