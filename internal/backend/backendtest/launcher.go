package backendtest

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"drover/internal/backend"
)

// script stands in for a launcher. It records how it was started, and then what
// is typed at it; the line "show NAME" also prints the file NAME.
const script = `
printf '%s\0' "$@" >args
echo $$ >>pids
echo "hello from $0"
while IFS= read -r line; do
	case $line in "show "*) cat "${line#show }";; esac
	printf '%s\n' "$line" >>typed
done
[ -t 0 ] || sleep 60
`

// Launcher is a job whose command can be watched from outside.
type Launcher struct {
	backend.Job
	t testing.TB
}

// NewLauncher returns a job that runs until it is killed or its test ends.
func NewLauncher(t testing.TB, task, run string, args ...string) Launcher {
	t.Helper()
	command := append([]string{"/bin/sh", "-c", script, run}, args...)
	l := Launcher{backend.Job{Task: task, Run: run, Command: command, Dir: t.TempDir()}, t}
	t.Cleanup(func() {
		for _, pid := range l.PIDs() {
			_ = syscall.Kill(-pid, syscall.SIGKILL) // most have ended already
		}
	})
	return l
}

// Start places the launcher and waits for a new process of it to run.
func (l Launcher) Start(b backend.Backend) {
	l.t.Helper()
	before := len(l.PIDs())
	Must(l.t, b.Start(l.t.Context(), l.Job))
	Eventually(l.t, "the launcher runs", func() bool { return len(l.PIDs()) > before })
}

// PIDs lists every process that has run the job, oldest first.
func (l Launcher) PIDs() (pids []int) {
	for field := range strings.FieldsSeq(l.read("pids")) {
		pid, err := strconv.Atoi(field)
		Must(l.t, err)
		pids = append(pids, pid)
	}
	return pids
}

func (l Launcher) pid() int {
	pids := l.PIDs()
	return pids[len(pids)-1]
}

// Alive reports whether the latest process exists, even as a zombie.
func (l Launcher) Alive() bool { return !errors.Is(syscall.Kill(l.pid(), 0), syscall.ESRCH) }

// Kill ends the latest process and waits until it has been reaped.
func (l Launcher) Kill() {
	l.t.Helper()
	Must(l.t, syscall.Kill(-l.pid(), syscall.SIGKILL))
	l.AwaitEnd()
}

// AwaitEnd waits until the latest process has been reaped.
func (l Launcher) AwaitEnd() {
	l.t.Helper()
	Eventually(l.t, "the launcher is gone", func() bool { return !l.Alive() })
}

// AwaitTyped waits for a line of input, and compares all input so far with want.
func (l Launcher) AwaitTyped(want string) {
	l.t.Helper()
	Eventually(l.t, "the launcher reads a line", func() bool { return l.read("typed") != "" })
	if got := l.read("typed"); got != want {
		l.t.Errorf("the launcher read %q, want %q", got, want)
	}
}

// Display makes the launcher print text.
func (l Launcher) Display(b backend.Backend, text string) {
	l.t.Helper()
	Must(l.t, os.WriteFile(filepath.Join(l.Dir, "screen"), []byte(text), 0o600))
	Must(l.t, b.Type(l.t.Context(), l.Job, "show screen"))
}

func (l Launcher) read(name string) string {
	data, err := os.ReadFile(filepath.Join(l.Dir, name))
	if !errors.Is(err, os.ErrNotExist) {
		Must(l.t, err)
	}
	return string(data)
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually polls for a change in another process that sends no signal of it.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
