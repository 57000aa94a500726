package store

import (
	"context"
	"sync"

	"drover/engine"
)

// signals tells this process about its own writes.
type signals struct {
	mu       sync.Mutex
	arrival  func(engine.Key)
	watchers map[chan struct{}]bool
}

// OnArrival sets the function that hears of each event that reaches the inbox.
// It must not block.
func (s *Store) OnArrival(f func(engine.Key)) {
	s.signals.mu.Lock()
	defer s.signals.mu.Unlock()
	s.signals.arrival = f
}

// Watch returns a channel that receives after any task has handled an event,
// until ctx ends. Changes in quick succession come as one.
func (s *Store) Watch(ctx context.Context) <-chan struct{} {
	changes := make(chan struct{}, 1)
	s.signals.mu.Lock()
	defer s.signals.mu.Unlock()
	if s.signals.watchers == nil {
		s.signals.watchers = map[chan struct{}]bool{}
	}
	s.signals.watchers[changes] = true
	context.AfterFunc(ctx, func() {
		s.signals.mu.Lock()
		defer s.signals.mu.Unlock()
		delete(s.signals.watchers, changes)
	})
	return changes
}

func (g *signals) arrived(keys ...engine.Key) {
	g.mu.Lock()
	arrival := g.arrival
	g.mu.Unlock()
	if arrival == nil {
		return
	}
	for _, key := range keys {
		arrival(key)
	}
}

func (g *signals) changed() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for changes := range g.watchers {
		select {
		case changes <- struct{}{}:
		default:
		}
	}
}
