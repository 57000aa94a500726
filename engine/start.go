package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ignores reports whether a label can be passed over without reading anything:
// it is another label, or one that the task has already taken.
func (t *Task) ignores(e Labeled) bool {
	if !t.Exists() {
		return false
	}
	fresh := e.At.After(t.Approval.At) || t.Unlabeled && !e.Late
	return t.Outcome == OutcomeMerged || !fresh || t.predatesHalt(e.At) || t.Open() && !isLabel(e.Label, t.Label)
}

// predatesHalt allows for GitHub's times being whole seconds.
func (t *Task) predatesHalt(at time.Time) bool { return at.Before(t.Halted.Truncate(time.Second)) }

// halt records that a person wanted the task stopped. Deliveries come in any order, so the latest time stands.
func (s *step) halt(at time.Time) {
	if at.After(s.Halted) {
		s.Halted = at
	}
}

func isLabel(applied, wanted string) bool { return applied == "" || strings.EqualFold(applied, wanted) }

func hasLabel(labels []string, name string) bool {
	return slices.ContainsFunc(labels, func(label string) bool { return strings.EqualFold(label, name) })
}

func (s *step) labeled(e Labeled) {
	in := s.facts.Intake
	if s.Open() {
		s.otherLabel(e.Label)
	}
	if s.ignores(e) || !e.Trusted && !s.facts.Writer || !isLabel(e.Label, in.Label) || in.ClaimedBy != "" {
		return
	}
	if in.Unproven && s.Exists() {
		return // the text that was approved earlier stands
	}
	s.Unlabeled = false
	s.approve(e.By, e.At)
	if s.Open() {
		return
	}
	if e.Lineage.Parent != 0 {
		s.Lineage = e.Lineage
	}
	s.start(cause{trigger: "labeled", by: e.By})
}

// otherLabel heeds the labels that mean something to a task under way.
func (s *step) otherLabel(label string) {
	policies := s.wf.Policies
	s.Route.Priority = max(s.Route.Priority, policies.Priority(label)) // during a read, a slot would pass it by
	if strings.EqualFold(label, policies.Risk.HoldLabel) && s.livePR() {
		s.hint(AboutIssue)
	}
}

// approve takes the text that the intake read as what a writer asked for.
func (s *step) approve(by string, at time.Time) {
	in := s.facts.Intake
	s.Label, s.Approval = in.Label, in.Approval
	s.Approval.By, s.Approval.At = by, at
	if in.Unproven {
		s.Approval.Body = ""
	}
}

// start begins a task, or takes a stopped one up again where it stopped.
func (s *step) start(c cause) {
	if !s.Exists() {
		s.Created = s.now
	}
	s.Outcome, s.Reason, s.Detail, s.Confidential = "", "", "", false
	if s.Workflow == "" && !s.adoptWorkflow(c) {
		return
	}
	s.renewCaps()
	s.Forgiven, s.Notes = s.Usage, nil
	s.Landing = Landing{Commit: s.Landing.Commit, By: s.Landing.By, Receipt: s.Landing.Receipt}
	if s.Unlabeled {
		s.do(RestoreLabel{})
	}
	s.look(Glance)
	if s.PR.Closed && s.Landing.Commit == "" {
		s.abandonPR()
	}
	state := cmp.Or(s.Previous, s.wf.EntryState)
	s.reopenVerdicts(state)
	last := s.lastRun()
	switch {
	case len(s.Plan.Items) > 0:
		s.arrive(state, c)
		s.awaitPlan()
	case last.State == state && last.Status == RunFinished && last.Commit != "" && last.Commit == s.Unpushed:
		s.arrive(state, c)
		s.publish()
	default:
		s.move(state, c)
	}
}

// adoptWorkflow gives the task the graph that it keeps, or ends it and says why not.
func (s *step) adoptWorkflow(c cause) bool {
	in := s.facts.Intake
	switch {
	case s.Approval.Body == "":
		c.reason = "The issue may have been edited since it was labelled. Read it, then remove the label and apply it again"
	case in.Workflow == nil:
		c.reason, c.detail = "The repository's workflow cannot run here, so nothing was started", in.Problems
	default:
		s.wf, s.Workflow, s.Route = in.Workflow, in.Digest, in.Route
		s.Branch, s.FirstBase = s.branchName(), in.Commit
		if s.Route.NeedsPerson {
			s.hold(Hold{Kind: HoldRouting, Reason: "Routing asks for a person's go-ahead", Who: acceptOrReject})
		}
		return true
	}
	s.escalate(c)
	return false
}

func (s *step) branchName() string {
	return fmt.Sprintf("%sissue-%d", s.wf.Policies.BranchPrefix, s.Issue)
}

// changeBranch moves the task to a branch that it has not used.
func (s *step) changeBranch() { s.Branch = fmt.Sprintf("%s-%d", s.branchName(), s.Epoch+1) }

// abandonPR starts the work over, since a pull request that a person closed is never reopened.
func (s *step) abandonPR() {
	s.PR, s.Previous, s.Unpushed = PR{FirstRun: len(s.Runs)}, "", ""
	s.Brief = Brief{Guidance: s.Brief.Guidance}
	s.changeBranch()
}

func (s *step) renewCaps() { s.Entries, s.Launches, s.Timeouts = nil, 0, 0 }

func (s *step) unlabeled(e Unlabeled) {
	switch {
	case e.Label != "" && !strings.EqualFold(e.Label, s.Label):
		s.hint(AboutIssue) // it may be the hold label
	case e.At.Before(s.Approval.At.Truncate(time.Second)):
		s.hint(AboutIssue) // a later label overtook it
	case e.Label != "":
		s.halt(e.At)
		s.labelRemoved(e.By)
	case s.Landing.Commit != "":
	case s.Open() && s.PR.Number != 0:
		s.halt(e.At)
		s.Closing = true
		s.interrupt()
		s.Phase = PhaseWaiting
		s.look(Glance)
	default:
		s.halt(e.At)
		s.issueClosed(e.By)
		s.hint(AboutPR)
	}
}

func (s *step) labelRemoved(by string) {
	s.Unlabeled = true
	if s.Open() {
		s.end(OutcomeCancelled, cause{trigger: "unlabeled", by: by, reason: "The label was removed"})
	}
}

func (s *step) issueClosed(by string) {
	s.close(cause{trigger: "issue.closed", by: by, reason: "The issue was closed"})
}

// close ends a task that was still somebody's concern.
func (s *step) close(c cause) {
	if s.Open() || s.Outcome == OutcomeNeedsHuman {
		s.end(OutcomeClosed, c)
	}
}
