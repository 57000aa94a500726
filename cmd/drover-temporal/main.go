// Command drover-temporal is the part of Drover that needs Temporal's SDK.
// `drover worker`, and `drover serve` with `backend: temporal`, hand over to it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"drover/app"
	"drover/internal/config"
	"drover/internal/fleet"
	"drover/internal/logging"
	"drover/internal/temporal"
	"drover/internal/text"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "drover:", text.Terminal(err.Error()))
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks for a clean stop. A second one kills.
	context.AfterFunc(ctx, stop)

	var logs logging.Flags
	logs.Register(pflag.CommandLine)
	homeFlag, noPlugins := pflag.String("home", "", "Drover's folder"), pflag.Bool("no-plugins", false, "run no plugins")
	pflag.Parse()
	bin := os.Getenv("DROVER_BIN")
	if bin == "" {
		return errors.New("this program is started by `drover serve` and `drover worker`")
	}
	home, err := config.FindHome(*homeFlag)
	if err != nil {
		return err
	}
	cfg, err := config.Load(home)
	if err != nil {
		return err
	}
	log := logs.Logger(os.Stderr)
	if pflag.Arg(0) == "worker" {
		return work(ctx, cfg, bin, log)
	}
	return serve(ctx, app.Options{Config: cfg, Version: os.Getenv("DROVER_VERSION"), NoPlugins: *noPlugins, Log: log})
}

func serve(ctx context.Context, o app.Options) error {
	o.Queue = func(holder fleet.Holder) (fleet.Queue, error) { return temporal.NewQueue(o.Config, holder, o.Log) }
	drover, err := app.Open(ctx, o)
	if err != nil {
		return err
	}
	return errors.Join(drover.Serve(ctx), drover.Close())
}

func work(ctx context.Context, cfg config.Config, bin string, log *slog.Logger) error {
	w, unlock, err := app.OpenWorker(ctx, cfg, bin, log)
	if err != nil {
		return err
	}
	return errors.Join(temporal.Work(ctx, cfg, w), unlock())
}
