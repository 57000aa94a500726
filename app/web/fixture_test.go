package web_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/app/api"
	"drover/app/web"
	"drover/engine"
	"drover/internal/control/controltest"
)

// dashboard serves a Drover's pages and events. The guard has tests of its own.
type dashboard struct {
	controltest.Drover
	t   testing.TB
	url string
}

func newDashboard(t testing.TB) dashboard {
	d, mux := controltest.New(t), http.NewServeMux()
	mux.Handle("/", web.Handler(t.Context(), d.Control, "agent-ready"))
	mux.Handle("/api/", api.Handler(d.Control))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return dashboard{d, t, server.URL}
}

func (d dashboard) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

// ask gets a page, or posts a form to it, and expects a status.
func (d dashboard) ask(path string, status int, form url.Values) string {
	d.t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(d.t.Context(), method, d.url+path, strings.NewReader(form.Encode()))
	d.must(err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := http.DefaultClient.Do(req)
	d.must(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	d.must(err)
	if policy := resp.Header.Get("Content-Security-Policy"); resp.StatusCode != status || !strings.HasPrefix(policy, "default-src 'none'") {
		d.t.Fatalf("%s: status %d, policy %q:\n%s", path, resp.StatusCode, policy, body)
	}
	return string(body)
}

func (d dashboard) get(path string) string {
	d.t.Helper()
	return d.ask(path, http.StatusOK, nil)
}

func (d dashboard) put(task engine.Task) error {
	_, err := d.Store.Commit(d.t.Context(), engine.Commit{Key: task.Key, Entries: []engine.Entry{{At: task.Updated, Event: engine.Observed{}, Task: task}}})
	return err
}

var titles = []string{
	"Prices are truncated rather than rounded", "Add a --json flag to export", "Crash when the config file is empty",
	"The retry loop ignores Retry-After when the upstream answers 429 with a date, and hammers it until the whole organization is locked out",
	"Support IPv6 in the allow list", "Flaky test: TestSessionExpiry", "Sorting puts Ångström after Zürich",
}

// fill stores tasks from the last month, numbered from 1001. One in eleven waits, a few need a person, and the rest are done.
func (d dashboard) fill(n int) {
	repo, err := d.Issues.Repo(d.t.Context(), controltest.OtherRepo)
	d.must(err)
	d.must(d.Store.SaveRepo(d.t.Context(), repo))
	var writers errgroup.Group
	writers.SetLimit(512) // concurrent commits share a sync
	random := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		at := time.Now().Add(-time.Duration(random.Float64() * float64(30*24*time.Hour)))
		usage := engine.Usage{Tokens: random.Int64N(900_000), Cost: 3 * random.Float64(), Time: time.Duration(random.IntN(900)) * time.Second}
		task := engine.Task{
			Key: engine.Key{RepoID: repo.ID, Issue: 1001 + i}, Repo: repo, Approval: engine.Approval{By: "maintainer", Title: titles[i%len(titles)]},
			Created: at, Updated: at, Phase: engine.PhaseEnded, Outcome: engine.OutcomeMerged, Usage: usage, PR: engine.PR{Number: 1001 + n + i},
			Runs: []engine.RunRecord{{RunResult: engine.RunResult{Run: fmt.Sprint("run-", i), Status: engine.RunFinished, Usage: usage}, Role: "implementer", Agent: "claude", Started: at, Ended: at}},
		}
		switch {
		case i%11 == 0:
			task.Phase, task.Outcome, task.Waits = engine.PhaseWaiting, "", []engine.Wait{{Gate: "ci", Reason: "The check test is running"}}
		case i%100 == 1:
			task.Outcome, task.Reason = engine.OutcomeNeedsHuman, "fix_ci ran 3 times, and the check test still fails"
		case i%17 == 2:
			task.Outcome, task.Reason = engine.OutcomeCancelled, "The task was cancelled"
		}
		writers.Go(func() error { return d.put(task) })
	}
	d.must(writers.Wait())
}
