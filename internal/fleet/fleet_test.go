package fleet_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/backend/backendtest"
	"drover/internal/config"
	"drover/internal/fleet"
	"drover/internal/mirror"
	"drover/internal/mirror/mirrortest"
	"drover/internal/run"
	"drover/internal/workerapi"
	"drover/store"
)

const token = "the-token-of-the-workers"

var must = backendtest.Must

// fixture is a controller with one run. The test plays the queue, the supervisor and the workers.
type fixture struct {
	fleet.Queue // what the tests do not call
	t           *testing.T
	origin      *mirrortest.Origin
	store       *store.Store
	c           run.Contract

	fleet   *fleet.Fleet
	client  *workerapi.Client
	offered chan fleet.Ticket
	lose    chan struct{}
	judged  atomic.Int32
	ended   chan run.Remains
	crash   func()
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, origin: mirrortest.New(t), offered: make(chan fleet.Ticket, 1), lose: make(chan struct{}, 1)}
	var err error
	f.store, err = store.Open(t.Context(), f.origin.Home.Store())
	must(t, err)
	t.Cleanup(func() { must(t, f.store.Close()) })
	start := f.origin.Commit("trunk", mirrortest.Files{"README": "hello\n"})
	f.origin.Mirror(start)
	f.c = run.Contract{Key: engine.Key{RepoID: mirrortest.Repo.ID, Issue: 1}, Repo: mirrortest.Repo.Name, BaseCommit: start, Start: start}
	f.start()
	f.begin("run-1")
	return f
}

// start replaces the controller, as a restart does.
func (f *fixture) start() {
	var err error
	f.fleet, err = fleet.New(fleet.Options{
		Home: f.origin.Home, Store: f.store, Mirrors: f.origin.Set, Log: slog.New(slog.DiscardHandler),
		Connect: func(fleet.Holder) (fleet.Queue, error) { return f, nil },
	})
	must(f.t, err)
	server := httptest.NewServer(f.fleet.Handler(token))
	f.t.Cleanup(server.Close)
	f.client = &workerapi.Client{URL: server.URL, Token: token, HTTP: server.Client()}
}

// begin makes a run the task's, and executes it.
func (f *fixture) begin(id string) fleet.Ticket {
	f.c.ID = id
	frozen, err := json.Marshal(f.c)
	must(f.t, errors.Join(err, f.store.PutContract(f.t.Context(), id, frozen)))
	task := engine.Task{Key: f.c.Key, Repo: mirrortest.Repo, Phase: engine.PhaseRunning, Run: &engine.Run{ID: id}}
	_, err = f.store.Commit(f.t.Context(), engine.Commit{Key: task.Key, Entries: []engine.Entry{{At: time.Now(), Event: engine.RunReport{}, Task: task}}})
	must(f.t, err)
	f.execute()
	return <-f.offered
}

func (f *fixture) execute() {
	ctx, cancel := context.WithCancel(f.t.Context())
	host, c, ended := f.fleet, f.c, make(chan run.Remains, 1)
	go func() {
		defer close(ended)
		if remains, err := host.Execute(ctx, c, map[string][]byte{run.TaskFile: []byte("Fix it.")}, f); err == nil {
			ended <- remains
		}
	}()
	f.ended, f.crash = ended, func() {
		cancel()
		<-ended
	}
	f.t.Cleanup(f.crash)
}

