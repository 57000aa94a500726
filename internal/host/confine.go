package host

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"drover/herdr"
	"drover/internal/sandbox"
)

// checkPolicy refuses a contract that asks for more confinement than the host gives.
func (j job) checkPolicy() error {
	e := j.c.Execution
	switch {
	case j.cfg.Sandbox:
	case e.Sandbox || e.Backend == "container":
		return finalf("the workflow requires the sandbox, which this host has turned off: set `sandbox: true` in drover.yaml")
	case e.RunAs == "non_root" && os.Getuid() == 0:
		return finalf("the workflow has `run_as: non_root`, but Drover runs as root with no sandbox: " +
			"run it as another user, or set `sandbox: true` in drover.yaml")
	}
	return nil
}

// checkSandbox proves once that the sandbox starts, so that its failure is
// never mistaken for an agent's.
func (h *Host) checkSandbox(ctx context.Context) error {
	if !h.cfg.Sandbox || h.sandboxWorks.Load() {
		return nil
	}
	err := sandbox.Check(ctx)
	if errors.Is(err, sandbox.ErrUnavailable) {
		return finalError{err}
	}
	h.sandboxWorks.Store(err == nil)
	return err
}

// confine returns the prefix that runs a command in the sandbox, with what spec
// lists, the tools and the mirror's objects. Without the sandbox it is empty.
func (t task) confine(spec sandbox.Spec, tools sandbox.Tools) ([]string, error) {
	if !t.cfg.Sandbox {
		return nil, nil
	}
	spec.ReadOnly = slices.Concat(spec.ReadOnly, tools.ReadOnly, []string{filepath.Join(t.mirror(), "objects")})
	spec.Hidden = slices.Concat(tools.Hidden, herdr.PrivatePaths(), t.cfg.SecretFiles(), []string{string(t.cfg.Home)})
	prefix, err := spec.Prefix()
	if err != nil {
		return nil, finalError{err}
	}
	return prefix, nil
}

// gitTools is the toolchain of git alone. Each folder that a sandbox shows slows its start.
func gitTools() sandbox.Tools {
	program, _ := exec.LookPath("git") // running it will say if it is missing
	return sandbox.Toolchains([]string{"PATH=" + filepath.Dir(program), "HOME=" + os.Getenv("HOME")})
}

// confineRepo is confine for what a repository or an agent chooses to run in
// spec.Dir. That also gets the repository's cache and mounts.
func (j job) confineRepo(spec sandbox.Spec) ([]string, error) {
	spec.Writable = slices.Concat(spec.Writable, []string{spec.Dir}, j.writable())
	spec.NonRoot = spec.NonRoot || j.c.Execution.RunAs == "non_root"
	for _, mount := range j.settings().Mounts {
		path := j.cfg.Home.Path(mount.Path)
		if _, err := os.Stat(path); err != nil {
			return nil, finalf("a mount of this repository in drover.yaml cannot be used\n%w", err)
		}
		if !mount.Writable {
			spec.ReadOnly = append(spec.ReadOnly, path)
		}
	}
	return j.confine(spec, j.tools())
}

// writable lists what a repository's commands write besides their checkout and HOME.
func (j job) writable() []string {
	paths := []string{j.cache()}
	if !sandbox.Nests() {
		paths = append(paths, j.path("tmp"))
	}
	for _, mount := range j.settings().Mounts {
		if mount.Writable {
			paths = append(paths, j.cfg.Home.Path(mount.Path))
		}
	}
	return paths
}
