// Package git runs the git program the same way everywhere: without the
// operator's configuration, without prompts or hooks, and under a deadline.
package git

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// deadline is long enough for the first clone of a large repository.
const deadline = 30 * time.Minute

// inherited are the only variables that git gets from this process: what it
// needs to find its helpers and to reach a remote from a company network.
var inherited = []string{
	"PATH", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO",
	"HTTPS_PROXY", "https_proxy", "http_proxy", "NO_PROXY", "no_proxy",
}

// Cmd says where and how git runs.
type Cmd struct {
	Dir   string
	Env   []string // added as NAME=value
	Stdin io.Reader
	// Prefix is a command that git is run through, such as a sandbox.
	Prefix []string
	// Program, if set, answers instead of the git on the PATH.
	Program Program
}

// Program answers a command as git would. The Cmd that it gets runs git itself.
type Program func(ctx context.Context, c Cmd, w io.Writer, args []string) error

// Error is a git command that failed.
type Error struct {
	Subcommand string
	Stderr     string
	Err        error // an *exec.ExitError if git ran
}

func (e *Error) Error() string { return fmt.Sprintf("git %s: %v: %s", e.Subcommand, e.Err, e.Stderr) }
func (e *Error) Unwrap() error { return e.Err }

// Run returns git's output without the final newline, also when git fails.
func (c Cmd) Run(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := c.Stream(ctx, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// Stream copies git's output to w.
func (c Cmd) Stream(ctx context.Context, w io.Writer, args ...string) error {
	if program := c.Program; program != nil {
		c.Program = nil
		return program(ctx, c, w, args)
	}
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()

	var stderr bytes.Buffer
	argv := slices.Concat(c.Prefix,
		[]string{"git", "-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}, args)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = c.Dir, append(environ(), c.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, w, &stderr
	// An interrupt lets git remove its lock files; KILL follows after the delay.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 2 * time.Second
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return &Error{Subcommand: args[0], Stderr: strings.TrimSpace(stderr.String()), Err: err}
	}
	return nil
}

func environ() []string {
	env := []string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C"}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
