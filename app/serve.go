package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/app/api"
	"drover/app/mcp"
	"drover/app/web"
	"drover/handlers"
)

const (
	// requestTime bounds a slow sender. GitHub itself gives up after 10 seconds, or 30 on GHES.
	requestTime = 30 * time.Second
	drainTime   = 10 * time.Second
)

func (a *App) listen() error {
	for _, port := range []struct {
		listener     *net.Listener
		key, address string
	}{{&a.Webhook, "listen", a.Config.Listen}, {&a.Admin, "admin", a.Config.Admin}} {
		if *port.listener == nil {
			listener, err := net.Listen("tcp", port.address)
			if err != nil {
				return fmt.Errorf("%w (the key %s in drover.yaml sets the address)", err, port.key)
			}
			*port.listener = listener
		}
		a.closers = append(a.closers, func() error {
			_ = (*port.listener).Close() // Serve closes it too
			return nil
		})
	}
	return nil
}

// Serve runs Drover until ctx ends. Webhooks under way are then stored, and agents are left running.
func (a *App) Serve(ctx context.Context) error {
	public, err := a.publicHandler()
	if err != nil {
		return err
	}
	admin, err := a.adminHandler(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.runner.Run(ctx) })
	group.Go(func() error { return a.serveHTTP(ctx, context.WithoutCancel(ctx), a.Webhook, public) })
	group.Go(func() error { return a.serveHTTP(ctx, ctx, a.Admin, admin) })
	if a.workers != nil {
		group.Go(func() error { return a.serveHTTP(ctx, ctx, a.workers.listener, a.workers.handler) })
	}
	for _, chore := range []func(context.Context){a.receiver.Run, a.notifier.Run, a.keepTidy, a.greet} {
		group.Go(func() error {
			chore(ctx)
			return nil
		})
	}
	a.Log.Info("serving", "webhook", "http://"+a.Webhook.Addr().String()+"/webhook", "admin", "http://"+a.Admin.Addr().String())
	return group.Wait()
}

// greet finds wrong credentials at start rather than at the first label.
func (a *App) greet(ctx context.Context) {
	if _, err := a.github.Identity(ctx); err != nil && ctx.Err() == nil {
		a.Log.Warn("GitHub did not accept the App; drover doctor says why", "error", err)
	}
}

// publicHandler is all that is served on the port that faces GitHub.
func (a *App) publicHandler() (http.Handler, error) {
	secret, err := a.Config.WebhookSecret()
	if err != nil {
		return nil, err
	}
	webhook, err := handlers.Webhook(a.handler, secret, a.Log)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /webhook", a.metrics.Webhooks(webhook))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	return mux, nil
}

func (a *App) adminHandler(ctx context.Context) (http.Handler, error) {
	token, err := api.EnsureToken(a.Config.Home)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/api/", api.Handler(a.Control))
	mux.Handle("/", web.Handler(ctx, a.Control, a.Config.Label))
	mux.Handle("GET /metrics", a.metrics.Handler(a.store))
	mux.Handle("/mcp", mcp.Handler(a.Control, a.Version, a.Config.MCP.ReadOnly))
	return api.Guard(token, a.Config.Admin, mux), nil
}

// serveHTTP serves until ctx ends. Requests run under their own context, which
// says whether they are cut short or drained.
func (a *App) serveHTTP(ctx, requests context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: requestTime / 3,
		ReadTimeout:       requestTime,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(a.Log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if err := server.Shutdown(drain); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
