package engine

// Effect is something to do in the world once the step that asked for it is
// stored. Each is safe to repeat. Effects are stored as JSON under their type's name.
type Effect interface{ Traits() Traits }

// Traits tell the runner how to treat an effect.
type Traits struct {
	// Doing completes the sentence "Drover is having trouble ...".
	Doing string
	Lane  Lane
	// Lasting effects run even when their epoch has passed.
	Lasting bool
	// Once effects are neither retried nor replayed after a restart.
	Once bool
}

// Lane orders effects: one task's effects run in turn within a lane, and lanes
// run side by side.
type Lane int

// The lanes.
const (
	LaneAgent Lane = iota // the life of runs and checkouts
	LaneTalk              // to a running agent
	LaneRepo              // changes to the repository
	LaneCheck             // Drover's check runs
	LaneReply             // to people; a failure here holds nothing up
)

// Effects returns one of each effect, for codecs.
func Effects() []Effect {
	return []Effect{
		RunAgent{}, StopAgent{}, Release{}, SteerAgent{}, AnswerAgent{}, PauseAgent{},
		Publish{}, Merge{}, Dequeue{}, UpdateBranch{}, Rerun{}, CreatePlan{}, OpenRevert{}, Conclude{},
		ShowCheck{}, CheckWorkflow{}, React{}, Reply{}, AnswerFeedback{}, Alert{}, RestoreLabel{},
	}
}

// RunAgent launches a run, or adopts it, and watches it until RunEnded.
type RunAgent struct{ Run Run }

// StopAgent ends a run and keeps its work. It always yields RunEnded, also for
// a run that never started or has already ended.
type StopAgent struct{ Run Run }

// Release frees a task's checkouts, panes and services. With Forget, its pins
// in the mirror go too.
type Release struct{ Forget bool }

// SteerAgent hands steering to a run.
type SteerAgent struct {
	Run      string
	Steering Steering
}

// AnswerAgent answers the dialog that blocks a run, if it is still on the screen.
type AnswerAgent struct{ Run, Dialog, Text string }

// PauseAgent stops or restarts the reminders and the watchdog of a run, so
// that a person can use its pane.
type PauseAgent struct {
	Run    string
	Paused bool
}

// Publish pushes a finished run's commit and opens or adopts the pull request.
// It yields Published or PushRefused.
type Publish struct{ Run string }

// Merge merges exactly Commit. It yields Merged, Enqueued or MergeRefused.
type Merge struct {
	Commit string
	Method string
	Queue  bool
}

// Dequeue takes the pull request out of the merge queue, if it is there.
type Dequeue struct{}

// UpdateBranch has GitHub merge the base into Commit. It may yield UpdateRefused.
type UpdateBranch struct{ Commit string }

// Rerun runs failed jobs again. It may yield RerunRefused for each.
type Rerun struct {
	Commit string
	Jobs   []Check
}

// CreatePlan creates, links and starts the plan's sub-issues, and yields PlanCreated.
type CreatePlan struct {
	HoldLabel string `json:",omitzero"` // they get it if the parent has it
}

// OpenRevert opens a pull request that undoes the merge, and yields Reverted.
type OpenRevert struct{ By string }

// Conclude tidies up after work that is done: it deletes a merged branch,
// keeps the runs' lessons and closes the issue.
type Conclude struct{}

// ShowCheck writes one of Drover's check runs, always as completed. The task's
// check is rendered from the task as it then is, and the others from Run.
type ShowCheck struct {
	Name   string
	Commit string
	Run    string `json:",omitzero"`
	Passed bool   `json:",omitzero"` // success rather than neutral
	// Foreign marks a commit that is not a task's.
	Foreign bool `json:",omitzero"`
}

// CheckWorkflow validates the repo's workflow at Commit, in a check run, if
// that pull request changes it.
type CheckWorkflow struct {
	Number int
	Commit string
}

// React acknowledges a command.
type React struct {
	Source Source
	Obeyed bool
}

