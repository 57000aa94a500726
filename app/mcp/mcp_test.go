package mcp_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"drover/app/api"
	"drover/app/mcp"
	"drover/internal/control/controltest"
)

const token = "a-token-for-the-tests"

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func connect(t *testing.T, d controltest.Drover, readOnly bool, as bearer) (*sdk.ClientSession, error) {
	server := httptest.NewServer(api.Guard(token, "127.0.0.1:0", mcp.Handler(d.Control, "test", readOnly)))
	t.Cleanup(server.Close)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(),
		&sdk.StreamableClientTransport{Endpoint: server.URL, HTTPClient: &http.Client{Transport: as}}, nil)
	if err == nil {
		t.Cleanup(func() { _ = session.Close() })
	}
	return session, err
}

type args = map[string]any

func TestTools(t *testing.T) {
	d := controltest.New(t)
	d.Start(controltest.Repo, controltest.Revised)
	d.Start(controltest.Repo, controltest.Busy)
	d.Start(controltest.OtherRepo, controltest.Rejected)
	session, err := connect(t, d, false, token)
	if err != nil {
		t.Fatal(err)
	}
	first := args{"repo": controltest.Repo, "issue": 1}
	for _, c := range []struct {
		tool   string
		args   args
		failed bool
		want   []string
	}{
		{"list_tasks", nil, false, []string{`[{"name":"acme/api#2"`, `"id":"issue-1"`}},
		{"list_tasks", args{"group": "waiting"}, false, []string{"[]"}},
		{"get_task", first, false, []string{`"issue":1`, `"repo":"acme/api"`, `"branch":"agent/issue-1"`, `"state":"merged"`, `"pr_number":101`, `"retry_counts":{"revise":1}`, `"created_at"`, `"updated_at"`}},
		{"get_audit", first, false, []string{`[{"ts":"`, `"from_state":"review","to_state":"revise","trigger":"review","result":"request_changes"`}},
		{"get_run_evidence", args{"repo": controltest.Repo, "issue": 1, "file": "transcript.txt"}, false, []string{`"verdict":"approve"`, `"completion":"pass"`, "transcript"}},
		{"get_task", args{"issue": 1}, true, []string{"name the repository"}},
		{"get_task", args{"issue": 0}, true, []string{"not an issue"}},
		{"get_task", args{"issue": "one"}, true, []string{"issue"}},
		{"steer_task", args{"issue": 2, "text": "use a table"}, false, []string{"steer dispatched for issue 2"}},
		{"cancel_task", args{"issue": 2}, false, []string{"cancel dispatched for issue 2"}},
		{"cancel_task", args{"issue": 2}, true, []string{"already ended"}},
		{"retry_task", args{"issue": 2, "guidance": "try a map"}, false, []string{"retry dispatched for issue 2"}},
		{"get_task", args{"issue": 2}, false, []string{"use a table", "try a map", `"trigger":"retry"`}},
		{"enqueue_task", args{"repo": controltest.OtherRepo, "issue": 1}, false, []string{"enqueued issue 1"}},
		{"enqueue_task", first, true, []string{"done already"}},
	} {
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: c.tool, Arguments: c.args})
		if err != nil || len(result.Content) != 1 {
			t.Fatalf("%s %v: %v, %v", c.tool, c.args, result, err)
		}
		got := result.Content[0].(*sdk.TextContent).Text
		if result.IsError != c.failed || slices.ContainsFunc(c.want, func(s string) bool { return !strings.Contains(got, s) }) {
			t.Errorf("%s %v: %s (error: %v), want %q", c.tool, c.args, got, result.IsError, c.want)
		}
	}
}

func TestReadOnlyOffersNothingThatActs(t *testing.T) {
	d := controltest.New(t)
	d.Start(controltest.Repo, controltest.Busy)
	session, err := connect(t, d, true, token)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for tool, err := range session.Tools(t.Context(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, tool.Name)
	}
	if slices.Sort(names); !slices.Equal(names, []string{"get_audit", "get_run_evidence", "get_task", "list_tasks"}) {
		t.Errorf("tools: %v", names)
	}
	if result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "cancel_task", Arguments: args{"issue": 1}}); err == nil && !result.IsError {
		t.Error("cancel_task worked")
	}
}

func TestNeedsTheToken(t *testing.T) {
	if _, err := connect(t, controltest.New(t), false, "another"); err == nil {
		t.Error("connected with a wrong token")
	}
}
