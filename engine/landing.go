package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"drover/engine/workflow"
)

const (
	maxRefusals = 5
	// leftQueue is the one refusal that stands until a retry or a new head, whatever else changes.
	leftQueue = "the pull request was taken out of the merge queue"
	// watchFor is how long the checks of Drover's merge commit are listened to.
	watchFor = 6 * time.Hour
)

// anyMergeable is the gate that every merge has, declared or not.
var anyMergeable = workflow.Gate{Type: workflow.GateMergeable}

// land follows gates that passed towards a merge state, on the same read.
func (s *step) land(mergeState string, found *findings) {
	stale, waits := s.outdated(found)
	if stale != nil {
		s.goBack(*stale)
		return
	}
	waits = append(waits, s.vetoes(found)...)
	safeguards := s.safeguards(found)
	if found.DryRun && len(waits) == 0 {
		s.Phase = PhaseReady
		for _, w := range safeguards {
			s.note(w.Reason)
		}
		s.leaveLine()
		return
	}
	if s.Landing.Barred {
		waits = append(waits, s.barredWait())
	}
	if !found.DryRun {
		waits = append(waits, safeguards...)
	}
	if s.Waits = waits; len(waits) > 0 {
		s.keepTurnOnly()
		return
	}
	if reason := s.takeTurn(found); reason != "" {
		s.Waits = []Wait{{Reason: reason}}
		return
	}
	s.merge(mergeState, found)
}

// goBack returns to where a judgment was made, to have it made for the head.
func (s *step) goBack(j Judgment) {
	c := cause{trigger: "merge rule", reason: "The head is not the commit that " + j.State + " saw"}
	s.arrive(j.State, c)
	switch {
	case !s.countEntry(c):
	case j.Run != "":
		s.decide(j.Edge)
	default:
		s.await(j.Edge)
	}
}

// takeTurn says why the task cannot merge at this moment, or returns "".
func (s *step) takeTurn(found *findings) string {
	s.Landing.InLine = cmp.Or(s.Landing.InLine, s.now)
	s.Landing.Turn, s.Landing.Behind = s.facts.Host.MergeTurn, s.facts.Host.Behind
	switch {
	case s.Landing.Behind:
		return "Drover is catching up on events from GitHub, and merges nothing until it has. If this lasts, its log tells the operator why"
	case !s.Landing.Turn:
		return "It is in line to merge"
	case found.PR.Mergeable == MergeBehind && !found.Rules.Queue:
		s.updateBranch()
		return "The branch is being brought up to date with " + s.Base
	case s.now.Before(s.Landing.NotBefore):
		s.setSooner(TimerRecheck, s.Landing.NotBefore)
		return "The merge will be tried again. GitHub said: " + s.Landing.Refusal
	}
	return ""
}

// keepTurnOnly gives up the task's place in line, unless it is its turn and it
// waits for something that comes by itself, such as CI on its updated branch.
func (s *step) keepTurnOnly() {
	needsHelp := slices.ContainsFunc(s.Waits, func(w Wait) bool { return w.Who != "" || w.Failed })
	if !s.Landing.Turn || needsHelp || s.PR.CI.BaseHead != "" {
		s.leaveLine()
	}
}

func (s *step) leaveLine() { s.Landing.InLine, s.Landing.Turn = time.Time{}, false }

// leaveMerge makes sure that no merge follows from what the task did so far.
func (s *step) leaveMerge() {
	if s.Phase == PhaseMerging && s.Landing.Commit == "" {
		if s.Landing.Queue {
			s.do(Dequeue{})
		}
		s.look(Glance) // it may have been too late
	}
	s.Landing.Enqueued, s.Landing.Updating = false, ""
	s.leaveLine()
}

func (s *step) updateBranch() {
	if s.Landing.Barred {
		return
	}
	if s.Landing.Updating != s.PR.Head {
		s.Landing.Updating = s.PR.Head
		s.do(UpdateBranch{Commit: s.PR.Head})
	}
	s.recheck(TimerRecheck) // GitHub does it later, and may drop it
}

func (s *step) updateRefused(e UpdateRefused) {
	if e.Epoch == s.Epoch && s.Landing.Updating != "" {
		s.Landing.Updating, s.Landing.Barred = "", true
		s.Landing.Refusal = "the base cannot be merged into the branch: " + e.Reason
		s.look(Full)
	}
}

func (s *step) barredWait() Wait {
	return Wait{Reason: "GitHub refused: " + s.Landing.Refusal, Who: "A writer can see to that, then use /drover retry, or merge by hand"}
}

