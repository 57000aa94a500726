package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"drover/engine"
	"drover/internal/text"
)

// Alert renders the new comment that calls whoever started a task.
func Alert(t engine.Task, a engine.Alert) string {
	var p page
	call := func(message string) { p.add(strings.TrimSpace(mention(t.Approval.By) + " " + message)) }
	switch a.Kind {
	case engine.AlertBaseRed:
		call(fmt.Sprintf("%s went red on the commit that Drover merged, %s.", code(t.Base), commit(t.Landing.Commit)))
		p.add(cmp.Or(list(t.Landing.BrokeBase, func(check string) string { return "❌ " + code(check) }), phrase(sentence(a.Text))))
		return p.render("Comment " + syntax(engine.Revert) + " for a pull request that undoes it.")
	case engine.AlertEscalated:
		call("Drover has stopped, and needs a person. " + phrase(sentence(cmp.Or(a.Text, t.Reason))))
		p.add(detail(t))
	case engine.AlertNamed:
		call(fmt.Sprintf("The workflow raised the alert %s in %s.", code(a.Text), code(a.State)))
		p.add(list(Waits(t), wait), conversation(t))
	default:
		call("Drover is waiting for a person.")
		p.add(cmp.Or(list(Waits(t), wait), phrase(sentence(a.Text))), conversation(t))
	}
	return p.render(commands(t))
}

// Reply renders the answer to a command.
func Reply(t engine.Task, r engine.Reply) string {
	var p page
	switch {
	case r.Text != "":
		p.add(phrase(sentence(r.Text)))
	case !slices.Contains(engine.Verbs(), r.Verb):
		hint := syntax(engine.Help) + " lists them."
		if meant := text.Nearest(engine.Verb(text.Cut(string(r.Verb), maxName)), engine.Verbs()); meant != "" {
			hint = "Did you mean " + syntax(meant) + "?"
		}
		p.addf("%s is not one of Drover's commands. %s", code(string(r.Verb)), hint)
	case r.Verb == engine.ShowStatus && t.Exists():
		p.addf("**%s %s**", symbol(t), inline(Headline(t)))
		p.add(whereabouts(t))
		p.add(situation(t)...)
		return p.render(commands(t))
	case r.Verb == engine.ShowStatus:
		p.add("Drover has no task here. Labelling the issue starts one.")
	default:
		p.add(CommandTable(), "Commands work on an issue or its pull request, for people with write access. Only the first in a comment runs.")
	}
	return p.render()
}

// FeedbackAnswer says what a run made of feedback: that of one inline thread,
// or the reviews that have no thread, which it quotes.
func FeedbackAnswer(t engine.Task, r engine.RunRecord, feedback ...engine.Feedback) string {
	var p page
	for _, f := range latest(feedback) {
		if f.Thread == 0 {
			p.add(quote(name(f.By) + ": " + cmp.Or(inline(f.Text), "_requested changes_")))
		}
	}
	switch {
	case r.Status != engine.RunFinished:
		p.add("The agent did not finish working on this. " + issueLink(t) + " says where the task stands.")
	case r.Commit == "":
		p.add("The agent looked into this and changed nothing.", prose(r.Summary))
	default:
		// The head is the run's commit, or its signed twin.
		p.add("The agent worked on this in "+commit(cmp.Or(t.PR.Head, r.Commit))+".", prose(r.Summary))
	}
	return p.render()
}
