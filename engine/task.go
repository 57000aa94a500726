// Package engine is Drover's pure core. Step takes a task, an event and the
// facts that go with it, and returns the next task and the effects to perform.
// It does no I/O, reads no clock and starts no goroutine.
package engine

import (
	"fmt"
	"time"

	"drover/engine/workflow"
)

// Key identifies a task. It survives renames and transfers of the repository.
type Key struct {
	RepoID int64
	Issue  int
}

// Repo is where a repository can be reached now.
type Repo struct {
	ID           int64
	Name         string // owner/name
	Installation int64
	Private      bool   `json:",omitzero"`
	URL          string `json:",omitzero"` // its web page
}

// Phase is what a task is doing inside its state.
type Phase string

// The phases. A Task with none is an issue that Drover has not been asked to work on.
const (
	PhaseQueued     Phase = "queued"     // for an agent slot
	PhaseRunning    Phase = "running"    // an agent or a decision's command
	PhasePublishing Phase = "publishing" // pushing, and opening the pull request
	PhaseWaiting    Phase = "waiting"    // for a gate, an event or a person
	PhaseReady      Phase = "ready"      // it would merge, but this is a dry run
	PhaseMerging    Phase = "merging"
	PhaseEnded      Phase = "ended"
)

// Outcome is how a task ended.
type Outcome string

// The outcomes. Retry restarts a task from the last four.
const (
	OutcomeMerged     Outcome = "merged"
	OutcomeSuccess    Outcome = "success" // the graph ended well without a merge
	OutcomeRejected   Outcome = "rejected"
	OutcomeNeedsHuman Outcome = "needs_human"
	OutcomeCancelled  Outcome = "cancelled"
	OutcomeClosed     Outcome = "closed" // a person closed the issue or the pull request
)

// Done reports whether the work is complete.
func (o Outcome) Done() bool { return o == OutcomeMerged || o == OutcomeSuccess }

// Task is everything that Drover knows about one issue. It is stored as JSON.
type Task struct {
	Key
	Repo     Repo
	Approval Approval
	Label    string `json:",omitzero"`
	// Workflow is the digest of the graph, or "" if the repo's file was refused.
	Workflow string `json:",omitzero"`
	Created  time.Time
	Updated  time.Time
	// Unlabeled says that the issue is known to be without its label.
	Unlabeled bool `json:",omitzero"`
	// Closing says that the issue was closed, and a read will tell if a merge did that.
	Closing bool `json:",omitzero"`
	// Halted is when a person last stopped the task. Orders given earlier cannot restart it.
	Halted time.Time `json:",omitzero"`

	State   string
	Phase   Phase
	Outcome Outcome `json:",omitzero"`
	// Reason says why the task ended. Detail backs it up with an agent's or a
	// command's output, and is not for public threads if Confidential.
	Reason       string `json:",omitzero"`
	Detail       string `json:",omitzero"`
	Confidential bool   `json:",omitzero"`
	// Epoch rises with each transition, cancel and retry, and makes older effects stale.
	Epoch int
	// Edge is the index of the state's transition that is being evaluated, or -1.
	Edge int
	// Previous is the last state that was neither final nor a merge.
	Previous string `json:",omitzero"`
	// Acting says that a push or a merge is under way, and reads wait for its result.
	Acting bool `json:",omitzero"`
	// Asks says that the state waits for accept or reject.
	Asks bool `json:",omitzero"`
	// Hops counts the moves since anything but a read happened.
	Hops int `json:",omitzero"`
	// Alerted is what people were told in this state, so that they are told once.
	Alerted []string `json:",omitzero"`
	// Redraws counts the times that the comment had to be written though its text was the same.
	Redraws int `json:",omitzero"`

	Holds []Hold `json:",omitzero"`
	// Waits is why a waiting task cannot go on, as of the last read.
	Waits []Wait `json:",omitzero"`
	// Notes are things worth knowing that block nothing, such as that no CI ran.
	Notes  []string            `json:",omitzero"`
	Clock  Clock               `json:",omitzero"`
	Timers map[Timer]time.Time `json:",omitzero"`
	// Look is how much of GitHub must be read before the task can go on.
	Look     Depth `json:",omitzero"`
	Rechecks int   `json:",omitzero"` // reads in a row that settled nothing

	Entries  map[string]int `json:",omitzero"` // per capped state, since the caps were renewed
	Timeouts int            `json:",omitzero"` // since then, too
	Launches int            `json:",omitzero"` // against max_agent_runs, likewise
	Demand   Demand         `json:",omitzero"`
	Run      *Run           `json:",omitzero"` // until its end is recorded
	Runs     []RunRecord    `json:",omitzero"`
	Usage    Usage          `json:",omitzero"`
	Forgiven Usage          `json:",omitzero"` // Usage when a retry renewed the budget
	Brief    Brief          `json:",omitzero"` // what the next run is told
	Steering []Steering     `json:",omitzero"`
	// Unpushed is a commit in the mirror with work that is not on the branch.
	Unpushed string `json:",omitzero"`
	// Kept says that checkouts and panes may exist for the task.
	Kept bool `json:",omitzero"`

	Branch string `json:",omitzero"`
	Base   string `json:",omitzero"`
	// FirstBase is the base's head when the task began, while that may still be its head.
	FirstBase string  `json:",omitzero"`
	PR        PR      `json:",omitzero"`
	Landing   Landing `json:",omitzero"`

	Route    Route     `json:",omitzero"`
	Blockers []Related `json:",omitzero"`
	Lineage  Lineage   `json:",omitzero"`
	Plan     Plan      `json:",omitzero"`

	History []Move `json:",omitzero"`
}

