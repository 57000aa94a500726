package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// This file is the merge rule, which holds whatever the graph says. That the
// task is live and its issue open and labelled is settled before it, by catchUp.

// outdated returns the first judgment that does not hold for the head, and
// what the gates that passed earlier still wait for.
func (s *step) outdated(found *findings) (first *Judgment, waits []Wait) {
	for _, j := range s.PR.Judgments {
		own := s.gateWaits(found, j.Gates)
		if anyFailed(own) || len(j.Gates) == 0 && !s.covers(found.Snapshot, j.Commit) {
			return &j, nil
		}
		waits = append(waits, own...)
	}
	return nil, waits
}

// vetoes returns what keeps even a dry run from being ready.
func (s *step) vetoes(found *findings) []Wait {
	waits := objections(found)
	if s.Unlabeled {
		waits = append(waits, Wait{Reason: "The issue does not have the label " + s.Label, Who: "A writer can apply it"})
	}
	if found.PR.Base != s.Base {
		waits = append(waits, Wait{Reason: fmt.Sprintf("The pull request now targets %s, but was checked against %s", found.PR.Base, s.Base),
			Who: "A writer can change the base back, or merge it by hand"})
	}
	if found.PR.Draft {
		waits = append(waits, Wait{Reason: "The pull request is a draft", Who: "A writer can mark it as ready for review"})
	}
	if len(s.Unseen()) > 0 {
		waits = append(waits, Wait{Reason: "No agent has seen the last steering, and this workflow starts none from here",
			Who: "A writer can go on without it with /drover accept", Accept: true})
	}
	return append(waits, s.mergeableWaits(found, anyMergeable)...)
}

// safeguards returns what keeps Drover from merging, though a person could.
func (s *step) safeguards(found *findings) []Wait {
	waits := s.branchWaits(found)
	accepted := s.PR.Acceptance.By != "" && s.covers(found.Snapshot, s.PR.Acceptance.Commit)
	if s.wf.Policies.RequireAcceptance && !accepted {
		waits = append(waits, Wait{Reason: "The workflow requires a person to accept this commit", Who: acceptOrReject, Accept: true})
	}
	if !accepted && len(s.approvers(found)) == 0 {
		for _, risk := range s.risks(found) {
			waits = append(waits, Wait{Reason: risk, Who: "A writer can approve this commit, or use /drover accept", Accept: true})
		}
	}
	if s.wf.Policies.HoldOnRedBase {
		if red := failedChecks(found.BaseChecks); len(red) > 0 || s.PR.CI.BaseRed && anyPending(found.BaseChecks) {
			s.PR.CI.BaseHead, s.PR.CI.BaseRed = found.BaseHead, true
			waits = append(waits, Wait{Reason: "Merges are held until " + s.Base + " is green", Who: "A writer can fix or revert what broke it"})
		}
	}
	return waits
}

// anyPending also holds for a commit on which nothing has reported yet.
func anyPending(checks []Check) bool {
	return len(checks) == 0 || slices.ContainsFunc(checks, func(c Check) bool { return c.State == CheckPending })
}

// risks says why the change needs a person's approval.
func (s *step) risks(found *findings) (risks []string) {
	policy := s.wf.Policies.Risk
	if policy.HoldLabel != "" && hasLabel(slices.Concat(found.Issue.Labels, found.PR.Labels), policy.HoldLabel) {
		risks = append(risks, "The label "+policy.HoldLabel+" is set")
	}
	if paths := matching(found.Change.Paths, policy.ProtectedPaths); paths != "" {
		risks = append(risks, "It changes protected paths: "+paths)
	}
	if paths := matching(found.Change.Deleted, policy.TestPaths); paths != "" {
		risks = append(risks, "It deletes tests: "+paths)
	}
	if policy.MaxChangedLines > 0 && found.Change.Lines > policy.MaxChangedLines {
		risks = append(risks, fmt.Sprintf("It changes %d lines, and the limit is %d", found.Change.Lines, policy.MaxChangedLines))
	}
	return risks
}

// matching lists the first few paths that match a glob or lie in a folder that does.
func matching(paths, globs []string) string {
	const shown = 5
	matches := without(paths, func(path string) bool {
		return !slices.ContainsFunc(globs, func(glob string) bool {
			glob = strings.Trim(glob, "/")
			return doublestar.MatchUnvalidated(glob, path) || doublestar.MatchUnvalidated(glob+"/**", path)
		})
	})
	if len(matches) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(matches[:shown], ", "), len(matches)-shown)
	}
	return strings.Join(matches, ", ")
}

// receipt ties the merge to what justifies it.
func (s *step) receipt(found *findings) Receipt {
	r := Receipt{Issue: s.Approval.Body, ApprovedBy: s.Approval.By, Commit: s.PR.Head,
		Reviewers: s.approvers(found), AcceptedBy: s.PR.Acceptance.By}
	for _, c := range found.ci.passed {
		r.Checks = including(r.Checks, c.Name)
	}
	for _, run := range s.Runs {
		if slices.ContainsFunc(s.PR.Judgments, func(j Judgment) bool { return j.Run == run.Run }) {
			r.Reviewers = including(r.Reviewers, strings.TrimSuffix(run.Role+"/"+run.Agent, "/"))
		}
		if run.Seal != "" {
			r.Seals = append(r.Seals, run.Seal)
		}
	}
	return r
}

// acceptance accepts the head, on the seal of the run that last changed it.
func (s *step) acceptance(by string) Acceptance {
	a := Acceptance{By: by, Commit: s.PR.Head}
	for _, run := range s.Runs {
		if run.Status == RunFinished && run.Commit != "" {
			a.Seal = run.Seal
		}
	}
	return a
}
