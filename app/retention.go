package app

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"drover/engine"
	"drover/internal/evidence"
	"drover/internal/mirror"
)

// keepTidy removes what has expired, soon after the start and then daily, or
// more often if things are kept for less than a day.
func (a *App) keepTidy(ctx context.Context) {
	period := max(min(24*time.Hour, time.Duration(a.Config.Retention.Evidence)), time.Second)
	for wait := min(time.Minute, period); ; wait = period {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if err := a.expire(ctx); err != nil && ctx.Err() == nil {
			a.Log.Warn("failed at removing what has expired", "error", err)
		}
		if kept, _ := os.ReadDir(a.Config.Home.Kept()); len(kept) > 0 {
			a.Log.Info("work that was never pushed is kept until you remove it", "tasks", len(kept), "folder", a.Config.Home.Kept())
		}
	}
}

func (a *App) expire(ctx context.Context) error {
	keep := a.Config.Retention
	before := time.Now().Add(-time.Duration(keep.Evidence))
	mirrors := map[int64]*mirror.Mirror{}
	tasksErr := a.store.Expire(ctx, before, func(task engine.Task) error {
		m, err := a.Control.Mirrors.Open(ctx, task.Repo)
		if err != nil || task.Unpushed != "" || task.Kept {
			return err
		}
		mirrors[task.RepoID] = m
		return m.Unpin(ctx, task.Issue, task.Branch)
	})
	_, err := evidence.Archive(a.Config.Home.Evidence()).Expire(ctx, a.store)
	for _, m := range mirrors {
		err = errors.Join(err, m.Prune(ctx, before))
	}
	return errors.Join(tasksErr, err, a.store.ExpireDeliveries(ctx, time.Now().Add(-time.Duration(keep.Deliveries))))
}

func (a *App) diskFull() bool {
	var disk unix.Statfs_t
	if err := unix.Statfs(string(a.Config.Home), &disk); err != nil {
		return false // the store reports a home that is gone
	}
	return disk.Bavail*uint64(disk.Bsize)>>20 < uint64(a.Config.Retention.MinFreeMB)
}
