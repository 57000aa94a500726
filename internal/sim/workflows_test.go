package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// What every random workflow counts as a risk.
const (
	protected = "keys"
	oldTest   = "old_test.go"
	bulk      = "bulk"
	maxLines  = 500
)

// randomWorkflow returns a valid graph that can merge, and what it demands of a merge.
// Its agents, decisions, gates and repair loops are each there or not, in any order.
func randomWorkflow(dice *rand.Rand) (string, terms) {
	g := graph{dice: dice}
	var stages []func(name, next string)
	for range dice.IntN(3) {
		stages = append(stages, g.decision)
	}
	mergeGates := []string{"ci"}
	if g.maybe(2) {
		mergeGates = append(mergeGates, "mergeable")
	}
	switch dice.IntN(6) {
	case 0:
		g.terms.approval, mergeGates = true, append(mergeGates, "approval")
	case 1:
		g.terms.approval, stages = true, append(stages, func(name, next string) { g.gate(name, next, "approval") })
	case 2:
		stages = append(stages, func(name, next string) { g.gate(name, next, "ci") })
	}
	dice.Shuffle(len(stages), func(i, j int) { stages[i], stages[j] = stages[j], stages[i] })
	stages = append(stages, func(name, _ string) { g.gate(name, "merge", mergeGates...) })
	for i, stage := range stages {
		stage(fmt.Sprint("stage", i), fmt.Sprint("stage", i+1))
	}

	entry := "implement"
	if g.maybe(3) {
		entry = "triage"
		g.decisions += "  triage: { impl: { type: llm, rubric: 'drover:triage.md' }, verdicts: [accept, reject] }\n"
		g.state("triage", "spawn: triager", "when: { event: agent.done }, evaluate: { decision: triage }, branch: { accept: implement, reject: escalated }")
		g.roles += "  triager: {}\n"
	}
	const done = "when: { event: agent.done }, evaluate: { gate: pr }, branch: { pass: stage0, fail: escalated }"
	g.state("implement", "spawn: implementer", done)
	caps := ""
	if strings.Contains(g.states, ": fix") {
		g.state("fix", "resume: implementer", done)
		caps += fmt.Sprintf("fix: %d, ", 2+dice.IntN(8))
	}
	if strings.Contains(g.states, ": pushed") {
		g.states += "  pushed: { transitions: [{ when: { event: scheduled }, to: stage0 }] }\n"
		caps += "pushed: 10"
	}
	return fmt.Sprintf(`version: 1
name: random
entry_state: %s
policies: { dry_run: false, retry_caps: { %s }, risk: { protected_paths: [%s], max_changed_lines: %d } }
roles:
  implementer: {}
%sgates:
  pr: { type: github_pr }
  ci: { type: github_checks%s }
  mergeable: { type: github_mergeable%s }
  approval: { type: github_reviews, min_approved: 1 }
%sstates:
%s  merge: { entry: { action: merge_pr }, transitions: [{ when: { event: pr.merged }, to: merged }] }
  merged: { terminal: success }
  escalated: { terminal: needs_human }
`, entry, caps, protected, maxLines, g.roles, g.or(", expect: [test]", ""), g.or(", require: clean", ""), section("decisions", g.decisions), g.states), g.terms
}

func section(name, body string) string {
	if body == "" {
		return ""
	}
	return name + ":\n" + body
}

// graph is a workflow being written.
type graph struct {
	dice                     *rand.Rand
	roles, decisions, states string
	terms                    terms
}

func (g *graph) maybe(oneIn int) bool { return g.dice.IntN(oneIn) == 0 }

func (g *graph) or(choices ...string) string { return choices[g.dice.IntN(len(choices))] }

func (g *graph) state(name, entry string, transitions ...string) {
	g.states += "  " + name + ":\n"
	if entry != "" {
		g.states += "    entry: { " + entry + " }\n"
	}
	g.states += "    transitions:\n"
	for _, t := range append(transitions, "when: { timeout: "+g.or("10m", "1h")+" }, to: escalated") {
		if t != "" {
			g.states += "      - { " + t + " }\n"
		}
	}
}

// decision adds a state in which an agent or a command judges the pull request.
func (g *graph) decision(name, next string) {
	g.terms.deciders = append(g.terms.deciders, name)
	branch := fmt.Sprintf("branch: { approve: %s, request_changes: fix }", next)
	pushed := g.or("", "when: { event: pr.pushed }, to: pushed")
	if g.maybe(3) {
		g.decisions += "  " + name + ": { impl: { type: exec, command: [lint] }, verdicts: [approve, request_changes] }\n"
		g.state(name, "", "when: { decision: "+name+" }, "+branch, pushed)
		return
	}
	g.roles += "  " + name + ": {}\n"
	g.decisions += "  " + name + ": { impl: { type: llm, rubric: 'drover:review.md' }, verdicts: [approve, request_changes] }\n"
	g.state(name, "spawn: "+name, "when: { event: agent.done }, evaluate: { decision: "+name+" }, "+branch, pushed)
}

// gate adds a state that waits for gates.
func (g *graph) gate(name, next string, gates ...string) {
	g.state(name, "",
		g.or("", "when: { event: pr.pushed }, to: pushed"),
		g.or("", "when: { event: review.changes_requested }, to: fix"),
		g.or("", "when: { event: pr.conflicted }, to: fix"),
		g.or("", "when: { event: checks.failed }, to: fix"),
		fmt.Sprintf("when: { event: status.changed }, evaluate: { gate: [%s] }, branch: { pass: %s, fail: %s }",
			strings.Join(gates, ", "), next, g.or(name, name, "escalated")))
}
