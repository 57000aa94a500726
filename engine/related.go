package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// followRelated holds the task for its prerequisites, or for its plan's sub-issues.
func (s *step) followRelated(seen *Snapshot) {
	if s.heldBy(HoldChildren) {
		s.followChildren(seen.Children)
	} else if s.Status() == StatusWaiting {
		s.followBlockers(seen)
	}
}

func (s *step) followBlockers(seen *Snapshot) {
	if len(seen.Blockers) > 0 {
		s.FirstBase = "" // it starts from a base that has them
	}
	s.Blockers = without(seen.Blockers, func(r Related) bool { return r.Status == StatusDone })
	hold := Hold{Kind: HoldDependency, Reason: "It depends on " + names(s.Blockers)}
	switch stopped := withStatus(s.Blockers, StatusStopped); {
	case len(seen.Cycle) > 0:
		hold.Reason, hold.Who = "These issues depend on each other: "+strings.Join(seen.Cycle, ", "), "A writer can remove one of the links"
	case len(stopped) > 0:
		hold.Reason, hold.Who = "It depends on work that has stopped: "+names(stopped), "A writer can retry that, or remove the link"
	case len(s.Blockers) == 0:
		s.lift(HoldDependency)
		return
	}
	s.hold(hold)
}

// propose puts a plan before the writers.
func (s *step) propose(plan Plan) {
	s.Plan = plan
	s.Plan.Items, s.Plan.Proposed, s.Plan.AcceptedBy = slices.Clone(plan.Items), s.now, ""
	s.awaitPlan()
}

// awaitPlan waits for the plan to be accepted, and then for its sub-issues.
func (s *step) awaitPlan() {
	s.interrupt()
	s.Phase = PhaseWaiting
	s.lift(HoldRouting, HoldDependency)
	if s.Plan.AcceptedBy == "" {
		s.hold(Hold{Kind: HoldPlan, Reason: fmt.Sprintf("A plan of %d sub-issues is proposed", len(s.Plan.Items)), Who: acceptOrReject})
		return
	}
	s.lift(HoldPlan)
	s.hold(Hold{Kind: HoldChildren, Reason: "Its sub-issues are under way"})
	if slices.ContainsFunc(s.Plan.Items, func(item PlanItem) bool { return item.Issue == 0 }) {
		s.do(CreatePlan{HoldLabel: s.wf.Policies.Risk.HoldLabel})
	}
}

func (s *step) planCreated(e PlanCreated) {
	for i, item := range s.Plan.Items {
		s.Plan.Items[i].Issue = e.Issues[item.ID]
	}
	s.hint(AboutIssue)
}

func (s *step) followChildren(children []Related) {
	for i, item := range s.Plan.Items {
		if at := slices.IndexFunc(children, func(r Related) bool { return r.Issue == item.Issue }); at >= 0 {
			s.Plan.Items[i].Status = children[at].Status
		}
	}
	hold := Hold{Kind: HoldChildren, Reason: fmt.Sprintf("%d of its %d sub-issues are done", len(withStatus(children, StatusDone)), len(s.Plan.Items))}
	if stopped := withStatus(children, StatusStopped); len(stopped) > 0 {
		hold.Reason, hold.Who = "Sub-issues have stopped: "+names(stopped), "A writer can retry them, or close them as completed"
	}
	s.hold(hold)
	if s.planDone() {
		s.end(OutcomeSuccess, cause{trigger: "plan.done", reason: "All of its sub-issues are done"})
	}
}

func (t *Task) planDone() bool {
	return t.Plan.AcceptedBy != "" && !slices.ContainsFunc(t.Plan.Items, func(item PlanItem) bool { return item.Status != StatusDone })
}

func (s *step) packRefusal() string {
	switch in := s.facts.Intake; {
	case in.ClaimedBy != "":
		return in.ClaimedBy + " is working on this issue."
	case in.Workflow == nil || len(in.Pack.Items) == 0:
		return "The pack cannot be used.\n" + in.Problems
	}
	return ""
}

func (s *step) startPack(c Command, by cause) {
	s.approve(c.By, c.At)
	s.Unlabeled = true
	s.Plan = s.facts.Intake.Pack
	s.Plan.Items, s.Plan.Proposed = slices.Clone(s.Plan.Items), s.now
	s.start(by)
}

// Announcements returns what other tasks must hear of a task's change: its
// status, and for its sub-issues that it was stopped or goes on again.
func Announcements(before, after *Task) (news []Delivery) {
	repo := Repo{ID: after.RepoID}
	if after.Exists() && before.Status() != after.Status() {
		news = append(news, Delivery{Repo: repo, Topic: IssueTopic(after.Key), Event: Hint{About: AboutIssue}})
	}
	for _, item := range after.Plan.Items {
		if item.Issue == 0 {
			continue
		}
		var was Verb // a sub-issue that was being created has heard nothing
		if slices.ContainsFunc(before.Plan.Items, func(old PlanItem) bool { return old.Issue == item.Issue }) {
			was = before.stoppedBy()
		}
		verb := after.stoppedBy()
		if verb == was || verb == "" && !after.Open() {
			continue
		}
		order := Command{Verb: cmp.Or(verb, undoes[was]), By: fmt.Sprintf("#%d", after.Issue), At: after.Updated, Trusted: true}
		if verb == Cancel || was == Cancel {
			order.By = after.History[len(after.History)-1].By
		}
		news = append(news, Delivery{Repo: repo, Issue: item.Issue, Event: order})
	}
	return news
}

var undoes = map[Verb]Verb{Cancel: Retry, Pause: Resume}

// stoppedBy returns the command that the task's sub-issues are under, or "".
func (t *Task) stoppedBy() Verb {
	switch {
	case t.Outcome == OutcomeCancelled, t.Outcome == OutcomeClosed:
		return Cancel
	case t.heldBy(HoldPaused):
		return Pause
	}
	return ""
}

func withStatus(list []Related, status Status) []Related {
	return without(list, func(r Related) bool { return r.Status != status })
}

func names(list []Related) string {
	all := make([]string, len(list))
	for i, r := range list {
		all[i] = r.Name
	}
	return strings.Join(all, ", ")
}
