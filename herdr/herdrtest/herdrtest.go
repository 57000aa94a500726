// Package herdrtest provides a herdr server for tests: an in-process stand-in,
// or the real program when HERDR_BIN names it.
//
// The stand-in listens on a unix socket and runs each pane's command on a pty.
// It knows the methods that Drover calls, and is held to the real server by
// tests that run on both. It is quicker to classify a screen than herdr, which
// takes three seconds to start on a new agent.
//
// As in herdr, panes get the server's environment and not the test's: here, a
// temporary HOME, the test's PATH and little else.
package herdrtest

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// Screens that a scripted agent prints to be classified, by the stand-in and by
// the real herdr alike. They take effect in a job of Kind "claude", or (on Linux)
// if the agent is started with HERDR_AGENT=claude. Each replaces what was there.
const (
	WorkingScreen = clearScreen + workingMark + "\r\n"
	IdleScreen    = clearScreen + "Ready.\r\n"
	BlockedScreen = clearScreen + "Do you want to proceed?\r\n1. Yes\r\n2. No\r\n" + blockedMark + "\r\n"

	clearScreen = "\x1b[H\x1b[2J"
	workingMark = "* Working…"
	blockedMark = "Enter to confirm, Esc to cancel"
)

// Server is a private herdr server, stopped when its test ends.
type Server struct {
	// Socket is the value for HERDR_SOCKET_PATH or herdr.Client.Socket.
	Socket string

	t    testing.TB
	impl interface {
		start() error
		stop() error
		handoff() error
	}
}

// Start returns a running server with no workspaces.
func Start(t testing.TB) *Server {
	t.Helper()
	home := Home(t)
	s := &Server{t: t, Socket: filepath.Join(home, ".config", "herdr", "herdr.sock")}
	env := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "SHELL=" + shell, "HERDR_SOCKET_PATH=" + s.Socket}
	if program := os.Getenv("HERDR_BIN"); program != "" {
		s.impl = &realServer{program: program, socket: s.Socket, env: env}
	} else {
		s.impl = &standIn{socket: s.Socket, home: home, env: env}
	}
	t.Cleanup(s.Stop)
	s.must(s.impl.start())
	return s
}

// Home returns a temporary home in which herdr does not look for updates.
func Home(t testing.TB) string {
	t.Helper()
	// Not t.TempDir, whose names can exceed the limit on a socket's path.
	home, err := os.MkdirTemp("/tmp", "herdr")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(home) })
	dir := filepath.Join(home, ".config", "herdr")
	config := "onboarding = false\n[update]\nversion_check = false\nmanifest_check = false\n"
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "config.toml"), []byte(config), 0o600)); err != nil {
		t.Fatal(err)
	}
	return home
}

// Stop ends the server and everything in its panes. It is safe to repeat.
func (s *Server) Stop() {
	s.t.Helper()
	s.must(s.impl.stop())
}

// Restart stops the server, if it runs, and starts it again. Workspaces and
// panes come back with their labels, but each pane holds a plain shell.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.must(s.impl.start())
}

// Handoff replaces the server as a live update does. Processes carry on, but a
// pane whose command ends now becomes a shell instead of closing.
func (s *Server) Handoff() {
	s.t.Helper()
	s.must(s.impl.handoff())
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("herdrtest: %v", err)
	}
}
