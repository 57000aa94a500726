package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"drover/engine/workflow"
)

// How long a read may still show the head before a push, and the issue before its label.
const (
	staleHeadFor  = time.Minute
	staleLabelFor = 10 * time.Second
)

func (s *step) look(depth Depth) { s.Look = max(s.Look, depth) }

// deepest is the read that tells a task in its phase all that it can use.
func (s *step) deepest() Depth {
	if s.livePR() && (s.waiting() || s.Phase == PhaseMerging) {
		return Full
	}
	return Glance
}

func (t *Task) livePR() bool  { return t.PR.Number != 0 && !t.PR.Closed }
func (t *Task) waiting() bool { return t.Phase == PhaseWaiting || t.Phase == PhaseReady }

// hint asks for a read, if the subject can matter to the task now.
func (s *step) hint(about Subject) {
	checks := about == AboutChecks
	switch {
	case s.watchesMerge() && (checks || about == AboutAll):
		s.look(Full)
	case !s.Open():
		if s.livePR() && !checks && about != AboutBase {
			s.look(Glance)
		}
	case s.deepest() == Glance:
		if !checks && about != AboutBase {
			s.look(Glance)
		}
	case about == AboutBase && s.PR.CI.BaseHead == "" && !s.Landing.Turn:
		s.look(Glance) // enough to find a conflict, and every merge brings one of these
	default:
		s.Landing.Barred = s.Landing.Barred && (about == AboutBase || s.Landing.Refusal == leftQueue)
		s.look(Full)
	}
}

// observe acts on a read of GitHub.
func (s *step) observe() {
	seen := s.facts.GitHub
	if s.Acting || seen.Depth < s.Look {
		return
	}
	s.Look = 0
	defer s.hearNewTopics(s.Topics())
	s.lift(HoldTrouble, HoldLabel)
	if s.Landing.Commit != "" {
		s.watchMerge(seen)
	} else if !s.catchUp(seen) {
		if s.Look == 0 { // it cannot use its turn, and would be woken for it again at once
			s.leaveLine()
		}
		return
	}
	if !s.Open() || s.stopped() {
		return
	}
	epoch := s.Epoch
	switch {
	case s.Phase == PhasePublishing:
		s.push()
	case s.Phase == PhaseMerging:
		s.watchQueue(seen)
	case s.waiting():
		s.evaluate(seen)
	case s.PR.PushedOver != "":
		s.PR.PushedOver = ""
		s.fire(workflow.PRPushed, cause{reason: "Someone else pushed to the branch"})
	}
	if s.Clock.Due && (s.Epoch == epoch || s.waiting()) && s.Look == 0 && s.clockRuns() {
		s.timeOut("timeout")
	}
}

// hearNewTopics reads again if a read has given the task more to listen to, since
// news of that was dropped until now.
func (s *step) hearNewTopics(before []Topic) {
	for _, topic := range s.Topics() {
		switch {
		case slices.Contains(before, topic):
		case topic.IsCommit():
			s.hint(AboutChecks)
		default:
			s.hint(AboutIssue)
		}
	}
}

// catchUp follows what people did, and reports whether the read is one to go on from.
func (s *step) catchUp(seen *Snapshot) bool {
	pr := seen.PR
	if pr != nil && pr.Merged {
		s.merged(pr.MergeCommit, pr.MergedBy)
		return false
	}
	if pr != nil && !pr.Open {
		s.PR.Closed = true
		s.close(cause{trigger: "pr.closed", reason: "The pull request was closed"})
		return false
	}
	switch labeled := hasLabel(seen.Issue.Labels, s.Label); {
	case seen.Issue.Gone != "":
		s.close(cause{trigger: "issue.gone", reason: "The issue is out of reach: " + seen.Issue.Gone})
	case !seen.Issue.Open, s.Closing:
		s.issueClosed("")
	case labeled:
		s.Unlabeled = false
	case s.Unlabeled:
	case s.Open() && s.now.Sub(s.Approval.At).Abs() < staleLabelFor:
		s.recheck(TimerRecheck)
		s.hold(Hold{Kind: HoldLabel, Reason: "GitHub does not show the label"})
		return false
	default:
		s.labelRemoved("")
	}
	if pr == nil {
		s.Base = cmp.Or(seen.DefaultBranch, s.Base)
	} else if pr.BaseRenamed {
		s.Base = pr.Base
	}
	if s.Open() {
		s.Route.Priority = cmp.Or(s.wf.Policies.Priority(seen.Issue.Labels...), s.Lineage.Priority)
		s.followRelated(seen)
	}
	return pr == nil || s.followHead(pr.Head)
}

// followHead adopts a head that Drover did not push, and reports whether the
// read was of the task's head.
func (s *step) followHead(head string) bool {
	switch {
	case head == s.PR.Head, head == s.Unpushed && s.Phase == PhasePublishing:
		return true
	case head == s.PR.Prior && s.now.Sub(s.PR.Since) < staleHeadFor:
		if s.Open() {
			s.recheck(TimerRecheck)
		}
		return false
	}
	s.PR.PushedOver = cmp.Or(s.PR.PushedOver, s.PR.Head)
	s.newHead(head)
	if s.Open() && s.deepest() == Full {
		s.look(Full) // its checks were not listened to until now
		return false
	}
	return true
}

