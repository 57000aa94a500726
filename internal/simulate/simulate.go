// Package simulate plays a scenario through the real engine, against a model of
// GitHub and the agents that lives in memory.
package simulate

import (
	"fmt"
	"strings"

	"drover/engine/workflow"
)

// outputMark starts the lines that say what Drover did.
const outputMark = "  > "

// Play returns the scenario with what Drover did written below each step, in
// place of any such lines that it had. On an error it returns the part played.
func Play(wf *workflow.Workflow, scenario string) (string, error) {
	var out strings.Builder
	w := newWorld(wf)
	for i, line := range strings.Split(strings.TrimRight(scenario, "\n"), "\n") {
		step := strings.TrimSpace(line)
		if isOutput(step) {
			continue
		}
		out.WriteString(line + "\n")
		if step == "" || step[0] == '#' {
			continue
		}
		if err := w.play(step); err != nil {
			return out.String(), fmt.Errorf("line %d: %w", i+1, err)
		}
		for _, said := range w.transcript() {
			out.WriteString(outputMark + said + "\n")
		}
	}
	return out.String(), nil
}

func isOutput(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), ">") }

// Differs returns the first line of a scenario that expects something other
// than what was played, or zero. A scenario with no output lines expects nothing.
func Differs(scenario, played string) int {
	want, got := strings.Split(strings.TrimRight(scenario, "\n")+"\n", "\n"), strings.Split(played, "\n")
	expects, first := false, 0
	for i, line := range want {
		expects = expects || isOutput(line)
		if first == 0 && (i >= len(got) || strings.TrimSpace(line) != strings.TrimSpace(got[i])) {
			first = i + 1
		}
	}
	if !expects {
		return 0
	}
	return first
}
