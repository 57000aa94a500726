// Package launcher is the process that stands between a backend and an agent.
// It stays outside the sandbox, starts a run at most once, and records how it
// ended. All that others know of it is in the run's folder, so it outlives Drover.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"drover/internal/files"
)

// Folder is the path of a run's folder.
type Folder string

// Spec is what a launcher runs.
type Spec struct {
	Argv []string // with the sandbox's prefix, if there is one
	Env  []string // the whole environment
	Dir  string
	// Sandboxed says that Argv starts with a sandbox.
	Sandboxed bool
	// Terminal connects the command to the launcher's terminal.
	Terminal bool
	// SplitErrors sends standard error to Errors instead of Output.
	SplitErrors bool
}

// Exit is how a run's command ended. No process of the run is left by then.
type Exit struct {
	Code int // 128 plus the number of a signal that ended it
	// Interrupted says that the launcher was told to stop, or lost its terminal.
	Interrupted bool   `json:",omitzero"`
	Error       string `json:",omitzero"` // why the command could not start
	At          time.Time
}

// Start is the start marker. Whoever writes it has had the run's one launch.
type Start struct {
	PID int // zero if the run was stopped before it started
	At  time.Time
}

// lockRetry paces the wait for a lock that is about to be released.
const lockRetry = 2 * time.Millisecond

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }
func (f Folder) specFile() string        { return f.path("spec.json") }
func (f Folder) startFile() string       { return f.path("start.json") }
func (f Folder) exitFile() string        { return f.path("exit.json") }
func (f Folder) lock() *flock.Flock      { return flock.New(f.path("lock")) }

// Output is the file that receives what the command prints.
func (f Folder) Output() string { return f.path("output") }

// Errors is the file for standard error under Spec.SplitErrors.
func (f Folder) Errors() string { return f.path("errors") }

// Prepare leaves the spec for the launcher. It holds the run's keys, so the
// launcher removes it.
func (f Folder) Prepare(spec Spec) error { return files.Put(f.specFile(), spec) }

// Started returns the start marker, if there is one.
func (f Folder) Started() (Start, bool, error) { return files.Get[Start](f.startFile()) }

// Exited returns the exit record, if there is one.
func (f Folder) Exited() (Exit, bool, error) { return files.Get[Exit](f.exitFile()) }

// Alive reports whether a launcher holds the run's lock.
func (f Folder) Alive() (bool, error) {
	lock := f.lock()
	defer lock.Close()
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && !free, err
}

// Pause freezes every process of the run, or lets them go on.
func (f Folder) Pause(paused bool) error {
	if paused {
		return f.signal(pauseSignal)
	}
	return f.signal(resumeSignal)
}

// Stop ends the run and waits until none of its processes is left. A run that
// has not started never will.
func (f Folder) Stop(ctx context.Context) error { return f.end(ctx, syscall.SIGTERM) }

// Dismiss is Stop with more patience for a command that is slow to leave.
func (f Folder) Dismiss(ctx context.Context) error { return f.end(ctx, dismissSignal) }

func (f Folder) end(ctx context.Context, sig syscall.Signal) error {
	first, err := files.PutOnce(f.startFile(), Start{At: time.Now()})
	if err != nil {
		return err
	}
	if first {
		return os.RemoveAll(f.specFile())
	}
	if files.Exists(f.exitFile()) {
		return nil
	}
	// An operator may have suspended the launcher from its terminal.
	if err := errors.Join(f.signal(sig), f.signal(syscall.SIGCONT)); err != nil {
		return err
	}
	lock := f.lock()
	defer lock.Close()
	_, err = lock.TryRLockContext(ctx, lockRetry)
	return err
}

// signal signals the launcher. The lock proves that the pid is still its own.
func (f Folder) signal(sig syscall.Signal) error {
	start, _, err := f.Started()
	if err != nil || start.PID < 2 {
		return err
	}
	if alive, err := f.Alive(); !alive {
		return err
	}
	if err := syscall.Kill(start.PID, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("signal the launcher: %w", err)
	}
	return nil
}
