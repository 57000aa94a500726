package evidence

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"drover/engine"
	"drover/store"
)

// draftAge is the age at which a draft can only be a crash's.
const draftAge = time.Hour

func expiryMemo(run string) string { return "evidence/expired/" + run }

// Expire removes the evidence of tasks that ended before a time, and returns the
// number of runs. The store records each expiry first, which is how Verify tells
// it from tampering.
func (a Archive) Expire(ctx context.Context, s *store.Store, before time.Time) (n int, err error) {
	folders, err := os.ReadDir(string(a))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	for _, folder := range folders {
		due, err := a.due(ctx, s, folder, before)
		if err != nil {
			return n, err
		}
		if !due {
			continue
		}
		if !strings.HasPrefix(folder.Name(), draftPrefix) {
			if err := s.SetMemo(ctx, expiryMemo(folder.Name()), time.Now().UTC()); err != nil {
				return n, err
			}
			n++
		}
		if err := os.RemoveAll(a.Dir(folder.Name())); err != nil {
			return n, err
		}
	}
	return n, nil
}

func (a Archive) due(ctx context.Context, s *store.Store, folder fs.DirEntry, before time.Time) (bool, error) {
	if strings.HasPrefix(folder.Name(), draftPrefix) {
		info, err := folder.Info()
		return err == nil && time.Since(info.ModTime()) > draftAge, nil
	}
	m, _, err := a.manifest(folder.Name(), "")
	if err != nil {
		// Finish a removal that was cut short, and leave anything else for Verify to name.
		var expired time.Time
		err := s.Memo(ctx, expiryMemo(folder.Name()), &expired)
		return !expired.IsZero(), err
	}
	task, err := s.Task(ctx, m.Task)
	return task.Phase == engine.PhaseEnded && task.Updated.Before(before), err
}
