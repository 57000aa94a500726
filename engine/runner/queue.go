package runner

import (
	"sync"

	"drover/engine"
)

// queue runs a function for the tasks that are woken: one run at a time for a
// task, a limited number side by side, and once more for a task that is woken
// during its run. A task that is not being run costs no goroutine.
type queue struct {
	run   func(engine.Key)
	limit int
	spawn func(func())

	mu      sync.Mutex
	states  map[engine.Key]queueState
	waiting []engine.Key
	workers int
}

type queueState int

const (
	idle queueState = iota
	waiting
	running
	wokenAgain
)

func newQueue(limit int, spawn func(func()), run func(engine.Key)) *queue {
	return &queue{run: run, limit: limit, spawn: spawn, states: map[engine.Key]queueState{}}
}

// wake never blocks.
func (q *queue) wake(key engine.Key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch q.states[key] {
	case running:
		q.states[key] = wokenAgain
	case idle:
		q.states[key], q.waiting = waiting, append(q.waiting, key)
		if q.workers < q.limit {
			q.workers++
			q.spawn(q.work)
		}
	}
}

func (q *queue) work() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		key := q.waiting[0]
		q.states[key], q.waiting = running, q.waiting[1:]
		q.mu.Unlock()
		q.run(key)
		q.mu.Lock()
		if q.states[key] == wokenAgain {
			q.states[key], q.waiting = waiting, append(q.waiting, key)
		} else {
			delete(q.states, key)
		}
	}
	q.workers--
}
