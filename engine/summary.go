package engine

import (
	"slices"
	"time"
)

// Group sorts tasks by what a person wants to see first.
type Group int

// The groups, most pressing first.
const (
	NeedsPerson Group = iota
	Running
	Waiting
	Done
)

// Group says where the task belongs in a list.
func (t *Task) Group() Group {
	switch {
	case t.Outcome == OutcomeNeedsHuman:
		return NeedsPerson
	case t.Phase == PhaseEnded:
		return Done
	case t.Phase == PhaseReady, t.awaitsPerson(),
		slices.ContainsFunc(t.Holds, func(h Hold) bool { return h.Who != "" }):
		return NeedsPerson
	case len(t.Holds) > 0, t.Phase == PhaseQueued, t.Phase == PhaseWaiting:
		return Waiting
	}
	return Running
}

// Status is what the task means to the tasks that wait for it.
func (t *Task) Status() Status {
	switch {
	case t.Outcome.Done():
		return StatusDone
	case t.Phase == PhaseEnded:
		return StatusStopped
	case t.Run == nil && len(t.Runs) == 0:
		return StatusWaiting
	}
	return StatusWorking
}

// awaitsPerson reports whether all that the task waits for is up to people.
func (t *Task) awaitsPerson() bool {
	return len(t.Waits) > 0 && !slices.ContainsFunc(t.Waits, func(w Wait) bool { return w.Who == "" })
}

// Held returns the task's hold of a kind.
func (t *Task) Held(kind HoldKind) (Hold, bool) {
	for _, h := range t.Holds {
		if h.Kind == kind {
			return h, true
		}
	}
	return Hold{}, false
}

// heldBy reports whether the task has a hold of one of the kinds.
func (t *Task) heldBy(kinds ...HoldKind) bool {
	return slices.ContainsFunc(t.Holds, func(h Hold) bool { return slices.Contains(kinds, h.Kind) })
}

// stopped reports whether a hold keeps the task from moving. Admission's and
// trouble's holds only explain a delay.
func (t *Task) stopped() bool {
	return t.heldBy(HoldPaused, HoldQuestion, HoldDependency, HoldPlan, HoldChildren, HoldRouting, HoldLabel)
}

// WantsSlot reports whether the task would start a run if it were granted one.
func (t *Task) WantsSlot() bool {
	return t.Phase == PhaseQueued && t.Run == nil && t.Look == 0 && !t.stopped()
}

// WantsTurn reports whether only the order of merges holds the task.
func (t *Task) WantsTurn() bool { return !t.Landing.InLine.IsZero() && !t.Landing.Turn }

// Owes returns the read that the task waits for now, or zero.
func (t *Task) Owes() Depth {
	if t.Acting {
		return 0
	}
	return t.Look
}

// Unseen returns the steering that is neither acknowledged nor in the live run's brief.
func (t *Task) Unseen() []Steering {
	return slices.DeleteFunc(slices.Clone(t.Steering), func(s Steering) bool {
		return !s.Acknowledged.IsZero() || t.Run != nil && s.ID <= t.Run.Briefed
	})
}

// HasSlot reports whether the task has a live agent that is not waiting for a person.
func (t *Task) HasSlot() bool { return t.Run != nil && !t.heldBy(HoldDialog, HoldPaused) }

// Contends reports whether admission has to know about the task.
func (t *Task) Contends() bool {
	return t.WantsSlot() || t.HasSlot() || t.Landing.Turn || !t.Landing.InLine.IsZero()
}

// NextTimer returns the timer that is due first, or a zero time.
func (t *Task) NextTimer() (name Timer, at time.Time) {
	for n, due := range t.Timers {
		if at.IsZero() || due.Before(at) || due.Equal(at) && n < name {
			name, at = n, due
		}
	}
	return name, at
}

// Record returns a past run.
func (t *Task) Record(run string) (RunRecord, bool) {
	i := slices.IndexFunc(t.Runs, func(r RunRecord) bool { return r.Run == run })
	if i < 0 {
		return RunRecord{}, false
	}
	return t.Runs[i], true
}

// Topics returns what the task listens to. Unpushed is among them so that a
// commit is known before it is pushed.
func (t *Task) Topics() []Topic {
	var topics []Topic
	commits := func(shas ...string) {
		for _, sha := range shas {
			if topic := CommitTopic(t.RepoID, sha); sha != "" && !slices.Contains(topics, topic) {
				topics = append(topics, topic)
			}
		}
	}
	if t.PR.Number != 0 {
		topics = append(topics, ThreadTopic(t.RepoID, t.PR.Number))
	}
	if t.watchesMerge() {
		commits(t.Landing.Commit)
	}
	if t.Open() || t.watchesMerge() {
		topics = append(topics, RepoTopic(t.RepoID))
	}
	if !t.Open() {
		if t.Outcome == OutcomeNeedsHuman { // for the Retry button
			commits(t.PR.Head)
		}
		return topics
	}
	commits(t.PR.Head, t.Unpushed, t.PR.CI.BaseHead)
	if t.PR.Number != 0 {
		topics = append(topics, BranchTopic(t.RepoID, t.Base))
	}
	for _, blocker := range t.Blockers {
		topics = append(topics, IssueTopic(blocker.Key))
	}
	for _, item := range t.Plan.Items {
		if item.Issue != 0 {
			topics = append(topics, IssueTopic(Key{t.RepoID, item.Issue}))
		}
	}
	return topics
}

// watchesMerge reports whether Drover's merge could still turn the base red.
func (t *Task) watchesMerge() bool {
	_, watching := t.Timers[TimerWatch]
	return watching
}
