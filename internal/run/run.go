// Package run is the protocol between the controller, which decides what a run
// means, and a host, which executes it. They exchange contracts, messages and
// git bundles, never paths, so that a host can be another machine.
package run

import (
	"context"
	"io"
	"time"

	"drover/engine"
	"drover/engine/workflow"
)

// Contract is everything that a run is launched with. It is frozen and hashed
// before the launch.
type Contract struct {
	ID      string
	Key     engine.Key
	Task    string // owner/repo#N
	Repo    string // owner/repo
	Role    string
	RetryOf string `json:",omitzero"`

	Agent        string   `json:",omitzero"`
	Flags        []string `json:",omitzero"`
	AllowedTools []string `json:",omitzero"`
	Kickoff      string   `json:",omitzero"` // the role's own words, if it has any
	Resume       bool     `json:",omitzero"`
	Command      []string `json:",omitzero"` // a decision's command, run instead of an agent
	Verdicts     []string `json:",omitzero"`
	MayPlan      bool     `json:",omitzero"`
	Execution    workflow.Execution
	Pool         string `json:",omitzero"`

	Branch string
	Base   string // the base branch's name
	// BaseCommit is the base's head, and Start the commit to check out.
	BaseCommit, Start string
	// Overlay, if set, is a commit whose tree the working tree starts as:
	// inherited work, or a merge of the base with its conflict markers.
	Overlay string `json:",omitzero"`
	// MergesBase makes BaseCommit the second parent of the run's commit.
	MergesBase bool `json:",omitzero"`

	Files    map[string]string    // digests by name; TaskFile is among them
	Setup    []string             `json:",omitzero"`
	Verify   []string             `json:",omitzero"`
	Criteria []workflow.Criterion `json:",omitzero"`
	Scopes   []workflow.Scope     `json:",omitzero"`

	Launch Launch
}

// Commits returns the commits that a host needs to launch the run.
func (c Contract) Commits() []string {
	if c.Overlay == "" {
		return []string{c.BaseCommit, c.Start}
	}
	return []string{c.BaseCommit, c.Start, c.Overlay}
}

// TaskFile is the name of the file that tells the agent what to do.
const TaskFile = "task.md"

// Launch is what a host makes of a contract, with its own paths written as variables.
type Launch struct {
	Argv      []string
	Variables []string // names only
	Masked    []string `json:",omitzero"` // paths of the checkout that the agent cannot see
}

// Request is one call of drover agent finish. It comes from the agent, so none
// of it is trusted.
type Request struct {
	Verdict     string           `json:",omitzero"`
	Title       string           `json:",omitzero"`
	Summary     string           `json:",omitzero"`
	Ask         string           `json:",omitzero"`
	Note        string           `json:",omitzero"`
	Findings    []engine.Finding `json:",omitzero"` // --finding PATH:LINE:TEXT
	Evidence    map[int]string   `json:",omitzero"` // --met N=EVIDENCE, by criterion from 1
	Limitations []string         `json:",omitzero"`
	Plan        string           `json:",omitzero"` // the text of the file given to --plan
	Acks        []int            `json:",omitzero"` // --ack N, for steering
}

// Answer is the kind of a reply.
type Answer string

// The answers to a request.
const (
	Accepted Answer = "accepted"
	Repair   Answer = "repair"
	Steer    Answer = "steer"
)

// Reply answers a request. Text is shown to the agent.
type Reply struct {
	Answer Answer
	Text   string
}

// SnapshotRef is the one ref in a bundle of a working tree. It names a commit
// whose only parent is the contract's Start; only its tree is used.
const SnapshotRef = "refs/drover/snapshot"

// Listener hears from a run. After a restart it hears an unanswered request again.
type Listener interface {
	// Finish judges a request and the bundle of its working tree. The bundle is
	// nil if the tree is Start's or the run owes a verdict.
	Finish(ctx context.Context, req Request, bundle io.Reader) (Reply, error)
	Report(ctx context.Context, report engine.RunReport) error
}

// Remains is what is left of a run once none of its processes is.
type Remains struct {
	// Status is RunFinished if the launcher ended in good order, that is after
	// an accepted request or when a decision's command exited. Only the
	// controller knows whether the run's work counts.
	Status   engine.RunStatus
	Reason   string    `json:",omitzero"`
	Until    time.Time `json:",omitzero"`
	ExitCode int
	// Output is the end of what the run printed, and Transcript all that is
	// kept of it. The host has redacted the run's secrets from both.
	Output     string
	Transcript []byte
	Usage      engine.Usage
	HostTime   time.Duration
	// Dirty lists what was unexpectedly in the checkout before the run, and where it was kept.
	Dirty string `json:",omitzero"`
}

// Receipt records one verify command.
type Receipt struct {
	Command  string
	Tree     string
	ExitCode int
	Took     time.Duration
	Output   string // redacted, and cut to its end
}

// Host executes runs. Every method is safe to repeat, also after a crash.
type Host interface {
	// Describe says how the contract would be launched, or why it cannot be. A
	// fleet says nothing at first, and knows by the time that it hands over work.
	Describe(c Contract) (Launch, error)
	// Execute launches the run unless it was launched before, and watches it to
	// its end. If ctx ends first, the run goes on and can be adopted.
	Execute(ctx context.Context, c Contract, files map[string][]byte, l Listener) (Remains, error)
	// Stop ends the run, and makes sure that it never starts if it has not.
	Stop(ctx context.Context, c Contract) (Remains, error)
	// Salvage writes a bundle of an ended run's working tree, or nothing if it is Start's.
	Salvage(ctx context.Context, c Contract, w io.Writer) error
	// Verify runs commands in turn, up to the first that fails, in the sandbox
	// and in a checkout of their own that holds exactly commit.
	Verify(ctx context.Context, c Contract, commit string, commands []string) ([]Receipt, error)
	// Secrets returns the values that the host gives the run, which must not leave it.
	Secrets(c Contract) []string

	// Tell passes one line of Drover's own words to an agent that can take
	// input, with a file for it to read, and reports whether it could.
	Tell(ctx context.Context, c Contract, s engine.Steering) (bool, error)
	// Answer answers a dialog, if the screen still shows it.
	Answer(ctx context.Context, c Contract, dialog, text string) error
	Pause(ctx context.Context, c Contract, paused bool) error
	// Screen returns what the run shows now, redacted.
	Screen(ctx context.Context, c Contract) (string, error)
	// Release frees a task's checkouts, panes, services and run folders.
	Release(ctx context.Context, key engine.Key, task string) error
}