// Name is how people refer to the task.
func (t *Task) Name() string { return fmt.Sprintf("%s#%d", t.Repo.Name, t.Issue) }

// Exists reports whether Drover was ever asked to work on the issue.
func (t *Task) Exists() bool { return t.Phase != "" }

// Open reports whether the task has started and not ended.
func (t *Task) Open() bool { return t.Exists() && t.Phase != PhaseEnded }

// Approval is the issue's text as a writer approved it.
type Approval struct {
	By    string
	At    time.Time
	Title string
	Body  string // the digest under which the store keeps the text
}

// HoldKind names what holds a task.
type HoldKind string

// The holds.
const (
	HoldPaused     HoldKind = "paused"
	HoldQuestion   HoldKind = "question" // finish --ask; Detail is the question
	HoldDialog     HoldKind = "dialog"   // Detail is the screen, which is not for public threads
	HoldDependency HoldKind = "dependency"
	HoldPlan       HoldKind = "plan"     // a plan awaits accept or reject
	HoldChildren   HoldKind = "children" // the plan's sub-issues are under way
	HoldRouting    HoldKind = "routing"  // routing asked for a person's go-ahead
	HoldLabel      HoldKind = "label"    // a read lacks the label, and may be stale
	HoldAdmission  HoldKind = "admission"
	HoldTrouble    HoldKind = "trouble" // GitHub, git or the host fails, and Drover keeps trying
)

// Hold stops a task and its clock.
type Hold struct {
	Kind   HoldKind
	Reason string
	Detail string `json:",omitzero"`
	Who    string `json:",omitzero"` // who can lift it and how; "" if it lifts by itself
}

// Wait is one reason why a gate or the merge rule is not satisfied.
type Wait struct {
	Gate   string `json:",omitzero"` // "" for the merge rule
	Failed bool   `json:",omitzero"`
	Reason string
	Who    string `json:",omitzero"` // set if only a person can end the wait
	Accept bool   `json:",omitzero"` // the command accept would end it
}

// Timer names one of a task's timers.
type Timer string

// The timers.
const (
	TimerTimeout Timer = "timeout"
	TimerBlocked Timer = "blocked"
	TimerRecheck Timer = "recheck" // for changes that no webhook announces
	TimerGlance  Timer = "glance"  // the same, where a Glance will do
	TimerLap     Timer = "lap"     // paces a state that branches to itself and has no timeout
	TimerBudget  Timer = "budget"  // the running agent has used up the task's time
	TimerRelease Timer = "release" // frees the checkouts of a task that has long been waiting
	TimerWatch   Timer = "watch"   // ends the watch on the merge commit's checks
)

// Clock is what remains of a state's timeout. While it runs, TimerTimeout is set.
type Clock struct {
	Left time.Duration `json:",omitzero"`
	Away time.Duration `json:",omitzero"` // Host.Away as of the last step
	Due  bool          `json:",omitzero"` // it ran out, and GitHub is being read once more
	Lap  bool          `json:",omitzero"` // a lap came due while the task was stopped
}

// Move is one line of a task's history.
type Move struct {
	At       time.Time
	From, To string
	Trigger  string // an event's name, "timeout", or a command
	Result   string `json:",omitzero"` // a verdict, pass or fail
	By       string `json:",omitzero"`
}

// PR is what a task remembers of its pull request.
type PR struct {
	Number int
	URL    string
	Title  string
	Closed bool `json:",omitzero"`
	// FirstRun is how many of the task's runs went into earlier pull requests, which were closed.
	FirstRun int `json:",omitzero"`
	Head     string
	// Since is when Drover pushed Head or first saw it, and Prior the head that
	// its push replaced, which a stale read may still show.
	Since time.Time
	Prior string `json:",omitzero"`
	// PushedOver is the head that someone else's push replaced, until that is acted on.
	PushedOver string `json:",omitzero"`

	// Judgments are the decisions and gates that the current revision went through.
	Judgments []Judgment `json:",omitzero"`
	// Revised says that Drover pushed after them, so the next decision starts a new list.
	Revised bool `json:",omitzero"`
	// ReviewHeads is the commit that each review was given on, by review id.
	ReviewHeads map[int64]string `json:",omitzero"`
	// Handled is the feedback that was given to an agent.
	Handled    []string   `json:",omitzero"`
	Acceptance Acceptance `json:",omitzero"`
	CI         CI         `json:",omitzero"`
	// Shown identifies what the task's check run last said.
	Shown string `json:",omitzero"`
}

