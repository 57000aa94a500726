package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/run"
	"drover/internal/workerapi"
)

const (
	// inputTime bounds an order that a worker can carry out at once, and screenTime one that a person waits for.
	inputTime  = 30 * time.Second
	screenTime = 3 * time.Second
	// pollTime is less than what proxies allow a quiet request.
	pollTime = 25 * time.Second
)

// openOrder waits for its result. Orders are not stored: the effect behind one
// is, and gives it again after a restart.
type openOrder struct {
	workerapi.Order
	result chan workerapi.Result
}

// Verify has the run's worker run the commands.
func (f *Fleet) Verify(ctx context.Context, c run.Contract, commit string, commands []string) ([]run.Receipt, error) {
	result, err := f.order(ctx, c, workerapi.Order{Verb: workerapi.Verify, Commit: commit, Commands: commands})
	return result.Receipts, err
}

// Tell passes steering to the run's worker, and reports whether that could pass it on.
func (f *Fleet) Tell(ctx context.Context, c run.Contract, s engine.Steering) (bool, error) {
	result, err := f.ask(ctx, c, inputTime, workerapi.Order{Verb: workerapi.Tell, Steering: s})
	return result.Told, err
}

// Answer has the run's worker answer a dialog.
func (f *Fleet) Answer(ctx context.Context, c run.Contract, dialog, text string) error {
	_, err := f.ask(ctx, c, inputTime, workerapi.Order{Verb: workerapi.Answer, Dialog: dialog, Text: text})
	return err
}

// Pause has the run's worker pause or resume it.
func (f *Fleet) Pause(ctx context.Context, c run.Contract, paused bool) error {
	_, err := f.ask(ctx, c, inputTime, workerapi.Order{Verb: workerapi.Pause, Paused: paused})
	return err
}

// Screen asks the run's worker what it shows.
func (f *Fleet) Screen(ctx context.Context, c run.Contract) (string, error) {
	result, err := f.ask(ctx, c, screenTime, workerapi.Order{Verb: workerapi.Screen})
	return result.Screen, err
}

// ask gives an order that means nothing to a run that is over.
func (f *Fleet) ask(ctx context.Context, c run.Contract, limit time.Duration, o workerapi.Order) (workerapi.Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the worker of run %s did not answer within %s", c.ID, limit))
	defer cancel()
	result, err := f.order(ctx, c, o)
	if errors.Is(err, workerapi.ErrStale) {
		err = nil
	}
	return result, err
}

func (f *Fleet) order(ctx context.Context, c run.Contract, o workerapi.Order) (result workerapi.Result, err error) {
	r := f.find(c.ID)
	if r == nil {
		return result, f.absent(ctx, c.Key, c.ID)
	}
	if queued, err := r.whileQueued(o); queued {
		if o.Verb == workerapi.Tell { // the worker that takes the run reports when it has told
			r.open(o)
		}
		return result, err
	}
	open := r.open(o)
	defer r.withdraw(open.ID)
	select {
	case result = <-open.result:
	case <-ctx.Done():
		return result, context.Cause(ctx)
	case <-r.ctx.Done():
		if errors.Is(context.Cause(r.ctx), errEnded) {
			return result, workerapi.ErrStale
		}
		return result, errUnattended
	}
	if result.Error == "" {
		return result, nil
	}
	if err = fmt.Errorf("on the worker %s: %s", r.placed().Worker, result.Error); result.Final {
		err = runner.Final(err)
	}
	return result, err
}

// whileQueued deals with an order for a run that has no worker yet. A pause must outlast a restart.
func (r *remote) whileQueued(o workerapi.Order) (queued bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.place
	switch {
	case o.Verb != workerapi.Pause, p.Worker != "" && !p.Paused:
	case r.ctx.Err() != nil:
		return true, errUnattended
	default:
		p.Paused = o.Paused
		err = r.save(p)
	}
	return p.Worker == "" || err != nil, err
}

func (r *remote) open(o workerapi.Order) openOrder {
	r.mu.Lock()
	defer r.mu.Unlock()
	o.ID = rand.Text()
	r.orders[o.ID] = openOrder{o, make(chan workerapi.Result, 1)}
	r.wake()
	return r.orders[o.ID]
}

func (r *remote) withdraw(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.orders, id)
	r.wake()
}

// poll returns the open orders once they are other than the worker has.
func (b binding) poll(ctx context.Context, p workerapi.Poll) (orders []workerapi.Order, err error) {
	slices.Sort(p.Have)
	for timeout := time.After(pollTime); ; {
		var ids []string
		var changed <-chan struct{}
		err := b.locked(func() error {
			ids, orders, changed = slices.Sorted(maps.Keys(b.orders)), []workerapi.Order{}, b.changed
			for _, id := range ids {
				orders = append(orders, b.orders[id].Order)
			}
			return nil
		})
		if err != nil || !slices.Equal(ids, p.Have) {
			return orders, err
		}
		select {
		case <-changed:
		case <-b.ctx.Done():
		case <-timeout:
			return orders, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (b binding) result(_ context.Context, result workerapi.Result) (struct{}, error) {
	return struct{}{}, b.locked(func() error {
		select {
		case b.orders[result.Order].result <- result:
		default: // it is withdrawn, or this is a repeat
		}
		return nil
	})
}
