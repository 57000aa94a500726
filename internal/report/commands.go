package report

import (
	"strings"

	"drover/engine"
)

// usage gives each command's argument and what it does.
var usage = map[engine.Verb]struct{ argument, does string }{
	engine.Cancel:     {"", "Stops the task and its agent. The work is kept."},
	engine.Retry:      {"[guidance]", "Restarts a stopped task where it stopped, with fresh caps."},
	engine.Steer:      {"TEXT", "Tells the running agent something. With none running, it starts a fix round."},
	engine.Answer:     {"TEXT", "Answers the agent's question or dialog."},
	engine.Pause:      {"", "Holds the task, so that a person can take over."},
	engine.Resume:     {"", "Hands a paused task back."},
	engine.Accept:     {"", "Approves the plan, the start or the commit that awaits a person."},
	engine.Reject:     {"REASON", "Turns down what awaits approval, and says why."},
	engine.Revert:     {"", "Opens a pull request that undoes the merge."},
	engine.Pack:       {"PATH", "Makes a plan of the pack in that folder of the default branch."},
	engine.ShowStatus: {"", "Says where the task stands."},
	engine.Help:       {"", "Lists the commands."},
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