// Judgment ties a run's verdict, a person's acceptance or gates that passed to a commit.
type Judgment struct {
	State   string
	Edge    int
	Commit  string
	Verdict string   `json:",omitzero"`
	Run     string   `json:",omitzero"`
	Gates   []string `json:",omitzero"`
	// Spent says that a person asked for the decision to be taken again.
	Spent bool `json:",omitzero"`
}

// Acceptance records who accepted which commit, on which sealed run.
type Acceptance struct {
	By     string // "" for the merge gate
	Commit string
	Seal   string `json:",omitzero"`
}

// CI is what a task remembers of the checks on its head.
type CI struct {
	Seen []string `json:",omitzero"`
	// Reruns holds, by check name, the ids of the failures for which a rerun was
	// asked, or none if it was refused. Two workflows can have a job of one name.
	Reruns map[string][]int64 `json:",omitzero"`
	// Inherited holds, by check name, the commit of the base that had the failure too.
	Inherited map[string]string `json:",omitzero"`
	// BaseHead is watched while the base's own checks matter.
	BaseHead string `json:",omitzero"`
	// BaseRed says that the base was seen red, so only green lifts the hold.
	BaseRed bool `json:",omitzero"`
}

// Landing is a task's progress from the last gate to the merge, and after it.
type Landing struct {
	InLine   time.Time `json:",omitzero"` // since when only the order of merges holds it
	Turn     bool      `json:",omitzero"` // it is the repo's one task that updates or merges
	Behind   bool      `json:",omitzero"` // Host.Behind, when it last asked for its turn
	Updating string    `json:",omitzero"` // the head into which the base is being merged
	Queue    bool      `json:",omitzero"` // the merge goes through GitHub's merge queue
	Enqueued bool      `json:",omitzero"` // and is in it
	Refusals int       `json:",omitzero"`
	Refusal  string    `json:",omitzero"` // GitHub's last reason
	// Barred says that a rule caused Refusal, so only a person's act is worth another try.
	Barred    bool      `json:",omitzero"`
	NotBefore time.Time `json:",omitzero"`
	// State is the merge state, and Edge the transition of Task.Previous that led to it.
	State   string  `json:",omitzero"`
	Edge    int     `json:",omitzero"`
	Receipt Receipt `json:",omitzero"`

	Commit    string   `json:",omitzero"` // the merge commit
	By        string   `json:",omitzero"` // the person who merged; "" if Drover did
	BrokeBase []string `json:",omitzero"` // checks that failed on Commit
	Revert    int      `json:",omitzero"` // the revert's pull request
}

// Receipt ties a merge to what justified it.
type Receipt struct {
	Issue      string // digest of the approved text
	ApprovedBy string
	Commit     string
	Checks     []string `json:",omitzero"`
	Reviewers  []string `json:",omitzero"`
	AcceptedBy string   `json:",omitzero"`
	Seals      []string `json:",omitzero"`
}

// Route is how an issue was classified.
type Route struct {
	Classification
	Priority int    `json:",omitzero"` // higher goes first
	Source   string `json:",omitzero"` // "rules", or the provider that was applied
	Reason   string `json:",omitzero"` // why a provider's answer was not applied
	// Rules and Provider are both answers, where a provider was asked.
	Rules    *Classification `json:",omitzero"`
	Provider *Classification `json:",omitzero"`
}

// Classification is routing's answer.
type Classification struct {
	Class       string `json:",omitzero"`
	Risk        string `json:",omitzero"`
	NeedsPerson bool   `json:",omitzero"`
}

// Plan is a split of an issue into sub-issues.
type Plan struct {
	Digest     string
	Summary    string `json:",omitzero"`
	Items      []PlanItem
	Proposed   time.Time `json:",omitzero"`
	AcceptedBy string    `json:",omitzero"`
}

// PlanItem is one sub-issue.
type PlanItem struct {
	ID        string
	Title     string
	Body      string   // digest
	DependsOn []string `json:",omitzero"` // ids of other items
	Terms     Terms    `json:",omitzero"`
	Issue     int      `json:",omitzero"` // once it is created
	Status    Status   `json:",omitzero"`
}

// Terms are what a task must meet on top of its workflow's own.
type Terms struct {
	// Scopes all apply, so each can only narrow the others.
	Scopes   []workflow.Scope     `json:",omitzero"`
	Verify   []string             `json:",omitzero"`
	Criteria []workflow.Criterion `json:",omitzero"`
}

// Lineage is what a sub-issue inherits.
type Lineage struct {
	Parent int
	Root   int // the ancestor whose budget it shares
	Depth  int
	Terms  Terms `json:",omitzero"`
	After  []int `json:",omitzero"` // siblings that must be done first
	// Priority holds for a sub-issue that has no priority label of its own.
	Priority int `json:",omitzero"`
}
