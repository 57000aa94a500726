package mirror

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// notice passes an error on, and has the next Open examine the mirror if the
// error hints at damage.
func (m *Mirror) notice(err error) error {
	if said(err, "corrupt", "is empty", "inflate:", "unable to unpack", "unable to read", "failed to read",
		"bad object", "bad tree", "not a tree object", "could not get object info", "bad config", "packfile", "index file", "broken", "unresolved delta",
		"did not receive expected object", "did not send all necessary", "not a git repository") {
		m.suspect.Store(true)
	}
	return err
}

// repair rebuilds a damaged mirror: the branches come from the remote, and
// unpushed work from the old objects. These are set aside, never deleted. Each
// step can be taken again after a crash or a failed fetch.
func (m *Mirror) repair(ctx context.Context) error {
	if err := m.fetching.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.fetching.Release(1)

	if _, err := os.Stat(m.damaged()); err != nil {
		if err := m.create(ctx); err != nil {
			return err
		}
		// This reads every object in use. git fsck would also fail on old
		// histories that are odd but whole.
		err := m.stream(ctx, call{}, io.Discard, "pack-objects", "--quiet", "--all", "--stdout", "--window=0", "--no-reuse-object")
		if err == nil || ctx.Err() != nil {
			return err
		}
		if err := os.Rename(m.dir, m.damaged()); err != nil {
			return err
		}
	}
	if err := m.create(ctx); err != nil {
		return err
	}
	if m.access != nil {
		if err := m.fetch(ctx, "+HEAD:"+trackingRef("HEAD")); err != nil {
			return err
		}
	}
	// Pins are read from their names, which hold the commit's id.
	var lost []string
	_ = fs.WalkDir(os.DirFS(m.damaged()), path.Clean(pinRefs), func(ref string, _ fs.DirEntry, _ error) error { // never fails
		if prefix, commit := path.Split(ref); objectID.MatchString(commit) && m.rescue(ctx, prefix, commit) != nil {
			lost = append(lost, ref)
		}
		return nil
	})
	if err := ctx.Err(); err != nil {
		return err
	}
	kept := fmt.Sprintf("%s-%d", m.damaged(), time.Now().UnixNano())
	slog.WarnContext(ctx, "rebuilt a damaged mirror", "repo", m.repo.Name, "old", kept, "unreadable", strings.Join(lost, " "))
	return os.Rename(m.damaged(), kept)
}

// damaged is where the old mirror lies while it is being rebuilt.
func (m *Mirror) damaged() string { return m.dir + ".damaged" }

// rescue copies what a pinned commit adds to the new mirror from the old one,
// or failing that from the remote.
func (m *Mirror) rescue(ctx context.Context, prefix, commit string) error {
	have, err := m.git(ctx, "for-each-ref", "--format=^%(objectname)")
	if err != nil {
		return err
	}
	c := lines(append(strings.Fields(have), commit)...)
	c.env = []string{"GIT_ALTERNATE_OBJECT_DIRECTORIES=" + filepath.Join(m.damaged(), "objects")}
	if _, err := m.run(ctx, c, "pack-objects", "--quiet", "--revs", "--no-reuse-object", filepath.Join(m.dir, "objects", "pack", "pack")); err != nil {
		if err := m.fetch(ctx, commit); err != nil {
			return err
		}
	}
	return m.keep(ctx, prefix, []string{commit})
}
