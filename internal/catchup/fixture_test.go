package catchup

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"drover/engine"
	"drover/engine/workflow"
	"drover/handlers"
	"drover/internal/config"
	"drover/internal/github"
	"drover/internal/githubtest"
	"drover/internal/registration"
	"drover/store"
)

const (
	listLog    = "GET /app/hook/deliveries"
	getPayload = "GET /app/hook/deliveries/*"
)

type fixture struct {
	*Receiver
	t       *testing.T
	ctx     context.Context
	gh      *githubtest.Server
	app     *githubtest.App
	repo    *githubtest.Repo
	arrived chan struct{}
}

// newFixture has an App whose hook leads nowhere, and a receiver that has read its log once.
func newFixture(t *testing.T, via string) *fixture {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	f := &fixture{t: t, ctx: ctx, gh: githubtest.New(t), arrived: make(chan struct{}, 1)}
	f.repo = f.gh.CreateRepo("acme/app", githubtest.RepoOptions{})
	f.app = f.gh.CreateApp(githubtest.AppOptions{HookURL: registration.NowhereURL})
	f.app.Install("acme")

	client, err := github.New(github.Options{AppID: f.app.ID, Key: f.app.PrivateKey, APIURL: f.gh.APIURL})
	f.must(err)
	f.Receiver = New(Options{
		Events: config.Events{Via: via, Interval: workflow.Duration(time.Hour)}, Secret: f.app.WebhookSecret, App: client,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	f.newStore()
	f.once()
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) newStore() {
	s, err := store.Open(f.ctx, filepath.Join(f.t.TempDir(), "drover.db"))
	f.must(err)
	f.t.Cleanup(func() { _ = s.Close() })
	s.OnArrival(func(engine.Key) {
		select {
		case f.arrived <- struct{}{}:
		default:
		}
	})
	f.Store = s
	f.Handler = &handlers.Handler{Inbox: s, AppID: f.app.ID, Serves: func(name string) bool { return strings.HasPrefix(name, "acme/") }}
	f.restart()
}

func (f *fixture) restart() { f.Receiver = New(f.Options) }

// openPort points the hook at the real endpoint.
func (f *fixture) openPort() {
	hook, err := handlers.Webhook(f.Handler, f.Secret, f.Log)
	f.must(err)
	server := httptest.NewServer(hook)
	f.t.Cleanup(server.Close)
	f.app.SetHook(server.URL)
}

// once makes one pass, and returns how many payloads it fetched.
func (f *fixture) once() int {
	f.t.Helper()
	f.must(f.gh.Flush(f.ctx))
	before := len(f.gh.Calls(getPayload))
	f.must(f.catchUp(f.ctx))
	return len(f.gh.Calls(getPayload)) - before
}

func (f *fixture) run() {
	ctx, cancel := context.WithCancel(f.ctx)
	var wg sync.WaitGroup
	wg.Go(func() { f.Run(ctx) })
	f.t.Cleanup(func() { cancel(); wg.Wait() })
}

func (f *fixture) wait(what string, c <-chan struct{}) {
	f.t.Helper()
	select {
	case <-c:
	case <-f.ctx.Done():
		f.t.Fatal("still waiting for", what)
	}
}

// task stores a task that waits on the checks of the default branch's head.
func (f *fixture) task(issue int) {
	key := engine.Key{RepoID: f.repo.ID, Issue: issue}
	task := engine.Task{Key: key, Phase: engine.PhaseWaiting, PR: engine.PR{Head: f.repo.Head("main")}}
	_, err := f.Store.Commit(f.ctx, engine.Commit{Key: key, Entries: []engine.Entry{{Event: engine.Observed{}, Task: task}}})
	f.must(err)
}

// inbox describes an issue's events.
func (f *fixture) inbox(issue int) (events []string) {
	mail, err := f.Store.Inbox(f.ctx, engine.Key{RepoID: f.repo.ID, Issue: issue})
	f.must(err)
	for _, m := range mail {
		switch e := m.Event.(type) {
		case engine.Labeled:
			events = append(events, fmt.Sprintf("%s by %s on %q%s", e.Label, e.By, e.Body, map[bool]string{true: ", late"}[e.Late]))
		case engine.Command:
			events = append(events, string(e.Verb))
		case engine.Hint:
			events = append(events, "hint "+string(e.About))
		default:
			events = append(events, engine.Kind(e))
		}
	}
	return events
}

func (f *fixture) has(issue int, want ...string) {
	f.t.Helper()
	if got := f.inbox(issue); !slices.Equal(got, want) {
		f.t.Errorf("issue %d has %q, want %q", issue, got, want)
	}
}

// gets is has, once the inbox is long enough.
func (f *fixture) gets(issue int, want ...string) {
	f.t.Helper()
	for len(f.inbox(issue)) < len(want) {
		f.wait(fmt.Sprint(want), f.arrived)
	}
	f.has(issue, want...)
}

func (f *fixture) counts(what string, got, want int) {
	f.t.Helper()
	if got != want {
		f.t.Errorf("%s: %d, want %d", what, got, want)
	}
}
