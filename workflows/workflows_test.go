package workflows_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"drover/engine/workflow"
	"drover/workflows"
)

func repo(pairs ...string) fstest.MapFS {
	files := fstest.MapFS{}
	for pair := range slices.Chunk(pairs, 2) {
		files[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return files
}

func mustLoad(t *testing.T, files fs.FS) *workflow.Workflow {
	t.Helper()
	w, problems, err := workflows.FromRepo(files)
	if err != nil || len(problems) > 0 {
		t.Fatalf("error %v, problems:\n%s", err, problems)
	}
	return w
}

func TestShippedWorkflowsAreCleanAndSafe(t *testing.T) {
	for _, name := range workflows.Names() {
		w := mustLoad(t, repo(workflows.RepoFile, "extends: "+name))
		if w.Name != name || !w.Policies.DryRun || !w.Policies.CircuitBreaker || !slices.Contains(w.Scope.Deny, ".github/**") {
			t.Errorf("%s: name %q, policies %+v, scope %+v", name, w.Name, w.Policies, w.Scope)
		}
		var kept workflow.Workflow
		data, err := json.Marshal(w)
		if err = errors.Join(err, json.Unmarshal(data, &kept)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(w, &kept); diff != "" {
			t.Errorf("%s changes in JSON:\n%s", name, diff)
		}
	}
}

func TestARepoWithNoFileGetsTheDefault(t *testing.T) {
	if diff := cmp.Diff(workflows.Default(), mustLoad(t, repo())); diff != "" {
		t.Error(diff)
	}
}

func TestExtendsChangesOnlyTheKeysGiven(t *testing.T) {
	got := mustLoad(t, repo(workflows.RepoFile, `
extends: default
verify: [make test]
scope:
policies:
  dry_run: false
  retry_caps: { fix_ci: 1 }
decisions:
  review: { impl: { rubric: ../docs/review.md } }
`, "docs/review.md", "\ufeffBe kind.\r\n"))

	want := workflows.Default()
	want.Verify = []string{"make test"}
	want.Policies.DryRun = false
	want.Policies.RetryCaps["fix_ci"] = 1
	review := want.Decisions["review"]
	delete(want.Prompts, review.Impl.Rubric)
	review.Impl.Rubric = "../docs/review.md"
	want.Decisions["review"], want.Prompts[review.Impl.Rubric] = review, "Be kind.\n"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRefusals(t *testing.T) {
	naming := func(prompt string, more ...string) fstest.MapFS {
		return repo(append(more, workflows.RepoFile, "extends: default\nroles:\n  reviewer:\n    prompt: "+prompt)...)
	}
	linked := naming("link.md", "secret", "x")
	linked[".github/link.md"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../secret")}
	for want, files := range map[string]fs.FS{
		"drover.yml:4: roles.reviewer.prompt: gone.md does not exist": naming("gone.md"),
		"it is outside":          naming("../../etc/passwd"),
		"must be relative":       naming("/etc/passwd"),
		"it is a link":           linked,
		"a.md is empty":          naming("a.md", ".github/a.md", "\n"),
		"the limit is 65536":     naming("a.md", ".github/a.md", strings.Repeat("x", workflow.MaxPromptBytes+1)),
		"rename this file":       repo(".github/drover.yaml", "extends: default"),
		`did you mean "default"`: repo(workflows.RepoFile, "extends: Default"),
		"add the missing name":   repo(workflows.RepoFile, ""),
	} {
		w, problems, err := workflows.FromRepo(files)
		if w != nil || err != nil || !strings.Contains(problems.String(), want) {
			t.Errorf("want %q, got error %v and problems:\n%s", want, err, problems)
		}
	}
}

type brokenFS struct{}

func (brokenFS) Open(string) (fs.File, error) { return nil, os.ErrDeadlineExceeded }

func TestAFailedReadIsNeitherTheDefaultNorAProblem(t *testing.T) {
	w, problems, err := workflows.FromRepo(brokenFS{})
	if w != nil || problems != nil || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v, %v, %v", w, problems, err)
	}
}

func TestSharedCases(t *testing.T) {
	files, _ := filepath.Glob("../../shared/cases/workflows/*.yaml")
	if len(files) == 0 {
		t.Skip("no cases beside the checkout")
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		w, problems := workflows.Load(file, data, os.ReadFile)
		if valid := strings.HasPrefix(filepath.Base(file), "valid-"); valid != (w != nil) {
			t.Errorf("%s: wrong answer:\n%s", file, problems)
		}
	}
}
