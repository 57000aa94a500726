package facts

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/internal/github"
)

const cancelled = "cancelled"

type status struct {
	ID      int64
	Context string
	State   string
	URL     string `json:"target_url"`
}

// checks reads everything that reports on a commit.
func (r *Reader) checks(ctx context.Context, repo github.Repo, commit string) ([]engine.Check, error) {
	checks, err := r.checksOnce(ctx, repo, commit)
	if slices.ContainsFunc(checks, func(c engine.Check) bool { return c.Kind == engine.KindWorkflow && c.State == engine.CheckFailed }) {
		// A run that ends or is rerun between the reads would look like one that failed with no job to rerun.
		return r.checksOnce(ctx, repo, commit)
	}
	return checks, err
}

// checksOnce reads the three sources side by side.
func (r *Reader) checksOnce(ctx context.Context, repo github.Repo, commit string) ([]engine.Check, error) {
	var (
		checkRuns []github.CheckRun
		statuses  []status
		workflows []github.WorkflowRun
	)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		checkRuns, err = repo.CheckRuns(ctx, commit)
		return err
	})
	g.Go(func() (err error) {
		statuses, err = github.ListIn(ctx, repo.Client, repo.Path("/commits/%s/status", commit),
			func(page struct{ Statuses []status }) []status { return page.Statuses })
		return err
	})
	g.Go(func() (err error) {
		workflows, err = repo.WorkflowRuns(ctx, commit)
		return err
	})
	if err := g.Wait(); err != nil {
		return nil, err
	}
	// Drover's own checks prove nothing, but the one on a broken workflow file fails like any other.
	checkRuns = slices.DeleteFunc(checkRuns, func(c github.CheckRun) bool { return c.App.ID == r.GitHub.ID() && c.Conclusion != "failure" })
	checks := append(runChecks(checkRuns, workflows), statusChecks(statuses)...)
	slices.SortStableFunc(checks, func(a, b engine.Check) int { return cmp.Compare(a.Name, b.Name) })
	return checks, nil
}

// runChecks keeps the latest report of each check run. Jobs of one name in two
// workflows are two checks, so that neither hides the other's failure.
func runChecks(checkRuns []github.CheckRun, workflows []github.WorkflowRun) []engine.Check {
	type trigger struct {
		workflow int64
		event    string
	}
	known, current := map[int64]bool{}, map[int64]bool{} // by check suite
	for _, w := range workflows {
		known[w.Suite] = true
	}
	workflows = latest(workflows, func(w github.WorkflowRun) (trigger, int64) { return trigger{w.Workflow, w.Event}, w.ID })
	for _, w := range workflows {
		current[w.Suite] = true
	}

	type identity struct {
		app, suite int64
		name       string
	}
	checkRuns = slices.DeleteFunc(checkRuns, func(c github.CheckRun) bool { return known[c.Suite.ID] && !current[c.Suite.ID] })
	checkRuns = latest(checkRuns, func(c github.CheckRun) (identity, int64) {
		if c.IsJob() {
			return identity{c.App.ID, c.Suite.ID, c.Name}, c.ID
		}
		return identity{c.App.ID, 0, c.Name}, c.ID
	})

	var checks []engine.Check
	explained := map[int64]bool{} // suites with a job that has not passed
	for _, c := range checkRuns {
		check := engine.Check{Name: c.Name, Kind: engine.KindCheckRun, State: runState(c.Status, c.Conclusion), ID: c.ID, App: c.App.ID, URL: c.URL}
		check.Cancelled = c.Conclusion == cancelled
		if c.IsJob() {
			check.Kind = engine.KindJob
		}
		if check.State == engine.CheckFailed || check.State == engine.CheckPending {
			explained[c.Suite.ID] = true
		}
		checks = append(checks, check)
	}
	for _, w := range workflows {
		state := runState(w.Status, w.Conclusion)
		if w.Conclusion == "action_required" { // a person has yet to let it run
			state = engine.CheckPending
		}
		if state == engine.CheckPending || state == engine.CheckFailed && !explained[w.Suite] {
			checks = append(checks, engine.Check{
				Name: cmp.Or(w.Name, w.Path), Kind: engine.KindWorkflow, State: state, ID: w.ID, URL: w.URL, Cancelled: w.Conclusion == cancelled,
			})
		}
	}
	return checks
}

func runState(status, conclusion string) engine.CheckState {
	switch {
	case status != "completed":
		return engine.CheckPending
	case conclusion == "success", conclusion == "neutral":
		return engine.CheckPassed
	case conclusion == "skipped":
		return engine.CheckSkipped
	}
	return engine.CheckFailed
}

func statusChecks(statuses []status) []engine.Check {
	var checks []engine.Check
	for _, s := range latest(statuses, func(s status) (string, int64) { return strings.ToLower(s.Context), s.ID }) {
		state := engine.CheckFailed
		switch s.State {
		case "success":
			state = engine.CheckPassed
		case "pending":
			state = engine.CheckPending
		}
		checks = append(checks, engine.Check{Name: s.Context, Kind: engine.KindStatus, State: state, ID: s.ID, URL: s.URL})
	}
	return checks
}

// latest keeps the item with the highest rank for each key.
func latest[T any, K comparable](items []T, identify func(T) (key K, rank int64)) []T {
	var kept []T
	index := map[K]int{}
	for _, item := range items {
		key, rank := identify(item)
		i, seen := index[key]
		if !seen {
			index[key], kept = len(kept), append(kept, item)
		} else if _, best := identify(kept[i]); rank >= best {
			kept[i] = item
		}
	}
	return kept
}
