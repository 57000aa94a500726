package engine

import (
	"cmp"

	"drover/engine/workflow"
)

// publish starts to push the last run's commit. GitHub is read first, so that
// nothing is pushed for an issue or a pull request that people have closed.
func (s *step) publish() {
	if s.Landing.Commit != "" {
		s.escalate(cause{trigger: "error", reason: "The agent changed files after the merge. That work is kept, but was not pushed"})
		return
	}
	s.Phase = PhasePublishing
	s.look(Glance)
}

// push follows the read that publish asked for.
func (s *step) push() {
	if last := s.lastRun(); s.PR.Number == 0 || last.Start == s.PR.Head {
		s.Acting = true
		s.do(Publish{Run: last.Run})
		return
	}
	s.queue(noEdge) // someone pushed meanwhile, so the work is carried over onto their commit
}

func (s *step) pushRefused(e PushRefused) {
	if e.Epoch != s.Epoch || s.Phase != PhasePublishing {
		return
	}
	s.interrupt()
	s.look(Glance)
	if s.PR.Number == 0 {
		s.changeBranch() // the name is taken by somebody's branch
		return
	}
	s.queue(noEdge)
}

// published records the pull request even if the task has moved on, since it exists.
func (s *step) published(e Published) {
	record, known := s.Record(e.Run)
	if !known || s.PR.Closed {
		return
	}
	s.PR.Number, s.PR.URL, s.PR.Title = e.Number, e.URL, e.Title
	s.newHead(e.Head)
	s.PR.Revised, s.PR.PushedOver = true, ""
	if s.Unpushed == record.Commit {
		s.Unpushed = ""
	}
	if proof := record.Proof; len(proof.Commands)+len(proof.Criteria)+len(proof.Limitations) > 0 {
		s.do(ShowCheck{Name: VerifyCheck, Commit: e.Head, Run: e.Run, Passed: len(proof.Commands) > 0})
	}
	switch {
	case s.Phase != PhasePublishing || e.Run != s.lastRun().Run:
		s.hint(AboutPR)
	default:
		s.Acting = false
		s.lift(HoldTrouble)
		s.workDone()
	}
}

// newHead forgets what held only for the commit before.
func (s *step) newHead(head string) {
	if head == s.PR.Head {
		return
	}
	s.PR.Prior, s.PR.Head, s.PR.Since = s.PR.Head, head, s.now
	s.PR.CI, s.Rechecks = CI{}, 0
	s.Landing.Updating, s.Landing.Refusals, s.Landing.Refusal, s.Landing.Barred = "", 0, "", false
}

// workDone goes on after a run whose changes, if it made any, are on the branch.
func (s *step) workDone() {
	record := s.lastRun()
	if len(s.Brief.Feedback) > 0 {
		s.do(AnswerFeedback{Run: record.Run, Feedback: s.Brief.Feedback})
	}
	for _, f := range s.Brief.Feedback {
		s.PR.Handled = including(s.PR.Handled, f.ID)
	}
	s.Brief = Brief{}
	c := cause{trigger: string(workflow.AgentDone)}
	if s.PR.Number == 0 {
		s.Brief.Verdicts = []string{record.Run} // what it wrote is all that it leaves
		c.reason, c.detail = "The agent found that no change is needed", record.Summary
	}
	switch main := s.state().Main(); {
	case len(s.Unseen()) > 0:
		s.queue(noEdge) // steering came as the run finished
	case s.PR.Number == 0 && s.fire(workflow.AgentNoChange, c):
	case main != noEdge && s.follow(main, c):
	default:
		s.await(noEdge)
	}
}

// noPRCause explains a gate that failed for want of a pull request.
func (s *step) noPRCause() cause {
	return cause{reason: "There is no pull request, since nothing was changed", detail: cmp.Or(s.lastRun().Summary, s.lastRun().Reason)}
}
