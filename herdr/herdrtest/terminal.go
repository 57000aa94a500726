package herdrtest

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

const (
	rows, columns = 39, 94 // what herdr's sidebar and tab bar leave of 120 by 40
	maxOutput     = 64 << 10
	signalGrace   = 250 * time.Millisecond
)

var escapeOrReturn = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b]*(\a|\x1b\\)|\r`)

// terminal is a process on a pty. Its screen is the text printed since the last
// clearing: enough for scripted agents, though not for programs that move the cursor.
type terminal struct {
	cmd    *exec.Cmd
	pty    *os.File
	exited chan struct{}

	mu     sync.Mutex
	output []byte
}

func openTerminal(argv []string, dir string, env []string) (*terminal, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, env
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: rows, Cols: columns})
	if err != nil {
		return nil, err
	}
	t := &terminal{cmd: cmd, pty: file, exited: make(chan struct{})}
	go func() { _, _ = io.Copy(t, file) }() // a pty ends in an error, not EOF
	return t, nil
}

func (t *terminal) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.output = append(t.output, data...)
	t.output = t.output[max(0, len(t.output)-maxOutput):]
	return len(data), nil
}

func (t *terminal) wait() {
	_ = t.cmd.Wait() // herdr tells nobody how a pane's command ended
	t.pty.Close()
	close(t.exited)
}

// hangUp ends the process and its group with ever firmer signals.
func (t *terminal) hangUp() {
	group := -t.cmd.Process.Pid
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM} {
		if syscall.Kill(group, signal) != nil {
			return
		}
		select {
		case <-t.exited:
		case <-time.After(signalGrace):
		}
	}
	_ = syscall.Kill(group, syscall.SIGKILL)
	<-t.exited
}

func (t *terminal) screen() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	pages := strings.Split(string(t.output), "\x1b[2J")
	lines := strings.Split(escapeOrReturn.ReplaceAllString(pages[len(pages)-1], ""), "\n")
	return strings.Join(lines[max(0, len(lines)-rows):], "\n")
}

// status takes any screen that no rule matches for idle, as herdr does.
func (t *terminal) status() string {
	if !slices.ContainsFunc(t.cmd.Env, isAgentHint) && !hinted(fmt.Sprint(t.cmd.Process.Pid)) {
		return "unknown"
	}
	switch screen := t.screen(); {
	case strings.Contains(screen, blockedMark):
		return "blocked"
	case strings.Contains(screen, workingMark):
		return "working"
	}
	return "idle"
}

func (t *terminal) inForeground() bool {
	raw, err := t.pty.SyscallConn()
	if err != nil {
		return false
	}
	group := 0
	_ = raw.Control(func(fd uintptr) { group, _ = unix.IoctlGetInt(int(fd), unix.TIOCGPGRP) })
	return group == t.cmd.Process.Pid
}

// argv follows an exec where there is a /proc to show it.
func (t *terminal) argv() []string {
	cmdline, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", t.cmd.Process.Pid))
	if err != nil || len(cmdline) == 0 {
		return t.cmd.Args
	}
	return strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00")
}

func isAgentHint(variable string) bool {
	return slices.Contains([]string{
		"HERDR_AGENT=claude", "HERDR_AGENT=codex", "HERDR_AGENT=gemini", "HERDR_AGENT=opencode",
	}, variable)
}

// hinted reports whether a process or a descendant says which agent it is.
func hinted(pid string) bool {
	environ, _ := os.ReadFile(filepath.Join("/proc", pid, "environ"))
	if slices.ContainsFunc(strings.Split(string(environ), "\x00"), isAgentHint) {
		return true
	}
	lists, _ := filepath.Glob(filepath.Join("/proc", pid, "task", "*", "children"))
	return slices.ContainsFunc(lists, func(list string) bool {
		children, _ := os.ReadFile(list)
		return slices.ContainsFunc(strings.Fields(string(children)), hinted)
	})
}
