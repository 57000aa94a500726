// Package app wires Drover's parts together and serves them.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"drover/engine"
	"drover/engine/admission"
	"drover/engine/runner"
	"drover/handlers"
	"drover/herdr"
	"drover/internal/agentcli"
	"drover/internal/backend"
	"drover/internal/catchup"
	"drover/internal/config"
	"drover/internal/control"
	"drover/internal/effects"
	"drover/internal/evidence"
	"drover/internal/facts"
	"drover/internal/fleet"
	"drover/internal/github"
	"drover/internal/host"
	"drover/internal/metrics"
	"drover/internal/mirror"
	"drover/internal/notify"
	"drover/internal/routing"
	"drover/internal/run"
	"drover/internal/runs"
	"drover/store"
)

// Options say how Drover runs. Only Config is required.
type Options struct {
	Config    config.Config
	Version   string
	NoPlugins bool
	Log       *slog.Logger

	// Webhook and Admin replace the addresses in Config, and are closed with the app.
	Webhook, Admin net.Listener
	// Backend replaces the one that Config names.
	Backend backend.Backend
	// Queue connects to Temporal, for the backend of that name.
	Queue func(fleet.Holder) (fleet.Queue, error)
}

// App is Drover, put together and holding its home and its ports.
type App struct {
	Options
	// Control is what the admin port offers.
	Control *control.Control

	store    *store.Store
	github   *github.App
	handler  *handlers.Handler
	receiver *catchup.Receiver
	runner   *runner.Runner
	metrics  *metrics.Metrics
	notifier *notify.Notifier
	fleet    *fleet.Fleet
	workers  *workerPort
	closers  []func() error
}

// Open checks the configuration, takes the home and listens. The caller must Close the app.
func Open(ctx context.Context, o Options) (*App, error) {
	a := &App{Options: o}
	a.Log = cmp.Or(a.Log, slog.Default())
	if err := a.open(ctx); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

// Close gives up the ports, the store and the home. Agents keep running.
func (a *App) Close() (err error) {
	for i := len(a.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, a.closers[i]())
	}
	a.closers = nil
	return err
}

func (a *App) open(ctx context.Context) error {
	cfg := a.Config
	if err := cfg.CheckApp(); err != nil {
		return err
	}
	secret, err := cfg.WebhookSecret()
	if err != nil {
		return err
	}
	key, err := cfg.PrivateKey()
	if err != nil {
		return err
	}
	if a.notifier, err = notify.New(cfg, a.Log); err != nil {
		return err
	}
	a.metrics = metrics.New(a.Version)
	a.github, err = github.New(github.Options{AppID: cfg.GitHub.AppID, Key: key, APIURL: cfg.GitHub.APIURL, Transport: a.metrics.GitHub(github.NewTransport())})
	if err != nil {
		return err
	}
	unlock, err := control.LockHome(cfg.Home)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, unlock)
	if a.store, err = store.Open(ctx, cfg.Home.Store()); err != nil {
		return err
	}
	a.closers = append(a.closers, a.store.Close)
	if err := a.listen(); err != nil {
		return err
	}
	a.handler = &handlers.Handler{Inbox: a.store, AppID: cfg.GitHub.AppID, Serves: cfg.Serves}
	a.receiver = catchup.New(catchup.Options{Events: cfg.Events, Secret: secret, App: a.github, Store: a.store, Handler: a.handler, Log: a.Log})
	return a.wireRunner(ctx)
}

func (a *App) wireRunner(ctx context.Context) error {
	cfg := a.Config
	mirrors := mirror.NewSet(cfg.Home, facts.Access(a.github))
	agents, err := a.agentHost(ctx, mirrors)
	if err != nil {
		return err
	}
	reader := facts.New(facts.Options{GitHub: a.github, Store: a.store, Mirrors: mirrors, Config: cfg, Router: routing.New(cfg, a.NoPlugins)})
	supervisor := runs.New(runs.Options{Store: a.store, Mirrors: mirrors, Host: agents, Evidence: evidence.Archive(cfg.Home.Evidence()), GitHub: reader})
	performer := effects.New(effects.Options{
		GitHub: a.github, Store: a.store, Mirrors: mirrors, Config: cfg, Facts: reader, Agents: supervisor, Sidebar: agents, Notifier: a.notifier, Log: a.Log,
	})
	a.Control = &control.Control{
		Store: a.store, Home: cfg.Home, Mirrors: mirrors, Terminals: agents, Fleet: a.fleet,
		Issues: control.GitHub{App: a.github, Serves: cfg.Serves, StartLabel: reader.Label},
	}
	a.runner = runner.New(runner.Options{
		Store: a.store, Reader: reader, Performer: performer, Log: a.Log,
		Host:     engine.Host{DefaultAgent: cfg.DefaultAgent, Budget: cfg.Budget.Task, ReleaseAfter: time.Duration(cfg.Retention.Checkouts)},
		Limits:   admission.Limits{MaxAgents: cfg.MaxAgents, Day: cfg.Budget.Day},
		CaughtUp: a.receiver.CaughtUp(),
		DiskFull: a.diskFull,
		LoggedIn: func(agent string) time.Time { return agentcli.Find(agent, nil).LoggedIn(cfg.Home.Login(agent)) },
		Stepped:  a.metrics.Stepped,
		Woke: func() <-chan struct{} {
			a.receiver.Wake()
			return a.receiver.CaughtUp()
		},
	})
	return nil
}

// agents is what runs agents, here or on workers.
type agents interface {
	run.Host
	effects.Sidebar
	control.Terminals
}

func (a *App) agentHost(ctx context.Context, mirrors *mirror.Set) (_ agents, err error) {
	if a.Config.IsController() {
		a.fleet, err = a.openFleet(mirrors)
		return a.fleet, err
	}
	return localHost(ctx, host.Options{Config: &a.Config, Backend: a.Backend})
}

// localHost returns what runs agents on this machine.
func localHost(ctx context.Context, o host.Options) (*host.Host, error) {
	if o.Backend == nil && o.Config.Backend == "herdr" {
		client, err := herdr.EnsureServer(ctx)
		if err != nil {
			return nil, fmt.Errorf("%w (backend: local in drover.yaml runs agents without herdr)", err)
		}
		o.Backend = herdr.NewBackend(client)
	}
	return host.New(o)
}
