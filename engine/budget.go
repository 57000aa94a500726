package engine

import (
	"cmp"
	"time"

	"drover/engine/workflow"
)

// budget is the tighter of the host's and the workflow's, part by part.
func (s *step) budget() workflow.Budget {
	host, own := s.facts.Host.Budget, s.wf.Policies.Budget
	return workflow.Budget{Tokens: tighter(host.Tokens, own.Tokens), Cost: tighter(host.Cost, own.Cost), Time: tighter(host.Time, own.Time)}
}

// tighter returns the lower of two limits, where zero is none.
func tighter[T cmp.Ordered](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// spent is what counts against the budget now, the live run included.
func (s *step) spent() Usage {
	used := s.Usage
	if s.Run != nil {
		used = used.Add(s.Run.Spent)
	}
	return Usage{Tokens: used.Tokens - s.Forgiven.Tokens, Cost: used.Cost - s.Forgiven.Cost, Time: used.Time - s.Forgiven.Time}
}

// setBudgetTimer has the live run stopped once the task's time is used up.
func (s *step) setBudgetTimer(worked time.Duration) {
	if limit := time.Duration(s.budget().Time); limit > 0 {
		s.setTimer(TimerBudget, s.now.Add(limit-(s.Usage.Time-s.Forgiven.Time)-worked))
	}
}

// meterRun stops the live run's time while it is paused or at a dialog.
func (s *step) meterRun() {
	r := s.Run
	if r == nil || r.Stopping {
		return
	}
	switch waits := !s.HasSlot(); {
	case waits && r.WaitsSince.IsZero():
		r.WaitsSince = s.now
		s.clearTimers(TimerBudget)
	case !waits && !r.WaitsSince.IsZero():
		r.Waited, r.WaitsSince = r.Waited+s.now.Sub(r.WaitsSince), time.Time{}
		s.setBudgetTimer(r.SpentBy(s.now).Time)
	}
}

// lessWaiting takes what the run waited for people out of a measure of its time.
func (r *Run) lessWaiting(u Usage, now time.Time) Usage {
	waited := r.Waited
	if !r.WaitsSince.IsZero() {
		waited += now.Sub(r.WaitsSince)
	}
	u.Time = max(0, u.Time-waited)
	return u
}

// SpentBy is what the run has spent by now. The time is the clock's, since its host reports only now and then.
func (r *Run) SpentBy(now time.Time) Usage {
	spent := r.Spent
	spent.Time = now.Sub(r.Started)
	return r.lessWaiting(spent, now)
}

// overBudget ends the task if it has nothing left to spend.
func (s *step) overBudget() bool {
	part := s.spent().Exceeds(s.budget())
	if part != "" {
		s.budgetSpent(part)
	}
	return part != ""
}

func (s *step) budgetSpent(part string) {
	s.escalate(cause{trigger: "budget", reason: "The task has used up its " + part + " budget"})
}
