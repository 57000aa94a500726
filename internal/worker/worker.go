// Package worker executes a controller's runs on this machine. It holds no
// GitHub credential: commits come and go through the worker API.
//
// A run goes on whatever becomes of the queue that offered it. Only the
// controller can end it, by an order or by refusing its generation.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"drover/engine"
	"drover/internal/config"
	"drover/internal/files"
	"drover/internal/mirror"
	"drover/internal/run"
	"drover/internal/workerapi"
)

// Options are a Worker's parts. All are required.
type Options struct {
	Home       config.Home
	Name       string
	Pools      []string
	Slots      int
	Host       run.Host
	Controller *workerapi.Client
	Log        *slog.Logger
}

// Offer is a run that the queue offers.
type Offer struct {
	Run   string
	Key   engine.Key
	Pool  string
	Offer int64
	// Held says that this worker is bound to the run, so it needs no free slot.
	Held bool `json:",omitzero"`
}

// Worker takes offers. It is safe for concurrent use.
type Worker struct {
	Options
	ctx      context.Context
	mirrors  *mirror.Set
	fetching sync.Map // a *sync.Mutex by repository id

	mu        sync.Mutex
	runs      map[string]*job
	releasing map[engine.Key]chan struct{}
	draining  bool
	freed     chan struct{} // closed and replaced when a run is over
}

// Start returns a worker that has gone back to the runs that it had. When ctx
// ends their agents go on, for the next worker on this home.
func Start(ctx context.Context, o Options) (*Worker, error) {
	w := &Worker{
		Options: o, ctx: ctx, mirrors: mirror.NewSet(o.Home, nil),
		runs: map[string]*job{}, releasing: map[engine.Key]chan struct{}{}, freed: make(chan struct{}),
	}
	if err := os.MkdirAll(w.records(), 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(w.records())
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		if r, _, err := files.Get[record](filepath.Join(w.records(), entry.Name())); err != nil {
			w.Log.Warn("a run's record cannot be read", "error", err)
		} else {
			w.begin(r)
		}
	}
	return w, nil
}

// record is kept from a run's bind to its end, so that a restart can find or stop its agent.
type record struct {
	Offer    Offer
	Contract run.Contract
}

func (w *Worker) records() string { return filepath.Join(w.Home.Work(), "held") }

// Take starts a run, or joins it, and returns a channel that is closed when the
// worker is done with it. It declines a new run for which it has no room, and one
// that it could not bind: the queue would take that for a run at work.
func (w *Worker) Take(ctx context.Context, o Offer) (done <-chan struct{}, taken bool) {
	reachable := o.Held || w.Controller.Ping(ctx) == nil
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.runs[o.Run] != nil:
	case o.Held, reachable && !w.draining && len(w.runs) < w.Slots && slices.Contains(w.Pools, o.Pool):
		w.begin(record{Offer: o})
	default:
		return nil, false
	}
	return w.runs[o.Run].done, true
}

// begin is called with the lock held.
func (w *Worker) begin(r record) {
	j := &job{Worker: w, record: r, done: make(chan struct{})}
	w.runs[r.Offer.Run] = j
	releasing := w.releasing[r.Offer.Key]
	go func() {
		if releasing != nil {
			<-releasing
		}
		j.see(w.ctx)
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.runs, r.Offer.Run)
		close(j.done)
		close(w.freed)
		w.freed = make(chan struct{})
	}()
}

// Room waits until the worker would take a new run.
func (w *Worker) Room(ctx context.Context) error {
	if err := w.await(ctx, func() bool { return !w.draining && len(w.runs) < w.Slots }); err != nil {
		return err
	}
	return persist(ctx, w.Log, func() error {
		if err := w.Controller.Ping(ctx); err != nil {
			return errors.New(err.Error()) // no answer is final: the controller may be put right
		}
		return nil
	})
}

// Drain declines new runs from now on, and waits for the end of the others.
func (w *Worker) Drain(ctx context.Context) error {
	return w.await(ctx, func() bool {
		w.draining = true
		return len(w.runs) == 0
	})
}

func (w *Worker) await(ctx context.Context, holds func() bool) error {
	for {
		w.mu.Lock()
		ok, freed := holds(), w.freed
		w.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Release frees a task's checkout. It may come late, so it fails while the task has a run here.
func (w *Worker) Release(ctx context.Context, key engine.Key, task string) error {
	w.mu.Lock()
	busy := w.releasing[key] != nil
	for _, j := range w.runs {
		busy = busy || j.Offer.Key == key
	}
	if busy {
		w.mu.Unlock()
		return fmt.Errorf("the checkout of %s is in use", task)
	}
	over := make(chan struct{})
	w.releasing[key] = over
	w.mu.Unlock()

	err := w.Host.Release(ctx, key, task)
	w.mu.Lock()
	delete(w.releasing, key)
	w.mu.Unlock()
	close(over)

	m, openErr := w.mirrors.Open(ctx, engine.Repo{ID: key.RepoID, Name: task})
	if err = errors.Join(err, openErr); err != nil {
		return err
	}
	return m.Tidy(ctx)
}
