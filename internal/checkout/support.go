package checkout

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"drover/internal/text"
)

// Supports returns errors.ErrUnsupported, with the feature's name, for a commit
// whose files cannot all come from the mirror. An agent has no credential with
// which to fetch the rest, and would work on a tree with holes in it.
func (c Checkout) Supports(ctx context.Context, commit string) error {
	found, err := c.mirror().Run(ctx, "grep", "--name-only", "--extended-regexp",
		"-e", `^[^#]*[[:space:]]filter=lfs`, "-e", `^[[:space:]]*\[submodule `, commit, "--", ".gitmodules", ":(glob)**/.gitattributes")
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil // no match
	}
	if err != nil {
		return err
	}
	file, _, _ := strings.Cut(strings.TrimPrefix(found, commit+":"), "\n")
	feature := "Git LFS"
	if file == ".gitmodules" {
		feature = "submodules"
	}
	return fmt.Errorf("%w: Drover cannot check out a repository that uses %s (see %s)", errors.ErrUnsupported, feature, text.Line(file))
}
