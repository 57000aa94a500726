package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"drover/internal/files"
)

const (
	pinRefs = "refs/drover/tasks/"
	// maxPacks is how many packs may gather before they are combined.
	maxPacks = 50
	// abandoned is longer than any git command may run.
	abandoned = time.Hour
)

func pinsOf(issue int) string { return fmt.Sprintf("%s%d/", pinRefs, issue) }

// Pin records that an issue's task needs commits, so that they survive pruning
// and a repair of the mirror. It passes over "".
func (m *Mirror) Pin(ctx context.Context, issue int, commits ...string) error {
	return m.keep(ctx, pinsOf(issue), commits)
}

// keep names each commit by a ref under prefix.
func (m *Mirror) keep(ctx context.Context, prefix string, commits []string) error {
	var updates []string
	for _, commit := range slices.Compact(slices.Sorted(slices.Values(commits))) {
		if commit != "" && !files.Exists(filepath.Join(m.dir, prefix+commit)) {
			updates = append(updates, "update "+prefix+commit+" "+commit)
		}
	}
	if len(updates) == 0 {
		return nil
	}
	_, err := m.run(ctx, lines(updates...), "update-ref", "--stdin")
	return err
}

// Unpin drops a task's pins, and the mirror's record of its branch.
func (m *Mirror) Unpin(ctx context.Context, issue int, branch string) error {
	deletions, err := m.git(ctx, "for-each-ref", "--format=delete %(refname)", pinsOf(issue), trackingRef(branchRef(branch)))
	if err != nil || deletions == "" {
		return err
	}
	_, err = m.run(ctx, call{stdin: strings.NewReader(deletions + "\n")}, "update-ref", "--stdin")
	return err
}

// Tidy combines small packs once there are many, and removes those that never
// arrived whole. It keeps every object.
func (m *Mirror) Tidy(ctx context.Context) error {
	if !m.tidying.TryLock() {
		return nil
	}
	defer m.tidying.Unlock()

	dir, packs := filepath.Join(m.dir, "objects", "pack"), 0
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".pack") {
			packs++
		} else if info, _ := e.Info(); strings.HasPrefix(e.Name(), "tmp_") && info != nil && time.Since(info.ModTime()) > abandoned {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	if err != nil || packs <= maxPacks {
		return err
	}
	_, err = m.git(ctx, "repack", "-d", "-q", "-n", "--geometric=2", "--no-write-bitmap-index")
	return err
}

// Prune removes the objects that no branch or pin has needed since a time, and
// packs the rest. Work on its way in is not pinned yet, so the last hour's stay.
func (m *Mirror) Prune(ctx context.Context, before time.Time) error {
	m.tidying.Lock()
	defer m.tidying.Unlock()

	expiry := fmt.Sprintf("%d +0000", min(before.Unix(), time.Now().Add(-abandoned).Unix()))
	// Not git gc, which would pack the refs whose files a repair reads.
	if _, err := m.git(ctx, "repack", "-d", "-q", "-n", "--cruft", "--cruft-expiration="+expiry, "--no-write-bitmap-index"); err != nil {
		return err
	}
	_, err := m.git(ctx, "prune", "--expire="+expiry)
	return err
}
