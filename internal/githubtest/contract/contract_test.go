package contract_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"drover/internal/githubtest"
	"drover/internal/githubtest/contract"
)

func TestDeparturesAreNamed(t *testing.T) {
	if os.Getenv(contract.Variable) == "" {
		t.Skipf("%s is not set", contract.Variable)
	}
	header := http.Header{"Content-Type": {"application/json"}}
	good := githubtest.Call{
		Method: "PUT", Path: "/repos/a/b/pulls/1/merge", Route: "PUT /repos/{owner}/{repo}/pulls/{pull_number}/merge",
		Params: map[string]string{"owner": "a", "repo": "b", "pull_number": "1"},
		Header: header, Request: []byte(`{"merge_method":"squash"}`),
		Status: 200, ReplyHeader: header, Reply: []byte(`{"sha":"1","merged":true,"message":""}`),
	}
	contract.Check(t, []githubtest.Call{good})

	for want, spoil := range map[string]func(*githubtest.Call){
		"merge_method":      func(c *githubtest.Call) { c.Request = []byte(`{"merge_method":"fold"}`) },
		`"merged"`:          func(c *githubtest.Call) { c.Reply = []byte(`{"sha":"1","message":""}`) },
		`"force"`:           func(c *githubtest.Call) { c.Query = "force=1" },
		"status":            func(c *githubtest.Call) { c.Status = 201 },
		"no such operation": func(c *githubtest.Call) { c.Route = "" },
	} {
		bad := good
		spoil(&bad)
		if err := contract.Validate(t.Context(), []githubtest.Call{bad}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}
