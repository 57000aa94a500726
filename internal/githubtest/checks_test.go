package githubtest_test

import (
	"strings"
	"testing"
	"time"

	. "drover/internal/githubtest" //nolint:revive // the package under test
)

func TestCheckRuns(t *testing.T) {
	w := newWorld(t)
	sha := w.openPull("fix", "", Files{"a": "1"}).Head()
	w.is(w.api(200, "GET ~/commits/fix/check-suites").at("check_suites.*.status"), "[queued queued]")
	w.hooks()

	id := w.api(201, `POST ~/check-runs {"name":"drover","head_sha":%q,"status":"in_progress",
		"actions":[{"label":"Cancel","description":"Stop","identifier":"cancel"}]}`, sha).at("id")
	own := w.repo.LatestCheck(sha, "drover").ID
	w.has(w.repo.Press("alice", own, "cancel"), "no button")
	const annotation = `{"path":"a","start_line":1,"end_line":1,"annotation_level":"notice","message":"m"}`
	for range 2 {
		w.api(200, `PATCH ~/check-runs/%s {"conclusion":"neutral","output":{"title":"t","summary":"s","annotations":[%s]}}`, id, annotation)
	}
	w.is(w.api(200, "GET ~/check-runs/%s/annotations", id).at("#"), 2)
	w.ok(w.repo.Press("alice", own, "cancel"))
	w.is(w.hooks(), "check_run.created check_run.completed check_suite.completed check_run.requested_action")
	w.is(w.api(200, "GET ~/check-runs/%s", id).at("pull_requests.*.number"), "[1]")

	for _, body := range []string{
		`{"status":"completed"}`, `{"status":"waiting"}`, `{"conclusion":"stale"}`, `{"output":{"title":"t"}}`,
		`{"output":{"title":"t","summary":"` + strings.Repeat("é", 32768) + `"}}`,
		`{"output":{"title":"t","summary":"s","annotations":[` + strings.Repeat(annotation+",", 50) + annotation + `]}}`,
		`{"actions":[{"label":"` + strings.Repeat("x", 21) + `","description":"d","identifier":"i"}]}`,
	} {
		w.api(422, "PATCH ~/check-runs/%s %s", id, body)
	}

	theirs := w.repo.Check(sha, "test", "failure")
	w.api(403, `PATCH ~/check-runs/%d {"conclusion":"success"}`, theirs)
	w.repo.Check(sha, "test", "queued")
	w.repo.StartWorkflow(sha, "CI").Job("test", "success", "")
	w.is(w.api(200, "GET ~/commits/%s/check-runs", sha).at("check_runs.*.conclusion"), "[success <nil> neutral]")
	w.repo.HideCheck("test", 1)
	w.is(w.api(200, "GET ~/commits/%s/check-runs", sha).at("total_count"), 1)
	w.is(w.api(200, "GET ~/commits/%s/check-runs?filter=all", sha).at("total_count"), 4)
}

func TestStatuses(t *testing.T) {
	w := newWorld(t)
	sha := w.repo.Head("trunk")
	w.repo.Check(sha, "test", "success")
	w.is(w.api(200, "GET ~/commits/trunk/status").at("state"), "pending")
	w.repo.Status(sha, "Lint", "error")
	w.is(w.api(200, "GET ~/commits/trunk/status").at("state"), "failure")
	w.repo.Status(sha, "lint", "success")
	w.is(w.api(200, "GET ~/commits/trunk/status").at("state"), "success")
	w.is(w.api(200, "GET ~/commits/trunk/statuses").at("*.state"), "[success error]")
}

func TestActions(t *testing.T) {
	w := newWorld(t)
	sha := w.repo.Head("trunk")
	run := w.repo.StartWorkflow(sha, "CI")
	w.is(w.api(200, "GET ~/actions/runs?head_sha=%s", sha).at("workflow_runs.*.status"), "[queued]")
	run.Job("lint", "success", "")
	job := run.Job("test", "failure", "FAIL: TestLeak\n")
	w.api(403, "POST ~/actions/jobs/%d/rerun", job)
	run.Finish()
	w.is(w.api(200, "GET ~/actions/runs/%d", run.ID).at("conclusion"), "failure")
	w.is(w.api(200, "GET ~/actions/jobs/%d", job).at("run_id"), run.ID)

	link := w.api(302, "GET ~/actions/jobs/%d/logs", job).header.Get("Location")
	download := func(headers ...string) answer {
		a, err := send(t.Context(), "GET", link, "", headers...)
		w.ok(err)
		return a
	}
	w.has(download().body, "Z FAIL: TestLeak")
	w.is(download("Authorization", "token "+w.token).status, 403)
	w.gh.Advance(time.Minute)
	w.is(download().status, 403)

	w.api(201, "POST ~/actions/runs/%d/rerun-failed-jobs", run.ID)
	w.is(w.api(200, "GET ~/actions/runs/%d/jobs", run.ID).at("jobs.*.status"), "[completed queued]")
	job = run.Job("test", "failure", "")
	run.Finish()
	w.api(201, "POST ~/actions/jobs/%d/rerun", job)
	run.Job("test", "success", "")
	run.Finish()
	w.is(run.State().Conclusion, "success")
	w.api(201, "POST ~/actions/runs/%d/rerun", run.ID)
	w.is(run.State().Attempt, 4)
}
