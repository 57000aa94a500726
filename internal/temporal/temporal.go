// Package temporal is the fleet's queue. Temporal decides which worker gets a
// run, and when a worker is lost. Its history holds only ids and names.
//
// The SDK adds a third to a program's start-up time and resident memory, so
// only drover-temporal imports this package.
package temporal

import (
	"context"
	"log/slog"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"drover/internal/config"
)

// The names that the controller and its workers share.
const (
	runWorkflowName     = "DroverRun"
	releaseWorkflowName = "DroverRelease"
	executeActivity     = "Execute"
	releaseActivity     = "Release"

	// rosterQueue has no tasks for workers. They all poll it, so Temporal can list them.
	rosterQueue = "drover"
)

func poolQueue(pool string) string     { return "drover/pool/" + pool }
func workerQueue(worker string) string { return "drover/worker/" + worker }

// dial returns a client that connects when it is first used, so that Drover starts while Temporal is down.
func dial(cfg config.Config, identity string, logger *slog.Logger) (client.Client, error) {
	secure, err := cfg.TemporalTLS()
	if err != nil {
		return nil, err
	}
	options := client.Options{
		HostPort: cfg.Temporal.Address, Namespace: cfg.Temporal.Namespace, Identity: identity,
		ConnectionOptions: client.ConnectionOptions{TLS: secure},
		Logger:            log.NewStructuredLogger(slog.New(warnings{logger.Handler()})),
	}
	if file := cfg.Temporal.APIKeyFile; file != "" {
		key, err := cfg.Home.ReadSecret("Temporal's API key", file)
		if err != nil {
			return nil, err
		}
		options.Credentials = client.NewAPIKeyStaticCredentials(key)
	}
	return client.NewLazyClient(options)
}

// warnings lets the SDK's routine news through only in a verbose log.
type warnings struct{ slog.Handler }

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	if level < slog.LevelWarn {
		level = slog.LevelDebug
	}
	return w.Handler.Enabled(ctx, level)
}

func (w warnings) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warnings{w.Handler.WithAttrs(attrs)}
}
