package routing_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/config"
	"drover/internal/routing"
)

type class = engine.Classification

func flow(mode, provider string) *workflow.Workflow {
	return &workflow.Workflow{
		Policies: workflow.Policies{PriorityLabels: []string{"P0", "P1"}},
		Routing: workflow.Routing{Mode: mode, Provider: provider, Threshold: 0.8, Rules: []workflow.Rule{
			{Labels: []string{"typo"}, Class: "tiny", Risk: "low"},
			{Title: "(?i)billing", Risk: "high", NeedsPerson: true},
		}},
	}
}

var (
	bug     = routing.Issue{Title: "It crashes", Labels: []string{"bug"}}
	bugRule = class{Class: "bug", Risk: "medium"}
)

func TestRules(t *testing.T) {
	for _, c := range []struct {
		issue    routing.Issue
		want     class
		priority int
	}{
		{routing.Issue{Title: "Hello"}, class{Class: "other", Risk: "medium"}, 0},
		{routing.Issue{Title: "docs: more", Labels: []string{"p1"}}, class{Class: "docs", Risk: "medium"}, 1},
		{routing.Issue{Labels: []string{"bug", "Typo", "P1", "P0"}}, class{Class: "tiny", Risk: "low"}, 2},
		{routing.Issue{Title: "Billing", Labels: []string{"typo"}}, class{Class: "tiny", Risk: "high", NeedsPerson: true}, 0},
	} {
		got := routing.New(config.Config{}, false).Route(t.Context(), flow(workflow.ModeDeterministic, ""), c.issue)
		if diff := cmp.Diff(engine.Route{Classification: c.want, Priority: c.priority, Source: "rules"}, got); diff != "" {
			t.Errorf("%+v:\n%s", c.issue, diff)
		}
	}
}

// typeSafe starts a stand-in for the API, which passes on each request's body.
func typeSafe(t *testing.T, status int, reply string) (*routing.Router, <-chan string) {
	t.Setenv("TYPESAFE_API_KEY", "dummy")
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || r.URL.Path != "/v1/systemone" || r.Header.Get("Authorization") != "Bearer dummy" {
			t.Errorf("got %s %s with %v", r.Method, r.URL, r.Header)
		}
		body, _ := io.ReadAll(r.Body)
		requests <- string(body)
		w.WriteHeader(status)
		fmt.Fprint(w, reply)
	}))
	t.Cleanup(server.Close)
	return routing.New(config.Config{TypeSafe: config.TypeSafe{URL: server.URL}}, false), requests
}

func answers(class, risk string, confidence, yes float64) string {
	return fmt.Sprintf(`{"answers": {"class": {"type": "choice", "choice": %q, "confidence": %[3]v},
		"risk": {"type": "choice", "choice": %[2]q, "confidence": %[3]v}, "needs_person": {"type": "noul", "noul": %v}}}`, class, risk, confidence, yes)
}

