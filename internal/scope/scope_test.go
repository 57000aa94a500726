package scope_test

import (
	"strings"
	"testing"

	"drover/engine/workflow"
	"drover/internal/mirror/mirrortest"
	"drover/internal/scope"
)

func TestCheck(t *testing.T) {
	const link, own = mirrortest.LinkTo, "the-run's-own-value"
	token, other := "ghp_"+strings.Repeat("a", 36), "ghp_"+strings.Repeat("b", 36)
	// Each path has its new content, and a part of the problem if it has one.
	cases := map[string][2]string{
		"src/fine.go":        {"package src"},
		"src/deep/er/x":      {"x"},
		"src/gone":           {mirrortest.Deleted},
		"src/fixture":        {"edited\n" + token},
		"src/deep/up":        {link + "../../README"},
		"src/was-a-link":     {"text"},
		"README":             {"x", "outside"},
		"docs/a.md":          {"x", "outside the paths that may be changed (src"},
		"srcs/x":             {"x", "outside"},
		".github/ci.yml":     {mirrortest.Deleted, ".github/** is denied"},
		".GitHub/new.yml":    {"x", "denied"},
		"src/deep/go.lock":   {"x", "denied"},
		"src/abs":            {link + "/outside", "link"},
		"src/up":             {link + "../../x", "link"},
		"src/via":            {link + "deep/up/..", "link"},
		"src/git":            {link + "../.git/config", "link"},
		"src/vendored":       {mirrortest.Submodule, "repository"},
		"src/huge":           {strings.Repeat("x", scope.MaxFile+1), "larger than 10 MiB"},
		"src/token":          {"one\ntwo " + token, "a GitHub token on line 2"},
		"src/second-fixture": {token + " " + other, "a GitHub token"},
		"src/binary":         {"\x00\x01" + own, "host's environment"},
	}
	o := mirrortest.New(t)
	base := o.Commit("trunk", mirrortest.Files{
		".github/ci.yml": "ci", "src/gone": "x", "src/fixture": token, "src/second-fixture": token, "src/was-a-link": link + "/outside",
	})
	changes := mirrortest.Files{"src/" + own: "x"}
	for path, c := range cases {
		changes[path] = c[0]
	}
	cases["src/[redacted]"] = [2]string{"", "in its name"}
	head := o.Commit("work", changes, base)

	m := o.Mirror(head)
	edits, err := m.Edits(t.Context(), base, head)
	if err != nil {
		t.Fatal(err)
	}
	violations, err := scope.Check(t.Context(), m, edits, scope.Rules{Secrets: []string{own}, Scopes: []workflow.Scope{
		{Deny: []string{".github/**", "**/*.lock"}}, {Allow: []string{"src/", "docs/**"}}, {Allow: []string{"src", "README"}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	problems := map[string]string{}
	for _, v := range violations {
		problems[v.Path] = v.Problem
		if s := v.String(); strings.Contains(s, own) || strings.Contains(s, "ghp_") {
			t.Errorf("%s repeats the secret", s)
		}
	}
	for path, c := range cases {
		if got, want := problems[path], c[1]; (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
