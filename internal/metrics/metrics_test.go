package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"drover/engine"
	"drover/internal/control/controltest"
	"drover/internal/metrics"
)

func TestWhatATaskAndItsCallsLeave(t *testing.T) {
	d, m := controltest.New(t), metrics.New("1.2.3")
	journal, err := d.Store.Journal(t.Context(), d.Start(controltest.Repo, controltest.Revised).Task.Key)
	if err != nil {
		t.Fatal(err)
	}
	var before engine.Task
	for _, entry := range journal {
		m.Stepped(before, entry)
		before = entry.Task
	}

	server := httptest.NewServer(m.Webhooks(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-RateLimit-Resource", "core")
		w.Header().Set("X-RateLimit-Remaining", "41")
		w.WriteHeader(http.StatusAccepted)
	})))
	client := &http.Client{Transport: m.GitHub(server.Client().Transport)}
	for range 2 { // the second call finds nobody
		if resp, err := client.Get(server.URL); err == nil {
			resp.Body.Close()
		}
		server.Close()
	}

	page := httptest.NewRecorder()
	m.Handler(d.Store).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, want := range []string{
		`build_info{version="1.2.3"} 1`, `tasks{group="done"} 1`, `tasks{group="needs_person"} 0`,
		`task_duration_seconds_count{outcome="merged"} 1`, `run_duration_seconds_count{agent="claude",status="finished"} 5`,
		`agent_tokens_total{agent="claude"} 5000`, `agent_cost_dollars_total{agent="claude"} 1.25`,
		`webhook_duration_seconds_count{code="202"} 1`, `github_rate_limit_remaining{resource="core"} 41`,
		`github_call_duration_seconds_count{code="202",method="GET"} 1`, `github_call_duration_seconds_count{code="error",method="GET"} 1`,
	} {
		if !strings.Contains(page.Body.String(), "\ndrover_"+want+"\n") {
			t.Errorf("no drover_%s", want)
		}
	}
}
