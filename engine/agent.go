package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"drover/engine/workflow"
)

const (
	// maxLost is how many runs in a row may vanish before a person is asked.
	maxLost = 5
	// firstBaseFor is how soon a task's first run must start to be spared a fetch.
	firstBaseFor = 2 * time.Second
)

// decide gets the verdict that picks a transition's branch. A commit is not judged twice.
func (s *step) decide(edge int) {
	s.Edge = edge
	if j, ok := s.judgment(edge); ok && j.Commit == s.PR.Head && !j.Spent && len(s.Unseen()) == 0 {
		if record, ok := s.Record(j.Run); ok {
			s.takeVerdict(record)
			return
		}
	}
	s.queue(edge)
}

// queue asks for a slot: for the state's agent, or for an edge's decision.
func (s *step) queue(edge int) {
	s.Phase, s.Edge = PhaseQueued, edge
	if limit := s.wf.Policies.MaxAgentRuns; s.Launches >= limit {
		s.escalate(cause{trigger: "max_agent_runs", reason: fmt.Sprintf("The task has used all of its %d agent runs", limit)})
		return
	}
	if s.overBudget() {
		return
	}
	policies := s.wf.Policies
	s.Demand = Demand{
		Agent: s.order(false).Agent, Fallback: s.order(true).Agent,
		MaxTasks: policies.MaxConcurrentTasks, Breaker: policies.CircuitBreaker, Budget: s.budget(),
	}
}

// order says who runs next. It names no agent for a command, or for a fallback that the role lacks.
func (s *step) order(fallback bool) Run {
	state := s.state()
	run := Run{State: s.State, Role: state.Role(), Resume: state.Resumes()}
	if s.Edge != noEdge {
		run.Decision = state.Transitions[s.Edge].Decision()
		if !s.agentDecides(s.Edge) {
			run.Role, run.Resume = run.Decision, false
		}
		if s.wf.Decisions[run.Decision].Impl.Type == workflow.ImplExec {
			return run
		}
	}
	run.Role = s.routed(run.Role)
	role := s.wf.Roles[run.Role]
	run.MayPlan = role.Planner && s.PR.Number == 0 && s.Lineage.Depth < s.wf.Policies.Plans.MaxDepth
	launch := role.Launch
	if fallback {
		launch = role.Fallback
	} else if len(launch) == 0 {
		launch = []string{s.facts.Host.DefaultAgent}
	}
	if len(launch) > 0 {
		run.Agent, run.Flags = launch[0], launch[1:]
	}
	return run
}

// routed returns the role that the first matching route puts in a role's place.
func (s *step) routed(role string) string {
	for _, r := range s.wf.Routing.Routes {
		if cmp.Or(r.Class, s.Route.Class) == s.Route.Class && cmp.Or(r.Risk, s.Route.Risk) == s.Route.Risk && r.Roles[role] != "" {
			return r.Roles[role]
		}
	}
	return role
}

func (s *step) deferred(e Deferred) {
	switch {
	case e.Epoch != s.Epoch || s.Phase != PhaseQueued:
	case e.Reason == "":
		s.lift(HoldAdmission)
	default:
		s.hold(Hold{Kind: HoldAdmission, Reason: e.Reason, Who: e.Who})
	}
}

func (s *step) granted(e Granted) {
	if e.Epoch != s.Epoch || !s.WantsSlot() {
		return
	}
	s.lift(HoldAdmission)
	for i, st := range s.Steering {
		if st.Acknowledged.IsZero() {
			s.Brief.Guidance = including(s.Brief.Guidance, st.Remark)
			s.Steering[i].Delivered = cmp.Or(st.Delivered, s.now)
		}
	}
	run := s.order(e.Outage != "")
	run.Outage = e.Outage
	run.ID = fmt.Sprintf("%d-%d-%s-%d", s.RepoID, s.Issue, strconv.FormatInt(s.Created.Unix(), 36), len(s.Runs)+1)
	run.Started, run.Briefed, run.Brief = s.now, len(s.Steering), s.Brief
	run.Resume = run.Resume || s.Brief.Question != ""
	if last := s.lastRun(); last.State == s.State && last.Decision == run.Decision {
		run.RetryOf = last.Run
	}
	if s.now.Sub(s.Created) < firstBaseFor {
		run.Base = s.FirstBase
	}
	s.FirstBase = ""
	if run.Decision == "" {
		run.Inherit = s.Unpushed
	} else {
		run.Brief = s.briefForDecision()
	}
	s.Run, s.Phase, s.Kept = &run, PhaseRunning, true
	s.Launches++
	s.setBudgetTimer(0)
	s.do(RunAgent{Run: run})
}

// briefForDecision leaves out what is only for an agent that changes the code.
func (s *step) briefForDecision() Brief {
	brief := Brief{Guidance: s.Brief.Guidance, Question: s.Brief.Question, Answer: s.Brief.Answer}
	if j, ok := s.judgment(s.Edge); ok && j.Commit != s.PR.Head {
		brief.Reviewed, brief.Verdicts = j.Commit, []string{j.Run}
	}
	return brief
}

func (t *Task) lastRun() RunRecord {
	if len(t.Runs) == 0 {
		return RunRecord{}
	}
	return t.Runs[len(t.Runs)-1]
}

