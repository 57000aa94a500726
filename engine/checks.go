package engine

import (
	"slices"
	"strings"
	"time"

	"drover/engine/workflow"
)

// ciGrace is how long CI gets to register after a push, where nothing names the checks to expect.
const ciGrace = time.Minute

// ciFindings sorts the head's checks by what they mean for the task.
type ciFindings struct {
	passed    []Check
	pending   []Check // running, or being run again
	failed    []Check // the pull request's own fault
	inherited []Check // failed on the base too
}

// examineChecks also does what can be done about a failure short of an agent:
// it reruns a job once, and takes in a base that has been repaired.
func (s *step) examineChecks(seen *Snapshot) (ci ciFindings) {
	var rerun []Check
	for _, c := range seen.Checks {
		// A run is listed only until it finishes, and a skipped matrix has other names once it runs.
		if c.Kind != KindWorkflow && c.State != CheckSkipped {
			s.PR.CI.Seen = including(s.PR.CI.Seen, c.Name)
		}
		failures, asked := s.PR.CI.Reruns[c.Name]
		switch {
		case c.State == CheckPassed:
			ci.passed = append(ci.passed, c)
		case c.State == CheckSkipped:
		case c.State == CheckPending, slices.Contains(failures, c.ID):
			ci.pending = append(ci.pending, c)
		case s.inherits(seen, c):
			ci.inherited = append(ci.inherited, c)
		case c.Kind == KindJob && !asked:
			rerun = append(rerun, c)
		default:
			ci.failed = append(ci.failed, c)
		}
	}
	// GitHub reruns a job only once the rest of its run has finished.
	busy := slices.ContainsFunc(ci.pending, func(c Check) bool { return c.Kind == KindJob || c.Kind == KindWorkflow })
	if len(rerun) > 0 && !busy && len(ci.failed) == 0 {
		for _, c := range rerun {
			put(&s.PR.CI.Reruns, c.Name, including(s.PR.CI.Reruns[c.Name], c.ID))
		}
		s.do(Rerun{Commit: s.PR.Head, Jobs: rerun})
	}
	ci.pending = append(ci.pending, rerun...)

	s.PR.CI.BaseHead = ""
	if len(ci.inherited) > 0 {
		s.PR.CI.BaseHead = seen.BaseHead
		if !slices.ContainsFunc(ci.inherited, func(c Check) bool { return stateOf(seen.BaseChecks, c.Name) != CheckPassed }) {
			s.updateBranch()
		}
	}
	return ci
}

// inherits reports whether a failure is, or was, the base's too.
func (s *step) inherits(seen *Snapshot, c Check) bool {
	state := stateOf(seen.BaseChecks, c.Name)
	if state == CheckFailed {
		put(&s.PR.CI.Inherited, c.Name, seen.BaseHead)
	}
	base, inherited := s.PR.CI.Inherited[c.Name]
	// A base that passes at the second try was never broken, and has no repair to take in.
	return inherited && (base != seen.BaseHead || state != CheckPassed)
}

// stateOf returns the state of the check with a name, or "".
func stateOf(checks []Check, name string) CheckState {
	if i := slices.IndexFunc(checks, func(c Check) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		return checks[i].State
	}
	return ""
}

func (s *step) rerunRefused(e RerunRefused) {
	if e.Commit == s.PR.Head {
		put(&s.PR.CI.Reruns, e.Check, nil)
		s.hint(AboutChecks)
	}
}

// checkWaits is the github_checks gate.
func (s *step) checkWaits(found *findings, gate workflow.Gate) (waits []Wait) {
	ci := found.ci
	if len(ci.failed) > 0 {
		waits = append(waits, Wait{Failed: true, Reason: "Checks failed: " + checkNames(ci.failed)})
	}
	if len(ci.inherited) > 0 {
		waits = append(waits, Wait{Reason: "These checks fail on " + s.Base + " too, so the change is not blamed: " + checkNames(ci.inherited)})
		if s.Landing.Barred {
			waits = append(waits, s.barredWait())
		}
	}
	if len(ci.pending) > 0 {
		waits = append(waits, Wait{Reason: "Checks are running: " + checkNames(ci.pending)})
	}
	if missing := s.missingChecks(found, gate); len(missing) > 0 {
		waits = append(waits, Wait{Reason: "Checks have not reported: " + strings.Join(missing, ", ")})
	}
	if len(waits) > 0 {
		return waits
	}
	if due := s.PR.Since.Add(ciGrace); len(gate.Expect)+len(found.Rules.Checks) == 0 && s.now.Before(due) {
		s.setSooner(TimerRecheck, due)
		return []Wait{{Reason: "CI has a minute from the push to register its checks"}}
	}
	switch {
	case len(ci.passed) > 0:
		return nil
	case len(found.Checks) > 0:
		return []Wait{{Reason: "Every check was skipped, which proves nothing", Who: "A writer can run CI on this commit, or merge it by hand"}}
	case found.DryRun || s.wf.Policies.AllowNoChecks:
		s.note("No CI ran on this commit")
		return nil
	}
	return []Wait{{Reason: "No CI ran on this commit", Who: "A writer can merge it by hand. To have Drover merge without CI, set allow_no_checks for later tasks"}}
}

// missingChecks names the checks that are expected, or were seen before, and are not there.
func (s *step) missingChecks(found *findings, gate workflow.Gate) (missing []string) {
	expected := slices.Clone(found.Rules.Checks)
	for _, name := range slices.Concat(gate.Expect, s.PR.CI.Seen) {
		expected = append(expected, RequiredCheck{Name: name})
	}
	for _, want := range expected {
		reported := slices.ContainsFunc(found.Checks, func(c Check) bool {
			// A status does not say which App set it; GitHub enforces that at the merge.
			return strings.EqualFold(c.Name, want.Name) && (want.App <= 0 || c.App == want.App || c.Kind == KindStatus)
		})
		if !reported {
			missing = including(missing, want.Name)
		}
	}
	return missing
}

func checkNames(checks []Check) string {
	var names []string
	for _, c := range checks {
		names = including(names, c.Name)
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

func failedChecks(checks []Check) []Check {
	return without(checks, func(c Check) bool { return c.State != CheckFailed })
}
