// Package host executes runs on this machine: it prepares their checkouts,
// launches their agents in the sandbox and watches them to their end.
//
// All that it knows of a run is in the run's folder, so a new Host on the same
// home adopts the runs of one that was killed.
package host

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"drover/internal/backend"
	"drover/internal/config"
	"drover/internal/run"
	"drover/internal/sandbox"
)

// Options configure a Host. Only Config is required.
type Options struct {
	Config *config.Config
	// Backend places agents. The default is headless processes.
	Backend backend.Backend
	// Bin is a program that has the `agent` command. The default is this one.
	Bin string
	// Environ is where keys and toolchains are found. The default is this process's.
	Environ []string
	// Tick is how often a run's screen and reports are read, which send no
	// signal. Finishes and exits are noticed at once. The default is a second.
	Tick time.Duration
	// Idle is how long an agent may sit at its prompt. The default is 15 seconds.
	Idle time.Duration
}

// Host implements run.Host.
type Host struct {
	opts         Options
	cfg          *config.Config
	tools        func() sandbox.Tools
	sandboxWorks atomic.Bool
	turns        turns
}

var _ run.Host = (*Host)(nil)

// New returns a host. It starts nothing, and needs no closing.
func New(opts Options) (*Host, error) {
	if opts.Config == nil || !filepath.IsAbs(string(opts.Config.Home)) {
		return nil, errors.New("a host needs a config with an absolute home")
	}
	var err error
	if opts.Bin == "" {
		opts.Bin, err = os.Executable()
	} else {
		opts.Bin, err = filepath.Abs(opts.Bin)
	}
	if err != nil {
		return nil, fmt.Errorf("find Drover's program: %w", err)
	}
	if opts.Backend == nil {
		opts.Backend = backend.Local{}
	}
	if opts.Environ == nil {
		opts.Environ = os.Environ()
	}
	opts.Tick = cmp.Or(opts.Tick, time.Second)
	opts.Idle = cmp.Or(opts.Idle, 15*time.Second)
	tools := sync.OnceValue(func() sandbox.Tools { return sandbox.Toolchains(opts.Environ) })
	return &Host{opts: opts, cfg: opts.Config, tools: tools}, nil
}

// finalError is one that trying again will not cure.
type finalError struct{ error }

func (finalError) Final() bool     { return true }
func (e finalError) Unwrap() error { return e.error }

func finalf(format string, args ...any) error { return finalError{fmt.Errorf(format, args...)} }
