package fleet

import (
	"context"
	"slices"

	"drover/engine"
	"drover/internal/workerapi"
	"drover/store"
)

// placement says where a task's latest run is. It is in the store, so that a
// restart of the controller gives no stale worker a second chance.
type placement struct {
	Run        string
	Worker     string `json:",omitzero"`
	Generation int    `json:",omitzero"`
	Offer      int64  `json:",omitzero"`
	Paused     bool   `json:",omitzero"` // before any worker had it
	Lost       bool   `json:",omitzero"`
	// Checkouts names the workers that have had a run of the task.
	Checkouts []string `json:",omitzero"`
	Prefer    string   `json:",omitzero"`
}

func placementName(key engine.Key) string { return store.TaskMemo("placement", key) }

func (f *Fleet) placement(ctx context.Context, key engine.Key) (p placement, err error) {
	err = f.opts.Store.Memo(ctx, placementName(key), &p)
	return p, err
}

// of returns the placement of a run, which is the task's latest or its next.
func (p placement) of(run string) placement {
	if p.Run == run {
		return p
	}
	next := placement{Run: run, Checkouts: p.Checkouts}
	if !p.Lost {
		next.Prefer = p.Worker
	}
	return next
}

// bind gives the run to the latest offer. Each raises the generation, also under
// the same name, since two workers may have been given one.
func (p placement) bind(b workerapi.Bind) (placement, error) {
	switch {
	case !p.Lost && b.Offer == p.Offer && b.Worker == p.Worker:
		return p, nil
	case p.Lost, b.Offer <= p.Offer:
		return p, workerapi.ErrStale
	}
	p.Worker, p.Offer, p.Generation = b.Worker, b.Offer, p.Generation+1
	if !slices.Contains(p.Checkouts, b.Worker) {
		p.Checkouts = append(slices.Clip(p.Checkouts), b.Worker)
	}
	return p, nil
}
