package plan_test

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/plan"
	"drover/store"
)

var limits = workflow.Plans{MaxChildren: 3}

func parse(source string) (plan.Draft, error) { return plan.Parse("plan", []byte(source), limits) }

func wantProblem(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*plan.Error](err); !ok || !strings.Contains(err.Error(), want) {
		t.Errorf("want a problem with %q, got %v", want, err)
	}
}

func TestTheDigestCoversAllThatIsAccepted(t *testing.T) {
	digest := func(source string) string {
		draft, err := parse(source)
		if err != nil {
			t.Fatal(err)
		}
		return draft.Plan.Digest
	}
	original := digest(plan.Format)
	if digest("\ufeff# a comment\r\n"+strings.ReplaceAll(plan.Format, "\n", "\r\n")) != original {
		t.Error("the layout changed the digest")
	}
	for old, changed := range map[string]string{"Why": "How", "endpoint": "door", "What to do": "This", "api/**": "**", "404": "500", "[api]": "[]"} {
		if digest(strings.Replace(plan.Format, old, changed, 1)) == original {
			t.Errorf("changing %q kept the digest", old)
		}
	}
}

func TestBadPlans(t *testing.T) {
	task := func(id, more string) string { return "\n  - { id: " + id + ", title: T, body: B, " + more + " }" }
	for tasks, want := range map[string]string{
		" []":                         "must not be empty",
		task("a", "") + task("a", ""): `plan:3: tasks.1.id: another task is already named "a"`,
		task("a", "depends_on: [a]"):  "none could start: a",
		task("a", "depends: [b]"):     "unknown key",
		task("a", "prompt: p.md"):     "a body or a prompt",
		task("'a b'", ""):             "letters, digits",
		" [{ id: a, title: T }]":      "add a body",

		task("api", "") + task("b", "depends_on: [apj]"):                            `did you mean "api"?`,
		task("a", "depends_on: [c]") + task("b", "") + task("c", "depends_on: [a]"): "none could start: a, c",
		task("a", "") + task("b", "") + task("c", "") + task("d", ""):               "max_children allows 3",
		task("a", "scope: { allow: [../x] }"):                                       "is not a glob",
		" [{ id: a, title: T, prompt: p.md }]":                                      "only a pack can name files",
		" [{ id: a, title: T, body: " + strings.Repeat("x", plan.MaxBody+1) + " }]": "the limit is",
	} {
		_, err := parse("tasks:" + tasks)
		wantProblem(t, err, want)
	}
}

func TestPack(t *testing.T) {
	repo := fstest.MapFS{
		"packs/p/first.md": {Data: []byte("First.\r\n")},
		"packs/p/pack.yaml": {Data: []byte(`
scope: { allow: [src/] }
verify: [make test]
tasks:
  - { id: 2, title: Two, body: Second., depends_on: [1], scope: { deny: [src/gen] }, criteria: [{ text: Fast, command: make bench }] }
  - { id: 1, title: One, prompt: ./first.md, verify: [make lint] }
`)},
	}
	draft, err := plan.Pack(repo, "./packs/p/", limits)
	if err != nil {
		t.Fatal(err)
	}
	first, second, src := store.Digest([]byte("First.")), store.Digest([]byte("Second.")), workflow.Scope{Allow: []string{"src/**"}}
	want := plan.Draft{Bodies: map[string]string{first: "First.", second: "Second."}, Plan: engine.Plan{Digest: draft.Plan.Digest, Items: []engine.PlanItem{
		{ID: "1", Title: "One", Body: first, Terms: engine.Terms{Scopes: []workflow.Scope{src}, Verify: []string{"make test", "make lint"}}},
		{ID: "2", Title: "Two", Body: second, DependsOn: []string{"1"}, Terms: engine.Terms{
			Scopes: []workflow.Scope{src, {Deny: []string{"src/gen"}}}, Verify: []string{"make test"},
			Criteria: []workflow.Criterion{{Text: "Fast", Command: "make bench"}},
		}},
	}}}
	if diff := cmp.Diff(want, draft); diff != "" {
		t.Error(diff)
	}

	_, err = plan.Pack(repo, "packs", limits)
	wantProblem(t, err, "a pack is a folder with a pack.yaml")
	_, err = plan.Pack(repo, "../up", limits)
	wantProblem(t, err, "outside")
	repo["packs/p/first.md"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("pack.yaml")}
	_, err = plan.Pack(repo, "packs/p", limits)
	wantProblem(t, err, "it is a link")
	repo["packs/p/pack.yaml"].Data = []byte("tasks: [{ id: a, title: T, prompt: ../../secret }]")
	_, err = plan.Pack(repo, "packs/p", limits)
	wantProblem(t, err, "outside the pack's folder")
}

func TestPrerequisites(t *testing.T) {
	for body, want := range map[string][]plan.Ref{
		"Depends on #1": {{"", 1}},
		"Text.\r\ndepends on: #1, #2 and acme/api#3.":      {{"", 1}, {"", 2}, {"acme/api", 3}},
		"- [ ] **Depends on** #4 (the API), #5\n- #6":      {{"", 4}, {"", 5}},
		"Depends-On: https://github.com/acme/api/issues/7": {{"acme/api", 7}},
		"Depends on #1, unlike #2\n\nDepends on #1":        {{"", 1}},
		"Nothing depends on #1":                            nil,
		"Depends on the weather, see #1":                   nil,
		"> Depends on #1":                                  nil,
		"```\nDepends on #1\n```":                          nil,
		"Text <!--\nDepends on #1\n-->":                    nil,
		"Depends on #12345678901234567890":                 nil,
	} {
		if got := plan.Prerequisites(body); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", body, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(plan.Format)
	f.Add(`{"tasks": [{"id": 1, "title": "a", "body": "b", "depends_on": [2]}, {"id": 2, "title": "c", "body": "d"}]}`)
	f.Fuzz(func(t *testing.T, source string) {
		draft, err := parse(source)
		if err != nil {
			wantProblem(t, err, "plan")
			return
		}
		if n := len(draft.Plan.Items); n == 0 || n > limits.MaxChildren {
			t.Errorf("has %d items", n)
		}
		seen := map[string]bool{}
		for _, item := range draft.Plan.Items {
			if seen[item.ID] || draft.Bodies[item.Body] == "" || slices.ContainsFunc(item.DependsOn, func(id string) bool { return !seen[id] }) {
				t.Errorf("%+v is repeated, empty or out of order", item)
			}
			seen[item.ID] = true
		}
	})
}

func FuzzPrerequisites(f *testing.F) {
	f.Add("- Depends on #1, a/b#2 and https://example.com/a/b/pull/3\n> x\n")
	f.Fuzz(func(t *testing.T, body string) {
		for _, ref := range plan.Prerequisites(body) {
			if ref.Number < 1 || ref.Repo != "" && strings.Count(ref.Repo, "/") != 1 {
				t.Errorf("got %+v", ref)
			}
		}
	})
}
