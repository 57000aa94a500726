package engine

import (
	"maps"
	"slices"
	"time"

	"drover/engine/workflow"
)

// Step applies an event to a task. It returns the next task and the effects to
// perform once that is stored, and leaves its arguments as they were. The
// workflow is nil while the task has none.
func Step(wf *workflow.Workflow, task Task, event Event, facts Facts, now time.Time) (Task, []Effect) {
	s := step{Task: task.clone(), wf: wf, facts: facts, now: now}
	s.skipTimeAway()
	s.handle(event)
	if !s.Exists() {
		return task, s.effects
	}
	s.settle()
	return s.Task, s.effects
}

// step is a task in the middle of a change.
type step struct {
	Task
	wf      *workflow.Workflow
	facts   Facts
	now     time.Time
	effects []Effect
}

func (s *step) do(e Effect) { s.effects = append(s.effects, e) }

func (s *step) handle(event Event) {
	if _, read := event.(Observed); !read {
		s.Hops = 0
	}
	switch e := event.(type) {
	case Labeled:
		s.labeled(e)
	case Command:
		s.command(e)
	case ForeignHead:
		s.foreignHead(e)
	default:
		if s.Exists() {
			s.handleNews(event)
		}
	}
}

// handleNews takes the events that mean nothing without a task.
func (s *step) handleNews(event Event) {
	switch e := event.(type) {
	case Unlabeled:
		s.unlabeled(e)
	case Hint:
		s.hint(e.About)
	case Reviewed:
		s.tieReview(e.ID, e.Commit)
		s.hint(AboutPR)
	case Redraw:
		if !e.Deleted || s.Group() != Done { // people may clear up after a task
			s.Redraws++
		}
	case Observed:
		s.observe()
	case TimerFired:
		s.timerFired(e.Timer)
	case Granted:
		s.granted(e)
	case Deferred:
		s.deferred(e)
	case Troubled:
		s.troubled(e)
	case RunReport:
		s.runReported(e)
	case RunEnded:
		s.runEnded(e.RunResult)
	case Published:
		s.published(e)
	case PushRefused:
		s.pushRefused(e)
	case Merged:
		s.merged(e.Commit, "")
	case Enqueued:
		s.enqueued(e)
	case MergeRefused:
		s.mergeRefused(e)
	case UpdateRefused:
		s.updateRefused(e)
	case RerunRefused:
		s.rerunRefused(e)
	case PlanCreated:
		s.planCreated(e)
	case Reverted:
		s.Landing.Revert = e.Number
	}
}

// Need is what must be read before an event can be stepped.
type Need struct {
	Writer   string // whose access to read, for Facts.Writer
	Intake   bool
	OwnCheck string // the branch whose rules to read, for Facts.OwnCheckRequired
}

// Needs says which facts an event takes. GitHub's state is not among them: a
// task asks for that through Look, and gets it with Observed.
func Needs(t *Task, event Event) (n Need) {
	switch e := event.(type) {
	case Labeled:
		if t.ignores(e) {
			return n
		}
		n.Intake = true
		if !e.Trusted {
			n.Writer = e.By
		}
	case Command:
		if e.Bare && !t.Exists() {
			return n
		}
		n.Intake = Refusal(*t, e) == "" && (e.Verb == Pack || e.Verb == Retry && t.Workflow == "")
		if !e.Trusted {
			n.Writer = e.By
		}
	case ForeignHead:
		if e.Group || !t.Exists() || t.PR.Closed { // one that was reopened is a person's
			n.OwnCheck = e.Base
		}
	}
	return n
}

// foreignHead keeps a required check from blocking commits that are not a task's.
func (s *step) foreignHead(e ForeignHead) {
	if s.facts.OwnCheckRequired {
		s.do(ShowCheck{Name: TaskCheck, Commit: e.Commit, Foreign: true})
	}
	if e.Group {
		return
	}
	s.do(CheckWorkflow{Number: e.Number, Commit: e.Commit})
	if s.Exists() {
		s.hint(AboutPR)
	}
}

func (s *step) troubled(e Troubled) {
	problem := "Drover is having trouble " + e.Doing
	if e.Final {
		problem = "Drover failed at " + e.Doing
	}
	switch {
	case e.Aside:
		s.note(problem + ": " + e.Err)
	case e.Err == "":
		s.lift(HoldTrouble)
	case !s.Open():
		s.Look = 0 // nothing depends on the read any more
	case e.Epoch != s.Epoch:
	case !e.Final:
		s.hold(Hold{Kind: HoldTrouble, Reason: problem + ", and keeps trying", Detail: e.Err})
	case s.Phase == PhaseMerging:
		s.mergeRefused(MergeRefused{Epoch: e.Epoch, Reason: e.Err})
	default:
		s.escalate(cause{trigger: "error", reason: problem, detail: e.Err})
	}
}

// hold places a hold, or rewords the one of its kind.
func (s *step) hold(h Hold) {
	if i := slices.IndexFunc(s.Holds, func(old Hold) bool { return old.Kind == h.Kind }); i >= 0 {
		s.Holds[i] = h
		return
	}
	s.Holds = append(s.Holds, h)
}

func (s *step) lift(kinds ...HoldKind) {
	s.Holds = without(s.Holds, func(h Hold) bool { return slices.Contains(kinds, h.Kind) })
}

func (s *step) note(text string) { s.Notes = including(s.Notes, text) }

// clone copies what a step changes in place.
func (t Task) clone() Task {
	t.Holds, t.Steering = slices.Clone(t.Holds), slices.Clone(t.Steering)
	t.Timers, t.Entries = maps.Clone(t.Timers), maps.Clone(t.Entries)
	t.PR.Judgments, t.Plan.Items = slices.Clone(t.PR.Judgments), slices.Clone(t.Plan.Items)
	t.PR.ReviewHeads, t.PR.CI.Reruns = maps.Clone(t.PR.ReviewHeads), maps.Clone(t.PR.CI.Reruns)
	t.PR.CI.Inherited = maps.Clone(t.PR.CI.Inherited)
	t.Runs, t.History = slices.Clip(t.Runs), slices.Clip(t.History)
	if t.Run != nil {
		t.Run = new(*t.Run)
	}
	return t
}

// including returns the list with the item, without writing to the list.
func including[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(slices.Clip(list), item)
}

// without returns the items that do not match, as a new list or nil.
func without[T any](list []T, match func(T) bool) (rest []T) {
	for _, item := range list {
		if !match(item) {
			rest = append(rest, item)
		}
	}
	return rest
}

// put sets a key in a map that may be nil.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
