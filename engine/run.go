package engine

import (
	"time"

	"drover/engine/workflow"
)

// Demand is what admission needs to know about the run that a task waits for.
type Demand struct {
	Agent    string `json:",omitzero"` // "" for a decision's command
	Fallback string `json:",omitzero"`
	// The workflow's limits, repeated here so that admission needs no workflow.
	MaxTasks int             `json:",omitzero"`
	Breaker  bool            `json:",omitzero"`
	Budget   workflow.Budget `json:",omitzero"`
}

// Run is the engine's order for one launch.
type Run struct {
	ID      string // unique on the host, and safe as a file name
	State   string
	Role    string
	Agent   string   `json:",omitzero"`
	Flags   []string `json:",omitzero"`
	Outage  string   `json:",omitzero"` // why Agent is the role's fallback, if it is
	Started time.Time

	// Decision is set if the run must give a verdict. Its changes are then
	// dropped. If the decision is a command, Agent is empty.
	Decision string `json:",omitzero"`
	Resume   bool   `json:",omitzero"` // continue the role's last session
	MayPlan  bool   `json:",omitzero"`
	Base     string `json:",omitzero"` // the base's head, if it was fetched a moment ago
	RetryOf  string `json:",omitzero"`
	Inherit  string `json:",omitzero"` // a commit whose changes the working tree starts with
	Brief    Brief  `json:",omitzero"`
	Briefed  int    `json:",omitzero"` // the steering up to this id is in the brief

	Host     string `json:",omitzero"` // the worker that has it, once known
	Spent    Usage  `json:",omitzero"` // so far
	Stopping bool   `json:",omitzero"`
	// Waited is how long it waited for people, less the wait that began at WaitsSince.
	Waited     time.Duration `json:",omitzero"`
	WaitsSince time.Time     `json:",omitzero"`
}

// Brief is what a run is told beyond the issue. All of it is untrusted text.
type Brief struct {
	Guidance []Remark `json:",omitzero"` // from retry, reject and steering that was not seen
	Question string   `json:",omitzero"` // what the last run asked
	Answer   Remark   `json:",omitzero"`
	// Verdicts names the decision runs whose summary and findings apply.
	Verdicts []string   `json:",omitzero"`
	Feedback []Feedback `json:",omitzero"`
	Failures []Check    `json:",omitzero"` // red CI; the logs are fetched at launch
	// Conflict asks for the base to be merged into the branch.
	Conflict bool `json:",omitzero"`
	// Reviewed is the commit that this decision saw last time, for the delta.
	Reviewed string `json:",omitzero"`
}

// Remark is something that a person said.
type Remark struct{ By, Text string }

// Steering is a remark for the running agent. It is stored, then delivered,
// then acknowledged.
type Steering struct {
	ID int
	Remark
	Stored       time.Time
	Delivered    time.Time `json:",omitzero"`
	Acknowledged time.Time `json:",omitzero"`
}

// Usage is what agents spent.
type Usage struct {
	Tokens int64         `json:",omitzero"`
	Cost   float64       `json:",omitzero"` // US dollars
	Time   time.Duration `json:",omitzero"`
	// Unpriced says that some run reported no cost, so Cost is a lower bound.
	Unpriced bool `json:",omitzero"`
}

// Add returns the sum.
func (u Usage) Add(v Usage) Usage {
	return Usage{u.Tokens + v.Tokens, u.Cost + v.Cost, u.Time + v.Time, u.Unpriced || v.Unpriced}
}

// Exceeds names the part of a budget that is used up, or returns "".
func (u Usage) Exceeds(b workflow.Budget) string {
	switch {
	case b.Tokens > 0 && u.Tokens >= b.Tokens:
		return "token"
	case b.Cost > 0 && u.Cost >= b.Cost:
		return "cost"
	case b.Time > 0 && u.Time >= time.Duration(b.Time):
		return "time"
	}
	return ""
}

// RunStatus is how a run ended, as the host derived it.
type RunStatus string

// The ways a run ends. Limited, logged out and lost cost the task no attempt.
const (
	RunFinished  RunStatus = "finished" // the host accepted its finish
	RunAsked     RunStatus = "asked"    // Summary is a question
	RunFailed    RunStatus = "failed"
	RunStopped   RunStatus = "stopped"
	RunLimited   RunStatus = "limited"
	RunLoggedOut RunStatus = "logged_out"
	RunLost      RunStatus = "lost" // its launcher or worker vanished
)

// RunResult is the sealed end of a run. Its text is redacted and bounded.
type RunResult struct {
	Run    string
	Status RunStatus
	Reason string    `json:",omitzero"` // why it did not finish
	Output string    `json:",omitzero"` // its last output, if it failed
	Until  time.Time `json:",omitzero"` // when a usage limit resets, if known

	Start string `json:",omitzero"` // the commit that it started at
	// Commit holds its work on top of Start, in the mirror; "" if it changed
	// nothing. Only the commit of a finished run was checked.
	Commit string `json:",omitzero"`

	Verdict  string    `json:",omitzero"`
	Title    string    `json:",omitzero"`
	Summary  string    `json:",omitzero"`
	Findings []Finding `json:",omitzero"`
	Lesson   string    `json:",omitzero"` // finish --note
	Plan     Plan      `json:",omitzero"`
	Proof    Proof     `json:",omitzero"`
	Steered  []int     `json:",omitzero"` // the steering that it acknowledged
	Repairs  []string  `json:",omitzero"` // why its first few requests were sent back

	Usage    Usage         `json:",omitzero"`
	HostTime time.Duration `json:",omitzero"` // preparing, verifying and sealing
	Seal     string        `json:",omitzero"` // the digest of its manifest
}

// Finding is a reviewer's remark on a line of the change.
type Finding struct {
	Path    string
	Line    int
	Message string
}

// Proof is what the host established about a commit.
type Proof struct {
	Commands    []CommandResult   `json:",omitzero"`
	Criteria    []CriterionResult `json:",omitzero"`
	Limitations []string          `json:",omitzero"`
}

// CommandResult is one verify command's receipt, in short.
type CommandResult struct {
	Command string
	Passed  bool
	Took    time.Duration
	Reused  bool `json:",omitzero"`
}

// CriterionResult says whether a criterion is met, and how that is known.
type CriterionResult struct {
	Text     string
	Met      bool
	Derived  bool   `json:",omitzero"` // from a command, not from the agent's judgment
	Evidence string `json:",omitzero"`
}

// RunRecord is a run in a task's past.
type RunRecord struct {
	State    string
	Role     string
	Agent    string `json:",omitzero"`
	Decision string `json:",omitzero"`
	Host     string `json:",omitzero"`
	Started  time.Time
	Ended    time.Time
	Answer   Remark `json:",omitzero"` // to the question that it ended with
	RunResult
}
