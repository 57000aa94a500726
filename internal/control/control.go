// Package control holds each operation on tasks once, for the CLI, the
// dashboard and MCP. Its results are plain text, which the caller makes safe for
// wherever it shows them.
package control

import (
	"context"
	"errors"
	"fmt"

	"drover/internal/config"
	"drover/internal/fleet"
	"drover/internal/mirror"
	"drover/store"
)

// Control is what an operator can see and do.
type Control struct {
	Store     *store.Store
	Home      config.Home
	Issues    Issues
	Mirrors   *mirror.Set
	Terminals Terminals
	Fleet     *fleet.Fleet // nil unless agents run on workers
}

// Workers returns the fleet's workers and where its runs are, or nil if there is no fleet.
func (c *Control) Workers(ctx context.Context) *fleet.View {
	if c.Fleet == nil {
		return nil
	}
	return new(c.Fleet.View(ctx))
}

// The kinds of error that are not Drover's fault. Test for them with errors.Is.
var (
	ErrInvalid  = errors.New("invalid request")
	ErrNotFound = errors.New("not found")
	ErrRefused  = errors.New("refused") // a valid request that does not apply now
)

// Errorf returns an error of a kind, with a message that does not repeat the kind.
func Errorf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Sprintf(format, args...)}
}

type kindError struct {
	kind    error
	message string
}

func (e kindError) Error() string { return e.message }
func (e kindError) Unwrap() error { return e.kind }

// Watch returns a channel that receives after any task has changed, until ctx ends.
func (c *Control) Watch(ctx context.Context) <-chan struct{} { return c.Store.Watch(ctx) }
