package taskfile

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"drover/internal/secrets"
	"drover/internal/text"
)

// background adds what stays the same from round to round.
func (p *page) background() {
	p.section("Issue", text.Line(p.Title)+"\n\n"+text.Visible(p.Body))
	p.section("Comments", p.comments()...)
	p.section("Said to earlier runs", p.earlier()...)
	p.section("Images", p.images())
	p.section("Lessons from earlier tasks", p.lessons())
	// A template's HTML comments are its instructions, and were merged by a writer.
	p.section("PR template, for --summary", text.Cut(p.Template, maxTemplate))
	p.section("Recent commits, for --title", strings.Join(p.Titles, "\n"))
}

// comments keeps writers' comments first and then the oldest, as far as they fit.
func (p *page) comments() []string {
	kept, room, omitted := make([]string, len(p.Thread.Comments)), maxComments, 0
	for _, writers := range []bool{true, false} {
		for i, c := range p.Thread.Comments {
			if c.Writer != writers {
				continue
			}
			body := p.clean(c.Text, maxComment)
			if len(body) > room {
				omitted++
				continue
			}
			if c.Writer {
				c.By += " (maintainer)"
			}
			kept[i], room = c.By+": "+body, room-len(body)
		}
	}
	if omitted > 0 {
		kept = append(kept, fmt.Sprintf("(%d more did not fit)", omitted))
	}
	return kept
}

// earlier returns the steering and the answers that are no news in this round.
func (p *page) earlier() (all []string) {
	for _, s := range p.Steering {
		if !s.Acknowledged.IsZero() && !slices.Contains(p.Brief.Guidance, s.Remark) {
			all = append(all, p.clean(said(s.Remark), maxComment))
		}
	}
	for _, r := range p.Runs {
		if r.Answer.Text != "" && (r.Summary != p.Brief.Question || r.Answer != p.Brief.Answer) {
			all = append(all, p.clean(r.Role+" asked: "+r.Summary, maxComment)+"\n"+p.clean(said(r.Answer), maxComment))
		}
	}
	return all
}

var imageTypes = map[string]string{"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp"}

func (p *page) images() string {
	var lines []string
	for i, image := range p.Thread.Images {
		where := "not read: " + cmp.Or(image.Problem, "not a PNG, JPEG, GIF or WebP")
		if ext := imageTypes[http.DetectContentType(image.Data)]; ext != "" && image.Problem == "" {
			where = fmt.Sprintf("image-%d.%s", i+1, ext)
			p.files[where] = image.Data
		}
		lines = append(lines, text.Line(image.URL+" -> "+where))
	}
	return strings.Join(lines, "\n")
}

func (p *page) lessons() string {
	var out strings.Builder
	for _, l := range p.Lessons {
		line := fmt.Sprintf("- %s (#%d)\n", text.Line(p.clean(l.Text, MaxLesson)), l.Issue)
		if out.Len()+len(line) > maxLessons {
			break
		}
		out.WriteString(line)
	}
	return out.String()
}

// round adds why this run is needed.
func (p *page) round() {
	if p.Inherited {
		p.sayf("The checkout holds an earlier run's unpushed work.")
	}
	if p.Contract.MergesBase {
		p.sayf("The base branch has been merged into the checkout.")
	}
	p.section("Conflicts to resolve", strings.Join(p.Conflicts, "\n"))

	var guidance []string
	for _, r := range p.Brief.Guidance {
		guidance = append(guidance, said(r))
	}
	p.section("Maintainers' guidance", guidance...)
	p.section("Question and answer", text.Visible(p.Brief.Question), said(p.Brief.Answer))

	var findings []string
	for _, v := range p.Verdicts {
		lines := []string{strings.TrimPrefix(v.Verdict+": "+v.Summary, ": ")}
		for _, f := range v.Findings {
			lines = append(lines, "- "+place(f.Path, f.Line)+f.Message)
		}
		findings = append(findings, text.Visible(strings.Join(lines, "\n")))
	}
	for _, f := range p.Brief.Feedback {
		findings = append(findings, f.By+": "+place(f.Path, f.Line)+cmp.Or(p.clean(f.Text, maxComment), "requests changes"))
	}
	p.section("Findings", findings...)
	p.section("Failed checks", p.failures()...)
}

