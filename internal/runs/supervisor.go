// Package runs is the controller's side of agent runs. It freezes a contract,
// has a host execute it, judges each finish request, and seals the end. Nothing
// that an agent says counts until it has been checked here.
package runs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/evidence"
	"drover/internal/mirror"
	"drover/internal/run"
	"drover/internal/taskfile"
	"drover/store"
)

// GitHub is what a launch reads from GitHub's API.
type GitHub interface {
	// Thread returns the comments from before the label, writers' later ones, and their images.
	Thread(ctx context.Context, task engine.Task) (taskfile.Thread, error)
	// Logs returns what the failed checks printed.
	Logs(ctx context.Context, task engine.Task, failures []engine.Check) ([]taskfile.Log, error)
	// Author returns who Drover's commits are by.
	Author(ctx context.Context, repo engine.Repo) (mirror.Identity, error)
}

// Options are a Supervisor's parts. All are required.
type Options struct {
	Store    *store.Store
	Mirrors  *mirror.Set
	Host     run.Host
	Evidence evidence.Archive
	GitHub   GitHub
}

// Supervisor performs the agent effects. Each is safe to repeat, also after a crash.
type Supervisor struct{ opts Options }

// New returns a Supervisor.
func New(opts Options) *Supervisor { return &Supervisor{opts: opts} }

// Perform performs one of the six agent effects, and returns the event that it yields, or nil.
func (s *Supervisor) Perform(ctx context.Context, job runner.Job) (engine.Event, error) {
	switch e := job.Effect.(type) {
	case engine.RunAgent:
		return s.attend(ctx, job, e.Run, (*session).execute)
	case engine.StopAgent:
		return s.attend(ctx, job, e.Run, (*session).stop)
	case engine.SteerAgent:
		return s.steer(ctx, e)
	case engine.AnswerAgent:
		return nil, s.with(ctx, e.Run, func(c run.Contract) error { return s.opts.Host.Answer(ctx, c, e.Dialog, e.Text) })
	case engine.PauseAgent:
		return nil, s.with(ctx, e.Run, func(c run.Contract) error { return s.opts.Host.Pause(ctx, c, e.Paused) })
	case engine.Release:
		return nil, s.release(ctx, job.Task, e.Forget)
	}
	return nil, runner.Final(fmt.Errorf("%s is not an agent effect", engine.Kind(job.Effect)))
}

// Contract returns a run's contract, or store.ErrNotFound until it is frozen.
func (s *Supervisor) Contract(ctx context.Context, id string) (run.Contract, error) {
	c, err := s.contract(ctx, id)
	return c.Contract, err
}

// Screen returns what a run shows now, redacted.
func (s *Supervisor) Screen(ctx context.Context, id string) (screen string, err error) {
	err = s.with(ctx, id, func(c run.Contract) error {
		screen, err = s.opts.Host.Screen(ctx, c)
		return err
	})
	return screen, err
}

func (s *Supervisor) contract(ctx context.Context, id string) (c contract, err error) {
	data, err := s.opts.Store.Contract(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return c, fmt.Errorf("run %s has not been launched: contract %w", id, err)
	} else if err != nil {
		return c, err
	}
	err = json.Unmarshal(data, &c)
	return c, err
}

func (s *Supervisor) with(ctx context.Context, id string, do func(run.Contract) error) error {
	c, err := s.Contract(ctx, id)
	if err != nil {
		return err
	}
	return do(c)
}

// steer tells a running agent. What cannot be told now is handed over by finish.
func (s *Supervisor) steer(ctx context.Context, e engine.SteerAgent) (engine.Event, error) {
	c, err := s.Contract(ctx, e.Run) // if it is not frozen yet, the effect is tried again
	if err != nil {
		return nil, err
	}
	if told, err := s.opts.Host.Tell(ctx, c, e.Steering); err != nil || !told {
		return nil, err
	}
	return engine.RunReport{Run: e.Run, Delivered: []int{e.Steering.ID}}, nil
}

func (s *Supervisor) release(ctx context.Context, task engine.Task, forget bool) error {
	if err := s.opts.Host.Release(ctx, task.Key, task.Name()); err != nil {
		return err
	}
	m, err := s.opts.Mirrors.Open(ctx, task.Repo)
	if err != nil {
		return err
	}
	if forget {
		if err := m.Unpin(ctx, task.Issue, task.Branch); err != nil {
			return err
		}
	}
	return m.Tidy(ctx)
}
