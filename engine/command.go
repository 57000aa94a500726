package engine

import (
	"slices"
	"strings"
	"time"

	"drover/engine/workflow"
)

const acceptOrReject = "A writer can use /drover accept, or /drover reject with a reason"

// Commands returns the verbs to offer now. Accept is offered only where it is
// awaited, since elsewhere it would read as a way to merge.
func (t *Task) Commands() []Verb {
	awaited := t.Asks || t.heldBy(HoldPlan, HoldRouting) || slices.ContainsFunc(t.Waits, func(w Wait) bool { return w.Accept })
	return without(Verbs(), func(v Verb) bool {
		return v == ShowStatus || v == Help || v == Pack || (v == Accept || v == Reject) && !awaited || t.refuses(v) != ""
	})
}

// Refusal says why a command from a writer would not be obeyed, or returns "".
func Refusal(t Task, c Command) string {
	if why := t.refuses(c.Verb); why != "" {
		return why
	}
	switch {
	case strings.TrimSpace(c.Text) == "" && slices.Contains([]Verb{Steer, Answer, Reject, Pack}, c.Verb):
		return "The command " + string(c.Verb) + " needs some text after it."
	case (c.Verb == Retry || c.Verb == Resume) && t.predatesHalt(c.At):
		return "The task was stopped after that was written."
	case c.Verb == Accept && t.heldBy(HoldPlan) && c.At.Before(t.Plan.Proposed),
		c.Verb == Accept && t.Asks && t.PR.Number == 0 && c.At.Before(t.lastRun().Ended.Truncate(time.Second)):
		return "The plan is newer than that command. Read it, then accept again."
	case c.Verb == Accept && c.At.Before(t.PR.Since):
		return "The pull request's head is newer than that command. Look at it, then accept again."
	}
	return ""
}

// refuses says why a verb does not apply to the task as it is, or returns "".
func (t *Task) refuses(v Verb) string {
	unless := func(ok bool, why string) string {
		if ok {
			return ""
		}
		return why
	}
	switch {
	case v == Help:
		return ""
	case !slices.Contains(Verbs(), v):
		return "There is no such command."
	case v == Pack:
		return unless(!t.Open() && t.PR.Number == 0 && t.Plan.AcceptedBy == "", "This issue already has work of its own. Use a new issue for the pack.")
	case !t.Exists():
		return "Drover has no task here. Label the issue to start one."
	case v == ShowStatus:
		return ""
	case v == Revert:
		return unless(t.Landing.Commit != "" && t.Landing.Revert == 0, "There is no merge left to revert.")
	case v == Retry && !t.Open():
		return unless(!t.Outcome.Done() || t.PR.Number == 0 && t.Plan.AcceptedBy == "", "The task is done, so there is nothing to retry.")
	case v == Cancel:
		return unless(t.Open() || t.Outcome == OutcomeNeedsHuman, "The task has already ended.")
	case !t.Open():
		return "The task has ended."
	}
	switch v {
	case Retry:
		admission, _ := t.Held(HoldAdmission)
		return unless(admission.Who != "" || t.Landing.Barred, "The task is under way. Use steer to give it guidance.")
	case Steer:
		if t.heldBy(HoldPlan) {
			return "No agent would see that. To change the plan, use reject with a reason."
		}
		return unless(!t.heldBy(HoldChildren), "No agent would see that. Steer the sub-issue that it concerns.")
	case Answer:
		return unless(t.heldBy(HoldQuestion, HoldDialog), "The agent has asked nothing.")
	case Pause:
		return unless(!t.heldBy(HoldPaused), "The task is already paused.")
	case Resume:
		return unless(t.heldBy(HoldPaused), "The task is not paused.")
	case Accept, Reject:
		return unless(t.Asks || t.heldBy(HoldPlan, HoldRouting) || t.livePR() && t.waiting(), "Nothing is waiting to be accepted or rejected.")
	}
	return ""
}

// command obeys a writer. Others get no answer, so that they cannot make Drover post.
func (s *step) command(c Command) {
	if !c.Trusted && !s.facts.Writer {
		return
	}
	why := Refusal(s.Task, c)
	if why == "" && c.Verb == Pack {
		why = s.packRefusal()
	}
	if c.Source.Comment != 0 {
		s.do(React{Source: c.Source, Obeyed: why == ""})
		switch {
		case !slices.Contains(Verbs(), c.Verb), why == "" && (c.Verb == Help || c.Verb == ShowStatus):
			s.do(Reply{Source: c.Source, Verb: c.Verb})
		case why != "":
			s.do(Reply{Source: c.Source, Text: why})
		}
	}
	if c.Verb == Cancel || c.Verb == Pause {
		s.halt(c.At) // also if the task has stopped already, since a retry may be on its way
	}
	if why == "" {
		s.obey(c)
	}
}

