package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"

	"drover/engine"
	"drover/engine/admission"
	"drover/engine/runner"
	"drover/handlers"
	"drover/internal/catchup"
	"drover/internal/effects"
	"drover/internal/evidence"
	"drover/internal/facts"
	"drover/internal/github"
	"drover/internal/mirror"
	"drover/internal/routing"
	"drover/internal/runs"
	"drover/store"
)

// step is one write to the store or one call to the outside: the nth of its name.
type step struct {
	name string
	n    int
}

func (s step) String() string { return fmt.Sprintf("%s#%d", s.name, s.n) }
func (s step) stores() bool   { return strings.HasPrefix(s.name, "store.") }
func (s step) reads() bool    { return strings.HasPrefix(s.name, "GET") }

// fault is what happens to a step.
type fault string

const (
	crashBefore fault = "crash-before"
	crashAfter  fault = "crash-after"  // the caller gets the reply, and can do nothing more
	crashUnseen fault = "crash-unseen" // it is done, and the caller never learns that
	hiccup      fault = "hiccup"       // no crash: a write to the store fails, or a call's reply is lost
	refused     fault = "refused"      // no crash: it fails, and is not done
)

var (
	everyFault = []fault{crashBefore, crashAfter, crashUnseen, hiccup}
	errDead    = errors.New("the process is dead")
	errHiccup  = errors.New("a hiccup")
)

// process is one life of Drover. Once it is dead, none of its steps has any effect.
type process struct {
	w       *world
	ctx     context.Context
	kill    context.CancelFunc
	store   *store.Store
	webhook http.Handler
	running sync.WaitGroup
}

// start runs Drover, and restarts it after each crash.
func (w *world) start() {
	p := w.boot()
	w.background.Go(func() {
		for {
			<-p.ctx.Done()
			p.running.Wait()
			check(p.store.Close())
			w.mu.Lock()
			downtime := w.downtime
			w.downtime = nil
			w.mu.Unlock()
			if downtime != nil && sleep(w.ctx, time.Second) {
				downtime()
			}
			if !sleep(w.ctx, between(w.dice("down", w.count("down")), 2*time.Second, 90*time.Second)) {
				return
			}
			w.logf("RESTART")
			p = w.boot()
		}
	})
	time.Sleep(time.Second)
}

func (w *world) process() *process {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.drover
}

