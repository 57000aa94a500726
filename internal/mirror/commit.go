package mirror

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"drover/engine/runner"
)

// Identity is who a commit is by.
type Identity struct{ Name, Email string }

// Message is all of a commit but its tree and parents. It includes the time, so
// that making a commit again gives the same one.
type Message struct {
	Text    string
	By      Identity
	At      time.Time
	SignOff bool
}

// scaffold is the message of commits that are never pushed.
var scaffold = Message{Text: "Scaffold", By: Identity{"Drover", "drover@invalid"}, At: time.Unix(1<<30, 0)}

// Commit makes a commit of a tree, or of another commit's tree.
func (m *Mirror) Commit(ctx context.Context, tree string, msg Message, parents ...string) (string, error) {
	text := strings.TrimSpace(msg.Text)
	if msg.SignOff {
		text += fmt.Sprintf("\n\nSigned-off-by: %s <%s>", msg.By.Name, msg.By.Email)
	}
	c := lines(text)
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		c.env = append(c.env, role+"_NAME="+msg.By.Name, role+"_EMAIL="+msg.By.Email, fmt.Sprintf("%s_DATE=@%d +0000", role, msg.At.Unix()))
	}
	args := []string{"commit-tree"}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return m.run(ctx, c, append(args, "--end-of-options", tree+"^{tree}")...)
}

// Merged is the outcome of a merge. Unless it is Clean, Tree has conflict markers.
type Merged struct {
	Tree      string
	Clean     bool
	Conflicts []string
}

// Merge merges two commits without a checkout.
func (m *Mirror) Merge(ctx context.Context, ours, theirs string) (Merged, error) {
	out, err := m.git(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", "--end-of-options", ours, theirs)
	f := fields(out)
	if err != nil && (!answeredNo(err) || len(f) == 0) {
		return Merged{}, err
	}
	return Merged{Tree: f[0], Clean: err == nil, Conflicts: f[1:]}, nil
}

// apply merges into onto the changes that lead from one commit to another.
// Before git 2.40, merge-tree cannot be told its merge base, so both sides are
// made children of it.
func (m *Mirror) apply(ctx context.Context, onto, from, to string) (Merged, error) {
	ours, err := m.Commit(ctx, onto, scaffold, from)
	if err != nil {
		return Merged{}, err
	}
	theirs, err := m.Commit(ctx, to, scaffold, from)
	if err != nil {
		return Merged{}, err
	}
	return m.Merge(ctx, ours, theirs)
}

// Revert makes a commit on onto that undoes what led from one commit to another,
// such as from merge+"^" to merge. A conflict is a final error.
func (m *Mirror) Revert(ctx context.Context, onto, from, to string, msg Message) (string, error) {
	merged, err := m.apply(ctx, onto, to, from)
	if err != nil {
		return "", err
	}
	if !merged.Clean {
		return "", runner.Final(fmt.Errorf("the revert conflicts with later changes to %s", strings.Join(merged.Conflicts, ", ")))
	}
	return m.Commit(ctx, merged.Tree, msg, onto)
}

// Overlay is a working tree that differs from the commit that is checked out.
type Overlay struct {
	Commit    string // "" if there is no difference
	Conflicts []string
	// MergesBase says that the tree holds the base's changes.
	MergesBase bool
}

// Overlay returns start with the changes of the commit inherit, if that is not
// "", and with base merged in if asked, or if the inherited work was such a merge.
func (m *Mirror) Overlay(ctx context.Context, start, inherit, base string, mergeBase bool) (o Overlay, err error) {
	at := start
	advance := func(merged Merged, parents ...string) error {
		o.Conflicts = append(o.Conflicts, merged.Conflicts...)
		at, err = m.Commit(ctx, merged.Tree, scaffold, parents...)
		o.Commit = at
		return err
	}
	if inherit != "" {
		c, err := m.Inspect(ctx, inherit)
		if err != nil {
			return o, err
		}
		merged, err := m.apply(ctx, start, inherit+"^", inherit)
		if err != nil {
			return o, err
		}
		if err := advance(merged, append([]string{start}, c.Parents[1:]...)...); err != nil {
			return o, err
		}
		mergeBase = mergeBase || len(c.Parents) > 1
	}
	if !mergeBase {
		return o, nil
	}
	if has, err := m.Contains(ctx, start, base); err != nil || has {
		return o, err
	}
	merged, err := m.Merge(ctx, at, base)
	if err != nil {
		return o, err
	}
	o.MergesBase = true
	err = advance(merged, at, base)
	slices.Sort(o.Conflicts)
	o.Conflicts = slices.Compact(o.Conflicts)
	return o, err
}

// Undo returns tree with some of the edits that led to it taken back.
func (m *Mirror) Undo(ctx context.Context, tree string, edits []Edit) (string, error) {
	dir, err := os.MkdirTemp(m.dir, "index-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)

	var info strings.Builder
	for _, e := range edits {
		fmt.Fprintf(&info, "%s %s\t%s\x00", e.Before.Mode, e.Before.Object, e.Path)
	}
	c := call{env: []string{"GIT_INDEX_FILE=" + filepath.Join(dir, "index")}}
	if _, err := m.run(ctx, c, "read-tree", "--end-of-options", tree); err != nil {
		return "", err
	}
	if _, err := m.run(ctx, call{env: c.env, stdin: strings.NewReader(info.String())}, "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return m.run(ctx, c, "write-tree")
}
