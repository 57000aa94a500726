package app

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"drover/internal/evidence"
)

// expire removes old evidence and delivery ids, soon after the start and then daily.
func (a *App) expire(ctx context.Context) {
	keep := a.Config.Retention
	for wait := time.Minute; ; wait = 24 * time.Hour {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		_, err := evidence.Archive(a.Config.Home.Evidence()).Expire(ctx, a.store, time.Now().Add(-time.Duration(keep.Evidence)))
		err = errors.Join(err, a.store.ExpireDeliveries(ctx, time.Now().Add(-time.Duration(keep.Deliveries))))
		if err != nil && ctx.Err() == nil {
			a.Log.Warn("failed at removing what has expired", "error", err)
		}
	}
}

func (a *App) diskFull() bool {
	var disk unix.Statfs_t
	if err := unix.Statfs(string(a.Config.Home), &disk); err != nil {
		return false // the store reports a home that is gone
	}
	return disk.Bavail*uint64(disk.Bsize)>>20 < uint64(a.Config.Retention.MinFreeMB)
}
