package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"drover/engine"
	"drover/internal/text"
)

var statusSymbols = map[engine.Status]string{
	engine.StatusWaiting: "⏳", engine.StatusWorking: "🔨", engine.StatusStopped: "✋", engine.StatusDone: "✅",
}

// plan shows a split into sub-issues: what there is to approve, and then how far each has come.
func plan(t engine.Task, texts []string) []string {
	items := t.Plan.Items
	if len(items) == 0 {
		return nil
	}
	label := "Proposed plan " + digest(t.Plan.Digest)
	if t.Plan.AcceptedBy != "" {
		done := 0
		for _, item := range items {
			if item.Status == engine.StatusDone {
				done++
			}
		}
		label = fmt.Sprintf("Plan: %d of %d done, accepted by %s", done, len(items), name(t.Plan.AcceptedBy))
	}
	blocks := []string{join("**"+label+"**", quote(prose(t.Plan.Summary))), planGraph(items), list(items, planItem)}
	for i, body := range texts[:min(len(texts), len(items))] {
		blocks = append(blocks, folded(fmt.Sprintf("The text of sub-issue %d", i+1), join(code(items[i].ID), quote(planText(body)))))
	}
	return blocks
}

// planText is an item's body, the same where it is approved and where it is filed.
func planText(body string) string {
	return text.Prose(text.Cut(body, maxPage/2))
}

func planItem(item engine.PlanItem) string {
	if item.Issue != 0 {
		// GitHub shows the title of an issue that a list names.
		return fmt.Sprintf("%s #%d", statusSymbols[cmp.Or(item.Status, engine.StatusWaiting)], item.Issue)
	}
	line := code(item.ID) + " " + inline(item.Title)
	if len(item.DependsOn) > 0 {
		line += ", after " + codes(item.DependsOn)
	}
	for _, scope := range item.Terms.Scopes {
		if len(scope.Allow) > 0 {
			line += ", within " + codes(scope.Allow)
		}
		if len(scope.Deny) > 0 {
			line += ", outside " + codes(scope.Deny)
		}
	}
	if len(item.Terms.Verify) > 0 {
		line += ", verified by " + codes(item.Terms.Verify)
	}
	for _, c := range item.Terms.Criteria {
		line += "\n  - " + inline(c.Text)
		if c.Command != "" {
			line += ", decided by " + code(c.Command)
		}
	}
	return line
}

// planGraph names nodes by position, since the ids are an agent's text.
func planGraph(items []engine.PlanItem) string {
	lines := []string{"flowchart LR"}
	for i, item := range items {
		label := text.Cut(item.Title, 60)
		if item.Issue != 0 {
			label = fmt.Sprintf("#%d %s", item.Issue, label)
		}
		node := fmt.Sprintf("  n%d[%s]", i, text.Mermaid(label))
		if statusSymbols[item.Status] != "" && item.Status != engine.StatusWaiting {
			node += ":::" + string(item.Status)
		}
		lines = append(lines, node)
	}
	for i, item := range items {
		for _, id := range item.DependsOn {
			if before := slices.IndexFunc(items, func(other engine.PlanItem) bool { return other.ID == id }); before >= 0 {
				lines = append(lines, fmt.Sprintf("  n%d --> n%d", before, i))
			}
		}
	}
	return text.Diagram(strings.Join(append(lines,
		"  classDef working fill:#0969da,color:#fff",
		"  classDef stopped fill:#cf222e,color:#fff",
		"  classDef done fill:#1a7f37,color:#fff"), "\n"))
}

// SubIssue renders the issue for an item of a task's plan, given the item's text.
func SubIssue(parent engine.Task, item engine.PlanItem, body string) (issueTitle, issueBody string) {
	var p page
	p.add(planText(body))
	return title(item.Title), p.render(fmt.Sprintf("<sub>Part of #%d, whose plan %s accepted.</sub>", parent.Issue, name(parent.Plan.AcceptedBy)))
}