// await waits for an edge's gates, or with no edge for the state's events.
func (s *step) await(edge int) {
	s.Phase, s.Edge = PhaseWaiting, edge
	s.Asks = s.state().On(workflow.HumanAccepted) != noEdge || s.state().On(workflow.HumanRejected) != noEdge
	gates := s.gates()
	switch {
	case edge == noEdge:
		s.Waits = s.eventWaits()
		if s.livePR() {
			s.look(Full)
		}
	case !s.livePR():
		s.takeGates(workflow.Fail, s.noPRCause())
	case !slices.ContainsFunc(gates, func(name string) bool { return s.wf.Gates[name].Type != workflow.GatePR }):
		s.takeGates(workflow.Pass, cause{})
	default:
		s.look(Full)
	}
}

// gates returns the gates that are being waited for.
func (s *step) gates() []string {
	if s.Edge == noEdge {
		return nil
	}
	return s.state().Transitions[s.Edge].Gates()
}

// eventWaits says what a state with no gates waits for.
func (s *step) eventWaits() []Wait {
	if s.Asks {
		return []Wait{{Reason: "A person's decision is needed", Who: acceptOrReject}}
	}
	var waits []Wait
	if s.state().On(workflow.PRMerged) != noEdge || s.state().WaitFor == string(workflow.PRMerged) {
		waits = append(waits, Wait{Reason: "The pull request is not merged", Who: "A writer can merge it"})
	}
	if timeout, edge := s.state().Timeout(); edge != noEdge {
		waits = append(waits, Wait{Reason: "The state " + s.State + " lasts for up to " + workflow.Duration(timeout).String()})
	}
	if len(waits) == 0 {
		waits = append(waits, Wait{Reason: "The state " + s.State + " waits for something to happen to the pull request",
			Who: "A writer can act on it, or use /drover cancel"})
	}
	return waits
}

// evaluate acts on a read in a state that waits.
func (s *step) evaluate(seen *Snapshot) {
	if !s.livePR() {
		if s.Edge == noEdge {
			s.fireDerived(&findings{})
		}
		return
	}
	if seen.Depth < Full {
		s.glanced(seen.PR.Mergeable)
		return
	}
	s.Phase, s.Notes = PhaseWaiting, nil
	s.clearTimers(TimerRecheck, TimerGlance)
	found := s.examine(seen)
	main := s.state().Main()
	switch {
	case (s.Edge == noEdge || s.Edge == main) && s.fireDerived(found):
	case s.Edge != noEdge:
		s.evaluateGates(found)
	case main != noEdge && s.state().Role() == "" && !s.standing(main) && s.follow(main, cause{trigger: string(workflow.StatusChanged)}):
	}
}

// glanced looks closer only if the base's move may have caused a conflict.
func (s *step) glanced(m Mergeability) {
	switch m {
	case MergeUnknown:
		s.recheck(TimerGlance)
	case MergeConflict:
		s.look(Full)
	default:
		s.Rechecks = 0
		if s.Clock.Due {
			s.look(Full)
		}
	}
}

// findings is a full read, with what the task makes of it.
type findings struct {
	*Snapshot
	ci       ciFindings
	feedback []Feedback // that no agent has dealt with
	conflict bool
	pushed   bool
}

// examine draws conclusions from a full read, and briefs the next run with them.
func (s *step) examine(seen *Snapshot) *findings {
	found := &findings{
		Snapshot: seen,
		ci:       s.examineChecks(seen),
		feedback: without(seen.Feedback, func(f Feedback) bool { return slices.Contains(s.PR.Handled, f.ID) }),
		conflict: seen.PR.Mergeable == MergeConflict,
	}
	found.pushed = s.PR.PushedOver != "" && !s.covers(seen, s.PR.PushedOver)
	s.PR.PushedOver = ""
	for _, r := range seen.Reviews {
		// GitHub can move a review to a later head, so its word counts only if it cannot have.
		if r.Commit != s.PR.Head || !r.Submitted.Before(s.PR.Since) {
			s.tieReview(r.ID, r.Commit)
		}
	}
	for _, f := range found.feedback {
		if !f.among(s.Brief.Feedback) && !strings.HasSuffix(f.By, "[bot]") && !slices.Contains(s.wf.Policies.ReviewBots, f.By) {
			s.renewCaps()
		}
	}
	s.Brief.Feedback, s.Brief.Failures, s.Brief.Conflict = found.feedback, found.ci.failed, found.conflict
	if seen.PR.Mergeable == MergeUnknown {
		s.recheck(TimerRecheck)
	}
	for _, unread := range seen.Rules.Unread {
		s.note("Could not read " + unread)
	}
	return found
}

// fireDerived takes the first transition whose event the facts show.
func (s *step) fireDerived(found *findings) bool {
	reasons := map[workflow.Event]string{}
	if len(found.ci.failed) > 0 {
		reasons[workflow.ChecksFailed] = "Checks failed: " + checkNames(found.ci.failed)
	}
	if len(found.feedback)+len(s.Unseen()) > 0 {
		reasons[workflow.ChangesRequested] = "A writer asked for changes"
	}
	if found.conflict {
		reasons[workflow.PRConflicted] = conflicts
	}
	if found.pushed {
		reasons[workflow.PRPushed] = "Someone else pushed to the branch"
	}
	for edge, t := range s.state().Transitions {
		if reason, ok := reasons[t.When.Event]; ok && s.follow(edge, cause{trigger: string(t.When.Event), reason: reason, detail: reason}) {
			return true
		}
	}
	return false
}

// tieReview records the commit that a review was given on. The first word stands.
func (s *step) tieReview(id int64, commit string) {
	if _, known := s.PR.ReviewHeads[id]; !known && commit != "" {
		put(&s.PR.ReviewHeads, id, commit)
	}
}

// covers reports whether what was said of a commit holds for the head.
func (s *step) covers(seen *Snapshot, commit string) bool {
	return commit == s.PR.Head || commit != "" && slices.Contains(seen.Change.Origins, commit)
}