// Reply answers a command. Text, which may quote the person, says why nothing
// was done. Without it, Help, ShowStatus and an unknown verb are rendered.
type Reply struct {
	Source Source
	Verb   Verb   `json:",omitzero"`
	Text   string `json:",omitzero"`
}

// AnswerFeedback tells each thread what a run made of it.
type AnswerFeedback struct {
	Run      string
	Feedback []Feedback
}

// AlertKind says why the operator's notifier is told.
type AlertKind string

// The kinds of alert.
const (
	AlertEscalated AlertKind = "escalated"
	AlertNamed     AlertKind = "alert" // a transition's action, named by Text
	AlertWaiting   AlertKind = "waiting"
	AlertBaseRed   AlertKind = "base_red" // posted on the pull request
)

// Alert says that a person must act: in a new comment that mentions whoever
// started the task, and through the notifier.
type Alert struct {
	Kind  AlertKind
	State string
	Text  string
}

// RestoreLabel puts the task's label on its issue, for a command that started
// the task without it. It yields a Hint.
type RestoreLabel struct{}

// Traits implements Effect.
func (RunAgent) Traits() Traits { return Traits{Doing: "running the agent", Lane: LaneAgent} }

// Traits implements Effect.
func (StopAgent) Traits() Traits { return lasting("stopping the agent", LaneAgent) }

// Traits implements Effect.
func (Release) Traits() Traits { return lasting("removing the checkout", LaneAgent) }

// Traits implements Effect.
func (SteerAgent) Traits() Traits { return Traits{Doing: "steering the agent", Lane: LaneTalk} }

// Traits implements Effect.
func (AnswerAgent) Traits() Traits { return Traits{Doing: "answering the agent", Lane: LaneTalk} }

// Traits implements Effect.
func (PauseAgent) Traits() Traits { return Traits{Doing: "pausing the agent", Lane: LaneTalk} }

// Traits implements Effect.
func (Publish) Traits() Traits { return Traits{Doing: "pushing the change", Lane: LaneRepo} }

// Traits implements Effect.
func (Merge) Traits() Traits { return Traits{Doing: "merging", Lane: LaneRepo, Once: true} }

// Traits implements Effect.
func (Dequeue) Traits() Traits { return lasting("leaving the merge queue", LaneRepo) }

// Traits implements Effect.
func (UpdateBranch) Traits() Traits { return Traits{Doing: "updating the branch", Lane: LaneRepo} }

// Traits implements Effect.
func (Rerun) Traits() Traits { return lasting("rerunning a failed job", LaneRepo) }

// Traits implements Effect.
func (CreatePlan) Traits() Traits { return Traits{Doing: "creating the sub-issues", Lane: LaneRepo} }

// Traits implements Effect.
func (OpenRevert) Traits() Traits { return lasting("opening the revert", LaneRepo) }

// Traits implements Effect.
func (Conclude) Traits() Traits { return lasting("tidying up", LaneRepo) }

// Traits implements Effect.
func (ShowCheck) Traits() Traits { return lasting("writing a check run", LaneCheck) }

// Traits implements Effect.
func (CheckWorkflow) Traits() Traits { return lasting("checking the workflow", LaneCheck) }

// Traits implements Effect.
func (React) Traits() Traits { return lasting("reacting to a command", LaneReply) }

// Traits implements Effect.
func (Reply) Traits() Traits { return lasting("replying to a command", LaneReply) }

// Traits implements Effect.
func (AnswerFeedback) Traits() Traits { return lasting("answering feedback", LaneReply) }

// Traits implements Effect.
func (Alert) Traits() Traits { return lasting("asking for a person", LaneReply) }

// Traits implements Effect.
func (RestoreLabel) Traits() Traits { return lasting("labelling the issue", LaneRepo) }

func lasting(doing string, lane Lane) Traits { return Traits{Doing: doing, Lane: lane, Lasting: true} }
