// Package backendtest holds the tests that every backend must pass.
package backendtest

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"drover/internal/backend"
)

const task = "acme/widgets#7"

// Run runs the suite. Each test calls open once, for a backend of its own.
func Run(t *testing.T, open func(*testing.T) backend.Backend) {
	for name, test := range map[string]func(*testing.T, backend.Backend){
		"arguments arrive untouched":    testArguments,
		"launcher is detached":          testDetached,
		"ended run can start again":     testStartAgain,
		"bad job is refused":            testBadJobs,
		"run that never started":        testNeverStarted,
		"clean-up is safe to repeat":    testCleanUp,
		"terminal is as the kind says":  testTerminal,
		"ended run has no terminal":     testEnded,
		"release spares the other task": testReleaseOne,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

func testArguments(t *testing.T, b backend.Backend) {
	args := []string{"two words", "$HOME", "`id`; *", `'"\`, "line\nbreak", "naïve ✓"}
	l := NewLauncher(t, task, "r1", args...)
	l.Start(b)
	if got, want := l.read("args"), strings.Join(args, "\x00")+"\x00"; got != want {
		t.Errorf("arguments = %q, want %q", got, want)
	}
}

func testDetached(t *testing.T, b backend.Backend) {
	l := NewLauncher(t, task, "r1")
	ctx, cancel := context.WithCancel(t.Context())
	Must(t, b.Start(ctx, l.Job))
	cancel()
	Eventually(t, "the launcher runs", func() bool { return len(l.PIDs()) > 0 })
	if session, err := unix.Getsid(l.pid()); err != nil || session != l.pid() {
		t.Errorf("session = %d, %v; want the launcher's own, %d", session, err, l.pid())
	}
	l.Kill() // fails if the launcher stays a zombie
}

func testStartAgain(t *testing.T, b backend.Backend) {
	l := NewLauncher(t, task, "r1")
	l.Start(b)
	l.Kill()
	l.Start(b)
	if pids := l.PIDs(); len(pids) != 2 || !l.Alive() {
		t.Errorf("processes = %v, alive = %t; want a second one running", pids, l.Alive())
	}
}

func testBadJobs(t *testing.T, b backend.Backend) {
	missing := filepath.Join(t.TempDir(), "missing")
	for _, tc := range []struct {
		spoil func(*backend.Job)
		want  string
	}{
		{func(j *backend.Job) { j.Command = nil }, "a command"},
		{func(j *backend.Job) { j.Command = []string{missing, "exec"} }, missing},
		{func(j *backend.Job) { j.Dir = missing }, missing},
		{func(j *backend.Job) { j.Dir = "/bin/sh" }, "not a directory"},
	} {
		job := NewLauncher(t, task, "r1").Job
		tc.spoil(&job)
		if err := b.Start(t.Context(), job); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("Start = %v, want an error that mentions %q", err, tc.want)
		}
	}
}

func testNeverStarted(t *testing.T, b backend.Backend) {
	NewLauncher(t, task, "r10").Start(b)
	NoTerminal(t, b, NewLauncher(t, task, "r1").Job)
}

func testEnded(t *testing.T, b backend.Backend) {
	l := NewLauncher(t, task, "r1")
	l.Start(b)
	l.Kill()
	NoTerminal(t, b, l.Job)
}

func testCleanUp(t *testing.T, b backend.Backend) {
	l := NewLauncher(t, task, "r1")
	cleanUp := func() {
		Must(t, b.Show(t.Context(), task, "cancelled"))
		Must(t, b.Remove(t.Context(), l.Job))
		NoTerminal(t, b, l.Job)
		Must(t, b.Release(t.Context(), task))
	}
	cleanUp()
	l.Start(b)
	cleanUp()
	cleanUp()
}

func testReleaseOne(t *testing.T, b backend.Backend) {
	other := NewLauncher(t, task+"0", "r1")
	other.Start(b)
	NewLauncher(t, task, "r1").Start(b)
	Must(t, b.Release(t.Context(), task))
	if !other.Alive() {
		t.Errorf("releasing %s ended the run of %s", task, other.Task)
	}
}

func testTerminal(t *testing.T, b backend.Backend) {
	l := NewLauncher(t, task, "r1")
	l.Start(b)
	if !b.Interactive() {
		NoTerminal(t, b, l.Job)
		return
	}
	Eventually(t, "the screen shows the launcher's output", func() bool {
		screen, err := b.Screen(t.Context(), l.Job)
		Must(t, err)
		return strings.Contains(screen, "hello from r1")
	})
	if err := b.Press(t.Context(), l.Job, "x", "no-such-key"); err == nil {
		t.Error("an unknown key was accepted")
	}
	if err := b.Press(t.Context(), l.Job, "\x03"); err == nil {
		t.Error("a control character was accepted as a key")
	}
	Must(t, b.Press(t.Context(), l.Job))
	Must(t, b.Press(t.Context(), l.Job, "2", "space"))
	Must(t, b.Type(t.Context(), l.Job, "a\nb\rc\x03d\x1b[201~e\u009bf\x7f é"))
	l.AwaitTyped("2 a b c d [201~e f  é\n")
}

// NoTerminal checks that b neither reads nor writes any terminal for the job.
func NoTerminal(t *testing.T, b backend.Backend, job backend.Job) {
	t.Helper()
	ctx := t.Context()
	if activity, err := b.Activity(ctx, job); activity != backend.Unknown || err != nil {
		t.Errorf("Activity = %q, %v; want unknown", activity, err)
	}
	_, screenErr := b.Screen(ctx, job)
	_, attachErr := b.Attach(ctx, job)
	for method, err := range map[string]error{
		"Screen": screenErr, "Attach": attachErr, "Type": b.Type(ctx, job, "stray"), "Press": b.Press(ctx, job, "enter"),
	} {
		if !errors.Is(err, backend.ErrNoTerminal) {
			t.Errorf("%s = %v, want ErrNoTerminal", method, err)
		}
	}
}
