package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"drover/engine"
	"drover/internal/text"
)

// changes returns the runs whose commits make up the pull request, oldest first.
func changes(t engine.Task) []engine.RunRecord {
	return slices.DeleteFunc(slices.Clone(t.Runs[t.PR.FirstRun:]), func(r engine.RunRecord) bool {
		return r.Status != engine.RunFinished || r.Decision != "" || r.Commit == ""
	})
}

// PullRequest renders a task's pull request from the runs that have finished.
func PullRequest(t engine.Task) (prTitle, body string) {
	runs := changes(t)
	if len(runs) == 0 {
		runs = []engine.RunRecord{{}}
	}
	first, last := runs[0], runs[len(runs)-1]
	var p page
	p.add(prose(first.Summary))
	p.add(section("Later rounds", list(runs[1:], func(r engine.RunRecord) string {
		return cmp.Or(inline(r.Title), inline(r.Summary), commit(r.Commit))
	})))
	p.add("___")
	p.add(proof(last.Proof)...)
	p.add(lessons(offered(t)))
	return cmp.Or(title(first.Title), title(t.Approval.Title), fmt.Sprintf("Work on issue %d", t.Issue)), p.render(
		fmt.Sprintf("Closes #%d", t.Issue),
		"<sub>Written by a coding agent and opened by Drover. A review here, from someone with write access, starts a fix round.</sub>")
}

// Lessons returns the notes of a task's runs that its pull request's description shows.
func Lessons(t engine.Task, description string) []string {
	return slices.DeleteFunc(offered(t), func(lesson string) bool { return !strings.Contains(description, "- "+text.Inline(lesson)) })
}

// offered returns the notes that a task's runs offer for later runs.
func offered(t engine.Task) []string {
	var all []string
	for _, r := range t.Runs[t.PR.FirstRun:] {
		lesson := text.Line(text.Cut(r.Lesson, maxLesson))
		if r.Status == engine.RunFinished && lesson != "" && !slices.Contains(all, lesson) && len(all) < maxItems {
			all = append(all, lesson)
		}
	}
	return all
}

const maxLesson = 1000

func lessons(all []string) string {
	return section("Remembered for later runs, if this merges", list(all, text.Inline))
}

// MergeMessage renders the merge commit's message. The body ends in the
// receipt's trailers and no newline, so that more can be added.
func MergeMessage(t engine.Task) (subject, body string) {
	var summary string
	if runs := changes(t); len(runs) > 0 {
		summary = text.CommitBody(text.Cut(runs[0].Summary, maxProse))
	}
	var trailers []string
	trail := func(key string, values ...string) {
		for _, value := range latest(values) {
			if value = title(value); value != "" {
				trailers = append(trailers, "Drover-"+key+": "+value)
			}
		}
	}
	r := t.Landing.Receipt
	trail("Task", t.Name())
	trail("Issue-Digest", r.Issue)
	trail("Approved-By", r.ApprovedBy)
	trail("Commit", r.Commit)
	trail("Check", r.Checks...)
	trail("Reviewed-By", r.Reviewers...)
	trail("Accepted-By", r.AcceptedBy)
	trail("Seal", r.Seals...)
	return fmt.Sprintf("%s (#%d)", title(cmp.Or(t.PR.Title, t.Approval.Title)), t.PR.Number), join(summary, strings.Join(trailers, "\n"))
}

// Revert renders the pull request that undoes a task's merge.
func Revert(t engine.Task, by string) (prTitle, body string) {
	var p page
	p.addf("Reverts #%d, merged as %s, as %s asked.", t.PR.Number, commit(t.Landing.Commit), name(by))
	p.add(section("Checks that failed on that commit", list(t.Landing.BrokeBase, code)))
	return title(`Revert "` + text.Cut(cmp.Or(t.PR.Title, t.Approval.Title), maxTitle/2) + `"`),
		p.render("<sub>Opened by Drover, which leaves this one for a person to merge.</sub>")
}
