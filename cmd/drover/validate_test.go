package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// workspace is a folder in which the commands that need no server are called.
type workspace struct{ *testing.T }

func newWorkspace(t *testing.T, files map[string]string) workspace {
	t.Chdir(t.TempDir())
	t.Setenv("DROVER_HOME", "home")
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return workspace{t}
}

// expect runs a command line. Each stream must contain its text, or be empty if that is.
func (w workspace) expect(line string, status int, stdout, stderr string) {
	w.Helper()
	var out, errs strings.Builder
	root := newRoot()
	root.SetOut(&out)
	root.SetErr(&errs)
	got := execute(w.Context(), root, strings.Fields(line))
	has := func(stream, want string) bool {
		return strings.Contains(stream, want) && (stream == "") == (want == "")
	}
	if got != status || !has(out.String(), stdout) || !has(errs.String(), stderr) {
		w.Errorf("drover %s: exit %d\nstdout:\n%s\nstderr:\n%s", line, got, &out, &errs)
	}
}

func TestValidateAndPlan(t *testing.T) {
	w := newWorkspace(t, map[string]string{
		"warns.yml":      "name: w\nstates: { queued: { terminal: success } }",
		"shape.yml":      "name: w\nstate: {}\nversion: x",
		"rule.yml":       "extends: quick\nentry_state: merge",
		"syntax.yml":     "name: [",
		"good/pack.yaml": "tasks: [{ id: a, title: A, prompt: a.md }]",
		"good/a.md":      "Do it.",
		"bad/pack.yaml":  "tasks: [{ id: a, title: A, prompt: a.md }]",
	})
	w.expect("validate warns.yml", 0, "  WARN  warns.yml: no entry_state, so tasks start at \"queued\"\n\nOK: \"w\" valid (1 warning(s))\n", "")
	w.expect("validate shape.yml", 1, "\nFAIL: 1 error(s), 0 warning(s)\n", "")
	w.expect("validate rule.yml", 1, "  ERROR rule.yml:2: entry_state: a task cannot start by merging", "")
	w.expect("validate syntax.yml", 2, "", "syntax.yml:1:")
	w.expect("validate gone.yml", 2, "", "no such file")
	w.expect("validate good", 0, `OK: "good" valid`, "")
	w.expect("validate bad/pack.yaml", 1, "ERROR bad/pack.yaml:1: tasks.0.prompt: a.md does not exist", "")

	w.expect("plan warns.yml", 0, "  queued  [terminal:success]\ncycles (non-trivial SCCs):\n  (none)\n", "WARN")
	w.expect("plan --mermaid team", 0, "flowchart TD\n", "")
	w.expect("plan rule.yml", 1, "", "refusing to render: config invalid (1 error(s))\n")
	w.expect("plan syntax.yml", 2, "", "syntax.yml:1:")
}

func TestInit(t *testing.T) {
	w := newWorkspace(t, map[string]string{"go.mod": "module m", "empty/README": ""})
	w.expect(`init --extends quick --label a:"b"#`, 0, "Wrote .github/drover.yml", "")
	w.expect("init", 1, "", "already exists")
	flow, problems, err := readWorkflow(".github/drover.yml")
	if err != nil || len(problems) > 0 || flow.Name != "quick" || flow.Label() != `a:"b"#` || len(flow.Verify) == 0 || !flow.Policies.DryRun {
		t.Errorf("got %+v, %v, %v", flow, problems, err)
	}
	w.expect("init --dir empty", 0, "No test command was found", "")
	w.expect("validate empty/.github/drover.yml", 0, `OK: "default" valid (0 warning(s))`, "")
	w.expect("init --dir gone", 1, "", "no such file")
	w.expect("init --extends taem", 2, "", `did you mean "team"?`)
}

func TestCommandPlugins(t *testing.T) {
	w := newWorkspace(t, map[string]string{"home/drover.yaml": `
plugins:
  hello: { kind: command, command: [sh, -c, 'echo "${DROVER_HOME##*/}:$*"; exit 7', sh] }
  version: { kind: command, command: ["false"] }
  judge: { kind: decision, command: ["true"] }
`})
	w.expect("hello --help a", 7, "home:--help a\n", "")
	w.expect("--home home hello --no-plugins", 7, "home:--no-plugins\n", "")
	w.expect("--no-plugins hello", 2, "", "unknown command")
	w.expect("judge", 2, "", "unknown command")
	w.expect("version", 0, "drover", "")
	w.expect("plugins", 0, "hidden by the built-in command", "")
}
