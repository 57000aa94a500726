package herdr_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"drover/herdr"
	"drover/herdr/herdrtest"
	"drover/internal/backend/backendtest"
)

// operator gives the test a home of its own with no herdr on its PATH, and
// returns the path at which to install one.
func operator(t *testing.T) (program string) {
	for _, name := range []string{
		"XDG_CONFIG_HOME", "XDG_STATE_HOME", "HERDR_SOCKET_PATH", "HERDR_CLIENT_SOCKET_PATH", "HERDR_SESSION", "HERDR_CONFIG_PATH",
	} {
		t.Setenv(name, "") // for its restoring of the value
		os.Unsetenv(name)
	}
	home := herdrtest.Home(t)
	t.Setenv("HOME", home)
	t.Setenv("PATH", home)
	return filepath.Join(home, "herdr")
}

func TestSocketPath(t *testing.T) {
	operator(t)
	for _, step := range []struct{ name, value, want string }{
		{"HOME", "/h", "/h/.config/herdr/herdr.sock"},
		{"HERDR_SESSION", "default", "/h/.config/herdr/herdr.sock"},
		{"XDG_CONFIG_HOME", "/c", "/c/herdr/herdr.sock"},
		{"HERDR_SESSION", "bots", "/c/herdr/sessions/bots/herdr.sock"},
		{"HERDR_SOCKET_PATH", "/r/mine.sock", "/r/mine.sock"},
	} {
		t.Setenv(step.name, step.value)
		if got := herdr.SocketPath(); got != step.want {
			t.Errorf("with %s=%s the socket is %s, want %s", step.name, step.value, got, step.want)
		}
	}
	want := []string{"/c/herdr", "/h/.config/herdr", "/h/.local/state/herdr", "/r/mine-client.sock", "/r/mine.sock"}
	if got := herdr.PrivatePaths(); !slices.Equal(got, want) {
		t.Errorf("PrivatePaths = %q, want %q", got, want)
	}
}

func TestEnsureServerFindsOne(t *testing.T) {
	server := herdrtest.Start(t)
	operator(t)
	t.Setenv("HERDR_SOCKET_PATH", server.Socket)
	client, err := herdr.EnsureServer(t.Context())
	if err != nil || client.Socket != server.Socket {
		t.Errorf("EnsureServer = %+v, %v; want the running server", client, err)
	}
}

func TestEnsureServerWithoutHerdr(t *testing.T) {
	operator(t)
	_, err := herdr.EnsureServer(t.Context())
	if !errors.Is(err, herdr.ErrNotRunning) || !strings.Contains(err.Error(), "backend: local") {
		t.Errorf("EnsureServer = %v, want ErrNotRunning with the way out", err)
	}
}

func TestEnsureServerWithholdsSecretsAndReportsFailure(t *testing.T) {
	program := operator(t)
	must(t, os.WriteFile(program, []byte("#!/bin/sh\n/usr/bin/env >\"$0.env\"\nexit 3\n"), 0o700))
	t.Setenv("GITHUB_TOKEN", "dummy-secret")
	if _, err := herdr.EnsureServer(t.Context()); err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("EnsureServer = %v, want the exit status", err)
	}
	env, err := os.ReadFile(program + ".env")
	must(t, err)
	if got := string(env); strings.Contains(got, "dummy-secret") || !strings.Contains(got, "HOME="+os.Getenv("HOME")) {
		t.Errorf("the server's environment is:\n%s", got)
	}
}

func TestEnsureServerStartsAndRevivesHerdr(t *testing.T) {
	program := os.Getenv("HERDR_BIN")
	if program == "" {
		t.Skip("set HERDR_BIN to the herdr program")
	}
	must(t, os.Symlink(program, operator(t)))
	client, err := herdr.EnsureServer(t.Context())
	must(t, err)
	stop := func() {
		_ = client.Call(context.Background(), "server.stop", nil, nil) // it may exit before it replies
		eventually(t, "herdr stops", func() bool {
			_, err := os.Stat(client.Socket)
			return err != nil
		})
	}
	t.Cleanup(stop)
	b, l := herdr.NewBackend(client), backendtest.NewLauncher(t, task, "r1")
	l.Start(b)
	stop()
	l.AwaitEnd()
	l.Start(b)
	must(t, b.Type(t.Context(), l.Job, "back"))
	l.AwaitTyped("back\n")
}

func TestOldVersionIsRefused(t *testing.T) {
	err := herdr.Version{Release: "0.5.0", Protocol: herdr.MinProtocol - 1}.Check()
	if err == nil || !strings.Contains(err.Error(), "0.5.0") {
		t.Errorf("Check = %v, want an error that names the release", err)
	}
}
