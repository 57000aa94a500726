// Package sandbox confines agents and the commands that a repository chooses.
// A confined process sees the system's folders and what its Spec lists, and
// nothing else of the filesystem. The network is shared with the host.
package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

// ErrUnavailable means that this machine cannot start a sandbox. The error
// that wraps it names the fix.
var ErrUnavailable = errors.New("the sandbox cannot start")

// Spec is one sandbox. Where paths nest, the deepest decides, so a checkout can
// be writable inside a hidden home. A path listed twice gets the stricter use.
type Spec struct {
	// Dir is the working directory, which must lie in a listed path.
	Dir string `json:"dir"`
	// Writable and ReadOnly are absolute paths that must exist.
	Writable []string `json:"writable,omitempty"`
	ReadOnly []string `json:"read_only,omitempty"`
	// Hidden are absolute paths that stay out of reach even when they lie in a
	// visible folder. They need not exist.
	Hidden []string `json:"hidden,omitempty"`
	// Masked are paths relative to Dir that appear empty. They need not exist.
	Masked []string `json:"masked,omitempty"`
	// NonRoot gives the process an ordinary user id when Drover runs as root.
	NonRoot bool `json:"non_root,omitempty"`
}

// Prefix returns the arguments that run the command appended to them in the
// sandbox. It reads the filesystem, so call it just before the start. The
// environment passes through unchanged: the caller clears it.
func (s Spec) Prefix() ([]string, error) {
	view, err := s.view()
	if err != nil {
		return nil, fmt.Errorf("sandbox: %w", err)
	}
	if runtime.GOOS == "darwin" {
		return []string{"/usr/bin/sandbox-exec", "-p", seatbeltProfile(view), "--"}, nil
	}
	return bubblewrap(view, s.NonRoot)
}

// Nests reports whether a confined program can start a sandbox of its own.
func Nests() bool { return runtime.GOOS != "darwin" }

// Check starts an empty sandbox. If that fails, the error names the fix.
func Check(ctx context.Context) error {
	prefix, err := Spec{Dir: "/usr"}.Prefix()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, prefix[0], append(prefix[1:], "/bin/sh", "-c", ":")...)
	cmd.Env = []string{}
	out, err := cmd.CombinedOutput()
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: %s (%w). %s", ErrUnavailable, bytes.TrimSpace(out), err, remedy(os.DirFS("/proc/sys"), prefix[0]))
}
