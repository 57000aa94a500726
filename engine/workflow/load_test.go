package workflow_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"drover/engine/workflow"
)

// sample is valid with no warning. Each test changes it in one way.
const sample = `name: sample
entry_state: work
policies:
  retry_caps: { fix: 2 }
roles:
  dev: { launch: [claude] }
gates:
  ci: { type: github_checks }
  pr: { type: github_pr }
decisions:
  judge: { verdicts: [good, bad], impl: { type: llm, rubric: judge.md } }
states:
  work:
    entry: { spawn: dev }
    transitions:
      - { when: { event: agent.done }, evaluate: { gate: pr }, branch: { pass: look, fail: stop } }
      - { when: { timeout: 1h }, to: stop }
  look:
    transitions:
      - { when: { decision: judge }, branch: { good: wait, bad: fix } }
  fix:
    entry: { resume: dev }
    transitions:
      - { when: { event: agent.done }, to: look }
      - { when: { event: retry_exhausted }, to: stop }
      - { when: { timeout: 30m }, to: stop }
  wait:
    transitions:
      - { when: { gate: [ci] }, branch: { pass: land, fail: wait } }
      - { when: { timeout: 2h }, to: stop }
  land: { entry: { action: merge_pr } }
  stop: { terminal: needs_human }
`

func load(source string) (*workflow.Workflow, workflow.Problems) {
	return workflow.Load("w.yml", []byte(source), func(name string) ([]byte, error) {
		if name != "judge.md" {
			return nil, fs.ErrNotExist
		}
		return []byte("Judge it."), nil
	})
}

func mustLoad(t *testing.T, source string) *workflow.Workflow {
	t.Helper()
	w, problems := load(source)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return w
}

type change struct{ old, new, want string }

func (c change) apply(t *testing.T) string {
	t.Helper()
	if !strings.Contains(sample, c.old) {
		t.Fatalf("the sample has no %q", c.old)
	}
	return strings.Replace(sample, c.old, c.new, 1)
}

