package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"drover/engine/runner"
	"drover/internal/workerapi"
)

// obey carries out the controller's orders, side by side, and cuts short those
// that it withdraws. It returns why the run cannot go on.
func (j *job) obey(ctx context.Context) error {
	var working sync.WaitGroup
	defer working.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	have := map[string]context.CancelFunc{}
	for {
		var open []workerapi.Order
		err := j.persist(ctx, func() (err error) {
			open, err = j.api.Poll(ctx, slices.Collect(maps.Keys(have)))
			return err
		})
		if err != nil {
			return err
		}
		for id, withdraw := range have {
			if !slices.ContainsFunc(open, func(o workerapi.Order) bool { return o.ID == id }) {
				withdraw()
				delete(have, id)
			}
		}
		for _, o := range open {
			if o.Verb == workerapi.Stop {
				return errStopped
			} else if have[o.ID] == nil {
				ctx, withdraw := context.WithCancel(ctx)
				have[o.ID] = withdraw
				working.Go(func() { j.answer(ctx, o) })
			}
		}
	}
}

func (j *job) answer(ctx context.Context, o workerapi.Order) {
	result, err := j.carryOut(ctx, o)
	if result.Order = o.ID; err != nil {
		result.Error, result.Final = j.redact(err), runner.IsFinal(err)
	}
	// This fails only if the order was withdrawn or the run is over.
	_ = j.persist(ctx, func() error { return j.api.Result(ctx, result) })
}

func (j *job) carryOut(ctx context.Context, o workerapi.Order) (r workerapi.Result, err error) {
	switch c := j.Contract; o.Verb {
	case workerapi.Verify:
		if err = j.fetch(ctx, o.Commit); err == nil {
			r.Receipts, err = j.Host.Verify(ctx, c, o.Commit, o.Commands)
		}
	case workerapi.Tell:
		r.Told, err = j.Host.Tell(ctx, c, o.Steering)
	case workerapi.Answer:
		err = j.Host.Answer(ctx, c, o.Dialog, o.Text)
	case workerapi.Pause:
		err = j.Host.Pause(ctx, c, o.Paused)
	case workerapi.Screen:
		r.Screen, err = j.Host.Screen(ctx, c)
	default:
		err = runner.Final(fmt.Errorf("this worker does not know the order %q: upgrade it", o.Verb))
	}
	return r, err
}

// The pauses between calls to a controller that does not answer.
const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

func (j *job) persist(ctx context.Context, call func() error) error {
	return persist(ctx, j.Log.With("run", j.Offer.Run), call)
}

// persist repeats a call for as long as the controller is away.
func persist(ctx context.Context, log *slog.Logger, call func() error) error {
	warned := false
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := call()
		if err == nil || lasting(err) {
			return err
		}
		if pause == longestPause && !warned && ctx.Err() == nil {
			warned = true
			log.Warn("waiting for the controller", "error", err)
		}
		if !sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

func lasting(err error) bool { return errors.Is(err, workerapi.ErrStale) || runner.IsFinal(err) }

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
