package engine

import (
	"cmp"
	"fmt"
	"time"

	"drover/engine/workflow"
)

const (
	// agentTimeout bounds a state that runs something and declares no timeout.
	agentTimeout = 2 * time.Hour
	// maxRechecks ends the backoff after about an hour. Hints and timeouts still read.
	maxRechecks = 14
	// updateRechecks is how many, about a minute's worth, show that GitHub has dropped an update of the branch.
	updateRechecks = 8
	// maxTimeouts ends a cycle whose timeouts lead back into it, and so never would.
	maxTimeouts = 100
)

func (s *step) setTimer(name Timer, at time.Time) { put(&s.Timers, name, at) }

// setSooner sets a timer unless it is due earlier already.
func (s *step) setSooner(name Timer, at time.Time) {
	if due, set := s.Timers[name]; !set || at.Before(due) {
		s.setTimer(name, at)
	}
}

func (s *step) clearTimers(names ...Timer) {
	for _, name := range names {
		delete(s.Timers, name)
	}
	if len(s.Timers) == 0 {
		s.Timers = nil
	}
}

// recheck reads again later, for a change that no webhook announces.
func (s *step) recheck(timer Timer) {
	if s.Rechecks < maxRechecks {
		s.setSooner(timer, s.now.Add(250*time.Millisecond<<s.Rechecks))
	}
}

// skipTimeAway pushes deadlines back by the time that Drover was down or asleep.
func (s *step) skipTimeAway() {
	away := s.facts.Host.Away - s.Clock.Away
	s.Clock.Away = s.facts.Host.Away
	for _, name := range []Timer{TimerTimeout, TimerBlocked, TimerBudget} {
		if due, set := s.Timers[name]; set {
			s.Timers[name] = due.Add(away)
		}
	}
}

// timeLimit is how long the task may stay in its state, or zero.
func (s *step) timeLimit() time.Duration {
	state := s.state()
	timeout, _ := state.Timeout()
	for _, t := range state.Transitions {
		if t.Decision() != "" {
			return cmp.Or(timeout, agentTimeout)
		}
	}
	if state.Role() != "" {
		return cmp.Or(timeout, agentTimeout)
	}
	return timeout
}

func (s *step) windClock() {
	s.clearTimers(TimerTimeout)
	s.Clock.Left, s.Clock.Due = s.timeLimit(), false
}

// clockRuns reports whether time counts against the state's timeout.
func (s *step) clockRuns() bool {
	active := s.Phase == PhaseRunning || s.Phase == PhaseWaiting || s.Phase == PhaseMerging
	return active && len(s.Holds) == 0 && !s.awaitsPerson() && !s.WantsTurn()
}

// runClock starts or stops the clock, as the task now demands.
func (s *step) runClock() {
	if s.Clock.Lap && !s.stopped() {
		s.Clock.Lap = false
		s.setTimer(TimerLap, s.now)
	}
	due, running := s.Timers[TimerTimeout]
	switch runs := s.clockRuns(); {
	case runs && !running && s.Clock.Left > 0:
		s.setTimer(TimerTimeout, s.now.Add(s.Clock.Left))
		s.Clock.Left = 0
	case !runs && running:
		s.Clock.Left = max(due.Sub(s.now), time.Second)
		s.clearTimers(TimerTimeout)
	case !runs && s.Clock.Due && s.Look == 0:
		s.Clock.Left, s.Clock.Due = time.Second, false
	}
}

func (s *step) timerFired(name Timer) {
	if due, set := s.Timers[name]; !set || due.After(s.now) {
		return
	}
	s.clearTimers(name)
	switch name {
	case TimerTimeout:
		s.Clock.Due = true
		s.look(s.deepest())
	case TimerBlocked:
		if !s.heldBy(HoldPaused) {
			s.timeOut("blocked_timeout")
		}
	case TimerRecheck:
		s.Rechecks++
		if s.Rechecks >= updateRechecks {
			s.Landing.Updating = ""
		}
		if s.Rechecks == maxRechecks && s.timeLimit() == 0 {
			s.Clock.Due = s.clockRuns() // nothing else would end the wait
		}
		s.look(s.deepest())
	case TimerGlance:
		s.Rechecks++
		s.look(Glance)
	case TimerLap:
		s.lap()
	case TimerBudget:
		s.budgetSpent("time")
	case TimerRelease:
		s.release(false)
	case TimerWatch:
	}
}

// timeOut takes the state's timeout transition. One that only alerts buys the
// same time once more.
func (s *step) timeOut(trigger string) {
	c := cause{trigger: trigger, reason: "The state " + s.State + " timed out"}
	if limit := s.timeLimit(); limit > 0 {
		c.reason += " after " + workflow.Duration(limit).String()
	}
	if dialog, blocked := s.Held(HoldDialog); blocked {
		c.reason, c.detail, c.confidential = "Nobody answered the agent's dialog in time", dialog.Detail, true
	} else if len(s.Waits) > 0 {
		c.reason += ". " + reasons(s.Waits)
	}
	_, edge := s.state().Timeout()
	if s.Timeouts++; s.Timeouts >= maxTimeouts {
		c.reason = fmt.Sprintf("The workflow has timed out %d times without ending. %s", s.Timeouts, c.reason)
	}
	if edge == noEdge || edge == s.Edge || s.Timeouts >= maxTimeouts {
		s.escalate(c)
		return
	}
	t := s.state().Transitions[edge]
	s.windClock()
	switch {
	case t.To == s.State:
		s.move(t.To, c)
	case t.Action.Alert != "" && s.alerted(AlertNamed, t.Action.Alert):
		s.escalate(c)
	default:
		s.follow(edge, c)
	}
}