func (f *fixture) Offer(ctx context.Context, t fleet.Ticket) error {
	f.offered <- t
	select {
	case <-f.lose:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (*fixture) Withdraw(context.Context, string) error         { return nil }
func (*fixture) Report(context.Context, engine.RunReport) error { return nil }

func (f *fixture) Finish(_ context.Context, req run.Request, _ io.Reader) (run.Reply, error) {
	f.judged.Add(1)
	return run.Reply{Answer: run.Steer, Text: req.Title}, nil
}

func (f *fixture) bind(worker string, offer int64, generation int) workerapi.Run {
	f.t.Helper()
	b, err := f.client.Bind(f.t.Context(), f.c.ID, workerapi.Bind{Worker: worker, Offer: offer})
	if err != nil || b.Generation != generation || b.Contract.ID != f.c.ID {
		f.t.Fatalf("%s got generation %d of %q (%v), want %d", worker, b.Generation, b.Contract.ID, err, generation)
	}
	return workerapi.Run{Client: f.client, ID: f.c.ID, Generation: b.Generation}
}

// refuses checks that no call of a binding gets through.
func (f *fixture) refuses(worker string, offer int64, r workerapi.Run) {
	f.t.Helper()
	ctx := f.t.Context()
	r.Client = f.client
	_, bindErr := f.client.Bind(ctx, r.ID, workerapi.Bind{Worker: worker, Offer: offer})
	_, pollErr := r.Poll(ctx, nil)
	_, finishErr := r.Finish(ctx, workerapi.Finish{ID: "late"}, nil)
	for call, err := range map[string]error{
		"bind": bindErr, "poll": pollErr, "finish": finishErr,
		"fetch":  r.Fetch(ctx, nil, func(io.Reader) error { return nil }),
		"result": r.Result(ctx, workerapi.Result{}), "report": r.Report(ctx, engine.RunReport{}), "end": r.End(ctx, workerapi.End{}, nil),
	} {
		if !errors.Is(err, workerapi.ErrStale) {
			f.t.Errorf("%s by %s: %v", call, worker, err)
		}
	}
	if f.judged.Load() != 0 {
		f.t.Error("a stale request was judged")
	}
}

func TestAReplacedWorkerChangesNothingEvenAfterARestart(t *testing.T) {
	f := newFixture(t)
	old := f.bind("ash", 10, 1)
	f.bind("ash", 10, 1)
	current := f.bind("birch", 20, 2)
	f.refuses("ash", 10, old)

	f.crash()
	f.start()
	current.Client = f.client
	if err := current.Report(t.Context(), engine.RunReport{}); err == nil || errors.Is(err, workerapi.ErrStale) || runner.IsFinal(err) {
		t.Errorf("before the run is adopted, its worker must be told to wait: %v", err)
	}
	f.execute()
	<-f.offered
	f.refuses("ash", 10, old)
	must(t, current.End(t.Context(), workerapi.End{Remains: run.Remains{Status: engine.RunFailed, Output: "boom"}}, bytes.NewReader([]byte("work"))))
	<-f.ended

	// The end was acknowledged, so it must outlast a crash before the seal.
	f.start()
	f.execute()
	var work bytes.Buffer
	remains := <-f.ended
	if must(t, f.fleet.Salvage(t.Context(), f.c, &work)); remains.Output != "boom" || work.String() != "work" {
		t.Errorf("the remains are %+v, and the work %q", remains, &work)
	}
	if next := f.begin("run-2"); next.Prefer != "birch" {
		t.Errorf("the next run prefers %q", next.Prefer)
	}
}

func TestOfTwoWorkersWithOneNameOnlyOneHasTheRun(t *testing.T) {
	f := newFixture(t)
	first := f.bind("ash", 10, 1)
	f.bind("ash", 20, 2)
	f.refuses("ash", 10, first)
}

func TestALostWorkerIsRefusedAndNotPreferred(t *testing.T) {
	f := newFixture(t)
	lost := f.bind("ash", 10, 1)
	must(t, lost.Report(t.Context(), engine.RunReport{Spent: engine.Usage{Tokens: 500}}))
	f.lose <- struct{}{}
	if remains := <-f.ended; remains.Status != engine.RunLost || remains.Usage.Tokens != 500 {
		t.Fatalf("the run ended as %+v", remains)
	}
	if next := f.begin("run-2"); next.Prefer != "" {
		t.Errorf("the next run prefers %q", next.Prefer)
	}
	f.refuses("ash", 30, lost)
}

func TestARepeatedFinishIsJudgedOnce(t *testing.T) {
	f := newFixture(t)
	r := f.bind("ash", 10, 1)
	for _, id := range []string{"first", "first", "second"} {
		reply, err := r.Finish(t.Context(), workerapi.Finish{ID: id, Request: run.Request{Title: id}, Given: workerapi.Given{Secrets: []string{id}}}, nil)
		if must(t, err); reply.Text != id || f.fleet.Secrets(f.c)[0] != id {
			t.Errorf("%s got %+v", id, reply)
		}
	}
	if n := f.judged.Load(); n != 2 {
		t.Errorf("%d requests were judged", n)
	}
}

func TestAQueuedRunCanBePausedAndStopped(t *testing.T) {
	f := newFixture(t)
	must(t, f.fleet.Pause(t.Context(), f.c, true))
	if b, err := f.client.Bind(t.Context(), f.c.ID, workerapi.Bind{Worker: "ash", Offer: 1}); err != nil || !b.Paused {
		t.Errorf("bound as %+v: %v", b, err)
	}
	f.crash()
	f.begin("run-2")
	f.crash()
	if remains, err := f.fleet.Stop(t.Context(), f.c); err != nil || remains.Status != engine.RunStopped {
		t.Errorf("stopped as %+v: %v", remains, err)
	}
}

func TestVerifyIsAnOrderAndItsCommitComesInASmallBundle(t *testing.T) {
	f := newFixture(t)
	ctx, r := t.Context(), f.bind("ash", 10, 1)
	own, err := mirror.NewSet(config.Home(t.TempDir()), nil).Open(ctx, mirrortest.Repo)
	must(t, err)
	must(t, r.Fetch(ctx, nil, func(bundle io.Reader) error { return own.Receive(ctx, bundle) }))

	commit := f.origin.Commit("work", mirrortest.Files{"fix": "done\n"}, f.c.Start)
	f.origin.Mirror(commit)
	verified := make(chan error)
	go func() {
		_, err := f.fleet.Verify(ctx, f.c, commit, []string{"make"})
		verified <- err
	}()
	orders, err := r.Poll(ctx, nil)
	tips, tipsErr := own.Tips(ctx)
	must(t, errors.Join(err, tipsErr))
	var bundle bytes.Buffer
	must(t, r.Fetch(ctx, tips, func(body io.Reader) error { return own.Receive(ctx, io.TeeReader(body, &bundle)) }))
	must(t, own.Ensure(ctx, orders[0].Commit))
	if !bytes.Contains(bundle.Bytes(), []byte("-"+f.c.Start)) {
		t.Errorf("the bundle is not incremental: %q", &bundle)
	}
	must(t, r.Result(ctx, workerapi.Result{Order: orders[0].ID, Error: "no sandbox", Final: true}))
	if err := <-verified; !runner.IsFinal(err) {
		t.Errorf("Verify returned %v", err)
	}
}

func TestWrongCallsAreRefused(t *testing.T) {
	f := newFixture(t)
	for _, b := range []workerapi.Bind{{Worker: "a b", Offer: 1}, {Worker: "ash"}} {
		if _, err := f.client.Bind(t.Context(), f.c.ID, b); !runner.IsFinal(err) {
			t.Errorf("%+v: %v", b, err)
		}
	}
	if err := (workerapi.Run{Client: f.client, ID: f.c.ID}).End(t.Context(), workerapi.End{}, nil); !errors.Is(err, workerapi.ErrStale) {
		t.Errorf("an end without a binding: %v", err)
	}
	f.bind("ash", 1, 1)
	const stopped = "--x\r\n\r\n" + `{"Remains": {"Status": "stopped"}}`
	for _, end := range []struct{ generation, body string }{
		{"", stopped + "\r\n--x--"},
		{"1", "--x--"},
		{"1", stopped},
		{"1", stopped + "\r\n--x\r\n\r\na bundle with no end"},
		{"1", strings.Replace(stopped, "stopped", "success", 1) + "\r\n--x--"},
	} {
		req, reply := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/v1/runs/run-1/end", strings.NewReader(end.body)), httptest.NewRecorder()
		req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"multipart/form-data; boundary=x"}, workerapi.GenerationHeader: {end.generation}}
		if f.fleet.Handler(token).ServeHTTP(reply, req); reply.Code != http.StatusBadRequest {
			t.Errorf("%q: %d %s", end, reply.Code, reply.Body)
		}
	}
	for _, f.client.Token = range []string{"", token + "x"} {
		if _, err := f.client.Bind(t.Context(), f.c.ID, workerapi.Bind{Worker: "ash", Offer: 1}); !errors.Is(err, workerapi.ErrToken) {
			t.Errorf("the token %q: %v", f.client.Token, err)
		}
	}
}
