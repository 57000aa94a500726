package web

import (
	"context"
	"sync"
	"time"

	"drover/internal/control"
)

const (
	// figuresPatience is how long a page waits for fresh figures before it shows the last ones.
	figuresPatience = 40 * time.Millisecond
	// restFactor keeps the summing to about a twentieth of one core.
	restFactor = 20
)

// activity is the last month in figures and charts.
type activity struct {
	control.Report
	Throughput, Cost chart
	Err              error
}

// figures sums up activity in the background, since that reads every task of the month.
type figures struct {
	sum func(repo string) *activity

	mu     sync.Mutex
	byRepo map[string]*tally
}

type tally struct {
	last    *activity
	summing bool
	rested  time.Time
}

func newFigures(ctx context.Context, c *control.Control) *figures {
	return &figures{byRepo: map[string]*tally{}, sum: func(repo string) *activity {
		r, err := c.Activity(ctx, repo, control.DefaultDays)
		if err != nil {
			return &activity{Err: err}
		}
		return &activity{Report: r, Throughput: throughputChart(r), Cost: costChart(r)}
	}}
}

// start has a repository's figures summed again, if that is due. The function
// that it returns gives the newest that there are, or nil if there are none yet.
func (f *figures) start(repo string) (await func() *activity) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byRepo[repo] == nil {
		f.byRepo[repo] = &tally{}
	}
	t, began, done := f.byRepo[repo], time.Now(), make(chan struct{})
	if t.summing || began.Before(t.rested) {
		close(done)
	} else {
		t.summing = true
		go func() {
			defer close(done)
			fresh := f.sum(repo)
			f.mu.Lock()
			defer f.mu.Unlock()
			*t = tally{last: fresh}
			if took := time.Since(began); took > figuresPatience {
				t.rested = time.Now().Add(restFactor * took)
			}
		}()
	}
	impatient := time.After(figuresPatience)
	return func() *activity {
		select {
		case <-done:
		case <-impatient:
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		return t.last
	}
}

// table is the figures by one kind of name.
type table struct {
	By   string
	Rows []control.Figures
}

// Tables returns the figures by repository, role and agent.
func (a *activity) Tables() []table {
	return []table{{"Repository", a.Repos}, {"Role", a.Roles}, {"Agent", a.Agents}}
}
