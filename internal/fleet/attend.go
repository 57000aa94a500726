package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"drover/engine"
	"drover/internal/config"
	"drover/internal/run"
	"drover/internal/workerapi"
)

const (
	// queueRetry is the pause before a queue that is down is asked again.
	queueRetry = time.Second
	// queueTime bounds a call to the queue that nothing depends on.
	queueTime = time.Second
)

// remote is a run that the controller attends.
type remote struct {
	*Fleet
	c        run.Contract
	files    map[string][]byte
	listener run.Listener // nil while the run is being stopped
	// ctx ends with the attention. Its cause is errEnded, or why it was given up.
	ctx   context.Context
	leave context.CancelCauseFunc

	// judging is held while the listener has a request, and guards the last reply.
	judging sync.Mutex
	judged  string
	reply   run.Reply

	mu      sync.Mutex
	place   placement
	spent   engine.Usage // as last reported, which is all that is known of a lost run
	orders  map[string]openOrder
	changed chan struct{} // closed and replaced when orders or the generation change
}

var errEnded = errors.New("the run has ended")

// Execute queues the run unless it was queued before, and serves its worker until it ends.
func (f *Fleet) Execute(ctx context.Context, c run.Contract, files map[string][]byte, l run.Listener) (run.Remains, error) {
	r, err := f.attend(ctx, c, files, l)
	if err != nil {
		return run.Remains{}, err
	}
	defer r.close()
	return r.wait()
}

// Stop ends the run. It waits for a worker that has it, until that worker is lost.
func (f *Fleet) Stop(ctx context.Context, c run.Contract) (run.Remains, error) {
	r, err := f.attend(ctx, c, nil, nil)
	if err != nil {
		return run.Remains{}, err
	}
	defer r.close()
	if r.placed().Worker == "" {
		// If the queue is down, the worker that gets the offer is refused.
		ctx, cancel := context.WithTimeout(ctx, queueTime)
		defer cancel()
		_ = f.queue.Withdraw(ctx, c.ID)
		return run.Remains{Status: engine.RunStopped}, nil
	}
	r.open(workerapi.Order{Verb: workerapi.Stop})
	return r.wait()
}

func (f *Fleet) attend(ctx context.Context, c run.Contract, files map[string][]byte, l run.Listener) (*remote, error) {
	p, err := f.placement(ctx, c.Key)
	if err != nil {
		return nil, err
	}
	r := &remote{Fleet: f, c: c, files: files, listener: l, place: p.of(c.ID), orders: map[string]openOrder{}, changed: make(chan struct{})}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.attended[c.ID] != nil {
		return nil, fmt.Errorf("run %s is attended already", c.ID)
	}
	r.ctx, r.leave = context.WithCancelCause(ctx)
	f.attended[c.ID] = r
	return r, nil
}

// close returns once nothing that a worker sent can reach the listener or the store.
func (r *remote) close() {
	r.leave(context.Canceled)
	r.judging.Lock()
	defer r.judging.Unlock()
	_ = r.placed() // waits for a call that holds the lock
	r.Fleet.mu.Lock()
	defer r.Fleet.mu.Unlock()
	delete(r.attended, r.c.ID)
}

func (r *remote) placed() placement {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.place
}

// save stores a new placement. The caller holds the lock.
func (r *remote) save(p placement) error {
	// A write that is given up on could land after the next attention has read.
	if err := r.opts.Store.SetMemo(context.WithoutCancel(r.ctx), placementName(r.c.Key), p); err != nil {
		return err
	}
	r.place = p
	r.wake()
	return nil
}

func (r *remote) wake() {
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *remote) pool() string { return cmp.Or(r.c.Pool, config.DefaultPool) }

// wait returns the run's end, or its loss if the queue is done with it first.
func (r *remote) wait() (run.Remains, error) {
	end, found, err := r.ended(r.c)
	if found || err != nil {
		return end.Remains, err
	}
	if !r.placed().Lost {
		if err := r.offer(); err != nil && !errors.Is(err, errEnded) {
			return run.Remains{}, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if end, found, err := r.ended(r.c); found || err != nil {
		return end.Remains, err
	}
	p := r.place
	p.Lost = true
	reason := "it was taken out of the queue"
	if p.Worker != "" {
		reason = "the worker " + p.Worker + " was lost"
	}
	return run.Remains{Status: engine.RunLost, Reason: reason, Usage: r.spent}, r.save(p)
}

// offer waits for the queue. A run that has a worker needs no queue to finish,
// so only one that has none fails when the queue is down.
func (r *remote) offer() error {
	ticket := Ticket{Run: r.c.ID, Key: r.c.Key, Pool: r.pool(), Prefer: r.placed().Prefer}
	for {
		err := r.queue.Offer(r.ctx, ticket)
		if r.ctx.Err() != nil {
			return context.Cause(r.ctx)
		} else if err == nil || r.placed().Worker == "" {
			return err
		}
		r.opts.Log.Debug("waiting for the queue", "run", r.c.ID, "error", err)
		select {
		case <-r.ctx.Done():
		case <-time.After(queueRetry):
		}
	}
}

// errUnattended is for a run that is still its task's, as just after a restart.
var errUnattended = errors.New("the controller is not attending the run just now")

// absent says why nobody attends a run: errUnattended, or else it is over.
func (f *Fleet) absent(ctx context.Context, key engine.Key, id string) error {
	task, err := f.opts.Store.Task(ctx, key)
	if err != nil {
		return err
	} else if task.Run != nil && task.Run.ID == id {
		return errUnattended
	}
	return workerapi.ErrStale
}

func (f *Fleet) find(id string) *remote {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.attended[id]
}
