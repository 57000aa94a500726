package engine

import (
	"cmp"
	"slices"
)

// settle does what follows from how the task now is, whichever event made it so.
func (s *step) settle() {
	s.runClock()
	s.meterRun()
	s.callPeople()
	s.showTaskCheck()
	s.tidy()
}

// callPeople alerts when the task has come to wait for a person. Whoever paused it knows.
func (s *step) callPeople() {
	if !s.Open() || s.Look != 0 || s.heldBy(HoldPaused) {
		return
	}
	if i := slices.IndexFunc(s.Holds, func(h Hold) bool { return h.Who != "" }); i >= 0 {
		s.alert(AlertWaiting, s.Holds[i].Reason+". "+s.Holds[i].Who)
	} else if s.Phase == PhaseReady {
		s.alert(AlertWaiting, "The pull request is ready. This is a dry run, so a person merges it")
	} else if s.awaitsPerson() {
		s.alert(AlertWaiting, s.Waits[0].Reason+". "+s.Waits[0].Who)
	}
}

// alert says a thing once for each state, run and head.
func (s *step) alert(kind AlertKind, text string) {
	if s.alerted(kind, text) {
		return
	}
	s.Alerted = including(s.Alerted, s.alertKey(kind, text))
	s.do(Alert{Kind: kind, State: s.State, Text: text})
}

func (s *step) alerted(kind AlertKind, text string) bool {
	return slices.Contains(s.Alerted, s.alertKey(kind, text))
}

func (s *step) alertKey(kind AlertKind, text string) string {
	if kind == AlertWaiting && len(s.Waits) > 0 && len(s.Holds) == 0 {
		text = s.Waits[0].Who // a count of approvals that goes up is no news
	}
	return string(kind) + " " + s.lastRun().Run + " " + s.PR.Head + " " + text
}

// showTaskCheck rewrites the task's check run when its head or its gist has changed.
func (s *step) showTaskCheck() {
	if s.PR.Head == "" {
		return
	}
	gist := cmp.Or(string(s.Outcome), "working")
	if s.Phase == PhaseReady {
		gist = string(PhaseReady)
	}
	if shown := s.PR.Head + " " + gist; shown != s.PR.Shown {
		s.PR.Shown = shown
		s.do(ShowCheck{Name: TaskCheck, Commit: s.PR.Head, Passed: s.Outcome.Done() || s.Phase == PhaseReady})
	}
}

// tidy frees the checkouts of a task that is done, or has long been idle. Work
// that was not pushed stays in the mirror, and the next run starts from it.
func (s *step) tidy() {
	idle := s.Kept && s.Run == nil && (!s.Open() || s.waiting() || len(s.Holds) > 0)
	_, scheduled := s.Timers[TimerRelease]
	switch {
	case idle && s.Outcome.Done():
		s.release(s.Unpushed == "")
	case !idle:
		s.clearTimers(TimerRelease)
	case !scheduled:
		s.setTimer(TimerRelease, s.now.Add(s.facts.Host.ReleaseAfter))
	}
}

func (s *step) release(forget bool) {
	s.Kept = false
	s.clearTimers(TimerRelease)
	s.do(Release{Forget: forget})
}