func TestDefaults(t *testing.T) {
	w := mustLoad(t, sample)
	p := w.Policies
	if !p.DryRun || p.MaxAgentRuns != 20 || p.MaxConcurrentTasks != 1 || p.BranchPrefix != "agent/" || w.Prompts["judge.md"] != "Judge it." {
		t.Errorf("got %+v", w)
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []change{
		{"retry_caps", "retry_cap", `w.yml:4: policies.retry_cap: unknown key; did you mean "retry_caps"?`},
		{"policies:", "policies:\n  dry_run: no", "w.yml:4: policies.dry_run: must be true or false"},
		{"fix: 2", "fix: -1", "must be at least 0"},
		{"[claude]", "claude", "must be a list"},
		{"[claude]", "[claude, --turns, 5]", "put 5 in quotes"},
		{"good, bad]", "good, good]", "lists the same value twice"},
		{"1h", "60", "w.yml:17: states.work.transitions.1.when.timeout: must be a whole number and a unit"},
		{"1h", "0s", "must be longer than zero"},
		{"1h", "9999999999h", `w.yml:17: "9999999999h" is too long`},
		{"1h }, to: stop", "1h }", "exactly one of to, branch and action"},
		{"{ type: github_pr }", "{}", "gates.pr: add the missing type"},

		{"entry_state: work\n", "", `no state is named "queued"`},
		{"spawn: dev", "spawn: deb", `w.yml:14: states.work.entry.spawn: role "deb" is not declared; did you mean "dev"?`},
		{"to: look", "to: lok", `w.yml:24: states.fix.transitions.0.to: state "lok" is not declared`},
		{"gate: pr", "gate: nope", `gate "nope" is not declared; use one of ci, pr`},
		{"decision: judge", "decision: jury", `decision "jury" is not declared`},
		{"fix: 2", "fix: 2, fox: 1", `policies.retry_caps.fox: state "fox"`},
		{"agent.done", "agent.dome", `did you mean "agent.done"?`},
		{"judge.md", "gone.md", "gone.md does not exist"},
		{"llm, rubric: judge.md", "exec", "exec needs a command"},
		{"github_pr", "github_reviews", "needs min_approved"},
		{"roles:", "routing: { routes: [{ roles: { dev: ace } }] }\nroles:", `role "ace" is not declared`},
		{"roles:", "routing: { rules: [{ title: '(' }] }\nroles:", "missing closing )"},
		{"roles:", "routing: { rules: [{ class: bug }] }\nroles:", "add the labels or the title"},
		{"roles:", "scope: { deny: ['a[', b] }\nroles:", `scope.deny.0: "a[" is not a glob`},
		{"roles:", "scope: { allow: ['../x'] }\nroles:", "is not a glob"},
		{"roles:", "scope: { deny: ['!keep'] }\nroles:", "is not a glob"},

		{"good, bad]", "good, bad, ugly]", `"ugly" is a verdict of judge and leads nowhere`},
		{"bad: fix", "bad: fix, odd: fix", `"odd" is not a verdict of judge`},
		{"fail: wait", "pending: wait", `"pending" is not a gate's result`},
		{"to: look", "branch: { pass: look }", "nothing picks the branch"},
		{"to: look", "evaluate: { gate: pr }, to: look", "use branch instead of to"},
		{"judge }, branch", "judge }, evaluate: { gate: pr }, branch", "when already names"},

		{"good: wait", "good: land", "would merge unchecked"},
		{"pass: look", "pass: land", "would merge unchecked"},
		{"fail: wait", "fail: land", "branch.fail: this would merge unchecked"},
		{"2h }, to: stop", "2h }, to: land", "would merge unchecked"},
		{"entry_state: work", "entry_state: land", "cannot start by merging"},

		{"when: { timeout: 2h }", "when: { event: pr.pushed }", "the cycle {wait} has no cap or timeout"},
		{"retry_exhausted }, to: stop", "retry_exhausted }, to: look", "the cycle {fix, look}"},
		{"{ terminal: needs_human }", "{ transitions: [{ when: { event: scheduled }, to: stop }, { when: { timeout: 1h }, to: work }] }", "the cycle {stop}"},

		{"terminal: needs_human", "alert: true", "states.stop: a task could never leave"},
		{"{ terminal: needs_human }", "{ transitions: [{ when: { event: agent.done }, to: work }] }", "could never leave"},
		{"event: agent.done }, to: look", "event: pr.pushed }, to: look", "nothing follows the agent"},
		{"  wait:\n", "  wait:\n    wait_for: human.accepted\n", "no transition handles human.accepted"},
	} {
		if w, problems := load(c.apply(t)); w != nil || !strings.Contains(problems.Errors().String(), c.want) {
			t.Errorf("with %q: want the error %q, got:\n%s", c.new, c.want, problems)
		}
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []change{
		{"{ fix: 2 }", "{}", "only max_agent_runs or the 100th timeout ends it"},
		{"{ fix: 2 }", "{ look: 2 }", "the state is not in policies.retry_caps"},
		{"      - { when: { timeout: 1h }, to: stop }\n", "", "the agent has no timeout"},
		{"2h }, to: stop", "2h }, to: wait", "ends no wait"},
		{"  stop:", "  spare: { terminal: success }\n  stop:", `states.spare: unreachable from "work"`},
		{"needs_human }", "needs_human, transitions: [{ when: { event: any }, to: gone }] }", "a terminal state ends the task"},
		{"event: retry_exhausted", "timeout: 1m", "only a state's first timeout counts"},
		{"event: retry_exhausted", "event: agent.done", "an earlier transition handles agent.done"},
		{"event: retry_exhausted", "event: checks.failed", "fires only in a state with no agent"},
		{"event: retry_exhausted", "event: scheduled", "entry: has no effect: the scheduled transition leaves at once"},
		{"github_checks", "github_checks, expects: [a]", `did you mean "expect"?`},
		{"github_checks", "github_checks, all_passing: false", "every check must pass"},
		{"github_pr }", "github_mergeable, require: any }", "the only value is clean"},
		{"resume: dev", "resume: dev, with: notes", "only review_feedback"},
		{"roles:", "roles:\n  idle: {}", "roles.idle: has no effect"},
		{"policies:", "policies:\n  execution: { sandbox: false }", "only the host can turn the sandbox off"},
	} {
		if w, problems := load(c.apply(t)); w == nil || !strings.Contains(problems.String(), c.want) {
			t.Errorf("with %q: want only warnings, with %q, got:\n%s", c.new, c.want, problems)
		}
	}
}

func TestDeniedPaths(t *testing.T) {
	for scope, want := range map[string][]string{
		"{}":                                 {".github/**"},
		"{ deny: [/keys/, ./a.txt] }":        {"keys/**", "a.txt", ".github/**"},
		"{ deny: ['.github/workflows/**'] }": {".github/workflows/**"},
		"{ deny: [] }":                       {},
	} {
		if diff := cmp.Diff(want, mustLoad(t, sample+"scope: "+scope).Scope.Deny); diff != "" {
			t.Errorf("%s:\n%s", scope, diff)
		}
	}
}

func TestPlan(t *testing.T) {
	const want = `workflow: sample  (entry_state: work)
states (6):
  fix  ->  look, stop, stop
  land  [side-effecting]
  look  ->  fix, wait
  stop  [terminal:needs_human]
  wait  ->  land, stop, wait
  work  ->  look, stop, stop
cycles (non-trivial SCCs):
  {fix, look}  retry-capped or timeout-bounded
  {wait}  retry-capped or timeout-bounded
`
	if diff := cmp.Diff(want, mustLoad(t, sample).Plan()); diff != "" {
		t.Error(diff)
	}
}

func TestMermaidKeepsNamesInLabels(t *testing.T) {
	got := mustLoad(t, strings.ReplaceAll(sample, "look", `'l"]; click s0 <b>'`)).Mermaid("wait")
	for _, want := range []string{"start((start)) --> s5\n", `s5 -.->|"after 1h"| s3`, `s1 -->|"good"| s4`, "style s4 "} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
	if strings.Contains(got, "<b>") || strings.Contains(got, `"]; click`) {
		t.Errorf("a name became syntax:\n%s", got)
	}
}

func TestCycles(t *testing.T) {
	got := workflow.Cycles(map[string][]string{
		"a": {"b"}, "b": {"c", "d"}, "c": {"a"}, "d": {"e"}, "e": {"d", "f"}, "g": {"g", "a"}, "h": {"a", "f"},
	})
	if diff := cmp.Diff([][]string{{"a", "b", "c"}, {"d", "e"}, {"g"}}, got); diff != "" {
		t.Error(diff)
	}
}

func chain(states int) string {
	var b strings.Builder
	b.WriteString("name: chain\nentry_state: s1\nroles: { dev: {} }\ngates: { pr: { type: github_pr } }\nstates:\n")
	for i := 1; i < states; i++ {
		fmt.Fprintf(&b, `  s%d:
    entry: { spawn: dev }
    transitions:
      - { when: { event: agent.done }, evaluate: { gate: pr }, branch: { pass: s%d, fail: s%d } }
      - { when: { timeout: 1h }, to: s%[3]d }
`, i, i+1, states)
	}
	fmt.Fprintf(&b, "  s%d: { terminal: success }\n", states)
	return b.String()
}

func TestStateLimit(t *testing.T) {
	if n := len(mustLoad(t, chain(1000)).States); n != 1000 {
		t.Errorf("read %d states", n)
	}
	source := "name: wide\nstates:\n"
	var states strings.Builder
	for i := range workflow.MaxStates + 1 {
		fmt.Fprintf(&states, "  s%d: {}\n", i)
	}
	if _, problems := load(source + states.String()); !strings.Contains(problems.String(), "the limit is 10000") {
		t.Error(problems)
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, states := range []int{1000, 10_000} {
		source := chain(states)
		b.Run(fmt.Sprint(states), func(b *testing.B) {
			for b.Loop() {
				if w, problems := load(source); w == nil {
					b.Fatal(problems)
				}
			}
		})
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(sample)
	f.Add(chain(3))
	f.Add("name: a\nroles: { a: &a { launch: [x] }, b: { <<: *a } }\ncriteria: [a, { text: b }]\nstates: { queued: { terminal: success } }")
	f.Add("extends: default\nstates: { a: null }")
	f.Fuzz(func(t *testing.T, source string) {
		w, problems := load(source)
		if (w == nil) != (problems.Err() != nil) {
			t.Fatalf("workflow %v with problems:\n%s", w, problems)
		}
		if w == nil {
			return
		}
		if entry, ok := w.States[w.EntryState]; !ok || entry.Merges() {
			t.Errorf("starts at %q", w.EntryState)
		}
		for _, e := range w.Edges() {
			if target, ok := w.States[e.To]; !ok || target.Merges() && e.Key != workflow.Pass {
				t.Errorf("has the edge %+v", e)
			}
		}
		var kept workflow.Workflow
		data, _ := json.Marshal(w)
		if err := json.Unmarshal(data, &kept); err != nil || kept.Plan() != w.Plan() || kept.Mermaid("") != w.Mermaid("") {
			t.Errorf("does not survive JSON: %v", err)
		}
	})
}
