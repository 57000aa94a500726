// Package checkout keeps working trees that borrow a mirror's objects.
//
// A tree has two git folders. Its .git is the agent's: it is written afresh for
// each run and the host never uses it. The host's own lies beside the tree, out
// of the agent's sight. Once a tree has been handed over, git runs on it only
// in the sandbox, because a nested repository can still make git run a command.
package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"drover/internal/files"
	"drover/internal/git"
	"drover/internal/text"
)

// Checkout is one working tree. Its methods must not run at the same time as
// each other, or while a process of a run is in the tree.
type Checkout struct {
	// Root holds the tree and what the host keeps about it.
	Root   string
	Mirror string
	// Confine returns the prefix of a command that runs in Dir, writes only
	// there and in GitDir, and reads the mirror's objects.
	Confine func() ([]string, error)
}

// Target is what a checkout is to hold. Its commits are in the mirror.
type Target struct {
	Branch, Head     string
	Base, BaseCommit string
	// Overlay, if set, is the commit whose tree the files are, in place of Head's.
	Overlay string
}

func (t Target) content() string { return cmp.Or(t.Overlay, t.Head) }

// state is what the host remembers about a checkout.
type state struct {
	// Commit is what the tree was last set to, and "" while that is going on.
	Commit string
	// Generated is the tree as setup left it, if setup changed it.
	Generated string `json:",omitzero"`
	// Found is the tree that Keep last found, until the next Set.
	Found string `json:",omitzero"`
	Setup setup  `json:",omitzero"`
}

// Dir is the working tree.
func (c Checkout) Dir() string { return filepath.Join(c.Root, "tree") }

// GitDir is the host's git folder for the tree.
func (c Checkout) GitDir() string { return filepath.Join(c.Root, "git") }

func (c Checkout) stateFile() string { return filepath.Join(c.Root, "state.json") }

func (c Checkout) state() (state, error) {
	s, _, err := files.Get[state](c.stateFile())
	return s, err
}

func (c Checkout) mirror() git.Cmd {
	return git.Cmd{Dir: c.Mirror, Env: []string{"GIT_DIR=" + c.Mirror}}
}

// confined returns git for a tree that was handed over.
func (c Checkout) confined() (git.Cmd, error) {
	prefix, err := c.Confine()
	if err != nil {
		return git.Cmd{}, err
	}
	// Only a git that was killed can have left this.
	return gitIn(c.Dir(), c.GitDir(), prefix), os.RemoveAll(filepath.Join(c.GitDir(), "index.lock"))
}

// Keep saves what is in the tree and nowhere else, and returns a sentence on
// what that was and where it went, or "" if there was nothing. The place is
// stem plus ".patch", or stem itself for a tree that git cannot take in.
func (c Checkout) Keep(ctx context.Context, stem string) (string, error) {
	s, err := c.state()
	if err != nil || s.Commit == "" || !files.Exists(c.Dir()) {
		return "", err
	}
	g, err := c.confined()
	if err != nil {
		return "", err
	}
	kept, cause := c.keepPatch(ctx, g, s, stem+".patch")
	if cause == nil || ctx.Err() != nil {
		return kept, cause
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(stem), 0o700), os.Chmod(c.Dir(), 0o700), os.Rename(c.Dir(), stem)); err != nil {
		return "", errors.Join(cause, err)
	}
	return fmt.Sprintf("the whole checkout is kept in %s (%s)", stem, text.Cut(text.Line(cause.Error()), 300)), nil
}

func (c Checkout) keepPatch(ctx context.Context, g git.Cmd, s state, path string) (string, error) {
	tree, err := workingTree(ctx, g)
	if err != nil {
		return "", err
	}
	s.Found = tree
	if err := files.Put(c.stateFile(), s); err != nil || tree == s.Generated {
		return "", err
	}
	if _, err := c.mirror().Run(ctx, "cat-file", "-e", "--end-of-options", tree); err == nil {
		return "", nil
	}
	changes, err := g.Run(ctx, "diff-tree", "-r", s.Commit, tree)
	if err != nil {
		return "", err
	}
	var names []string
	for line := range strings.Lines(changes) {
		modes, name, _ := strings.Cut(line, "\t")
		if strings.Contains(modes, " 160000 ") {
			return "", errors.New("it holds another repository")
		}
		names = append(names, text.Line(name))
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	patch, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return "", err
	}
	err = errors.Join(g.Stream(ctx, patch, "diff-tree", "-p", "--binary", s.Commit, tree), patch.Sync(), patch.Close())
	return fmt.Sprintf("changes to %s are kept in %s, a patch on %s", text.Cut(strings.Join(names, ", "), 1000), path, s.Commit), err
}

