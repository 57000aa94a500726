package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"drover/handlers"
	"drover/internal/config"
	"drover/store"
)

func homeLock(home config.Home, options ...flock.Option) *flock.Flock {
	return flock.New(home.Path("serve.lock"), options...)
}

// LockHome takes the lock that lets one process at a time change a home.
func LockHome(home config.Home) (unlock func() error, err error) {
	// Serving holds the lock for an instant, which must not read as a second server.
	ctx, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	lock := homeLock(home)
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, Errorf(ErrRefused, "drover serve is already running on %s", home)
	} else if err != nil {
		return nil, err
	}
	return lock.Unlock, nil
}

// Serving reports whether a process holds a home's lock.
func Serving(home config.Home) (bool, error) {
	lock := homeLock(home, flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, errors.Join(err, lock.Unlock())
}

// Open gives the operations that need only a home's files, whether or not Drover
// is serving. The caller closes the Store.
func Open(ctx context.Context, home config.Home) (*Control, error) {
	if _, err := os.Stat(home.Store()); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no store: is that the right --home?", home)
	}
	s, err := store.Open(ctx, home.Store())
	if err != nil {
		return nil, err
	}
	return &Control{Store: s, Home: home}, nil
}

// Rebuild recreates the task tables from the journal, and returns the number of
// tasks. It refuses while Drover is serving.
func (c *Control) Rebuild(ctx context.Context) (int, error) {
	unlock, err := LockHome(c.Home)
	if err != nil {
		return 0, err
	}
	n, err := c.Store.Rebuild(ctx)
	return n, errors.Join(err, unlock())
}

// Backup returns a consistent copy of the store, which stays in use.
func (c *Control) Backup(ctx context.Context) (io.ReadSeekCloser, error) {
	// The home is private, and has room for a store where /tmp may not.
	dir, err := os.MkdirTemp(string(c.Home), "backup-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) // the open file outlives its name
	path := filepath.Join(dir, "drover.db")
	if err := c.Store.Backup(ctx, path); err != nil {
		return nil, err
	}
	if err := askToLookAgain(ctx, path); err != nil {
		return nil, err
	}
	return os.Open(path)
}

// askToLookAgain has the open tasks of a copy read GitHub once it is restored.
// Catch-up does not repeat the hints that the original will have answered by then.
func askToLookAgain(ctx context.Context, path string) error {
	copied, err := store.Open(ctx, path)
	if err != nil {
		return err
	}
	repos, err := copied.Repos(ctx)
	if err == nil {
		err = copied.Accept(ctx, convert(repos, handlers.HintAll)...)
	}
	return errors.Join(err, copied.Close())
}