func TestTypeSafe(t *testing.T) {
	for _, c := range []struct {
		name, reply    string
		status         int
		want           class
		source, reason string
	}{
		{"sure", answers("tiny", "high", 0.8, 0.9), 200, class{Class: "tiny", Risk: "high", NeedsPerson: true}, "typesafe", ""},
		{"unsure", answers("tiny", "high", 0.79, 0.7), 200, bugRule, "rules", "0.79 is below 0.8"},
		{"no match", answers("other", "low", 1, 0), 200, bugRule, "rules", "no class that fits"},
		{"outside the set", answers("admin", "low", 1, 0), 200, bugRule, "rules", `the class "admin" is not one of`},
		{"unknown risk", answers("bug", "none", 1, 0), 200, bugRule, "rules", `the risk "none"`},
		{"too sure", answers("tiny", "low", 90, 0), 200, bugRule, "rules", "between 0 and 1"},
		{"down", "", 503, bugRule, "rules", "HTTP status 503"},
		{"garbled", "<html>", 200, bugRule, "rules", "read the reply"},
	} {
		router, _ := typeSafe(t, c.status, c.reply)
		got := router.Route(t.Context(), flow(workflow.ModeTypeSafe, ""), bug)
		if got.Classification != c.want || got.Source != c.source || !strings.Contains(got.Reason, c.reason) || (got.Reason == "") != (c.reason == "") {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}

func TestAProviderCannotRemoveCaution(t *testing.T) {
	router, _ := typeSafe(t, 200, answers("docs", "low", 1, 0))
	got := router.Route(t.Context(), flow(workflow.ModeTypeSafe, ""), routing.Issue{Title: "Billing"})
	if got.Classification != (class{Class: "docs", Risk: "high", NeedsPerson: true}) {
		t.Errorf("got %+v", got)
	}
}

func TestComparativeRecordsBothAndAppliesTheRules(t *testing.T) {
	router, _ := typeSafe(t, 200, answers("docs", "high", 1, 1))
	got := router.Route(t.Context(), flow(workflow.ModeComparative, ""), bug)
	if got.Classification != bugRule || *got.Rules != bugRule || *got.Provider != (class{Class: "docs", Risk: "high", NeedsPerson: true}) {
		t.Errorf("got %+v", got)
	}
}

func TestWhatLeavesTheHostIsRedactedAndBounded(t *testing.T) {
	router, requests := typeSafe(t, 200, answers("bug", "low", 1, 0))
	token := "ghp_" + strings.Repeat("aB3", 12)
	router.Route(t.Context(), flow(workflow.ModeTypeSafe, ""), routing.Issue{Title: token, Body: "seen <!-- hidden --> " + token + strings.Repeat(" word", 20_000)})
	if sent := <-requests; strings.Contains(sent, token) || strings.Contains(sent, "hidden") || !strings.Contains(sent, "seen") || len(sent) > 12<<10 {
		t.Errorf("sent %d bytes: %.1500s", len(sent), sent)
	}
}

func TestWithNoKeyNothingIsSent(t *testing.T) {
	router, requests := typeSafe(t, 200, "")
	t.Setenv("TYPESAFE_API_KEY", "")
	if got := router.Route(t.Context(), flow(workflow.ModeTypeSafe, ""), bug); got.Classification != bugRule || !strings.Contains(got.Reason, "no key") || len(requests) > 0 {
		t.Errorf("got %+v", got)
	}
}

func pluginHost(t *testing.T, script string, timeout time.Duration) config.Config {
	return config.Config{Home: config.Home(t.TempDir()), Plugins: map[string]config.Plugin{
		"mine": {Kind: config.DecisionPlugin, Command: []string{"sh", "-c", script}, Timeout: workflow.Duration(timeout)},
	}}
}

func TestPlugin(t *testing.T) {
	host := pluginHost(t, `cat > request; echo '{"version": 1, "class": "tiny", "confidence": 0.9}'`, time.Minute)
	w := flow(workflow.ModeTypeSafe, "mine")
	if got := routing.New(host, true).Route(t.Context(), w, bug); got.Classification != bugRule || !strings.Contains(got.Reason, "turned off") {
		t.Errorf("with no plugins, got %+v", got)
	}
	if got := routing.New(host, false).Route(t.Context(), w, bug); got.Class != "tiny" || got.Source != "mine" {
		t.Errorf("got %+v", got)
	}
	var request struct {
		Version int
		Issue   routing.Issue
		Classes map[string]string
	}
	data, _ := os.ReadFile(host.Home.Path("request"))
	if err := json.Unmarshal(data, &request); err != nil || request.Version != 1 || request.Issue.Title != bug.Title || request.Classes["tiny"] == "" {
		t.Errorf("sent %s", data)
	}
	if routing.New(host, false).Check(flow(workflow.ModeTypeSafe, "sh")) == nil {
		t.Error("a workflow may name a program that the host does not list")
	}
}

func TestAFailingPluginFallsBack(t *testing.T) {
	for _, c := range []struct {
		script, reason string
		timeout        time.Duration
	}{
		{"exit 3", "exit status 3", time.Minute},
		{`echo '{"version": 2}'`, "speaks version 2", time.Minute},
		{"echo hello", "read the reply", time.Minute},
		{"yes", "longer than", time.Minute},
		{"sleep 600 & wait", "no answer within 50ms", 50 * time.Millisecond},
	} {
		got := routing.New(pluginHost(t, c.script, c.timeout), false).Route(t.Context(), flow(workflow.ModeTypeSafe, "mine"), bug)
		if got.Classification != bugRule || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%s: got %+v", c.script, got)
		}
	}
}
