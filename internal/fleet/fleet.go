// Package fleet is the run.Host of a controller whose agents run on workers. A
// Queue finds each run a worker and notices when that is lost. The worker API,
// served here, carries everything else.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/backend"
	"drover/internal/config"
	"drover/internal/files"
	"drover/internal/mirror"
	"drover/internal/run"
	"drover/internal/workerapi"
	"drover/store"
)

// Ticket is all that a Queue learns of a run.
type Ticket struct {
	Run  string
	Key  engine.Key
	Pool string
	// Prefer is the worker that has the task's checkout, if one has.
	Prefer string `json:",omitzero"`
}

// Queue offers runs to workers. Every method is safe to repeat.
type Queue interface {
	// Offer queues a run, unless it was queued before, and waits until its
	// worker is done with it or lost.
	Offer(ctx context.Context, t Ticket) error
	// Withdraw takes a run out of the queue.
	Withdraw(ctx context.Context, run string) error
	// Release has a worker free a task's checkout, now or when it is next there.
	Release(ctx context.Context, worker string, key engine.Key, task string) error
	// Workers lists the workers that have lately asked for work.
	Workers(ctx context.Context) ([]Worker, error)
	Close() error
}

// Holder names the worker that is bound to a run, or "".
type Holder func(ctx context.Context, t Ticket) (string, error)

// Options are a Fleet's parts. All are required.
type Options struct {
	Home    config.Home
	Store   *store.Store
	Mirrors *mirror.Set
	Connect func(Holder) (Queue, error)
	Log     *slog.Logger
}

// Fleet implements run.Host. A task has one run at a time, which Execute or Stop attends.
type Fleet struct {
	opts  Options
	queue Queue

	mu       sync.Mutex
	attended map[string]*remote
	given    map[engine.Key]given
}

var _ run.Host = (*Fleet)(nil)

// given is what the agent of a task's last run was given. It outlasts the run, which is sealed later.
type given struct {
	run string
	workerapi.Given
}

// New returns a Fleet, which the caller must Close.
func New(opts Options) (f *Fleet, err error) {
	f = &Fleet{opts: opts, attended: map[string]*remote{}, given: map[engine.Key]given{}}
	f.queue, err = opts.Connect(func(ctx context.Context, t Ticket) (string, error) {
		p, err := f.placement(ctx, t.Key)
		return p.of(t.Run).Worker, err
	})
	return f, err
}

// Close leaves the runs to their workers.
func (f *Fleet) Close() error { return f.queue.Close() }

func (f *Fleet) note(c run.Contract, g workerapi.Given) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.given[c.Key] = given{c.ID, g}
}

func (f *Fleet) noted(c run.Contract) workerapi.Given {
	f.mu.Lock()
	defer f.mu.Unlock()
	if g := f.given[c.Key]; g.run == c.ID {
		return g.Given
	}
	return workerapi.Given{}
}

// Describe says how the run's worker launched it. That is known once the worker has uploaded work.
func (f *Fleet) Describe(c run.Contract) (run.Launch, error) { return f.noted(c).Launch, nil }

// Secrets returns the values that came with the run's last upload.
func (f *Fleet) Secrets(c run.Contract) []string { return f.noted(c).Secrets }

// Salvage writes the bundle that came with the run's end. A lost worker sent none.
func (f *Fleet) Salvage(_ context.Context, c run.Contract, w io.Writer) error {
	end, _, err := f.ended(c)
	if err != nil {
		return err
	} else if end.Unsalvaged != "" {
		return runner.Final(errors.New(end.Unsalvaged))
	}
	bundle, err := os.Open(f.file(c, bundleFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer bundle.Close()
	_, err = io.Copy(w, bundle)
	return err
}

// Release has each worker that ran the task free its checkout.
func (f *Fleet) Release(ctx context.Context, key engine.Key, task string) error {
	p, err := f.placement(ctx, key)
	if err != nil {
		return err
	}
	for _, worker := range p.Checkouts {
		if err := f.queue.Release(ctx, worker, key, task); err != nil {
			return err
		}
	}
	f.mu.Lock()
	delete(f.given, key)
	f.mu.Unlock()
	return errors.Join(files.RemoveAll(f.dir(key)), f.opts.Store.SetMemo(ctx, placementName(key), nil))
}

// Attach always fails: a pane is on its worker.
func (*Fleet) Attach(context.Context, run.Contract) ([]string, error) {
	return nil, backend.ErrNoTerminal
}

// Show does nothing, since the controller has no panes.
func (*Fleet) Show(context.Context, string, string) error { return nil }

// What is kept of a run from its end until its task is released.
const (
	endFile    = ".json"
	bundleFile = ".bundle"
)

func (f *Fleet) dir(key engine.Key) string {
	return filepath.Join(f.opts.Home.Work(), "fleet", fmt.Sprintf("%d-%d", key.RepoID, key.Issue))
}

func (f *Fleet) file(c run.Contract, kind string) string {
	return filepath.Join(f.dir(c.Key), c.ID+kind)
}

func (f *Fleet) ended(c run.Contract) (workerapi.End, bool, error) {
	end, found, err := files.Get[workerapi.End](f.file(c, endFile))
	if found { // perhaps from before a restart
		f.note(c, workerapi.Given{Launch: end.Launch, Secrets: f.Secrets(c)})
	}
	return end, found, err
}