func place(path string, line int) string {
	switch {
	case path == "":
		return ""
	case line == 0:
		return path + ": "
	}
	return fmt.Sprintf("%s:%d: ", path, line)
}

// failures names each failed check, with the end of the first few logs.
func (p *page) failures() []string {
	var all []string
	for i, l := range p.Logs {
		all = append(all, l.Check+" "+l.URL)
		if i < maxLogs {
			all[i] += "\n" + text.Tail(secrets.Redact(text.Terminal(l.Text), p.Secrets...), maxLog)
		}
	}
	for _, c := range p.Brief.Failures {
		if !slices.ContainsFunc(p.Logs, func(l Log) bool { return l.Check == c.Name }) {
			all = append(all, c.Name+" "+c.URL)
		}
	}
	return all
}

// change adds the diff that a decision is about, or only what is new in it.
func (p *page) change() {
	diff, delta := reveal(p.Diff), reveal(p.Delta)
	if delta == "" && len(diff) <= maxInlineDiff {
		p.section("Change", diff)
		return
	}
	p.files[diffFile] = []byte(secrets.Redact(Data(diff), p.Secrets...))
	p.sayf("The whole change is in %s.", diffFile)
	if len(delta) <= maxInlineDiff {
		p.section("New since your last verdict", delta)
	}
}

// terms adds what the work must meet.
func (p *page) terms() {
	var criteria, scope []string
	for i, c := range p.Criteria {
		criteria = append(criteria, fmt.Sprintf("%d. %s", i+1, c.Text))
		if c.Command != "" {
			criteria[i] += " [" + c.Command + "]"
		}
	}
	for _, s := range p.Contract.Scopes {
		if len(s.Allow) > 0 {
			scope = append(scope, "only: "+strings.Join(s.Allow, " "))
		}
		if len(s.Deny) > 0 {
			scope = append(scope, "never: "+strings.Join(s.Deny, " "))
		}
	}
	p.section("Criteria", strings.Join(criteria, "\n"))
	p.section("Paths to change", strings.Join(scope, "\n"))
	p.section("Setup, already run", strings.Join(p.Contract.Setup, "\n"))
	p.section("Checks run before each push", strings.Join(p.Commands, "\n"))
}

// finish adds the agent's whole protocol.
func (p *page) finish() {
	lines := []string{"## Finish"}
	if p.decides() {
		lines = append(lines, "Edits are dropped. End with one call:",
			`"$DROVER_BIN" agent finish --verdict V --summary TEXT [--finding PATH:LINE:TEXT]...`,
			"V is one of: "+strings.Join(p.Contract.Verdicts, ", "))
	} else {
		lines = append(lines, "Do not commit or push: the checkout is taken as it is. End with one call:",
			`"$DROVER_BIN" agent finish --title TEXT --summary TEXT`,
			"--limitation TEXT: what you could not verify",
			"--note TEXT: a short lesson about this repo for later tasks")
		if len(Judged(p.Criteria)) > 0 {
			lines = append(lines, "--met N=EVIDENCE or --limitation N=WHY: for each criterion with no [command]")
		}
	}
	if p.Contract.MayPlan {
		p.files[planFile] = []byte(p.PlanFormat)
		lines = append(lines, "--plan FILE: split the issue instead; see "+planFile)
	}
	lines = append(lines, "--ask TEXT: stop with a question that only a person can answer",
		"If finish fails, do what it says and call it again.")
	p.sayf("%s", strings.Join(lines, "\n"))
}