// Set makes the checkout hold the target. Ignored files stay, so that installed
// dependencies and build output are warm. Of the rest it removes what Keep
// took in, so Keep must come first.
func (c Checkout) Set(ctx context.Context, t Target) error {
	s, err := c.state()
	if err != nil {
		return err
	}
	if err := files.RemoveAll(c.stateFile()); err != nil {
		return err
	}
	if s.Commit == "" || !files.Exists(c.Dir()) || c.update(ctx, s, t) != nil {
		s = state{}
		if err := c.create(ctx, t); err != nil {
			return err
		}
	}
	own := filepath.Join(c.Dir(), ".git")
	refs := map[string]string{"refs/heads/" + t.Branch: t.Head}
	if t.Base != "" && t.BaseCommit != "" {
		refs["refs/remotes/origin/"+t.Base] = t.BaseCommit
	}
	if err := files.RemoveAll(own); err != nil {
		return err
	}
	if err := (gitDir{mirror: c.Mirror, head: t.Branch, refs: refs}).write(own); err != nil {
		return err
	}
	if err := copyIndex(own, c.GitDir()); err != nil {
		return err
	}
	return files.Put(c.stateFile(), state{Commit: t.content(), Setup: s.Setup})
}

func (c Checkout) create(ctx context.Context, t Target) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := files.RemoveAll(c.Root); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(c.Dir(), 0o700), gitDir{mirror: c.Mirror, head: "host"}.write(c.GitDir())); err != nil {
		return err
	}
	return readTree(ctx, gitIn(c.Dir(), c.GitDir(), nil), t)
}

func (c Checkout) update(ctx context.Context, s state, t Target) error {
	if s.Found != "" { // after a run whose work was pushed, the files are usually right
		if wanted, err := c.mirror().Run(ctx, "rev-parse", t.content()+"^{tree}"); err != nil || wanted == s.Found {
			return err
		}
	}
	g, err := c.confined()
	if err != nil {
		return err
	}
	return readTree(ctx, g, t)
}

func readTree(ctx context.Context, g git.Cmd, t Target) error {
	_, err := g.Run(ctx, "read-tree", "--reset", "-u", t.content())
	return err
}

// Reset is Set for a checkout that holds nobody's work: it discards every file
// that the target neither tracks nor ignores.
func (c Checkout) Reset(ctx context.Context, t Target) error {
	warm := files.Exists(c.stateFile())
	if err := c.Set(ctx, t); err != nil || !warm {
		return err
	}
	g, err := c.confined()
	if err != nil {
		return err
	}
	if _, err := g.Run(ctx, "clean", "-ffdq"); err == nil || ctx.Err() != nil {
		return err
	}
	if err := files.RemoveAll(c.Root); err != nil {
		return err
	}
	return c.Set(ctx, t)
}

// Overlook tells the agent's git to take paths as unchanged. They are masked in
// its sandbox, where they would otherwise seem to have been deleted.
func (c Checkout) Overlook(ctx context.Context, paths []string) error {
	if !slices.ContainsFunc(paths, func(name string) bool { return files.Exists(filepath.Join(c.Dir(), name)) }) {
		return nil
	}
	g, err := c.confined()
	if err != nil {
		return err
	}
	g.Env = append(g.Env, "GIT_INDEX_FILE="+filepath.Join(c.Dir(), ".git", "index"))
	tracked, err := g.Run(ctx, append([]string{"ls-files", "-z", "--"}, paths...)...)
	if err != nil {
		return err
	}
	g.Stdin = strings.NewReader(tracked)
	_, err = g.Run(ctx, "update-index", "--skip-worktree", "-z", "--stdin")
	return err
}

// Salvage writes a bundle of the tree as one commit on start, or nothing if it is start's.
func (c Checkout) Salvage(ctx context.Context, start string, w io.Writer) error {
	g, err := c.confined()
	if err != nil {
		return err
	}
	s, err := c.state()
	if err != nil {
		return err
	}
	tree, err := workingTree(ctx, g)
	if err != nil {
		return err
	}
	if tree == s.Generated && s.Commit == start { // no work of the agent's
		return nil
	}
	_, err = bundle(ctx, g, tree, start, w)
	return err
}