func (s *step) obey(c Command) {
	by := cause{trigger: string(c.Verb), by: c.By}
	switch c.Verb {
	case Cancel:
		by.reason = "The task was cancelled"
		s.end(OutcomeCancelled, by)
	case Retry:
		s.retry(c, by)
	case Steer:
		s.steer(c)
	case Answer:
		s.answer(c)
	case Pause:
		s.pause(c)
	case Resume:
		s.lift(HoldPaused)
		s.tellPaused(false)
		s.goOn()
	case Accept:
		s.accept(by)
	case Reject:
		s.reject(c, by)
	case Revert:
		s.do(OpenRevert{By: c.By})
	case Pack:
		s.startPack(c, by)
	case ShowStatus, Help:
	}
}

// goOn has a task that was held up take a fresh look.
func (s *step) goOn() {
	if s.Phase != PhaseRunning || s.Clock.Due {
		s.look(s.deepest())
	}
}

func (s *step) retry(c Command, by cause) {
	s.remember(c)
	if !s.Open() {
		s.start(by)
		return
	}
	s.renewCaps()
	s.Landing.Barred, s.Landing.Refusals = false, 0
	s.goOn()
}

// remember stores a command's text as steering, so that some run is sure to see it.
func (s *step) remember(c Command) {
	if strings.TrimSpace(c.Text) != "" {
		s.Steering = append(s.Steering, Steering{ID: len(s.Steering) + 1, Remark: Remark{c.By, c.Text}, Stored: s.now})
	}
}

func (s *step) steer(c Command) {
	s.remember(c)
	s.renewCaps()
	switch {
	case s.Run != nil && !s.Run.Stopping:
		s.do(SteerAgent{Run: s.Run.ID, Steering: s.Steering[len(s.Steering)-1]})
	case s.Phase == PhaseMerging:
		s.backToGates(string(Steer))
	case s.waiting():
		s.goOn()
	}
}

func (s *step) answer(c Command) {
	if dialog, blocked := s.Held(HoldDialog); blocked {
		s.do(AnswerAgent{Run: s.Run.ID, Dialog: dialog.Detail, Text: c.Text})
		return
	}
	s.Brief.Answer = Remark{c.By, c.Text}
	s.Runs = slices.Clone(s.Runs)
	s.Runs[len(s.Runs)-1].Answer = s.Brief.Answer
	s.lift(HoldQuestion)
}

func (s *step) pause(c Command) {
	s.hold(Hold{Kind: HoldPaused, Reason: c.By + " paused the task", Who: "A writer can use /drover resume"})
	s.tellPaused(true)
	if s.Phase == PhaseMerging {
		s.backToGates(string(Pause))
	}
	s.leaveLine()
}

func (s *step) tellPaused(paused bool) {
	if s.Run != nil && !s.Run.Stopping {
		s.do(PauseAgent{Run: s.Run.ID, Paused: paused})
	}
}

func (s *step) accept(by cause) {
	switch {
	case s.heldBy(HoldRouting):
		s.lift(HoldRouting)
		s.goOn()
	case s.heldBy(HoldPlan):
		s.Plan.AcceptedBy = by.by
		s.awaitPlan()
	case s.state().On(workflow.HumanAccepted) != noEdge:
		if s.livePR() {
			s.PR.Acceptance, s.Edge = s.acceptance(by.by), noEdge
			s.judge(Judgment{Commit: s.PR.Head, Verdict: string(Accept)})
		}
		if !s.fire(workflow.HumanAccepted, by) {
			s.begin()
		}
	default:
		s.PR.Acceptance = s.acceptance(by.by)
		// Whoever accepts the commit as it is has no more use for steering that reached no agent.
		s.Steering = without(s.Steering, func(st Steering) bool {
			return st.Delivered.IsZero() && s.state().On(workflow.ChangesRequested) == noEdge
		})
		s.goOn()
	}
}

func (s *step) reject(c Command, by cause) {
	s.remember(c)
	s.renewCaps()
	s.PR.Acceptance = Acceptance{}
	by.reason, by.detail = c.By+" rejected it", c.Text
	replan := s.heldBy(HoldPlan) && len(s.lastRun().Plan.Items) > 0
	if s.heldBy(HoldPlan) {
		s.Plan = Plan{}
	}
	switch {
	case replan:
		s.lift(HoldPlan)
		s.record(s.State, by)
		s.begin()
	case s.heldBy(HoldPlan, HoldRouting) || !s.fire(workflow.HumanRejected, by):
		s.halt(c.At)
		s.end(OutcomeRejected, by)
	}
}
