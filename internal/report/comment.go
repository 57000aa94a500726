package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/config"
)

// Comment renders a task's one comment. The workflow is nil if the task has none.
// It shows no running clock and no count that grows during a run, because each
// change to it is a write to GitHub. While a plan awaits approval, planTexts are
// its items' bodies, in order: accepting the plan approves them too.
func Comment(t engine.Task, wf *workflow.Workflow, host config.Budgets, planTexts ...string) string {
	var p page
	p.add(Marker)
	p.addf("### %s %s", symbol(t), inline(Headline(t)))
	p.add(whereabouts(t))
	p.add(situation(t)...)
	p.add(plan(t, planTexts)...)
	p.add(steering(t.Steering), receipt(t), history(t.History))
	if wf != nil {
		host.Task = tighter(host.Task, wf.Policies.Budget)
	}
	p.add(spending(t, host))
	return p.render(commands(t))
}

func symbol(t engine.Task) string {
	switch {
	case t.Outcome.Done():
		return "✅"
	case t.Phase == engine.PhaseReady:
		return "🟢"
	}
	return [...]string{engine.NeedsPerson: "✋", engine.Running: "🔨", engine.Waiting: "⏳", engine.Done: "⏹️"}[t.Group()]
}

func whereabouts(t engine.Task) string {
	var parts []string
	if t.Open() && t.State != "" {
		parts = append(parts, "State "+code(t.State))
	}
	if t.Run != nil && t.Run.Agent != "" {
		parts = append(parts, "Agent "+code(t.Run.Agent))
	}
	if t.PR.Number != 0 {
		parts = append(parts, fmt.Sprintf("Pull request #%d", t.PR.Number))
	}
	if t.Lineage.Parent != 0 {
		parts = append(parts, fmt.Sprintf("Part of #%d", t.Lineage.Parent))
	}
	if t.Approval.By != "" {
		parts = append(parts, "Started by "+name(t.Approval.By))
	}
	return strings.Join(parts, " · ")
}

// situation says why a task ended, or what it waits for and who can unblock it.
func situation(t engine.Task) []string {
	var p page
	switch {
	case t.Outcome == engine.OutcomeMerged:
		p.add(aftermath(t))
	case t.Phase == engine.PhaseEnded:
		p.add(phrase(sentence(t.Reason)), detail(t), aftermath(t))
	case t.Phase == engine.PhaseReady:
		p.add("This is a dry run, so the last click is yours. Until then, Drover goes on fixing red checks, conflicts and review feedback.")
	}
	p.add(list(Waits(t), wait))
	if t.Open() {
		p.add(conversation(t))
	}
	p.add(list(Notes(t), func(note string) string { return "ℹ️ " + phrase(sentence(note)) }))
	return p.blocks
}

func wait(w engine.Wait) string {
	line := "⏳ "
	switch {
	case w.Failed:
		line = "❌ "
	case w.Who != "":
		line = "✋ "
	}
	line += phrase(sentence(w.Reason))
	if w.Who != "" {
		line += " " + phrase(sentence(w.Who))
	}
	return line
}

func detail(t engine.Task) string {
	switch {
	case t.Detail == "":
		return ""
	case t.Confidential && !t.Repo.Private:
		return "The output is kept out of public threads. The operator can read it with " + code("drover log "+t.Name()) + "."
	case t.Confidential, t.Workflow == "":
		return fenced(t.Detail)
	}
	return quote(prose(t.Detail))
}

func aftermath(t engine.Task) string {
	var lines []string
	if len(t.Landing.BrokeBase) > 0 {
		lines = append(lines, fmt.Sprintf("❌ %s went red on the merge commit: %s.", code(t.Base), codes(t.Landing.BrokeBase)))
	}
	if t.Landing.Revert != 0 {
		lines = append(lines, fmt.Sprintf("#%d reverts it.", t.Landing.Revert))
	}
	if t.Unpushed != "" && !t.Outcome.Done() {
		lines = append(lines, "The work that was not pushed is kept, and a retry starts from it.")
	}
	return strings.Join(lines, " ")
}

