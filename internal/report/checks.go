package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"drover/engine"
	"drover/internal/text"
)

// WorkflowCheckName names the check run of a pull request that changes the workflow.
const WorkflowCheckName = "drover/workflow"

// Check is a completed check run, within GitHub's limits for one request.
type Check struct {
	Title       string
	Summary     string
	Conclusion  string // success, neutral or failure
	Annotations []Annotation
	Buttons     []Button
}

// Annotation is a remark on a line of a file.
type Annotation struct {
	Path    string
	Line    int
	Level   string
	Message string
}

// The levels of annotations.
const (
	Notice  = "notice"
	Warning = "warning"
	Failure = "failure"
)

// Button is an action on a check run. Its Identifier is a command's verb.
type Button struct{ Label, Description, Identifier string }

const maxAnnotations = 50

func conclusion(passed bool) string {
	if passed {
		return "success"
	}
	return "neutral"
}

// TaskCheck renders the check that says where a task stands. It is not
// rewritten while work goes on, so it says nothing then that would go stale.
func TaskCheck(t engine.Task, passed bool) Check {
	var p page
	headline := "Drover is working on this pull request"
	if !t.Open() || t.Phase == engine.PhaseReady {
		headline = Headline(t)
		p.add(situation(t)...)
	}
	c := Check{
		Title:      title(headline),
		Summary:    p.render("The latest state and the history are on " + issueLink(t) + "."),
		Conclusion: conclusion(passed),
	}
	for _, b := range []Button{
		{"Cancel", "Stop the task and keep its work", string(engine.Cancel)},
		{"Retry", "Restart the task where it stopped", string(engine.Retry)},
	} {
		if slices.Contains(t.Commands(), engine.Verb(b.Identifier)) {
			c.Buttons = append(c.Buttons, b)
		}
	}
	return c
}

func issueLink(t engine.Task) string {
	return text.Link(fmt.Sprintf("#%d", t.Issue), fmt.Sprintf("%s/issues/%d", t.Repo.URL, t.Issue))
}

// ForeignCheck renders the task check on a commit that is not a task's.
func ForeignCheck() Check {
	return Check{
		Title:      "Not Drover's pull request",
		Summary:    "This branch requires Drover's check. Drover has not reviewed this commit, and does not hold it up.",
		Conclusion: conclusion(false),
	}
}

// ReviewCheck renders a decision's verdict, with its findings on the diff.
func ReviewCheck(r engine.RunRecord, passed bool) Check {
	level, headline := Warning, capital(strings.ReplaceAll(cmp.Or(r.Verdict, "no verdict"), "_", " "))
	if passed {
		level = Notice
	}
	if len(r.Findings) > 0 {
		headline += ": " + plural(len(r.Findings), "finding")
	}
	var found []Annotation
	for _, f := range r.Findings {
		found = append(found, Annotation{f.Path, f.Line, level, f.Message})
	}
	var p page
	p.add(prose(r.Summary), section("Findings", list(found, remark)))
	if r.Lesson != "" {
		p.add(lessons([]string{r.Lesson}))
	}
	return Check{Title: title(headline), Summary: p.render(provenance(r)), Conclusion: conclusion(passed), Annotations: annotations(found)}
}

func remark(a Annotation) string {
	place := a.Path
	if a.Line > 0 {
		place += fmt.Sprintf(":%d", a.Line)
	}
	return strings.TrimSpace(code(place) + " " + inline(a.Message))
}

// annotations keeps those that GitHub accepts. It shows their messages as plain text.
func annotations(all []Annotation) []Annotation {
	var kept []Annotation
	for _, a := range all {
		a.Path, a.Line = text.Line(a.Path), max(a.Line, 1)
		a.Message = strings.TrimSpace(text.Cut(text.Terminal(a.Message), maxProse))
		if a.Path != "" && a.Message != "" && len(kept) < maxAnnotations {
			kept = append(kept, a)
		}
	}
	return kept
}

func provenance(r engine.RunRecord) string {
	parts := []string{"Run " + code(r.Run)}
	if r.Agent != "" {
		parts = append(parts, name(r.Role)+" "+code(r.Agent))
	}
	if r.Seal != "" {
		parts = append(parts, "seal "+code(r.Seal))
	}
	return "<sub>" + strings.Join(parts, " · ") + "</sub>"
}

const unverified = "This change was **not verified locally**: the workflow has no `verify:` commands. `drover init` proposes some."

// VerifyCheck renders what the host established about a run's commit.
func VerifyCheck(r engine.RunRecord, passed bool) Check {
	var p page
	p.add(proof(r.Proof)...)
	headline := "Not verified locally"
	if n := len(r.Proof.Commands); n > 0 {
		headline = plural(n, "command") + " passed"
		if slices.ContainsFunc(r.Proof.Commands, func(c engine.CommandResult) bool { return !c.Passed }) {
			headline = "Verification failed"
		}
	}
	if n := len(r.Proof.Limitations); n > 0 {
		headline += ", " + plural(n, "limitation")
	}
	return Check{Title: headline, Summary: p.render(provenance(r)), Conclusion: conclusion(passed)}
}

func proof(p engine.Proof) []string {
	mark := map[bool]string{true: "✅ ", false: "❌ "}
	commands := table(p.Commands, func(c engine.CommandResult) []string {
		took := inline(Duration(c.Took))
		if c.Reused {
			took += ", earlier on the same tree"
		}
		return []string{mark[c.Passed] + text.CodeCell(text.Cut(c.Command, maxLine)), took}
	}, "Run by Drover on this tree", "Took")
	criteria := table(p.Criteria, func(c engine.CriterionResult) []string {
		sign, source := mark[c.Met], "The agent's judgment"
		if c.Derived {
			source = "A command"
		} else if !c.Met {
			sign, source = "➖ ", "Not verified"
		}
		return []string{sign + inline(c.Text), source, inline(c.Evidence)}
	}, "Criterion", "Known from", "Evidence")
	return []string{cmp.Or(commands, unverified), criteria, section("Not verified", list(p.Limitations, inline))}
}

// WorkflowCheck renders the result of validating a changed workflow: its
// problems, and if none is a Failure its graph, which is Mermaid source.
func WorkflowCheck(problems []Annotation, mermaid string) Check {
	failures := 0
	for _, problem := range problems {
		if problem.Level == Failure {
			failures++
		}
	}
	c := Check{Title: "The workflow is valid", Conclusion: conclusion(true), Annotations: annotations(problems)}
	footer := "New tasks follow this workflow once it is on the default branch. Tasks under way keep theirs."
	var p page
	p.add(list(problems, func(a Annotation) string {
		if a.Level == Failure {
			return "❌ " + remark(a)
		}
		return "⚠️ " + remark(a)
	}))
	if failures > 0 {
		c.Title, c.Conclusion = "The workflow has "+plural(failures, "error"), "failure"
		footer = "With this workflow on the default branch, no task would start. `drover validate` checks it locally."
	} else if mermaid != "" {
		p.add(text.Diagram(mermaid))
	}
	c.Summary = p.render(footer)
	return c
}
