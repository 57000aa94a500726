package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"drover/engine"
	"drover/internal/config"
	"drover/internal/files"
	"drover/internal/mirror"
	"drover/internal/run"
	"drover/internal/scope"
	"drover/internal/workerapi"
)

// binding is a run as one call of a worker sees it.
type binding struct {
	*remote
	generation int
}

// locked calls do if the caller still has the run, and nobody can take it meanwhile.
func (b binding) locked(do func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch p := b.place; {
	case p.Lost, p.Worker == "", p.Generation != b.generation, errors.Is(context.Cause(b.ctx), errEnded):
		return workerapi.ErrStale
	case b.ctx.Err() != nil:
		return errUnattended
	}
	return do()
}

func (b binding) check() error { return b.locked(func() error { return nil }) }

func (b binding) bind(ctx context.Context, ask workerapi.Bind) (none workerapi.Binding, _ error) {
	if !config.IsName(ask.Worker) || ask.Offer < 1 {
		return none, invalid{errors.New("a bind needs a Worker of letters, digits, -, _ and ., and the Offer that Temporal made")}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return none, errUnattended
	}
	p, err := b.place.bind(ask)
	if err != nil || b.listener == nil && p.Worker != b.place.Worker {
		return none, workerapi.ErrStale
	}
	if b.listener != nil {
		err = b.listener.Report(ctx, engine.RunReport{Host: p.Worker})
	}
	if err == nil {
		err = b.save(p)
	}
	return workerapi.Binding{Generation: p.Generation, Contract: b.c, Files: b.files, Paused: p.Paused, Stopping: b.listener == nil}, err
}

func (b binding) mirror(ctx context.Context) (*mirror.Mirror, error) {
	return b.opts.Mirrors.Open(ctx, engine.Repo{ID: b.c.Key.RepoID, Name: b.c.Repo})
}

// fetch writes a bundle of the contract's commits and those that are to be verified.
func (b binding) fetch(ctx context.Context, f workerapi.Fetch, w io.Writer) error {
	commits := b.c.Commits()
	err := b.locked(func() error {
		for _, o := range b.orders {
			if o.Commit != "" {
				commits = append(commits, o.Commit)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	m, err := b.mirror(ctx)
	if err != nil {
		return err
	}
	return m.Bundle(ctx, w, commits, f.Tips)
}

// report passes on what a worker can see. Only finish acknowledges steering.
func (b binding) report(ctx context.Context, news engine.RunReport) (struct{}, error) {
	if b.listener == nil {
		return struct{}{}, b.check()
	}
	return struct{}{}, b.locked(func() error {
		b.spent = cmp.Or(news.Spent, b.spent)
		return b.listener.Report(ctx, engine.RunReport{Dialog: news.Dialog, Unblocked: news.Unblocked, Delivered: news.Delivered, Spent: news.Spent})
	})
}

// finish has a request judged. That goes on if the connection breaks, and the
// repeated call gets the reply: a second request would acknowledge steering.
func (b binding) finish(_ context.Context, f workerapi.Finish, bundle *os.File) (run.Reply, error) {
	if f.ID == "" {
		return run.Reply{}, invalid{errors.New("a finish needs an ID")}
	}
	b.judging.Lock()
	defer b.judging.Unlock()
	switch err := b.check(); {
	case err != nil:
		return run.Reply{}, err
	case b.listener == nil:
		return run.Reply{}, errUnattended
	case f.ID == b.judged:
		return b.reply, nil
	}
	b.note(b.c, f.Given)
	var tree io.Reader
	if bundle != nil {
		tree = bundle
	}
	reply, err := b.listener.Finish(b.ctx, f.Request, tree)
	if err != nil {
		b.leave(err) // Execute returns it, as on one machine
		return run.Reply{}, errUnattended
	}
	b.judged, b.reply = f.ID, reply
	return reply, nil
}

var endings = []engine.RunStatus{engine.RunFinished, engine.RunFailed, engine.RunStopped, engine.RunLost, engine.RunLimited, engine.RunLoggedOut}

// end keeps what is left of the run, since its worker forgets it once this has been answered.
func (b binding) end(ctx context.Context, e workerapi.End, bundle *os.File) (none struct{}, _ error) {
	if !slices.Contains(endings, e.Remains.Status) {
		return none, invalid{fmt.Errorf("an end needs a Remains.Status, which is one of %v", endings)}
	}
	if bundle != nil {
		leaks, err := b.leaks(ctx, bundle, e.Secrets)
		if errors.Is(err, mirror.ErrBadBundle) {
			bundle, e.Unsalvaged = nil, err.Error()
		} else if err != nil {
			return none, err
		} else if leaks {
			bundle, e.Unsalvaged = nil, "it holds a secret of its worker"
		}
	}
	return none, b.locked(func() error {
		b.note(b.c, e.Given)
		e.Secrets = nil
		if bundle != nil {
			if err := os.Rename(bundle.Name(), b.file(b.c, bundleFile)); err != nil {
				return err
			}
		}
		if err := files.Put(b.file(b.c, endFile), e); err != nil {
			return err
		}
		b.leave(errEnded)
		return nil
	})
}

// leaks reports whether unfinished work holds one of the secrets. The run that
// would inherit it may be another worker's, which could not recognise them.
func (b binding) leaks(ctx context.Context, bundle io.Reader, secrets []string) (bool, error) {
	if len(secrets) == 0 {
		return false, nil
	}
	m, err := b.mirror(ctx)
	if err != nil {
		return false, err
	}
	tree, err := m.Import(ctx, bundle)
	if err != nil {
		return false, err
	}
	edits, err := m.Edits(ctx, b.c.Start, tree)
	if err != nil {
		return false, err
	}
	return scope.Holds(ctx, m, edits, secrets)
}
