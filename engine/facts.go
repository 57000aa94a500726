package engine

import (
	"slices"
	"time"

	"drover/engine/workflow"
)

// Facts is what was read for one event. Host is always filled in, and the rest
// as Needs asks.
type Facts struct {
	Host Host
	// Writer says that the event's sender has write access.
	Writer bool
	Intake *Intake
	GitHub *Snapshot
	// OwnCheckRequired says that a ForeignHead's base requires Drover's check.
	OwnCheckRequired bool
}

// Host is the operator's policy, and the host's word on the order of merges.
type Host struct {
	DefaultAgent string
	Budget       workflow.Budget // per task
	// ReleaseAfter is how long a waiting task keeps its checkouts.
	ReleaseAfter time.Duration
	// Away is the total time for which Drover has ever been down or asleep.
	Away time.Duration
	// MergeTurn says that no other task of the repo is landing or ahead in line.
	MergeTurn bool
	// Behind says that there may be orders that Drover has not heard yet, so it is nobody's turn.
	Behind bool
}

// Intake is what is read to start a task.
type Intake struct {
	Label string // the one that starts tasks in this repo
	// Workflow is nil if Problems says why the repo's file cannot run here.
	Workflow *workflow.Workflow
	Digest   string
	Commit   string // the default branch's head, from which the workflow was read
	Problems string
	Approval Approval // the title and body; Step adds who and when
	// Unproven says that the text may have changed since the label was applied.
	Unproven bool
	// ClaimedBy names another Drover App that works on the issue.
	ClaimedBy string
	Route     Route
	Pack      Plan // for /drover pack
}

// Depth is how much of GitHub one read covers.
type Depth int

// The depths.
const (
	Glance Depth = iota + 1 // the issue and the pull request
	Full                    // also checks, reviews, rules and the change itself
)

// Snapshot is one read of GitHub. It is whole or absent: an error is never a fact.
type Snapshot struct {
	Depth         Depth
	DefaultBranch string // may be "" once the task has a base
	Issue         Issue
	PR            *PullRequest // nil until the task has one
	// Blockers are the issue's prerequisites, read until the task's first run.
	Blockers []Related
	Cycle    []string  // names of issues that depend on each other, this one among them
	Children []Related // one for each issue of an accepted plan

	// The rest is read at Full depth. For a merged task, only Checks is, on the merge commit.
	DryRun     bool // the repo's current setting; true if its file is now invalid
	Checks     []Check
	BaseHead   string
	BaseChecks []Check // read if a check failed or the workflow holds on a red base
	Reviews    []Review
	Feedback   []Feedback
	Rules      Rules
	Change     Change
}

// Issue is the state of the task's issue.
type Issue struct {
	Open   bool
	Gone   string // why it cannot be worked on: "deleted", "transferred", "archived"...
	Labels []string
}

// Status sums up an issue that a task waits for.
type Status string

// The statuses of a related issue.
const (
	StatusWaiting Status = "waiting" // open, and no agent has started
	StatusWorking Status = "working"
	StatusStopped Status = "stopped" // rejected, cancelled, escalated or closed as not planned
	StatusDone    Status = "done"
)

// Related is a prerequisite or a sub-issue.
type Related struct {
	Key
	Name   string // #N, or owner/repo#N in another repo
	Status Status
}

// PullRequest is the state of the task's pull request.
type PullRequest struct {
	Open        bool
	Draft       bool
	Merged      bool
	MergeCommit string
	MergedBy    string // "" if Drover merged it
	Head        string
	Base        string
	// BaseRenamed says that Base is the task's base under a new name.
	BaseRenamed bool
	Labels      []string
	Reviewers   []string // whose review is requested
	Mergeable   Mergeability
	Enqueued    bool // in the merge queue; read only while the task believes so
}

// Mergeability is GitHub's mergeable_state.
type Mergeability string

// The values of Mergeability. GitHub's has_hooks is MergeClean.
const (
	MergeUnknown  Mergeability = "unknown"
	MergeClean    Mergeability = "clean"
	MergeUnstable Mergeability = "unstable"
	MergeBlocked  Mergeability = "blocked"
	MergeBehind   Mergeability = "behind"
	MergeConflict Mergeability = "dirty"
)

// CheckKind says where a check comes from.
type CheckKind string

// The kinds of check.
const (
	KindCheckRun CheckKind = "check_run"
	KindJob      CheckKind = "job" // a check run of GitHub Actions, which can be rerun
	KindStatus   CheckKind = "status"
	KindWorkflow CheckKind = "workflow" // an Actions run that is unfinished, or failed with no job
)

// CheckState is a check's status and conclusion in one.
type CheckState string

// The states of a check. Neutral counts as passed, and stale as failed.
const (
	CheckPending CheckState = "pending"
	CheckPassed  CheckState = "passed"
	CheckSkipped CheckState = "skipped"
	CheckFailed  CheckState = "failed"
)

// Check is the latest report of one check. Drover's own are left out.
type Check struct {
	Name  string
	Kind  CheckKind
	State CheckState
	ID    int64  `json:",omitzero"`
	App   int64  `json:",omitzero"`
	URL   string `json:",omitzero"`
	// Cancelled says that it failed only by not being run to its end.
	Cancelled bool `json:",omitzero"`
}

// Drover's own check runs.
const (
	TaskCheck   = "drover"
	ReviewCheck = "drover/review"
	VerifyCheck = "drover/verify"
)

// Review is a writer's latest review that approves or requests changes.
type Review struct {
	ID        int64
	By        string
	Approved  bool
	Commit    string // as GitHub says now, which can move
	Submitted time.Time
}

// Feedback is a review's text or an inline comment, by a writer or a listed bot.
// A review that requests changes is feedback even with no text; an approval is not.
type Feedback struct {
	ID     string // unique on the pull request
	By     string
	Text   string
	Path   string `json:",omitzero"`
	Line   int    `json:",omitzero"`
	Thread int64  `json:",omitzero"` // the inline thread's first comment
}

func (f Feedback) among(list []Feedback) bool {
	return slices.ContainsFunc(list, func(other Feedback) bool { return other.ID == f.ID })
}

// Rules is what the base branch demands, from rulesets and classic protection.
type Rules struct {
	Checks    []RequiredCheck // without Drover's own
	OwnCheck  bool
	UpToDate  bool
	Approvals int
	Queue     bool
	Signed    bool
	Methods   []string // the merge methods that both the repo and its rules allow
	Unread    []string // what could not be read, and why
}

// RequiredCheck names a check, and the App that must report it if App is not zero.
type RequiredCheck struct {
	Name string
	App  int64
}

// Change is what the pull request does to its base, from the mirror.
type Change struct {
	Paths   []string // both names of a rename
	Deleted []string
	Lines   int
	// Origins are the commits from which the head differs only by merges of the
	// base that git merge-tree reproduces.
	Origins []string
}
