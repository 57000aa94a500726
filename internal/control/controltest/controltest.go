// Package controltest gives tests a Control over a real store, engine and
// runner with the default workflow. GitHub and the agents are scripted.
package controltest

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"drover/engine"
	"drover/engine/admission"
	"drover/engine/runner"
	"drover/internal/config"
	"drover/internal/control"
	"drover/store"
)

// The scripts. An issue follows the one that its title starts with, and otherwise merges.
const (
	Busy     = "busy"     // its triager never finishes
	Rejected = "rejected" // its triager rejects it
	DryRun   = "dry"      // it ends up ready
	Held     = "held"     // it has the hold label, and so waits to be accepted
	Revised  = "revised"  // its reviewer asks for changes once
)

// The repositories that the scripted GitHub has.
const (
	Repo      = "acme/api"
	OtherRepo = "acme/web"
)

// Drover is a running Drover.
type Drover struct {
	*control.Control
	t testing.TB
}

// New starts a Drover in a temporary home, until the test ends.
func New(t testing.TB) Drover {
	t.Helper()
	home := config.Home(t.TempDir())
	s, err := store.Open(t.Context(), home.Store())
	if err != nil {
		t.Fatal(err)
	}
	w := &world{store: s, home: home, issues: map[engine.Key]engine.Labeled{}}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		err := runner.New(runner.Options{
			Store: s, Reader: w, Performer: w, Log: slog.New(slog.DiscardHandler),
			Host: engine.Host{DefaultAgent: "claude", ReleaseAfter: time.Hour}, Limits: admission.Limits{MaxAgents: 16},
		}).Run(ctx)
		if err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		stop()
		running.Wait()
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return Drover{&control.Control{Store: s, Home: home, Issues: w, Terminals: w}, t}
}

// Start files an issue and returns its task once that has come to rest.
func (d Drover) Start(repo, title string) control.Detail {
	d.t.Helper()
	task, err := d.Enqueue(d.t.Context(), control.Request{Repo: repo, Title: title, Body: "Please."})
	if err != nil {
		d.t.Fatal(err)
	}
	return d.Await(task.Ref(), func(t control.Detail) bool {
		return t.Phase == engine.PhaseEnded || t.Phase == engine.PhaseReady || t.Host == busyHost || slices.Contains(t.Commands, engine.Accept)
	})
}

// Await returns a task once it meets a condition.
func (d Drover) Await(ref control.Ref, met func(control.Detail) bool) control.Detail {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), time.Minute)
	defer cancel()
	for changes := d.Watch(ctx); ; {
		task, err := d.Get(d.t.Context(), ref)
		if err != nil {
			d.t.Fatal(err)
		}
		if met(task) {
			return task
		}
		select {
		case <-changes:
		case <-ctx.Done():
			d.t.Fatalf("%s got no further than %+v", ref, task.Summary)
		}
	}
}
