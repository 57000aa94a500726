package app

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"

	"drover/internal/config"
	"drover/internal/control"
	"drover/internal/fleet"
	"drover/internal/host"
	"drover/internal/mirror"
	"drover/internal/worker"
	"drover/internal/workerapi"
)

// workerPort is the controller's third port.
type workerPort struct {
	listener net.Listener
	handler  http.Handler
}

// openFleet returns what runs agents on workers, and listens for those.
func (a *App) openFleet(mirrors *mirror.Set) (*fleet.Fleet, error) {
	if a.Queue == nil {
		return nil, errors.New("this program cannot serve `backend: temporal`: use drover serve")
	}
	token, tokenErr := fleet.Token(a.Config)
	secure, tlsErr := a.Config.FleetTLS()
	if err := errors.Join(tokenErr, tlsErr); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", a.Config.Fleet.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w (the key fleet.listen in drover.yaml sets the address)", err)
	}
	a.closers = append(a.closers, func() error {
		_ = listener.Close() // Serve closes it too
		return nil
	})
	f, err := fleet.New(fleet.Options{Home: a.Config.Home, Store: a.store, Mirrors: mirrors, Connect: a.Queue, Log: a.Log})
	if err != nil {
		return nil, err
	}
	a.closers = append(a.closers, f.Close)
	if a.workers = (&workerPort{listener, f.Handler(token)}); secure != nil {
		a.workers.listener = tls.NewListener(listener, secure)
	}
	return f, nil
}

// OpenWorker takes a worker's home, until unlock, and goes back to the runs that
// it had. Bin is the drover program, which launches the agents.
func OpenWorker(ctx context.Context, cfg config.Config, bin string, log *slog.Logger) (_ *worker.Worker, unlock func() error, _ error) {
	if !cfg.IsWorker() {
		return nil, nil, fmt.Errorf("%s: set worker.controller to the URL of the controller's fleet.listen", cfg.Home.ConfigFile())
	}
	// A machine may have several workers, and each must keep its name across restarts.
	hostname, _ := os.Hostname()
	name := cmp.Or(cfg.Worker.Name, fmt.Sprintf("%s-%.2x", hostname, sha256.Sum256([]byte(cfg.Home))))
	if !config.IsName(name) {
		return nil, nil, fmt.Errorf("%s: set worker.name, since %q cannot be a worker's", cfg.Home.ConfigFile(), name)
	}
	controller, err := workerapi.NewClient(cfg)
	if err != nil {
		return nil, nil, err
	}
	if err := greetController(ctx, controller, log); err != nil {
		return nil, nil, err
	}
	agents, err := localHost(ctx, host.Options{Config: &cfg, Bin: bin})
	if err != nil {
		return nil, nil, err
	}
	if unlock, err = control.LockHome(cfg.Home); errors.Is(err, control.ErrRefused) {
		return nil, nil, fmt.Errorf("another drover is already running on %s", cfg.Home)
	} else if err != nil {
		return nil, nil, err
	}
	// The end of ctx drains a worker, so its runs must outlast that.
	w, err := worker.Start(context.WithoutCancel(ctx), worker.Options{
		Home: cfg.Home, Name: name, Pools: cfg.Worker.Pools, Slots: cfg.MaxAgents, Host: agents, Controller: controller, Log: log,
	})
	if err != nil {
		return nil, nil, errors.Join(err, unlock())
	}
	return w, unlock, nil
}

// greetController finds a wrong token or certificate at the start. A controller that is down may come back.
func greetController(ctx context.Context, controller *workerapi.Client, log *slog.Logger) error {
	err := controller.Ping(ctx)
	if workerapi.Misconfigured(err) {
		return err
	} else if err != nil {
		log.Warn("the controller does not answer", "error", err)
	}
	return nil
}
