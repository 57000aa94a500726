// Command drover turns labelled GitHub issues into merged pull requests.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks for a clean stop. A second one kills.
	context.AfterFunc(ctx, stop)
	return execute(ctx, newRoot(), os.Args[1:])
}
