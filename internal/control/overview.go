package control

import (
	"context"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/store"
)

// Overview returns the first tasks of every group, up to limit each, in the
// order of Groups. It counts once, where a List of each group would count again.
func (c *Control) Overview(ctx context.Context, repo string, limit int) ([][]Summary, map[Group]int, error) {
	var reads errgroup.Group
	tasks := make([][]Summary, len(Groups))
	id, err := c.repoID(ctx, repo)
	if err != nil {
		return nil, nil, err
	}
	for i := range Groups {
		reads.Go(func() error {
			found, err := c.Store.Tasks(ctx, store.Filter{Repo: id, Groups: []engine.Group{engine.Group(i)}, Limit: limit})
			tasks[i] = convert(found, summarize)
			return err
		})
	}
	counts := map[Group]int{}
	reads.Go(func() error {
		found, err := c.Store.Count(ctx, store.Filter{Repo: id})
		for group, n := range found {
			counts[Groups[group]] = n
		}
		return err
	})
	err = reads.Wait()
	return tasks, counts, err
}
