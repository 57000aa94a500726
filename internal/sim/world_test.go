package sim

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"drover/engine"
	"drover/internal/config"
	"drover/internal/githubtest"
	"drover/store"
)

const label = "agent-ready"

// world is all that outlives a crash of Drover: GitHub, the home, the agents and the people.
type world struct {
	t      *testing.T
	seed   uint64
	began  time.Time
	gh     *githubtest.Server
	api    http.Handler
	repo   *githubtest.Repo
	app    *githubtest.App
	config config.Config
	agents *agents
	git    *quickGit

	// ctx ends with the history, and background is what must end before it does.
	ctx        context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	mu       sync.Mutex
	drover   *process
	boots    []time.Time
	downtime func() // runs after the next crash, before the restart
	faults   func(step) fault
	steps    []step
	counts   map[string]int
	trace    []string
	orders   []order
}

// blankStore is copied into each home, since migrating takes as long as a short history.
var blankStore = sync.OnceValue(func() []byte {
	dir := must(os.MkdirTemp("", "blank-"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "drover.db")
	check(must(store.Open(context.Background(), path)).Close())
	return must(os.ReadFile(path))
})

// newWorld makes a repository with a workflow, in which alice, bob and carol can write.
func newWorld(t *testing.T, seed uint64, workflow string) *world {
	w := &world{t: t, seed: seed, began: time.Now(), counts: map[string]int{}}
	var err error
	w.gh, w.api, err = githubtest.InMemory(githubtest.Options{RateLimit: -1, DropBodies: true}, transport(w.deliver))
	check(err)
	w.repo = w.gh.CreateRepo("acme/widgets", githubtest.RepoOptions{
		Files:   githubtest.Files{"README.md": "# Widgets\n", workflowFile: workflow},
		Writers: []string{"alice", "bob", "carol"},
	})
	w.app = w.gh.CreateApp(githubtest.AppOptions{HookURL: "http://localhost/webhook"})
	w.app.Install("acme")
	w.config = config.Defaults(config.Home(t.TempDir()))
	w.config.Repos = []string{"acme/*"}
	check(os.WriteFile(w.config.Home.Store(), blankStore(), 0o600))
	w.agents = &agents{w: w, runs: map[string]*agentRun{}}
	w.git = newQuickGit(w)

	w.ctx, w.stop = context.WithCancel(context.Background())
	t.Cleanup(func() {
		w.stop()
		w.background.Wait()
		w.gh.Close()
		if t.Failed() || *showTrace {
			t.Logf("seed %d, with the workflow\n%s\n%s", seed, workflow, strings.Join(w.trace, "\n"))
		}
	})
	return w
}

// logf adds a line to the trace that a failure prints.
func (w *world) logf(format string, args ...any) {
	line := fmt.Sprintf("%9s  ", time.Since(w.began).Round(time.Millisecond)) + fmt.Sprintf(format, args...)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trace = append(w.trace, line)
}

// dice depend only on the seed and on what they are thrown for, not on the
// order in which goroutines throw them.
func (w *world) dice(purpose ...any) *rand.Rand {
	h := fnv.New64a()
	fmt.Fprintln(h, purpose...)
	return rand.New(rand.NewPCG(w.seed, h.Sum64()))
}

// count returns how often it has been called with a name.
func (w *world) count(name string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts[name]++
	return w.counts[name]
}

func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(dice.Int64N(int64(most-least))).Truncate(time.Millisecond)
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// after does something later, unless the history has ended.
func (w *world) after(d time.Duration, do func()) {
	go func() {
		if sleep(w.ctx, d) {
			do()
		}
	}()
}

// within reports whether something comes about in time.
func within(limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(5 * time.Second) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (w *world) until(what string, done func() bool) {
	w.t.Helper()
	if !within(time.Hour, done) {
		for _, issue := range w.repo.Issues() {
			task := w.task(issue)
			w.logf("%s is %s %s %s: %s %v %v", task.Name(), task.State, task.Phase, task.Outcome, task.Reason, task.Holds, task.Waits)
		}
		w.t.Fatalf("waited an hour until %s", what)
	}
}

// task asks Drover, as soon as it is up. The merge rule is never judged by it.
func (w *world) task(issue *githubtest.Issue) engine.Task {
	for ; ; time.Sleep(time.Second) {
		if task, err := w.process().store.Task(w.ctx, engine.Key{RepoID: w.repo.ID, Issue: issue.Number}); err == nil {
			return task
		} else if w.ctx.Err() != nil {
			w.t.FailNow()
		}
	}
}

// order is a command or a label from a writer.
type order struct {
	verb    engine.Verb // none for a label
	at      time.Time
	thread  *githubtest.Issue
	comment int64
}

// command has alice write a command, and returns the comment's id.
func (w *world) command(thread *githubtest.Issue, verb engine.Verb, text string) int64 {
	w.logf("alice: /drover %s %s", verb, text)
	id := thread.Comment("alice", fmt.Sprintf("/drover %s %s", verb, text))
	w.remember(order{verb, time.Now(), thread, id})
	return id
}

func (w *world) remember(o order) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.orders = append(w.orders, o)
}

// reactions returns how Drover answered a comment.
func reactions(thread *githubtest.Issue, id int64) (all []string) {
	for _, c := range thread.Comments() {
		for _, r := range c.Reactions {
			if c.ID == id {
				all = append(all, r.Content)
			}
		}
	}
	return all
}

// runCI checks each commit of a pull request, which fails if it has the file bug.
func (w *world) runCI(takes func() time.Duration) {
	w.repo.OnCommit(func(branch, sha string) {
		if branch != "main" {
			w.test(sha, takes(), !w.has(sha, bug))
		}
	})
}

func (w *world) test(sha string, takes time.Duration, passes bool) {
	id := w.repo.Check(sha, "test", "in_progress")
	if !passes {
		w.repo.Annotate(id, githubtest.Annotation{Path: bug, StartLine: 1, EndLine: 1, Level: "failure", Message: "It has a bug."})
	}
	w.after(takes, func() {
		result := map[bool]string{true: "success", false: "failure"}[passes]
		w.logf("CI: %s on %.7s", result, sha)
		w.repo.Check(sha, "test", result)
	})
}

func (w *world) has(ref, path string) bool {
	_, found := w.repo.File(ref, path)
	return found
}

// spoilWebhooks drops, doubles and delays a share of the deliveries. The delays reorder them.
func (w *world) spoilWebhooks(share float64) {
	w.app.Intercept(func(d githubtest.Delivery) (fate githubtest.Fate) {
		name := d.Event + "." + d.Action
		dice := w.dice(name, w.count(name))
		if dice.Float64() >= share {
			return fate
		}
		switch dice.IntN(5) {
		case 0, 1:
			fate.Drop = true
		case 2:
			fate.Copies = 1 + dice.IntN(2)
		default:
			fate.Delay, fate.Copies = between(dice, time.Second, 2*time.Minute), dice.IntN(2)
		}
		w.logf("webhook %s: %+v", name, fate)
		return fate
	})
}

// check stops at what no fault of the simulation can cause.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
