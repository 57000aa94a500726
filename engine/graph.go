package engine

import (
	"cmp"
	"fmt"

	"drover/engine/workflow"
)

const (
	// noEdge is Task.Edge while no transition is being evaluated.
	noEdge = -1
	// spareHops is how many more moves than it has states a graph may make in a
	// row, before it is taken to be spinning.
	spareHops  = 20
	maxHistory = 500
)

// cause is why a task moves: for its history, and for its last words if it ends.
type cause struct {
	trigger, result, by string
	reason, detail      string
	confidential        bool
}

func (s *step) state() workflow.State { return s.wf.States[s.State] }

// fire takes the state's transition for an event, and reports whether that
// gave the task something else to do.
func (s *step) fire(event workflow.Event, c cause) bool {
	edge := s.state().On(event)
	c.trigger = string(event)
	return edge != noEdge && s.follow(edge, c)
}

// follow takes a transition whose trigger has happened. It reports false if the
// task is left as it was.
func (s *step) follow(edge int, c cause) bool {
	switch t := s.state().Transitions[edge]; {
	case t.Action.Alert != "":
		s.alert(AlertNamed, t.Action.Alert)
		return false
	case t.Decision() != "":
		s.interrupt()
		s.decide(edge)
		return true
	case len(t.Gates()) > 0:
		s.interrupt()
		s.await(edge)
		return true
	default:
		return s.branch(t.To, c)
	}
}

// branch moves to a state, or stays if the task is there. It reports false if
// the task is left as it was.
func (s *step) branch(to string, c cause) bool {
	if to != s.State {
		s.move(to, c)
		return true
	}
	if s.state().Role() == "" || s.Run != nil && !s.Run.Stopping {
		return false
	}
	// The agent has ended, so staying means running it again, on the same clock.
	s.record(to, c)
	s.interrupt()
	if s.countEntry(c) {
		s.begin()
	}
	return true
}

// move enters a state and starts what it is for.
func (s *step) move(to string, c cause) {
	s.arrive(to, c)
	state := s.state()
	switch {
	case !s.countEntry(c):
	case state.Terminal != "":
		s.finish(state, c)
	case state.Merges():
		s.escalate(cause{trigger: "error", reason: "The workflow reached a merge without passing its gates"})
	default:
		if state.Alert {
			s.alert(AlertNamed, to)
		}
		if !s.fire(workflow.Scheduled, c) {
			s.begin()
		}
	}
}

// arrive puts the task in a state with a fresh clock, and starts nothing.
func (s *step) arrive(to string, c cause) {
	s.record(to, c)
	s.interrupt()
	s.State, s.Phase, s.Alerted, s.PR.PushedOver = to, PhaseWaiting, nil, ""
	if state := s.state(); state.Terminal == "" && !state.Merges() {
		s.Previous = to
	}
	// These outlast an interrupt, or an edge that fires on each read would reset them for ever.
	s.Rechecks, s.Clock.Lap = 0, false
	s.clearTimers(TimerLap)
	s.windClock()
}

func (s *step) record(to string, c cause) {
	s.Hops++
	s.History = append(s.History, Move{At: s.now, From: s.State, To: to, Trigger: c.trigger, Result: c.result, By: c.by})
	s.History = s.History[max(0, len(s.History)-maxHistory):]
}

// countEntry charges the state's cap, and reports whether the task may stay.
func (s *step) countEntry(c cause) bool {
	if s.Hops > len(s.wf.States)+spareHops {
		s.escalate(cause{trigger: "error", reason: "The workflow goes round in a circle without waiting for anything"})
		return false
	}
	limit, capped := s.wf.Policies.RetryCaps[s.State]
	if !capped {
		return true
	}
	if s.Entries[s.State] < limit {
		put(&s.Entries, s.State, s.Entries[s.State]+1)
		return true
	}
	spent := cause{trigger: string(workflow.RetryExhausted), detail: c.detail, confidential: c.confidential,
		reason: fmt.Sprintf("The state %s has used all of its %d rounds", s.State, limit)}
	if !s.fire(workflow.RetryExhausted, spent) {
		s.escalate(spent)
	}
	return false
}

// begin starts what the state is for.
func (s *step) begin() {
	state := s.state()
	main := state.Main()
	switch {
	case state.Role() != "" && !s.agentDecides(main):
		s.queue(noEdge)
	case main != noEdge && s.standing(main):
		s.follow(main, cause{})
	default:
		s.await(noEdge)
	}
}

// standing reports whether a transition has an evaluation that needs no trigger.
func (s *step) standing(edge int) bool {
	t := s.state().Transitions[edge]
	return t.Action.Alert == "" && (t.Decision() != "" || len(t.Gates()) > 0)
}

// agentDecides reports whether the state's own agent picks a transition's branch.
func (s *step) agentDecides(edge int) bool {
	state := s.state()
	if edge == noEdge || edge != state.Main() || state.Role() == "" || !s.standing(edge) {
		return false
	}
	return s.wf.Decisions[state.Transitions[edge].Decision()].Impl.Type == workflow.ImplLLM
}

// interrupt abandons what the task is doing: its effects go stale and its agent is stopped.
func (s *step) interrupt() {
	s.Epoch++
	if s.Run != nil && !s.Run.Stopping {
		s.Run.Stopping = true
		s.do(StopAgent{Run: *s.Run})
	}
	s.leaveMerge()
	s.lift(HoldQuestion, HoldDialog, HoldAdmission, HoldTrouble)
	s.clearTimers(TimerBlocked, TimerRecheck, TimerGlance, TimerBudget)
	s.Edge, s.Acting, s.Asks, s.Waits, s.Demand = noEdge, false, false, nil, Demand{}
}

// finish ends the task in a terminal state.
func (s *step) finish(state workflow.State, c cause) {
	outcome := Outcome(state.Terminal)
	if outcome == OutcomeSuccess && s.Landing.Commit != "" {
		outcome = OutcomeMerged
	}
	c.reason = cmp.Or(c.reason, "The workflow ended in "+s.State)
	s.conclude(outcome, c)
	if state.Alert {
		s.alert(AlertEscalated, s.Reason)
	}
}

// escalate ends the task where it is, for a person to look at.
func (s *step) escalate(c cause) { s.end(OutcomeNeedsHuman, c) }

// end ends the task outside the graph.
func (s *step) end(outcome Outcome, c cause) {
	s.record(string(outcome), c)
	s.interrupt()
	s.conclude(outcome, c)
}

func (s *step) conclude(outcome Outcome, c cause) {
	s.Phase, s.Outcome = PhaseEnded, outcome
	s.Reason, s.Detail, s.Confidential = c.reason, c.detail, c.confidential
	s.Holds, s.Closing, s.Clock = nil, false, Clock{Away: s.Clock.Away}
	s.clearTimers(TimerTimeout, TimerLap)
	if outcome == OutcomeNeedsHuman {
		s.alert(AlertEscalated, s.Reason)
	}
	if s.Landing.Commit != "" || s.planDone() {
		s.do(Conclude{})
	}
}
