package mirror

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"drover/engine"
)

const (
	// maxListing bounds a list of changed paths: some 300,000 of them.
	maxListing = 48 << 20
	// maxOrigins bounds the merges of the base across which a review carries.
	maxOrigins = 50
)

// Diff returns up to limit bytes of the patch from one commit to another, and
// whether there was more.
func (m *Mirror) Diff(ctx context.Context, from, to string, limit int) (patch string, more bool, err error) {
	return m.first(ctx, limit, "diff-tree", "-p", "-M", "--end-of-options", from, to)
}

// Proposed is Diff for what head would bring to base, as a pull request shows it.
func (m *Mirror) Proposed(ctx context.Context, base, head string, limit int) (patch string, more bool, err error) {
	return m.first(ctx, limit, "diff", "-M", "--end-of-options", base+"..."+head, "--")
}

// Change describes what head would bring to base, and fetches either if need be.
// A file that was renamed counts as deleted under its old name.
func (m *Mirror) Change(ctx context.Context, base, head string) (engine.Change, error) {
	if err := m.Ensure(ctx, base, head); err != nil {
		return engine.Change{}, err
	}
	var (
		c       engine.Change
		listing string
		g       errgroup.Group
	)
	g.Go(func() (err error) {
		c.Origins, err = m.origins(ctx, base, head)
		return err
	})
	g.Go(func() (err error) {
		listing, err = m.git(ctx, "diff", "-z", "-M", "--raw", "--numstat", base+"..."+head, "--")
		return err
	})
	if err := g.Wait(); err != nil {
		return engine.Change{}, err
	}

	rest := fields(listing)
	for len(rest) > 0 && strings.HasPrefix(rest[0], ":") {
		status, names := rest[0][strings.LastIndexByte(rest[0], ' ')+1], 1
		if status == 'R' {
			names = 2
		}
		if status == 'R' || status == 'D' {
			c.Deleted = append(c.Deleted, rest[1])
		}
		c.Paths, rest = append(c.Paths, rest[1:1+names]...), rest[1+names:]
	}
	for len(rest) > 0 {
		stat := strings.SplitN(rest[0], "\t", 3)
		added, _ := strconv.Atoi(stat[0]) // "-" for a binary file
		removed, _ := strconv.Atoi(stat[1])
		c.Lines += added + removed
		if rest = rest[1:]; stat[2] == "" { // a rename, whose names follow
			rest = rest[2:]
		}
	}
	return c, nil
}

// origins walks back from head across merges of the base that add nothing of their own.
func (m *Mirror) origins(ctx context.Context, base, head string) ([]string, error) {
	commits, err := m.Log(ctx, head, maxOrigins)
	if err != nil {
		return nil, err
	}
	var origins []string
	for _, c := range commits {
		if len(c.Parents) != 2 {
			break
		}
		if ofBase, err := m.Contains(ctx, base, c.Parents[1]); err != nil || !ofBase {
			return origins, err
		}
		merged, err := m.Merge(ctx, c.Parents[0], c.Parents[1])
		if err != nil || !merged.Clean || merged.Tree != c.Tree {
			return origins, err
		}
		origins = append(origins, c.Parents[0])
	}
	return origins, nil
}

// Edit is a path that differs between two trees. Its Entry is the later one.
type Edit struct {
	Entry
	Before Entry
}

// Edits lists the paths that differ between two trees or commits. A rename is two edits.
func (m *Mirror) Edits(ctx context.Context, from, to string) ([]Edit, error) {
	return m.edits(ctx, "--end-of-options", from, to)
}

// Unresolved lists the files in which tree has kept the conflict markers of an
// overlay on start.
func (m *Mirror) Unresolved(ctx context.Context, start, tree string) ([]string, error) {
	edits, err := m.edits(ctx, "-G^(<{7}|>{7}) [0-9a-f]{40}", "--diff-filter=AM", "--end-of-options", start, tree)
	var paths []string
	for _, e := range edits {
		paths = append(paths, e.Path)
	}
	return paths, err
}

func (m *Mirror) edits(ctx context.Context, args ...string) ([]Edit, error) {
	out, more, err := m.first(ctx, maxListing, append([]string{"diff-tree", "-r", "-z", "--no-renames"}, args...)...)
	if err != nil {
		return nil, err
	} else if more {
		return nil, fmt.Errorf("%w: it changes too many files", ErrBadBundle)
	}
	var edits []Edit
	for rest := fields(out); len(rest) >= 2; rest = rest[2:] {
		f, path := strings.Fields(rest[0][1:]), rest[1] // two modes and two ids
		edits = append(edits, Edit{Entry{path, Mode(f[1]), f[3]}, Entry{path, Mode(f[0]), f[2]}})
	}
	return edits, nil
}

// ReadEdits visits each edit that leaves a file or a link, with its content
// before and after. One process reads them all, and one file is in memory at a time.
func (m *Mirror) ReadEdits(ctx context.Context, edits []Edit, limit int64, visit func(e Edit, before, after Blob)) error {
	var (
		names []string
		kept  []Edit
	)
	for _, e := range edits {
		if e.Mode != Absent && e.Mode != Submodule {
			names, kept = append(names, e.Before.Object, e.Object), append(kept, e)
		}
	}
	var before Blob
	read := 0
	err := m.blobs(ctx, names, limit, func(i int, b Blob) {
		if i%2 == 0 {
			before = b
			return
		}
		visit(kept[i/2], before, b)
		before = Blob{}
		read++
	})
	if err == nil && read < len(kept) {
		m.suspect.Store(true)
		return fmt.Errorf("the mirror of %s lacks %d of the changed files", m.repo.Name, len(kept)-read)
	}
	return err
}
