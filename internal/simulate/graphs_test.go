package simulate

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/engine"
	"drover/engine/workflow"
	"drover/workflows"
)

var graphs = flag.Int("graphs", 1000, "how many random graphs to try")

// Whatever validates must run: left alone, each task ends or asks for a person.
func TestNoValidGraphLeavesATaskStuck(t *testing.T) {
	valid := 0
	for seed := range *graphs {
		d := dice{rand.New(rand.NewPCG(uint64(seed), 0))}
		source := d.graph()
		wf, _ := workflows.Load("random.yml", []byte(source), func(string) ([]byte, error) { return []byte("A prompt."), nil })
		if wf == nil {
			continue
		}
		valid++
		for range 10 {
			w := newWorld(wf)
			played := d.history(w)
			w.pass(24 * time.Hour)
			if group := w.task.Group(); group != engine.Done && group != engine.NeedsPerson {
				t.Errorf("seed %d: after a day: %q\n%s\n%s", seed, w.standing(), source, played)
				break
			}
		}
	}
	if valid < *graphs/10 {
		t.Errorf("only %d of %d graphs were valid", valid, *graphs)
	}
}

type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// graph puts any trigger together with any consequence.
func (d dice) graph() string {
	names := []string{"a", "b", "c"}
	var caps, states string
	for _, name := range names {
		if d.IntN(3) > 0 {
			caps += fmt.Sprintf("%s: %d, ", name, d.IntN(5))
		}
		entry, triggers := "", []string{d.pick("event: status.changed", "")}
		if d.IntN(3) == 0 {
			entry, triggers[0] = "entry: { spawn: coder }, ", "event: agent.done"
		}
		for range d.IntN(3) {
			triggers = append(triggers, "event: "+string(workflow.Events()[d.IntN(len(workflow.Events()))]))
		}
		triggers = append(triggers, d.pick("timeout: 10m", ""))
		states += fmt.Sprintf("  %s: { %stransitions: [\n", name, entry)
		for _, trigger := range slices.DeleteFunc(triggers, func(s string) bool { return s == "" }) {
			to := func() string { return d.pick(append(names, name, "done", "stuck")...) }
			states += fmt.Sprintf("    { when: { %s }, %s },\n", trigger, d.pick(
				"to: "+to(), "action: { alert: look }",
				fmt.Sprintf("evaluate: { gate: ci }, branch: { pass: %s, fail: %s }", d.pick("merge", to()), to()),
				fmt.Sprintf("evaluate: { gate: %s }, branch: { pass: %s, fail: %s }", d.pick("pr", "approval", "mergeable"), to(), to()),
				fmt.Sprintf("evaluate: { decision: %s }, branch: { good: %s, bad: %s }", d.pick("ask", "lint"), to(), to())))
		}
		states += "    ] }\n"
	}
	return fmt.Sprintf(`name: random
entry_state: %s
policies: { dry_run: %s, retry_caps: { %s } }
roles: { coder: {} }
gates:
  pr: { type: github_pr }
  ci: { type: github_checks, expect: [test] }
  mergeable: { type: github_mergeable }
  approval: { type: github_reviews, min_approved: 1 }
decisions:
  ask: { impl: { type: llm, rubric: ask.md }, verdicts: [good, bad] }
  lint: { impl: { type: exec, command: [lint] }, verdicts: [good, bad] }
states:
  write: { entry: { spawn: coder }, transitions: [{ when: { event: agent.done }, to: a }] }
%s  merge: { entry: { action: merge_pr }, transitions: [{ when: { event: pr.merged }, to: %s }] }
  done: { terminal: success }
  stuck: { terminal: needs_human }
`, d.pick("write", "write", "write", "a"), d.pick("true", "false"), caps, states, d.pick("done", "done", "c"))
}

// history plays random steps, and returns those that applied as a scenario.
func (d dice) history(w *world) string {
	played := []string{"label"}
	_ = w.play("label")
	for range d.IntN(25) {
		step := d.pick("check test passed", "check test passed", "check test failed", "check test pending", "push", "approve",
			"request changes", "comment on the diff", "mergeable dirty", "mergeable unknown", "merge", "wait 90s", "wait 11m", "show a dialog",
			"/drover accept", "/drover reject no", "/drover retry", "/drover steer go", "/drover pause", "/drover resume", "/drover resume")
		if w.task.Run != nil && d.IntN(4) > 0 {
			step = d.pick("finish", "finish", "finish unchanged")
			if w.task.Run.Decision != "" {
				step = d.pick("verdict good", "verdict bad")
			}
		}
		if w.play(step) == nil {
			played = append(played, step)
		}
	}
	return strings.Join(played, "\n")
}
