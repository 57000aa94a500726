package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// View is the fleet as an operator sees it.
type View struct {
	Workers []Worker `json:"workers"`
	// Queued counts, by pool, the runs that have no worker yet.
	Queued map[string]int `json:"queued"`
	// Trouble says why the queue could not be asked. Only workers with runs are listed then.
	Trouble string `json:"trouble,omitempty"`
}

// Worker is one worker. One that the queue has not heard from has only a name and runs.
type Worker struct {
	Name  string    `json:"name"`
	Pools []string  `json:"pools,omitempty"`
	Slots int       `json:"slots,omitempty"`
	Seen  time.Time `json:"seen,omitzero"`
	Tasks []string  `json:"tasks,omitempty"` // those whose runs it has
}

// Serves names the worker's pools.
func (w Worker) Serves() string { return cmp.Or(strings.Join(w.Pools, ", "), "none") }

// Load says how busy the worker is.
func (w Worker) Load() string {
	if w.Slots == 0 {
		return strconv.Itoa(len(w.Tasks))
	}
	return fmt.Sprintf("%d of %d", len(w.Tasks), w.Slots)
}

// Unserved returns the pools in which runs wait, and which no worker serves.
func (v View) Unserved() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.Queued)), func(pool string) bool {
		return slices.ContainsFunc(v.Workers, func(w Worker) bool { return slices.Contains(w.Pools, pool) })
	})
}

// View returns the workers, and where each run is.
func (f *Fleet) View(ctx context.Context) View {
	ctx, cancel := context.WithTimeout(ctx, queueTime)
	defer cancel()
	view, workers := View{Workers: []Worker{}, Queued: map[string]int{}}, map[string]Worker{}
	seen, err := f.queue.Workers(ctx)
	if err != nil {
		view.Trouble = err.Error()
	}
	for _, w := range seen {
		if !w.Seen.Before(workers[w.Name].Seen) { // it may have been restarted with other settings
			workers[w.Name] = w
		}
	}
	f.mu.Lock()
	attended := slices.Collect(maps.Values(f.attended))
	f.mu.Unlock()
	slices.SortFunc(attended, func(a, b *remote) int { return cmp.Compare(a.c.Task, b.c.Task) })
	for _, r := range attended {
		name := r.placed().Worker
		if name == "" {
			view.Queued[r.pool()]++
			continue
		}
		w := workers[name]
		w.Name, w.Tasks = name, append(w.Tasks, r.c.Task)
		workers[name] = w
	}
	for _, name := range slices.Sorted(maps.Keys(workers)) {
		view.Workers = append(view.Workers, workers[name])
	}
	return view
}