// boot puts the parts together as package app does.
func (w *world) boot() *process {
	p, cfg := &process{w: w}, w.config
	p.ctx, p.kill = context.WithCancel(w.ctx)
	log := slog.New(slog.NewTextHandler(traceWriter{p}, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	p.store = must(store.Open(context.Background(), cfg.Home.Store()))
	p.store.AroundWrites(func(write func() error) error { return p.step(storeMethod(), write) })
	app := must(github.New(github.Options{AppID: w.app.ID, Key: w.app.PrivateKey, APIURL: w.gh.APIURL, Transport: transport(p.call)}))
	handler := &handlers.Handler{Inbox: p.store, AppID: w.app.ID, Serves: cfg.Serves}
	p.webhook = must(handlers.Webhook(handler, w.app.WebhookSecret, log))
	receiver := catchup.New(catchup.Options{Events: cfg.Events, Secret: w.app.WebhookSecret, App: app, Store: p.store, Handler: handler, Log: log})
	mirrors := mirror.NewSet(cfg.Home, facts.Access(app))
	mirrors.Git = p.git
	reader := facts.New(facts.Options{GitHub: app, Store: p.store, Mirrors: mirrors, Config: cfg, Router: routing.New(cfg, true)})
	supervisor := runs.New(runs.Options{
		Store: p.store, Mirrors: mirrors, Host: host{w.agents, p}, Evidence: evidence.Archive(cfg.Home.Evidence()), GitHub: reader,
	})
	loop := runner.New(runner.Options{
		Store: p.store, Reader: reader, Log: log, CaughtUp: receiver.CaughtUp(),
		Performer: effects.New(effects.Options{GitHub: app, Store: p.store, Mirrors: mirrors, Config: cfg, Facts: reader, Agents: supervisor, Log: log}),
		Host:      engine.Host{DefaultAgent: cfg.DefaultAgent, ReleaseAfter: time.Duration(cfg.Retention.Checkouts)},
		Limits:    admission.Limits{MaxAgents: cfg.MaxAgents},
	})
	w.mu.Lock()
	w.drover, w.boots = p, append(w.boots, time.Now())
	w.mu.Unlock()
	p.running.Go(func() { receiver.Run(p.ctx) })
	p.running.Go(func() {
		if err := loop.Run(p.ctx); err != nil && p.ctx.Err() == nil {
			w.t.Errorf("Drover did not start: %v", err)
		}
	})
	return p
}

// maxSteps is several times what the longest history takes.
const maxSteps = 10_000

// step does something that has an effect outside the process, subject to the world's faults.
func (p *process) step(name string, do func() error) error {
	if p.ctx.Err() != nil {
		return errDead
	}
	s := step{name, p.w.count(name)}
	p.w.mu.Lock()
	p.w.steps = append(p.w.steps, s)
	faults, spins := p.w.faults, len(p.w.steps) == maxSteps
	p.w.mu.Unlock()
	if spins { // the clock stands still while anything runs
		p.w.t.Errorf("Drover has taken %d steps, and seems to spin", maxSteps)
		p.w.stop()
	}
	var f fault
	if faults != nil {
		f = faults(s)
	}
	if f != "" || *showTrace || !s.reads() && !s.stores() {
		p.w.logf("  %s %s", s, strings.ToUpper(string(f)))
	}
	switch {
	case f == crashBefore:
		p.kill()
		return errDead
	case f == refused, f == hiccup && s.stores():
		return errHiccup
	}
	err := do()
	switch f {
	case crashAfter:
		p.kill()
	case crashUnseen:
		p.kill()
		return errDead
	case hiccup:
		return errHiccup
	default:
	}
	return err
}

func (w *world) setFaults(faults func(step) fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = faults
}

// storeMethod names the method of the store that is writing.
func storeMethod() string {
	var callers [12]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if method, ok := strings.CutPrefix(frame.Function, "drover/store.(*Store)."); ok {
			return "store." + method
		}
	}
	return "store.write"
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func serve(handler http.Handler, r *http.Request) *http.Response {
	if r = r.Clone(r.Context()); r.Body == nil {
		r.Body = http.NoBody
	}
	defer r.Body.Close()
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, r)
	response := recorder.Result()
	response.Request = r
	return response
}

// particulars are the parts of a path that differ from one history to the next.
var particulars = regexp.MustCompile(`^/api(/v3)?(/repos/acme/widgets)?|/[0-9a-f]{40}|/\d{6,}`)

// call carries a call from Drover to GitHub.
func (p *process) call(r *http.Request) (response *http.Response, err error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	name := r.Method + strings.ReplaceAll(particulars.ReplaceAllString(r.URL.Path, ""), "/", ".")
	if err := p.step(name, func() error {
		response = serve(p.w.api, r) //nolint:bodyclose // It is in memory.
		return nil
	}); err != nil {
		return nil, err
	}
	return response, nil
}

// deliver carries a webhook from GitHub to Drover.
func (w *world) deliver(r *http.Request) (*http.Response, error) {
	p := w.process()
	if p == nil || p.ctx.Err() != nil {
		return nil, errDead
	}
	return serve(p.webhook, r), nil
}

// traceWriter puts a living process's log into the trace.
type traceWriter struct{ *process }

func (t traceWriter) Write(line []byte) (int, error) {
	if t.ctx.Err() == nil {
		t.w.logf("%s", strings.TrimSpace(string(line)))
		if strings.Contains(string(line), "internal error") {
			t.w.t.Errorf("Drover panicked: %s", line)
		}
	}
	return len(line), nil
}

func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
		return slog.Attr{}
	}
	return a
}