func (s *step) runReported(e RunReport) {
	if s.Run == nil || s.Run.ID != e.Run {
		return
	}
	s.Run.Host, s.Run.Spent = cmp.Or(e.Host, s.Run.Host), cmp.Or(s.Run.lessWaiting(e.Spent, s.now), s.Run.Spent)
	s.markSteering(e.Delivered, e.Acknowledged)
	switch {
	case s.Run.Stopping, s.overBudget():
	case e.Unblocked:
		s.lift(HoldDialog)
		s.clearTimers(TimerBlocked)
	case e.Dialog != "":
		s.blocked(e.Dialog)
	}
}

func (s *step) blocked(dialog string) {
	if timeout := s.wf.Policies.BlockedTimeout; timeout > 0 && !s.heldBy(HoldDialog) {
		s.setTimer(TimerBlocked, s.now.Add(time.Duration(timeout)))
	}
	const reason = "The agent is waiting at a dialog"
	s.hold(Hold{Kind: HoldDialog, Reason: reason, Detail: dialog, Who: "A writer can reply with /drover answer, or the operator with drover attach"})
	s.fire(workflow.AgentBlocked, cause{reason: reason, detail: dialog, confidential: true})
}

func (s *step) markSteering(delivered, acknowledged []int) {
	for i := range s.Steering {
		st := &s.Steering[i]
		if slices.Contains(acknowledged, st.ID) {
			st.Acknowledged = cmp.Or(st.Acknowledged, s.now)
		}
		if slices.Contains(delivered, st.ID) || !st.Acknowledged.IsZero() {
			st.Delivered = cmp.Or(st.Delivered, s.now)
		}
	}
}

func (s *step) runEnded(result RunResult) {
	if s.Run == nil || s.Run.ID != result.Run {
		return
	}
	run := *s.Run
	result.Usage = run.lessWaiting(result.Usage, s.now)
	record := RunRecord{State: run.State, Role: run.Role, Agent: run.Agent, Decision: run.Decision,
		Host: run.Host, Started: run.Started, Ended: s.now, RunResult: result}
	s.Run, s.Runs, s.Usage = nil, append(s.Runs, record), s.Usage.Add(result.Usage)
	s.markSteering(nil, result.Steered)
	if run.Decision == "" && (result.Commit != "" || result.Status == RunFinished) {
		s.Unpushed = result.Commit
	}
	if run.Stopping {
		return
	}
	s.Epoch++ // what was on its way to the run must not reach the next one
	s.lift(HoldDialog, HoldTrouble)
	s.clearTimers(TimerBlocked, TimerBudget)
	switch result.Status {
	case RunFinished:
		s.finished(run, record)
	case RunAsked:
		s.Brief.Question, s.Brief.Answer = result.Summary, Remark{}
		s.hold(Hold{Kind: HoldQuestion, Reason: "The agent has a question", Detail: result.Summary, Who: "A writer can reply with /drover answer"})
		s.queue(s.Edge)
	case RunLimited, RunLoggedOut, RunLost:
		if s.keepsLosingRuns() {
			s.failed(record)
			return
		}
		s.Launches = max(0, s.Launches-1)
		s.queue(s.Edge)
	default:
		s.failed(record)
	}
}

func (s *step) keepsLosingRuns() bool {
	return len(s.Runs) >= maxLost &&
		!slices.ContainsFunc(s.Runs[len(s.Runs)-maxLost:], func(r RunRecord) bool { return r.Status != RunLost })
}

func (s *step) failed(r RunRecord) {
	s.escalate(cause{trigger: "agent.failed", detail: r.Output, confidential: true,
		reason: fmt.Sprintf("The %s run failed: %s", r.Role, cmp.Or(r.Reason, string(r.Status)))})
}

func (s *step) finished(run Run, record RunRecord) {
	var briefed []int
	for _, st := range s.Steering[:run.Briefed] {
		briefed = append(briefed, st.ID)
	}
	s.markSteering(nil, briefed)
	s.Brief.Question, s.Brief.Answer = "", Remark{}
	switch {
	case run.MayPlan && len(record.Plan.Items) > 0:
		s.propose(record.Plan)
	case run.Decision == "" && record.Commit != "":
		s.publish()
	case run.Decision == "":
		s.workDone()
	case s.PR.Number != 0 && record.Start != s.PR.Head && !s.PR.Closed:
		s.queue(s.Edge) // the verdict is on a commit that is no longer the head
	default:
		s.takeVerdict(record)
	}
}

// takeVerdict branches on a decision, and ties it to the commit that it saw.
func (s *step) takeVerdict(r RunRecord) {
	to, declared := s.state().Transitions[s.Edge].Branch[r.Verdict]
	if !declared {
		r.Reason = fmt.Sprintf("%q is not one of its verdicts", r.Verdict)
		s.failed(r)
		return
	}
	if s.PR.Number != 0 {
		if j, _ := s.judgment(s.Edge); j.Run != r.Run {
			// A decision's first verdict is the one that lets the work go on.
			passed := r.Verdict == s.wf.Decisions[r.Decision].Verdicts[0]
			s.do(ShowCheck{Name: ReviewCheck, Commit: r.Start, Run: r.Run, Passed: passed})
		}
		s.judge(Judgment{Commit: r.Start, Verdict: r.Verdict, Run: r.Run})
	}
	s.Brief.Verdicts = []string{r.Run}
	c := cause{trigger: r.Decision, result: r.Verdict, detail: r.Summary, reason: fmt.Sprintf("The decision %s was %s", r.Decision, r.Verdict)}
	if !s.branch(to, c) {
		s.stay()
	}
}