// conversation shows what a person is asked about.
func conversation(t engine.Task) string {
	if hold, ok := t.Held(engine.HoldQuestion); ok {
		return quote(prose(hold.Detail))
	}
	if t.Asks && len(t.Runs) > 0 { // what there is to accept, such as a plan
		return quote(prose(t.Runs[len(t.Runs)-1].Summary))
	}
	hold, ok := t.Held(engine.HoldDialog)
	switch {
	case !ok:
		return ""
	case !t.Repo.Private:
		return "The screen is kept out of public threads. The operator can see it with " + code("drover attach "+t.Name()) + "."
	}
	return fenced(hold.Detail)
}

func steering(all []engine.Steering) string {
	when := func(at time.Time) string {
		if at.IsZero() {
			return "not yet"
		}
		return "✓ " + moment(at)
	}
	return table(latest(all), func(s engine.Steering) []string {
		return []string{inline(s.Text), name(s.By), when(s.Stored), when(s.Delivered), when(s.Acknowledged)}
	}, "Steering", "From", "Stored", "Delivered", "Acknowledged")
}

func receipt(t engine.Task) string {
	r := t.Landing.Receipt
	if t.Outcome != engine.OutcomeMerged || r.Commit == "" {
		return ""
	}
	var seals []string
	for _, seal := range latest(r.Seals) {
		seals = append(seals, digest(seal))
	}
	var rows [][]string
	for _, row := range [][]string{
		{"Issue text", digest(r.Issue) + ", approved by " + name(r.ApprovedBy)},
		{"Checked commit", commit(r.Commit)},
		{"Merged as", commit(t.Landing.Commit)},
		{"Checks", cmp.Or(codes(r.Checks), "none ran")},
		{"Reviewed by", inline(strings.Join(r.Reviewers, ", "))},
		{"Accepted by", cmp.Or(name(r.AcceptedBy), "the merge gate")},
		{"Sealed runs", strings.Join(seals, " ")},
	} {
		if row[1] != "" {
			rows = append(rows, row)
		}
	}
	return table(rows, slices.Clone, "Receipt", "")
}

func codes(names []string) string {
	var spans []string
	for _, n := range names[:min(len(names), maxItems)] {
		spans = append(spans, code(n))
	}
	if more := len(names) - maxItems; more > 0 {
		spans = append(spans, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(spans, ", ")
}

func history(moves []engine.Move) string {
	label := "History: " + plural(len(moves), "step")
	if len(moves) > maxItems {
		label += fmt.Sprintf(", of which the last %d", maxItems)
	}
	return folded(label, table(latest(moves), func(m engine.Move) []string {
		return []string{moment(m.At), code(m.To), inline(Cause(m))}
	}, "Time (UTC)", "State", "After"))
}

// spending leaves money out of public threads.
func spending(t engine.Task, budgets config.Budgets) string {
	if t.Usage == (engine.Usage{}) && budgets == (config.Budgets{}) {
		return ""
	}
	task, day := budgets.Task, budgets.Day
	rows := [][]string{
		{"Agent time", inline(Duration(t.Usage.Time)), limit(time.Duration(task.Time), Duration), limit(time.Duration(day.Time), Duration)},
		{"Tokens", Tokens(t.Usage.Tokens), limit(task.Tokens, Tokens), limit(day.Tokens, Tokens)},
	}
	if t.Repo.Private {
		rows = append(rows, []string{"Cost", inline(Cost(t.Usage)), limit(task.Cost, dollars), limit(day.Cost, dollars)})
	}
	return folded("Spending: "+plural(len(t.Runs), "run"), table(rows, slices.Clone, "", "Spent", "Limit per task", "Limit per day"))
}

func limit[N ~int64 | ~float64](bound N, format func(N) string) string {
	if bound == 0 {
		return "none"
	}
	return inline(format(bound))
}

func tighter(a, b workflow.Budget) workflow.Budget {
	return workflow.Budget{Tokens: least(a.Tokens, b.Tokens), Cost: least(a.Cost, b.Cost), Time: least(a.Time, b.Time)}
}

// least treats zero as no bound.
func least[N cmp.Ordered](a, b N) N { return cmp.Or(min(a, b), max(a, b)) }
