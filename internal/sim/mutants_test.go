package sim

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// mutant is Drover without one clause of the merge rule. In its edit, ON is true
// only when it is the mutant being run, so that one build serves them all.
type mutant struct {
	name, file, old, edit string
	caught                string // what the judge must say
}

var mutants = []mutant{
	{"cancelled", "engine/command.go", "s.end(OutcomeCancelled, by)", "if !ON { OLD }", "the task was cancelled"},
	{"paused", "engine/observe.go", "!s.Open() || s.stopped()", "OLD && !ON", "the task was paused"},
	{"hold-label", "engine/rule.go", `policy.HoldLabel != ""`, "OLD && !ON", "the hold label had no approval"},
	{"protected-paths", "engine/rule.go", `policy.ProtectedPaths); paths != ""`, "OLD && !ON", "a protected path was changed"},
	{"deleted-tests", "engine/rule.go", `policy.TestPaths); paths != ""`, "OLD && !ON", "a test was deleted"},
	{"size-limit", "engine/rule.go", "policy.MaxChangedLines > 0", "OLD && !ON", "the change was too large"},
	{"earlier-gates", "engine/rule.go", "own := s.gateWaits(found, j.Gates)", "OLD; if ON { own = nil }", "no writer approved the head"},
	{"dry-run", "engine/landing.go", "stale, waits := s.outdated(found)", "OLD; found.DryRun = found.DryRun && !ON", "the workflow was in dry run"},
	{"issue-open", "engine/observe.go", "!seen.Issue.Open", "OLD && !ON", "the issue was closed"},
	{"labelled", "engine/observe.go", "hasLabel(seen.Issue.Labels, s.Label)", "OLD || ON", "the issue was not labelled"},
	{"base-unchanged", "engine/rule.go", "found.PR.Base != s.Base", "OLD && !ON", "the base was changed"},
	{"changes-requested", "engine/rule.go", "waits := objections(found)", "OLD; if ON { waits = nil }", "a writer requested changes"},
	{"head-reviewed", "engine/rule.go", "!s.covers(found.Snapshot, j.Commit)", "OLD && !ON", "the head was not reviewed"},
	{"merge-reproduced", "internal/mirror/diff.go", "merged.Tree != c.Tree", "OLD && !ON", "the head was not reviewed"},
	{"head-approved", "engine/gates.go", "s.covers(found.Snapshot, s.PR.ReviewHeads[r.ID])", "(OLD || ON)", "no writer approved the head"},
	{"ci-never-carries", "engine/checks.go", "ci := found.ci", "OLD; if ON && len(found.Change.Origins) > 0 { return nil }", "CI never passed on the head"},
	{"sha-on-the-call", "internal/effects/merge.go", "var answer struct", `if ON { delete(request, "sha") }; OLD`, "CI never passed on the head"},
	{"not-replayed", "engine/runner/effects.go", "traits.Once && j.replayed", "OLD && !ON", ""},
	{"caught-up", "engine/runner/time.go", "return r.CaughtUp == nil", "OLD || ON", "the task was "},
	{"commands-heard", "engine/runner/advance.go", "return b.unheard", "OLD && !ON", "the task was "},
}

// mutantSeeds is how many histories a mutant may survive before it counts as missed.
const mutantSeeds = "3000"

// TestMutants shows that TestMergeRuleSeeds can fail. Without -mutants it only
// checks that the edits still apply.
func TestMutants(t *testing.T) {
	root := must(filepath.Abs("../.."))
	sources := map[string]string{}
	for _, m := range mutants {
		path := filepath.Join(root, m.file)
		if sources[path] == "" {
			sources[path] = string(must(os.ReadFile(path)))
		}
		if n := strings.Count(sources[path], m.old); n != 1 {
			t.Fatalf("%s has %q %d times, not once: point the mutant %s at where its clause now is", m.file, m.old, n, m.name)
		}
		edit := strings.NewReplacer("OLD", m.old, "ON", fmt.Sprintf("mutated(%q)", m.name)).Replace(m.edit)
		sources[path] = strings.Replace(sources[path], m.old, edit, 1)
		dir := filepath.Dir(path)
		sources[filepath.Join(dir, "mutated.go")] = "package " + filepath.Base(dir) + `
			import "os"
			func mutated(name string) bool { return os.Getenv("MUTANT") == name }`
	}
	if !*mutate {
		t.Skip("building and running the mutants takes minutes: pass -mutants")
	}
	binary := buildWith(t, sources)
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			ctx, stop := context.WithCancel(t.Context())
			cmd := exec.CommandContext(ctx, binary, "-test.v", "-test.run=TestMergeRuleSeeds", "-seeds="+mutantSeeds)
			cmd.Env = append(os.Environ(), "MUTANT="+m.name, scratchVariable+"="+t.TempDir())
			lines := bufio.NewScanner(must(cmd.StdoutPipe()))
			lines.Buffer(nil, 1<<20)
			check(cmd.Start())
			defer cmd.Wait() //nolint:errcheck // It is stopped at the first catch.
			defer stop()
			for lines.Scan() {
				if strings.Contains(lines.Text(), "broke the rule: "+m.caught) {
					t.Log("caught:", strings.TrimSpace(lines.Text()))
					return
				}
			}
			t.Errorf("it survived %s seeds", mutantSeeds)
		})
	}
}

// buildWith builds this package's tests with some files replaced.
func buildWith(t *testing.T, sources map[string]string) string {
	// Programs cannot always be run from the temporary folder in memory.
	dir := must(os.MkdirTemp(diskTemp, "mutants-"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	replace := map[string]string{}
	for path, source := range sources {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		check(os.WriteFile(replace[path], []byte(source), 0o600))
	}
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sim.test")
	check(os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": replace})), 0o600))
	if out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("building the mutants: %v\n%s", err, out)
	}
	return binary
}
