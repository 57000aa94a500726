package githubtest_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "drover/internal/githubtest" //nolint:revive // the package under test
)

// TestPayloadsAreShapedLikeGitHubs compares webhooks with GitHub's published
// examples. Ours must have the fields at the top that all examples of an action
// have, and any field in both must be of one type.
func TestPayloadsAreShapedLikeGitHubs(t *testing.T) {
	files, _ := filepath.Glob("../../../shared/cases/webhooks/*/*.json")
	if len(files) == 0 {
		t.Skip("GitHub's example payloads are not beside the checkout")
	}
	w := newWorld(t)
	examples := map[string][]map[string]any{}
	for _, file := range files {
		data, err := os.ReadFile(file)
		w.ok(err)
		var example map[string]any
		w.ok(json.Unmarshal(data, &example))
		kind := fmt.Sprint(filepath.Base(filepath.Dir(file)), ".", example["action"])
		examples[kind] = append(examples[kind], example)
	}

	w.doEverything()
	compared := map[string]bool{}
	for _, d := range w.app.Deliveries() {
		var ours map[string]any
		w.ok(json.Unmarshal(d.Payload, &ours))
		kind := fmt.Sprint(d.Event, ".", ours["action"])
		for _, example := range examples[kind] {
			compared[kind] = true
			compareTypes(t, kind, ours, example)
			for field := range example {
				_, present := ours[field]
				optional := slices.ContainsFunc(examples[kind], func(other map[string]any) bool { return other[field] == nil })
				if !present && !optional {
					t.Errorf("%s lacks %s", kind, field)
				}
			}
		}
	}
	if len(compared) < 35 {
		t.Errorf("only %d kinds were compared", len(compared))
	}
}

func compareTypes(t *testing.T, path string, ours, theirs any) {
	if ours == nil || theirs == nil {
		return
	}
	if fmt.Sprintf("%T", ours) != fmt.Sprintf("%T", theirs) {
		t.Errorf("%s is %T, but GitHub's is %T", path, ours, theirs)
		return
	}
	switch ours := ours.(type) {
	case map[string]any:
		for field, value := range ours {
			compareTypes(t, path+"."+field, value, theirs.(map[string]any)[field])
		}
	case []any:
		for i := range min(len(ours), len(theirs.([]any))) {
			compareTypes(t, path+"[]", ours[i], theirs.([]any)[i])
		}
	}
}

func (w *world) doEverything() {
	other := w.gh.CreateRepo("acme/other", RepoOptions{})
	w.installation.AddRepo(other)
	issue, p := w.repo.OpenIssue("alice", "Bug", "Text"), w.openPull("fix", "Text", Files{"a": "1"})
	for _, i := range []*Issue{issue, p.Issue} {
		i.Label("alice", "bug")
		i.Edit("alice", "New", "New")
		comment := i.Comment("bob", "Hello")
		i.EditComment("bob", comment, "Hi")
		i.DeleteComment("bob", comment)
		i.Lock("alice")
		i.Unlock("alice")
		i.Unlabel("alice", "bug")
		i.Close("alice")
		i.Reopen("alice")
	}
	issue.Transfer("alice", other)
	p.SetDraft("alice", true)
	p.SetDraft("alice", false)
	sha := p.Push("alice", "More", Files{"a": "2"})
	p.Dismiss("alice", p.Review("bob", RequestChanges, "No", Inline{Path: "a", Line: 1, Body: "Why?"}))
	w.repo.Status(sha, "lint", "success")
	run := w.repo.StartWorkflow(sha, "CI")
	run.Job("test", "success", "")
	run.Finish()
	w.api(201, `POST ~/check-runs {"name":"drover","head_sha":%q,"conclusion":"neutral"}`, sha)
	w.repo.Rerequest("alice", w.repo.LatestCheck(sha, "drover").ID)
	w.repo.RenameBranch("alice", "trunk", "main")
	w.repo.Rename("alice", "acme/gadgets")
	w.installation.Suspend()
	w.installation.Unsuspend()
	w.installation.SetPermission("workflows", "write")
	w.installation.Uninstall()
	w.hooks()
}
