package engine

import (
	"reflect"
	"time"
)

// Event is something that happened to a task. Events are stored as JSON under
// their type's name.
type Event interface{ event() }

// Events returns one of each event, for codecs.
func Events() []Event {
	return []Event{
		Labeled{}, Unlabeled{}, Command{}, Hint{}, Reviewed{}, ForeignHead{}, Redraw{},
		Observed{}, TimerFired{}, Granted{}, Deferred{}, Troubled{},
		RunReport{}, RunEnded{}, Published{}, PushRefused{}, Merged{}, Enqueued{}, MergeRefused{},
		UpdateRefused{}, RerunRefused{}, PlanCreated{}, Reverted{},
	}
}

// Labeled says that a label was applied.
type Labeled struct {
	Label string // "" for whichever starts tasks in the repo
	By    string
	At    time.Time
	// Title and Body are the issue's as the label was applied, unless Late: then
	// the label was found afterwards, and the text must be proved unedited.
	Title, Body string
	Late        bool `json:",omitzero"`
	// Trusted says that the operator or an accepted plan applied it.
	Trusted bool    `json:",omitzero"`
	Lineage Lineage `json:",omitzero"`
}

// Unlabeled says that a label was removed, or with no Label that the issue was closed.
// It counts even if that was undone before Drover could look.
type Unlabeled struct {
	Label string `json:",omitzero"`
	By    string
	At    time.Time
}

// Verb names a command.
type Verb string

// The commands.
const (
	Cancel     Verb = "cancel"
	Retry      Verb = "retry"
	Steer      Verb = "steer"
	Answer     Verb = "answer"
	Pause      Verb = "pause"
	Resume     Verb = "resume"
	Accept     Verb = "accept"
	Reject     Verb = "reject"
	Revert     Verb = "revert"
	Pack       Verb = "pack"
	ShowStatus Verb = "status"
	Help       Verb = "help"
)

// Verbs returns every command, in the order in which help lists them.
func Verbs() []Verb {
	return []Verb{Cancel, Retry, Steer, Answer, Pause, Resume, Accept, Reject, Revert, Pack, ShowStatus, Help}
}

// Command is a person's order, from a comment, a button, the CLI, the dashboard or MCP.
type Command struct {
	Verb Verb   // as typed, so perhaps unknown
	Text string `json:",omitzero"`
	By   string
	At   time.Time
	// Trusted says that it came through the admin port.
	Trusted bool   `json:",omitzero"`
	Source  Source `json:",omitzero"`
	// Bare marks /cancel and /retry, which may be meant for another bot.
	Bare bool `json:",omitzero"`
	// Title and Body are the issue's as the comment was made, for pack.
	Title, Body string `json:",omitzero"`
}

// Source is the comment that held a command.
type Source struct {
	Thread  int // the issue or pull request
	Comment int64
	Inline  bool `json:",omitzero"` // a review comment
}

// Subject is what a hint is about.
type Subject string

// The subjects of hints.
const (
	AboutChecks Subject = "checks"
	AboutPR     Subject = "pr"    // its state, head, labels, reviews or comments
	AboutIssue  Subject = "issue" // its state or links, or a related issue
	AboutBase   Subject = "base"  // the base branch moved
	AboutAll    Subject = "all"   // events may have been lost
)

// Hint says that something may have changed on GitHub. It is never proof.
type Hint struct{ About Subject }

// Reviewed records the commit on which a review was given, and is a hint.
type Reviewed struct {
	ID     int64
	Commit string
}

// ForeignHead is the head of someone else's pull request or of a merge group,
// where Drover's check may be required. It is addressed to the pull request's number.
type ForeignHead struct {
	Commit, Base string
	Number       int  `json:",omitzero"` // the pull request
	Group        bool `json:",omitzero"` // a merge group
}

// Redraw says that the task's comment was deleted, or can be written again.
type Redraw struct {
	Deleted bool `json:",omitzero"`
}

// Observed carries the read that Task.Look asked for, in its facts.
type Observed struct{}

// TimerFired says that a timer is due.
type TimerFired struct{ Timer Timer }

// Granted gives a queued task an agent slot.
type Granted struct {
	Epoch int
	// Outage, if set, says why the role's fallback runs instead of its agent.
	Outage string `json:",omitzero"`
}

// Deferred says why a queued task gets no slot, other than that all are taken.
// With no Reason, that is all that is left.
type Deferred struct {
	Epoch       int
	Reason, Who string
}

// Troubled says that a read or an effect failed. Unless Final, it is being
// retried, and a Troubled with no Err follows when it has worked.
type Troubled struct {
	Epoch int
	Doing string
	Err   string `json:",omitzero"`
	Final bool   `json:",omitzero"`
	// Aside says that the task does not depend on what failed.
	Aside bool `json:",omitzero"`
}

// RunReport is news from a run that is still going. Unset fields say nothing.
type RunReport struct {
	Run          string
	Host         string `json:",omitzero"`
	Dialog       string `json:",omitzero"` // the redacted screen of a blocked agent
	Unblocked    bool   `json:",omitzero"`
	Delivered    []int  `json:",omitzero"` // steering
	Acknowledged []int  `json:",omitzero"`
	Spent        Usage  `json:",omitzero"`
}

// RunEnded is the one end of a run, whatever ended it.
type RunEnded struct{ RunResult }

// Published says that a commit is the head of an open pull request.
type Published struct {
	Run    string
	Number int
	URL    string
	Title  string
	Head   string // the run's commit, or its signed twin
}

// PushRefused says that the branch has a commit that the run did not start from.
type PushRefused struct{ Epoch int }

// Merged says that Drover's merge went through.
type Merged struct{ Commit string }

// Enqueued says that the pull request joined the merge queue.
type Enqueued struct{ Epoch int }

// MergeRefused says that the merge did not go through, or that its reply was lost.
type MergeRefused struct {
	Epoch  int
	Reason string
	// Rule says that a repository rule forbids it, so trying again will not help.
	Rule bool `json:",omitzero"`
}

// UpdateRefused says that GitHub will not merge the base into the branch for Drover.
type UpdateRefused struct {
	Epoch  int
	Reason string
}

// RerunRefused says that a failed job cannot be run again.
type RerunRefused struct{ Commit, Check string }

// PlanCreated gives the issue of each plan item, by id.
type PlanCreated struct{ Issues map[string]int }

// Reverted says that a pull request now reverts the task's merge.
type Reverted struct{ Number int }

func (Labeled) event()       {}
func (Unlabeled) event()     {}
func (Command) event()       {}
func (Hint) event()          {}
func (Reviewed) event()      {}
func (ForeignHead) event()   {}
func (Redraw) event()        {}
func (Observed) event()      {}
func (TimerFired) event()    {}
func (Granted) event()       {}
func (Deferred) event()      {}
func (Troubled) event()      {}
func (RunReport) event()     {}
func (RunEnded) event()      {}
func (Published) event()     {}
func (PushRefused) event()   {}
func (Merged) event()        {}
func (Enqueued) event()      {}
func (MergeRefused) event()  {}
func (UpdateRefused) event() {}
func (RerunRefused) event()  {}
func (PlanCreated) event()   {}
func (Reverted) event()      {}

// Kind returns the name of an event's or an effect's type.
func Kind(v any) string { return reflect.TypeOf(v).Name() }
