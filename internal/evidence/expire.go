package evidence

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"drover/engine"
	"drover/store"
)

// draftAge is the age at which a draft can only be a crash's.
const draftAge = time.Hour

// Expire removes the evidence of the runs that the store has expired, and returns
// their number. The store's record is how Verify tells this from tampering.
func (a Archive) Expire(ctx context.Context, s *store.Store) (n int, err error) {
	folders, err := os.ReadDir(string(a))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	for _, folder := range folders {
		name := folder.Name()
		if strings.HasPrefix(name, draftPrefix) {
			if info, statErr := folder.Info(); statErr == nil && time.Since(info.ModTime()) > draftAge {
				err = errors.Join(err, os.RemoveAll(a.Dir(name)))
			}
		} else if due, dueErr := a.due(ctx, s, name); dueErr != nil {
			return n, dueErr
		} else if due {
			n++
			// A removal that is cut short leaves a draft.
			err = errors.Join(err, os.Rename(a.Dir(name), a.Dir(draftPrefix+name)), os.RemoveAll(a.Dir(draftPrefix+name)))
		}
	}
	return n, err
}

func (a Archive) due(ctx context.Context, s *store.Store, run string) (bool, error) {
	m, _, err := a.manifest(run, "")
	if err != nil {
		return false, nil //nolint:nilerr // It is left for Verify to name.
	}
	expiry, err := s.Expiry(ctx, m.Task)
	return slices.ContainsFunc(expiry.Runs, func(r engine.RunRecord) bool { return r.Run == run }), err
}
