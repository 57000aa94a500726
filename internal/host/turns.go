package host

import (
	"context"
	"sync"
)

// turns are named locks whose holders can be interrupted. The zero value is ready.
type turns struct {
	mu   sync.Mutex
	held map[string]turn
}

type turn struct {
	interrupt context.CancelFunc
	over      chan struct{}
}

// take waits for the named turn. The context that it returns ends with the turn.
func (t *turns) take(ctx context.Context, name string) (_ context.Context, release func(), _ error) {
	for {
		t.mu.Lock()
		current, busy := t.held[name]
		if !busy {
			break
		}
		t.mu.Unlock()
		select {
		case <-current.over:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
	defer t.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	mine := turn{cancel, make(chan struct{})}
	if t.held == nil {
		t.held = map[string]turn{}
	}
	t.held[name] = mine
	return ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.held, name)
		cancel()
		close(mine.over)
	}, nil
}

// interrupt ends the context of whoever has the named turn.
func (t *turns) interrupt(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if current, busy := t.held[name]; busy {
		current.interrupt()
	}
}
