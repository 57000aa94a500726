package control

import (
	"context"
	"encoding/json"
	"errors"

	"drover/internal/backend"
	"drover/internal/run"
	"drover/store"
)

// Terminals reaches the runs that are under way.
type Terminals interface {
	// Screen returns what a run shows now, redacted.
	Screen(ctx context.Context, c run.Contract) (string, error)
	// Attach returns the command with which an operator joins a run's pane.
	Attach(ctx context.Context, c run.Contract) ([]string, error)
}

// Screen returns what a task's agent shows now.
func (c *Control) Screen(ctx context.Context, ref Ref) (string, error) {
	return onTerminal(ctx, c, ref, Terminals.Screen)
}

// Attach returns the command that joins the pane of a task's agent, on Drover's host.
func (c *Control) Attach(ctx context.Context, ref Ref) ([]string, error) {
	return onTerminal(ctx, c, ref, Terminals.Attach)
}

func onTerminal[T any](ctx context.Context, c *Control, ref Ref, use func(Terminals, context.Context, run.Contract) (T, error)) (none T, _ error) {
	task, err := c.task(ctx, ref)
	if err != nil {
		return none, err
	}
	if task.Run == nil {
		return none, Errorf(ErrRefused, "%s has no agent running", task.Name())
	}
	contract, err := c.contract(ctx, task.Run.ID)
	if errors.Is(err, store.ErrNotFound) {
		return none, Errorf(ErrRefused, "the agent of %s is still being prepared", task.Name())
	} else if err != nil {
		return none, err
	}
	result, err := use(c.Terminals, ctx, contract)
	if errors.Is(err, backend.ErrNoTerminal) {
		return none, Errorf(ErrRefused, "the agent of %s has no pane on this host", task.Name())
	}
	return result, err
}

func (c *Control) contract(ctx context.Context, id string) (contract run.Contract, err error) {
	frozen, err := c.Store.Contract(ctx, id)
	if err == nil {
		err = json.Unmarshal(frozen, &contract)
	}
	return contract, err
}
