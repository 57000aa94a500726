package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/engine/workflow"
)

const (
	conflicts = "The branch conflicts with its base"
	// lapTime is how often a state that has only a cap to end it looks again.
	lapTime = time.Minute
)

// evaluateGates branches on the gates that the task waits for, or goes on waiting.
func (s *step) evaluateGates(found *findings) {
	gates := s.gates()
	s.Waits = s.gateWaits(found, gates)
	_, timeout := s.state().Timeout()
	to := s.state().Transitions[s.Edge].Branch[workflow.Pass]
	switch {
	case len(s.Waits) == 0 && s.wf.States[to].Merges():
		s.land(to, found)
	case len(s.Waits) == 0:
		s.judge(Judgment{Commit: s.PR.Head, Gates: gates})
		s.takeGates(workflow.Pass, cause{})
	case anyFailed(s.Waits) || timeout == noEdge:
		s.leaveLine()
		s.takeGates(workflow.Fail, cause{reason: reasons(s.Waits)})
	default:
		s.keepTurnOnly()
	}
}

func (s *step) takeGates(result string, c cause) {
	c.trigger, c.result = strings.Join(s.gates(), ", "), result
	if !s.branch(s.state().Transitions[s.Edge].Branch[result], c) {
		s.stay()
	}
}

// stay leaves the task in a state that branched to itself. Without a timeout to
// end that, a lap is counted against the state's cap now and then.
func (s *step) stay() {
	state := s.state()
	s.Phase, s.Edge = PhaseWaiting, state.Main()
	if s.Edge != noEdge && (!s.standing(s.Edge) || len(s.gates()) == 0) {
		s.Edge = noEdge
	}
	if len(s.Waits) == 0 {
		s.Waits = []Wait{{Reason: "The state " + s.State + " will be evaluated again"}}
	}
	_, timeout := state.Timeout()
	_, pacing := s.Timers[TimerLap]
	if (timeout == noEdge || s.Edge == noEdge) && !pacing && !s.awaitsPerson() {
		s.setTimer(TimerLap, s.now.Add(lapTime))
	}
}

// lap evaluates a state again that stayed.
func (s *step) lap() {
	s.Clock.Lap = s.waiting() && s.stopped()
	if !s.waiting() || s.stopped() || !s.countEntry(cause{detail: reasons(s.Waits)}) {
		return
	}
	s.reopenVerdicts(s.State)
	s.begin()
}

// gateWaits returns why gates do not pass. It is empty if they all do.
func (s *step) gateWaits(found *findings, names []string) (waits []Wait) {
	for _, name := range names {
		var own []Wait
		switch gate := s.wf.Gates[name]; gate.Type {
		case workflow.GateChecks:
			own = s.checkWaits(found, gate)
		case workflow.GateReviews:
			own = s.reviewWaits(found, gate)
		case workflow.GateMergeable:
			own = s.mergeableWaits(found, gate)
		case workflow.GatePR: // there is no full read without one
		}
		for _, w := range own {
			w.Gate = name
			waits = append(waits, w)
		}
	}
	return waits
}

func (s *step) reviewWaits(found *findings, gate workflow.Gate) []Wait {
	waits := objections(found)
	if have := len(s.approvers(found)); have < gate.MinApproved {
		waits = append(waits, approvalsWait(found, have, gate.MinApproved))
	}
	return waits
}

// approvers returns the writers whose approval holds for the head.
func (s *step) approvers(found *findings) (logins []string) {
	for _, r := range found.Reviews {
		if r.Approved && s.covers(found.Snapshot, s.PR.ReviewHeads[r.ID]) {
			logins = append(logins, r.By)
		}
	}
	return logins
}

// objections returns a wait for each writer who requests changes. It is a
// failure until an agent has dealt with what they wrote.
func objections(found *findings) (waits []Wait) {
	for _, r := range found.Reviews {
		if !r.Approved {
			waits = append(waits, Wait{
				Failed: slices.ContainsFunc(found.feedback, func(f Feedback) bool { return f.By == r.By }),
				Reason: r.By + " requests changes",
				Who:    r.By + " can approve, or a writer can dismiss that review",
			})
		}
	}
	return waits
}

func approvalsWait(found *findings, have, want int) Wait {
	who := cmp.Or(strings.Join(found.PR.Reviewers, " or "), "A writer")
	return Wait{Reason: fmt.Sprintf("This commit has %d of the %d approvals that it needs", have, want), Who: who + " can approve it"}
}

func (s *step) mergeableWaits(found *findings, gate workflow.Gate) []Wait {
	switch state := found.PR.Mergeable; {
	case state == MergeUnknown:
		return []Wait{{Reason: "GitHub has not yet worked out whether the branch can be merged"}}
	case state == MergeConflict:
		return []Wait{{Failed: true, Reason: conflicts, Who: "A writer can resolve the conflict"}}
	case gate.Require == "" || state == MergeClean || state == MergeBehind: // landing brings a branch up to date
		return nil
	case state == MergeBlocked && len(s.branchWaits(found)) > 0:
		return s.branchWaits(found)
	default:
		s.recheck(TimerRecheck)
		return []Wait{{Reason: "GitHub says that the pull request is " + string(state)}}
	}
}

// branchWaits returns the approvals that the base branch's own rules lack.
// GitHub counts those on earlier commits too.
func (s *step) branchWaits(found *findings) []Wait {
	have := len(without(found.Reviews, func(r Review) bool { return !r.Approved }))
	if have >= found.Rules.Approvals {
		return nil
	}
	return []Wait{approvalsWait(found, have, found.Rules.Approvals)}
}

func anyFailed(waits []Wait) bool {
	return slices.ContainsFunc(waits, func(w Wait) bool { return w.Failed })
}

func reasons(waits []Wait) string {
	var all []string
	for _, w := range waits {
		all = including(all, w.Reason)
	}
	return strings.Join(all, ". ")
}

// judgment returns the last one made on an edge of the current state.
func (s *step) judgment(edge int) (Judgment, bool) {
	i := slices.IndexFunc(s.PR.Judgments, func(j Judgment) bool { return j.State == s.State && j.Edge == edge })
	if i < 0 {
		return Judgment{}, false
	}
	return s.PR.Judgments[i], true
}

// judge records a judgment on the edge being evaluated. The first verdict on a
// new revision replaces those on the one before, which the graph chose to leave behind.
func (s *step) judge(j Judgment) {
	j.State, j.Edge = s.State, s.Edge
	revised := s.PR.Revised && j.Run != ""
	s.PR.Revised = s.PR.Revised && !revised
	s.PR.Judgments = append(without(s.PR.Judgments, func(old Judgment) bool {
		return old.State == j.State && old.Edge == j.Edge || revised && old.Run != ""
	}), j)
}

// reopenVerdicts has a state's decisions taken again, even on the same commit.
func (s *step) reopenVerdicts(state string) {
	for i, j := range s.PR.Judgments {
		s.PR.Judgments[i].Spent = j.Spent || j.State == state
	}
}
