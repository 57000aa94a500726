package runner

import (
	"time"

	"drover/engine"
)

// note is what the runner remembers of a task while something is going on.
// Runner.mu guards poked and read; the rest belongs to whoever is stepping the task.
type note struct {
	// poked says that there may be more to do than the inbox shows.
	poked bool
	read  *read

	burst                burst
	stuck, facts, github backoff // for the store, an event's facts, and snapshots
}

func (r *Runner) noteOf(key engine.Key) *note {
	if r.notes[key] == nil {
		r.notes[key] = &note{}
	}
	return r.notes[key]
}

// poke has a task stepped for a reason that is not in its inbox.
func (r *Runner) poke(key engine.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pokeLocked(key)
}

func (r *Runner) pokeLocked(key engine.Key) {
	r.noteOf(key).poked = true
	r.steps.wake(key)
}

func (r *Runner) pokeAfter(key engine.Key, d time.Duration) {
	time.AfterFunc(d, func() { r.poke(key) })
}

// forget drops a note that says nothing any more.
func (r *Runner) forget(key engine.Key, n *note) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !n.poked && n.read == nil && n.stuck.failures+n.facts.failures+n.github.failures == 0 && !n.burst.live() {
		delete(r.notes, key)
	}
}
