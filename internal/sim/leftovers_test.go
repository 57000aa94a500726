package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"drover/internal/evidence"
	"drover/internal/githubtest"
	"drover/internal/report"
)

// settle ends the faults, and waits until Drover has heard of everything and has nothing left to do.
func (w *world) settle() {
	w.t.Helper()
	w.setFaults(nil)
	w.app.Intercept(nil)
	if w.count("settle") == 1 {
		time.Sleep(time.Duration(w.config.Events.Interval) + 4*time.Minute) // a restart, the last delay and a catch-up
	}
	w.until("no event, effect or view is pending", func() bool {
		b, err := w.process().store.Backlog(w.ctx)
		return err == nil && len(b.Busy)+len(b.Effects)+len(b.Unshown) == 0
	})
}

// judgeLeftovers looks for anything that was done twice, or that was asked for and never done.
func (w *world) judgeLeftovers() {
	threads := w.repo.Issues()
	for _, issue := range threads {
		w.judgeTask(issue)
	}
	for _, pull := range w.repo.Pulls() {
		threads = append(threads, pull.Issue)
		w.judgeOnce("a reply on the diff", markers(pull.ReviewComments(), w.app.Login()))
	}
	for _, thread := range threads {
		w.judgeOnce("a comment", markers(thread.Comments(), w.app.Login()))
	}
	checks := map[int64]string{}
	for _, push := range w.repo.Pushes() {
		for _, c := range w.repo.Checks(push.After) {
			if c.App == w.app.ID {
				checks[c.ID] = c.Name + " " + c.ExternalID
			}
		}
		if push.Forced && push.By == w.app.Login() && w.repo.Commit(push.Before).Author.Name != w.app.Login() {
			w.t.Errorf("Drover overwrote %.7s, which it did not make", push.Before)
		}
	}
	w.judgeOnce("a check run", slices.Collect(maps.Values(checks)))
	for _, o := range w.orders {
		if o.comment != 0 && len(reactions(o.thread, o.comment)) != 1 {
			w.t.Errorf("/drover %s got the reactions %q, want one", o.verb, reactions(o.thread, o.comment))
		}
	}
	for _, r := range w.agents.all() {
		if r.remains == nil {
			w.t.Errorf("run %s was left running", r.ID)
		}
	}
}

// markers returns the first lines of Drover's comments, which name the effects that wrote them.
func markers(comments []githubtest.Comment, login string) (lines []string) {
	for _, c := range comments {
		if first, _, _ := strings.Cut(c.Body, "\n"); c.By == login {
			lines = append(lines, first)
		}
	}
	return lines
}

func (w *world) judgeOnce(what string, names []string) {
	if slices.Sort(names); len(slices.Compact(slices.Clone(names))) != len(names) {
		w.t.Errorf("%s was written twice: %q", what, names)
	}
}

// judgeTask checks that a task's records are whole, and that its comment shows how it ended.
func (w *world) judgeTask(issue *githubtest.Issue) {
	db, task := w.process().store, w.task(issue)
	audit, err := evidence.Archive(w.config.Home.Evidence()).Verify(w.ctx, db, task.Key)
	if err != nil || !audit.Intact() {
		w.t.Errorf("the journal or the evidence of %s does not verify: %+v, %v", task.Name(), audit, err)
	}
	wf, err := db.Workflow(w.ctx, task.Workflow)
	if err != nil {
		w.t.Fatalf("%s has no workflow: %v", task.Name(), err)
	}
	want := report.Comment(task, wf, w.config.Budget)
	if !slices.ContainsFunc(issue.Comments(), func(c githubtest.Comment) bool { return c.Body == want }) {
		w.t.Errorf("the comment of %s is behind: want\n%s\namong %+v", task.Name(), want, issue.Comments())
	}
}

// judgeWork counts what a story made, and finds each implementer's work on GitHub.
func (w *world) judgeWork(wantRuns map[string]int, wantPulls, wantMerges int) {
	runs, pulls := map[string]int{}, w.repo.Pulls()
	for _, r := range w.agents.all() {
		runs[r.Role]++
		published := slices.ContainsFunc(pulls, func(p *githubtest.Pull) bool { return w.has(p.Head(), r.mark()) })
		if request, _ := w.agents.request(r); len(r.Verdicts) == 0 && request.Plan == "" && !published {
			w.t.Errorf("the work of run %s is lost", r.ID)
		}
	}
	if merges := w.gh.Merges(); !maps.Equal(runs, wantRuns) || len(pulls) != wantPulls || len(merges) != wantMerges {
		w.t.Errorf("the runs are %v, with %d pull requests and %d merges; want %v, %d and %d",
			runs, len(pulls), len(merges), wantRuns, wantPulls, wantMerges)
	}
}
