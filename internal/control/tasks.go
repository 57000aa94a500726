package control

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/internal/fleet"
	"drover/store"
)

// The sizes of a page of tasks.
const (
	DefaultLimit = 50
	MaxLimit     = 500
)

// Query selects a page of tasks. Its zero value selects the most pressing.
type Query struct {
	Repo          string
	Group         Group
	Limit, Offset int
}

// Page is some tasks: by group, and in each the most recently changed first.
type Page struct {
	Tasks  []Summary     `json:"tasks"`
	Counts map[Group]int `json:"counts"` // of every group, in the query's repository
	More   int           `json:"more"`   // matching tasks after this page
	Fleet  *fleet.View   `json:"fleet,omitempty"`
}

// List pages and counts in the store, so it decodes only the tasks that it returns.
func (c *Control) List(ctx context.Context, q Query) (Page, error) {
	if q.Limit < 0 || q.Limit > MaxLimit || q.Offset < 0 {
		return Page{}, Errorf(ErrInvalid, "the limit must be from 1 to %d, and the offset not negative", MaxLimit)
	}
	repo, err := c.repoID(ctx, q.Repo)
	if err != nil {
		return Page{}, err
	}
	filter := store.Filter{Repo: repo, Limit: cmp.Or(q.Limit, DefaultLimit), Offset: q.Offset}
	if q.Group != "" {
		group := slices.Index(Groups, q.Group)
		if group < 0 {
			return Page{}, Errorf(ErrInvalid, "%q is not a group: the groups are %v", q.Group, Groups)
		}
		filter.Groups = []engine.Group{engine.Group(group)}
	}

	page := Page{Tasks: []Summary{}, Counts: map[Group]int{}, Fleet: c.Workers(ctx)}
	var counts map[engine.Group]int
	var both errgroup.Group
	both.Go(func() (err error) {
		counts, err = c.Store.Count(ctx, store.Filter{Repo: repo})
		return err
	})
	both.Go(func() error {
		return c.Store.EachTask(ctx, filter, func(t engine.Task) error {
			page.Tasks = append(page.Tasks, summarize(t))
			return nil
		})
	})
	if err := both.Wait(); err != nil {
		return Page{}, err
	}
	matching := 0
	for i, group := range Groups {
		page.Counts[group] = counts[engine.Group(i)]
		if q.Group == "" || q.Group == group {
			matching += page.Counts[group]
		}
	}
	page.More = max(0, matching-q.Offset-len(page.Tasks))
	return page, nil
}

// Get returns a task, or the promise of one whose label is still being handled.
func (c *Control) Get(ctx context.Context, ref Ref) (Detail, error) {
	key, err := c.key(ctx, ref)
	if err != nil {
		return Detail{}, err
	}
	// The inbox is read first: what has left it by then is in the task.
	pending, err := c.pending(ctx, key)
	if err != nil {
		return Detail{}, err
	}
	task, err := c.Store.Task(ctx, key)
	if err != nil {
		return Detail{}, err
	}
	if !task.Exists() && !pending {
		return Detail{}, noTask(ref)
	}
	detail := describe(task)
	detail.Pending = pending
	for _, item := range task.Plan.Items {
		var body []byte
		if item.Issue == 0 {
			if body, err = c.Store.Blob(ctx, item.Body); err != nil {
				return Detail{}, err
			}
		}
		detail.Plan = append(detail.Plan, PlanItem{item.ID, item.Title, string(body), item.DependsOn, item.Issue, item.Status})
	}
	if task.Workflow != "" {
		detail.Workflow, err = c.Store.Workflow(ctx, task.Workflow)
	}
	return detail, err
}

// pending reports whether an order of the operator's is still in a task's inbox.
func (c *Control) pending(ctx context.Context, key engine.Key) (bool, error) {
	inbox, err := c.Store.Inbox(ctx, key)
	return slices.ContainsFunc(inbox, func(m engine.Mail) bool {
		switch e := m.Event.(type) {
		case engine.Command:
			return e.Trusted
		case engine.Labeled:
			return e.Trusted
		}
		return false
	}), err
}
