package backend

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// Local runs launchers as headless processes. It keeps no state, so there is
// nothing to find again after a restart and nothing to clean up.
type Local struct{}

var _ Backend = Local{}

// Interactive is false: there is no terminal.
func (Local) Interactive() bool { return false }

// Start runs the launcher with its standard streams on the null device.
func (Local) Start(ctx context.Context, job Job) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := job.Validate(); err != nil {
		return err
	}
	cmd := exec.Command(job.Command[0], job.Command[1:]...)
	cmd.Dir = job.Dir
	if _, err := Detach(cmd); err != nil {
		return fmt.Errorf("start run %s: %w", job.Run, err)
	}
	return nil
}

// Activity is always Unknown.
func (Local) Activity(context.Context, Job) (Activity, error) { return Unknown, nil }

// Screen answers ErrNoTerminal.
func (Local) Screen(context.Context, Job) (string, error) { return "", ErrNoTerminal }

// Type answers ErrNoTerminal.
func (Local) Type(context.Context, Job, string) error { return ErrNoTerminal }

// Press answers ErrNoTerminal.
func (Local) Press(context.Context, Job, ...string) error { return ErrNoTerminal }

// Attach answers ErrNoTerminal.
func (Local) Attach(context.Context, Job) ([]string, error) { return nil, ErrNoTerminal }

// Remove has no terminal to take away.
func (Local) Remove(context.Context, Job) error { return nil }

// Show has nowhere to display a state.
func (Local) Show(context.Context, string, string) error { return nil }

// Release has nothing to drop.
func (Local) Release(context.Context, string) error { return nil }

// Validate reports why no backend could start the job.
func (j Job) Validate() error {
	if j.Task == "" || j.Run == "" || len(j.Command) == 0 {
		return errors.New("a job needs a task, a run and a command")
	}
	info, err := os.Stat(j.Dir)
	if err != nil {
		return fmt.Errorf("working directory of run %s: %w", j.Run, err)
	}
	if !info.IsDir() {
		return fmt.Errorf("working directory of run %s: %s is not a directory", j.Run, j.Dir)
	}
	return nil
}

// Detach starts cmd in a session of its own, so that neither this process's
// end nor its terminal's signals reach it. The child is reaped whether or not
// the caller receives from exited.
func Detach(cmd *exec.Cmd) (exited <-chan error, err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	result := make(chan error, 1)
	go func() { result <- cmd.Wait() }()
	return result, nil
}