func (s *step) merge(state string, found *findings) {
	method := s.mergeMethod(found.Rules.Methods)
	if method == "" && !found.Rules.Queue {
		s.escalate(cause{trigger: "error", reason: "The workflow's merge method is not among those that the repository allows: " + strings.Join(found.Rules.Methods, ", ")})
		return
	}
	if !s.covers(found.Snapshot, s.PR.Acceptance.Commit) {
		s.PR.Acceptance = s.acceptance("")
	}
	landing := s.Landing
	landing.State, landing.Edge, landing.Queue, landing.Receipt = state, s.Edge, found.Rules.Queue, s.receipt(found)
	c := cause{trigger: strings.Join(s.gates(), ", "), result: workflow.Pass}
	s.arrive(state, c)
	if !s.countEntry(c) {
		return
	}
	s.Landing, s.Phase, s.Acting = landing, PhaseMerging, true
	s.do(Merge{Commit: s.PR.Head, Method: method, Queue: landing.Queue})
}

// mergeMethod returns the workflow's choice, or the tidiest, if it is allowed.
func (s *step) mergeMethod(allowed []string) string {
	wanted := []string{"squash", "merge", "rebase"}
	if method := s.wf.Policies.MergeMethod; method != "" {
		wanted = []string{method}
	}
	for _, method := range wanted {
		if len(allowed) == 0 || slices.Contains(allowed, method) {
			return method
		}
	}
	return ""
}

func (s *step) enqueued(e Enqueued) {
	if e.Epoch == s.Epoch && s.Phase == PhaseMerging {
		s.Acting, s.Landing.Enqueued = false, true
		s.Waits = []Wait{{Reason: "The pull request is in the merge queue"}}
		s.leaveLine()
	}
}

// watchQueue applies the merge rule for as long as GitHub has not merged.
func (s *step) watchQueue(seen *Snapshot) {
	switch {
	case seen.Depth < Full:
	case !seen.PR.Enqueued && s.PR.Head == s.Landing.Receipt.Commit:
		// A person took it out, or the queue's CI failed. Joining again would overrule either.
		s.mergeRefused(MergeRefused{Epoch: s.Epoch, Reason: leftQueue, Rule: true})
	default:
		weighed := s.Brief.Feedback
		found := s.examine(seen)
		found.PR.Mergeable = MergeClean // it says nothing of a pull request in the queue
		remarked := slices.ContainsFunc(found.feedback, func(f Feedback) bool { return !f.among(weighed) })
		if s.PR.Head != s.Landing.Receipt.Commit || seen.DryRun || remarked || s.wentRed(found) || len(s.vetoes(found))+len(s.safeguards(found)) > 0 {
			s.backToGates("merge rule")
		}
	}
}

// wentRed reports whether a check has failed that the gates on the way to the merge
// would not let through. One that only runs is no reason, since joining the queue can start it.
func (s *step) wentRed(found *findings) bool {
	if len(failedChecks(found.Checks)) == 0 {
		return false
	}
	failed, earlier := s.outdated(found)
	last := s.wf.States[s.Previous].Transitions[s.Landing.Edge].Gates()
	return failed != nil || len(earlier)+len(s.gateWaits(found, last)) > 0
}

// mergeRefused decides again on a fresh read, which also finds a merge whose reply was lost.
func (s *step) mergeRefused(e MergeRefused) {
	if e.Epoch != s.Epoch || s.Phase != PhaseMerging {
		return
	}
	s.Landing.Refusal, s.Landing.Barred = e.Reason, e.Rule
	if !e.Rule {
		s.Landing.NotBefore = s.now.Add(time.Second << s.Landing.Refusals)
		s.Landing.Refusals++
	}
	if s.Landing.Refusals > maxRefusals {
		s.escalate(cause{trigger: "merge refused", reason: "GitHub keeps refusing the merge", detail: e.Reason})
		return
	}
	place := s.Landing.InLine
	s.backToGates("merge refused")
	s.Landing.InLine = place
}

func (s *step) backToGates(trigger string) {
	s.arrive(s.Previous, cause{trigger: trigger})
	s.await(s.Landing.Edge)
}

// merged follows a merge, whoever made it and whatever the task was doing.
func (s *step) merged(commit, by string) {
	if s.Landing.Commit != "" {
		return
	}
	s.Landing.Commit, s.Landing.By, s.PR.Closed = commit, by, true
	s.Look, s.Closing = 0, false
	s.lift(HoldPaused)
	c := cause{trigger: string(workflow.PRMerged), by: by, reason: "The pull request was merged"}
	if by == "" {
		s.setTimer(TimerWatch, s.now.Add(watchFor))
		s.State = cmp.Or(s.Landing.State, s.State)
	} else {
		s.Landing.Receipt = Receipt{}
	}
	if !s.Open() || !s.fire(workflow.PRMerged, c) {
		s.end(OutcomeMerged, c)
	}
}

// watchMerge says so, once, if the base goes red on Drover's merge.
func (s *step) watchMerge(seen *Snapshot) {
	// Many repositories cancel a commit's CI when the next one lands.
	red := without(failedChecks(seen.Checks), func(c Check) bool { return c.Cancelled })
	if !s.watchesMerge() || len(red) == 0 {
		return
	}
	for _, c := range red {
		s.Landing.BrokeBase = including(s.Landing.BrokeBase, c.Name)
	}
	s.clearTimers(TimerWatch)
	s.alert(AlertBaseRed, s.Base+" is red on the commit that Drover merged: "+checkNames(red))
}
