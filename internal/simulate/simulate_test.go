package simulate

import (
	"os"
	"strings"
	"testing"

	"drover/workflows"
)

func TestOutputIsAScenarioThatExpectsItself(t *testing.T) {
	const scenario = "# A comment.\nlabel\n\nverdict reject\n"
	played, err := Play(workflows.Default(), scenario)
	if err != nil || !strings.Contains(played, "> [rejected] rejected") {
		t.Fatalf("got %v:\n%s", err, played)
	}
	if line := Differs(scenario, played); line != 0 {
		t.Errorf("a scenario with no output lines differs at line %d", line)
	}
	if again, _ := Play(workflows.Default(), played); again != played || Differs(played, again) != 0 {
		t.Errorf("the second play differs:\n%s", again)
	}
	if line := Differs(strings.Replace(played, "[triage]", "[review]", 1), played); line != 4 {
		t.Errorf("a wrong expectation was found at line %d, want 4", line)
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	for scenario, want := range map[string]string{
		"label\nfinsh":            `line 2: unknown step "finsh": did you mean "finish"?`,
		"finish":                  "line 1: no agent is running",
		"label\nfinish":           "owes a verdict: accept, reject, needs_human",
		"label\nverdict approve":  "cannot answer approve",
		"approve":                 "no pull request yet",
		"label\ncheck test green": `"green" is not one of failed, gone, passed, pending, skipped`,
		"wait soon":               `invalid duration "soon"`,
	} {
		if _, err := Play(workflows.Default(), scenario); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", scenario, err, want)
		}
	}
}

func TestManualListsEveryStep(t *testing.T) {
	manual, err := os.ReadFile("../../docs/simulate.md")
	if err != nil {
		t.Fatal(err)
	}
	var table string
	for _, s := range steps() {
		table += "| `" + s.form + "` | " + s.meaning + " |\n"
	}
	if !strings.HasSuffix(string(manual), table) {
		t.Errorf("docs/simulate.md should end with:\n%s", table)
	}
}

func TestLabelsRouteTheTask(t *testing.T) {
	wf, problems := workflows.Load("routed.yml", []byte(`extends: quick
roles: { small: {} }
routing:
  rules: [{ labels: [typo], class: docs }]
  routes: [{ class: docs, roles: { implementer: small } }]
`), nil)
	if wf == nil {
		t.Fatal(problems.Err())
	}
	if played, err := Play(wf, "label typo\nlabel agent-ready"); err != nil || !strings.Contains(played, "run small") {
		t.Errorf("got %v:\n%s", err, played)
	}
}
