// Package runner is the loop around the engine. It takes events from the inbox,
// reads the facts that they need, steps, commits, and then performs the effects.
package runner

import (
	"context"
	"errors"
	"time"

	"drover/engine"
	"drover/engine/workflow"
)

// Reader reads facts. Each answer is whole, or an error.
type Reader interface {
	// Writer reports whether a person has write access.
	Writer(ctx context.Context, repo engine.Repo, login string) (bool, error)
	// Intake reads what starting or restarting the task takes. The event is a
	// Labeled or a Command, and of a task that does not exist only Key and Repo are set.
	// For a label other than the one that starts tasks, it need only fill in Label.
	Intake(ctx context.Context, task engine.Task, event engine.Event) (*engine.Intake, error)
	// Snapshot reads GitHub. The workflow is nil if the task has none yet.
	Snapshot(ctx context.Context, task engine.Task, wf *workflow.Workflow, depth engine.Depth) (*engine.Snapshot, error)
	// OwnCheckRequired reports whether a branch's rules require Drover's check.
	OwnCheckRequired(ctx context.Context, repo engine.Repo, branch string) (bool, error)
}

// Job is one attempt at an effect.
type Job struct {
	// ID is the same in every attempt, and is never given to another effect.
	ID     int64
	Effect engine.Effect
	// Task is the task as it now is. Only Key and Repo are set if it does not exist.
	Task     engine.Task
	Workflow *workflow.Workflow // nil if the task has none
	// Repeat says that an earlier attempt may have had its effect: look before acting.
	Repeat bool
	// Notify stores an event for the task while the effect goes on.
	Notify func(engine.Event) error
}

// Performer acts on the world.
type Performer interface {
	// Perform returns the event that the effect yields, or nil. The context
	// ends when the effect has gone stale, or Drover shuts down.
	Perform(ctx context.Context, job Job) (engine.Event, error)
	// Show brings the task's comment and other views up to date.
	Show(ctx context.Context, task engine.Task, wf *workflow.Workflow) error
}

// Final marks an error that trying again will not cure. Any error with a method
// Final() bool can say so; all others are retried with backoff, and no sooner
// than a method RetryAfter() time.Duration asks.
func Final(err error) error { return finalError{err} }

type finalError struct{ error }

func (finalError) Final() bool     { return true }
func (e finalError) Unwrap() error { return e.error }

// IsFinal reports whether trying again will not cure err.
func IsFinal(err error) bool {
	var e interface{ Final() bool }
	return errors.As(err, &e) && e.Final()
}

func retryAfter(err error) time.Duration {
	var e interface{ RetryAfter() time.Duration }
	if errors.As(err, &e) {
		return e.RetryAfter()
	}
	return 0
}
