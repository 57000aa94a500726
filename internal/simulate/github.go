package simulate

import (
	"slices"
	"strconv"
	"strings"

	"drover/engine"
)

func githubSteps() []step {
	head := func(kind engine.CheckKind) func(*world, []string) error {
		return func(w *world, args []string) error { return w.report(&w.github.Checks, kind, args) }
	}
	refuse := func(rule bool) func(*world, []string) error {
		return always(func(w *world, args []string) { w.refusal = &engine.MergeRefused{Reason: args[0], Rule: rule} })
	}
	return []step{
		{"check NAME STATE", "A check on the head is pending, passed, failed, skipped or gone", head(engine.KindCheckRun)},
		{"job NAME STATE", "The same for an Actions job, which can be rerun", head(engine.KindJob)},
		{"actions run NAME STATE", "The same for an Actions run with no job yet", head(engine.KindWorkflow)},
		{"base check NAME STATE", "The same on the base branch", func(w *world, args []string) error {
			return w.report(&w.github.BaseChecks, engine.KindCheckRun, args)
		}},
		{"mergeable STATE", "GitHub says clean, unknown, dirty, behind, blocked or unstable", func(w *world, args []string) error {
			states := map[string]engine.Mergeability{}
			for _, m := range []engine.Mergeability{engine.MergeClean, engine.MergeUnknown, engine.MergeConflict, engine.MergeBehind, engine.MergeBlocked, engine.MergeUnstable} {
				states[string(m)] = m
			}
			state, err := choose(args[0], states)
			if err != nil {
				return err
			}
			return onPR(func(_ *world, pr *engine.PullRequest, _ []string) { pr.Mergeable = state })(w, args)
		}},
		{"base moves", "The base branch gets a commit, on which no check has reported", always(func(w *world, _ []string) {
			w.github.BaseHead, w.github.BaseChecks = w.github.BaseHead+"'", nil
			w.hint(engine.AboutBase)
		})},
		{"require check NAME", "The base branch requires a check", always(func(w *world, args []string) {
			w.github.Rules.Checks = append(w.github.Rules.Checks, engine.RequiredCheck{Name: args[0]})
		})},
		{"require approvals COUNT", "It requires approvals", func(w *world, args []string) (err error) {
			w.github.Rules.Approvals, err = strconv.Atoi(args[0])
			return err
		}},
		{"require a merge queue", "It has a merge queue", always(func(w *world, _ []string) { w.github.Rules.Queue = true })},
		{"the queue merges", "The merge queue merges the pull request", onPR(func(w *world, _ *engine.PullRequest, _ []string) { w.markMerged("") })},
		{"the queue drops it", "The merge queue gives it back", onPR(func(_ *world, pr *engine.PullRequest, _ []string) { pr.Enqueued = false })},
		{"refuse the merge REASON", "The next merge call fails for a passing reason", refuse(false)},
		{"forbid the merge REASON", "It fails for a repository rule", refuse(true)},
		{"drop the update", "GitHub accepts the next update of the branch, and does nothing", always(func(w *world, _ []string) { w.dropsUpdate = true })},
		{"dry run SWITCH", "The repository sets dry_run on or off", func(w *world, args []string) (err error) {
			w.github.DryRun, err = choose(args[0], map[string]bool{"on": true, "off": false})
			w.hint(engine.AboutAll)
			return err
		}},
		{"the change touches PATH", "The pull request changes a file", always(func(w *world, args []string) {
			w.github.Change.Paths = append(w.github.Change.Paths, args[0])
		})},
		{"the change deletes PATH", "It deletes one", always(func(w *world, args []string) {
			w.github.Change.Deleted = append(w.github.Change.Deleted, args[0])
		})},
		{"the change has lines COUNT", "It is this large", func(w *world, args []string) (err error) {
			w.github.Change.Lines, err = strconv.Atoi(args[0])
			return err
		}},
		{"prerequisite NUMBER STATUS", "An issue that this one depends on is waiting, working, stopped or done", func(w *world, args []string) error {
			return w.relate(&w.github.Blockers, args)
		}},
		{"sub-issue NUMBER STATUS", "The same for a sub-issue", func(w *world, args []string) error { return w.relate(&w.github.Children, args) }},
	}
}

func (w *world) report(checks *[]engine.Check, kind engine.CheckKind, args []string) error {
	state, err := choose(args[1], map[string]engine.CheckState{
		"pending": engine.CheckPending, "passed": engine.CheckPassed, "failed": engine.CheckFailed, "skipped": engine.CheckSkipped, "gone": "",
	})
	if err != nil {
		return err
	}
	*checks = slices.DeleteFunc(slices.Clone(*checks), func(c engine.Check) bool { return c.Name == args[0] })
	if state != "" {
		*checks = append(*checks, engine.Check{Name: args[0], Kind: kind, State: state, ID: w.newID()})
	}
	w.hint(engine.AboutChecks)
	return nil
}

func (w *world) relate(list *[]engine.Related, args []string) error {
	issue, err := strconv.Atoi(strings.TrimPrefix(args[0], "#"))
	if err != nil {
		return err
	}
	status, err := choose(args[1], map[string]engine.Status{
		"waiting": engine.StatusWaiting, "working": engine.StatusWorking, "stopped": engine.StatusStopped, "done": engine.StatusDone,
	})
	if err != nil {
		return err
	}
	*list = append(slices.DeleteFunc(*list, func(r engine.Related) bool { return r.Issue == issue }), related(issue, status))
	w.hint(engine.AboutIssue)
	return nil
}
