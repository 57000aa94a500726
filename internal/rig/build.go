package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Programs are the executables that a rig runs.
type Programs struct{ Drover, Puppet string }

// Build compiles the programs into dir. If DROVER_TEST_BIN names an installed
// drover, that one is used.
func Build(dir string, flags ...string) (Programs, error) {
	programs := Programs{Drover: os.Getenv("DROVER_TEST_BIN"), Puppet: filepath.Join(dir, "puppet")}
	args := append(append([]string{"build", "-ldflags=-s -w", "-o", dir}, flags...), "drover/internal/rig/puppet")
	if programs.Drover == "" {
		programs.Drover, args = filepath.Join(dir, "drover"), append(args, "drover/cmd/drover")
		if CheckTemporal() == nil {
			args = append(args, "drover/cmd/drover-temporal")
		}
	}
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return programs, fmt.Errorf("go build: %w\n%s", err, out)
	}
	return programs, nil
}
