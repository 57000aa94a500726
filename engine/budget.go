package engine

import (
	"cmp"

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
