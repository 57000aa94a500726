// Package backend says where a run's launcher is placed: in a herdr pane or as
// a headless process. A backend knows nothing of what the launcher does, and
// nothing that it reports is proof: liveness is the launcher's lock.
package backend

import (
	"context"
	"errors"
)

// Job is one launcher to place. Task and Run find it again after a restart.
type Job struct {
	Task    string   // owner/repo#N
	Run     string   // the run id
	Command []string // the launcher's argv
	Dir     string
	// Kind names the agent CLI when it is a built-in one ("claude"), so that a
	// terminal can recognise its screens behind the launcher.
	Kind string
}

// Activity is what a terminal makes of an agent's screen.
type Activity string

// The activities. A backend with no screen always answers Unknown.
const (
	Unknown Activity = "unknown"
	Working Activity = "working"
	Idle    Activity = "idle"
	Blocked Activity = "blocked" // a dialog waits for a key
)

// ErrNoTerminal means that there is no screen that is known to be the job's.
var ErrNoTerminal = errors.New("the run has no terminal")

// Backend places launchers. Every method is safe to repeat.
type Backend interface {
	// Interactive reports whether agents get a terminal.
	Interactive() bool
	// Start places the launcher, which outlives this process. It is called only
	// when no launcher of the job is alive, and replaces what one left behind.
	Start(ctx context.Context, job Job) error
	Activity(ctx context.Context, job Job) (Activity, error)
	// Screen returns the visible text.
	Screen(ctx context.Context, job Job) (string, error)
	// Type enters one line, and Press presses keys ("enter", "esc", "2"). Both
	// refuse with ErrNoTerminal unless the job's launcher owns the terminal.
	Type(ctx context.Context, job Job, line string) error
	Press(ctx context.Context, job Job, keys ...string) error
	// Attach brings the job's terminal to the front and returns the command
	// with which an operator joins it.
	Attach(ctx context.Context, job Job) ([]string, error)
	// Remove takes the job's terminal away. The caller signals the launcher.
	Remove(ctx context.Context, job Job) error
	// Show displays a task's state beside its terminals, if it has any.
	Show(ctx context.Context, task, state string) error
	// Release drops everything that was kept for a task.
	Release(ctx context.Context, task string) error
}
