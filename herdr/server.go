package herdr

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"drover/internal/backend"
)

const (
	startTimeout = 20 * time.Second
	startPoll    = 20 * time.Millisecond
	// handoffGrace outlasts the moment in a live handoff when nothing listens.
	// A server started then would take the socket from the one taking over.
	handoffGrace = time.Second
)

// serverEnv holds the prefixes of what a server inherits. Every pane gets the
// server's whole environment, so Drover's secrets have to stay out of it.
var serverEnv = []string{
	"HOME=", "USER=", "LOGNAME=", "SHELL=", "PATH=", "TERM=", "TMPDIR=", "TZ=", "LANG=", "LC_", "XDG_",
	"HERDR_SESSION=", "HERDR_CONFIG_PATH=",
}

// EnsureServer returns a client for the operator's herdr, at SocketPath. If none
// is running it starts a headless one, which outlives this process.
func EnsureServer(ctx context.Context) (Client, error) {
	client := Client{Socket: SocketPath(), Program: "herdr"}
	if err := client.ensure(ctx, 0); err != nil {
		return Client{}, err
	}
	version, err := client.Ping(ctx)
	if err != nil {
		return Client{}, err
	}
	return client, version.Check()
}

// ensure gives a server some time to appear, and then starts one.
func (c Client) ensure(ctx context.Context, grace time.Duration) error {
	err := c.Await(ctx, grace)
	if !errors.Is(err, ErrNotRunning) || c.Program == "" {
		return err
	}
	cmd := exec.Command(c.Program, "server")
	cmd.Dir = "/"
	cmd.Env = append(slices.DeleteFunc(os.Environ(), withheld), "HERDR_SOCKET_PATH="+c.Socket)
	exited, startErr := backend.Detach(cmd)
	if startErr != nil {
		return fmt.Errorf("%w, and cannot be started (install it, or set `backend: local`): %w", err, startErr)
	}
	for deadline := time.Now().Add(startTimeout); ; {
		// Waiting comes before looking at the exit: a server also exits when
		// another has just won the socket, and that one will do.
		err := c.Await(ctx, handoffGrace)
		if !errors.Is(err, ErrNotRunning) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-exited:
			return fmt.Errorf("%w: `%s` ended with %s; run it in a terminal to see why", err, cmd, cmd.ProcessState)
		default:
		}
	}
}

func withheld(variable string) bool {
	return !slices.ContainsFunc(serverEnv, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

// Await returns once the server takes requests, or ErrNotRunning after patience.
func (c Client) Await(ctx context.Context, patience time.Duration) error {
	deadline := time.Now().Add(patience)
	for {
		// Not ping, which is answered before the saved session is restored.
		err := c.Call(ctx, "workspace.list", nil, nil)
		if !errors.Is(err, ErrNotRunning) || !time.Now().Before(deadline) {
			return err
		}
		if err := pause(ctx, startPoll); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
