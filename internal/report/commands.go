package report

import (
	"strings"

	"drover/engine"
)

// usage gives each command's argument and what it does.
var usage = map[engine.Verb]struct{ argument, does string }{
	engine.Cancel:     {"", "Stop the task and its agent, and keep its work."},
	engine.Retry:      {"[guidance]", "Restart a stopped task where it stopped, with fresh caps."},
	engine.Steer:      {"TEXT", "Tell the running agent something, or with none running start a fix round."},
	engine.Answer:     {"TEXT", "Answer the agent's question or dialog."},
	engine.Pause:      {"", "Hold the task, so that a person can take over."},
	engine.Resume:     {"", "Hand a paused task back."},
	engine.Accept:     {"", "Approve the plan, the start or the commit that awaits a person."},
	engine.Reject:     {"REASON", "Turn down what awaits approval, and say why."},
	engine.Revert:     {"", "Open a pull request that undoes the merge."},
	engine.Pack:       {"PATH", "Make a plan of the pack in that folder of the default branch."},
	engine.ShowStatus: {"", "Say where the task stands."},
	engine.Help:       {"", "List the commands."},
}

// Describe says in plain text what a command does.
func Describe(v engine.Verb) string { return usage[v].does }

// Argument names the text that follows a command, in brackets if it is optional.
func Argument(v engine.Verb) string { return usage[v].argument }

func syntax(v engine.Verb) string {
	return code("/drover " + string(v) + " " + usage[v].argument)
}

// CommandTable lists every command, in Markdown.
func CommandTable() string {
	return table(engine.Verbs(), func(v engine.Verb) []string { return []string{syntax(v), Describe(v)} }, "Command", "What it does")
}

// commands lists the commands that apply now.
func commands(t engine.Task) string {
	var spans []string
	for _, v := range t.Commands() {
		spans = append(spans, syntax(v))
	}
	return "<sub>People with write access can comment " + strings.Join(append(spans, syntax(engine.Help)), " · ") + "</sub>"
}
