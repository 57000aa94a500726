// Package catchup brings in the events that did not come to the webhook port:
// those sent while Drover was down or asleep, and all of them when it has no
// public address. Its source is the App's delivery log, which a smee channel can
// tell it when to read.
package catchup

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"drover/handlers"
	"drover/internal/config"
	"drover/internal/github"
	"drover/store"
)

const (
	// firstRetry follows a failed pass, and doubles up to the interval.
	firstRetry = time.Second
	// logLag is how long a delivery may take to show in the log.
	logLag = 30 * time.Second
	// maxAwaited bounds what strangers on a smee channel can make Drover remember.
	maxAwaited = 1000
)

// Options are what a Receiver works with.
type Options struct {
	Events  config.Events
	Secret  string // the webhook's
	App     *github.App
	Store   *store.Store
	Handler *handlers.Handler
	Log     *slog.Logger
}

// Receiver reads the delivery log at start, on Wake and at every interval.
type Receiver struct {
	Options
	bell chan struct{}
	// pace bounds the passes, whoever rings the bell.
	pace *rate.Limiter
	// grew is when a pass last found something new, and passed when the last one began.
	grew, passed time.Time

	mu       sync.Mutex
	caughtUp chan struct{}
	wakes    int                  // a pass that began before a wake does not count for it
	handled  map[string]time.Time // recent GUIDs, of hints too, which the store does not keep
	awaited  map[string]time.Time // GUIDs that smee announced, and until when to look for them
}

// New returns a receiver that has yet to catch up.
func New(o Options) *Receiver {
	return &Receiver{
		Options: o, bell: make(chan struct{}, 1), pace: rate.NewLimiter(rate.Every(2*time.Second), 20),
		grew: time.Now(), caughtUp: make(chan struct{}), handled: map[string]time.Time{}, awaited: map[string]time.Time{},
	}
}

// CaughtUp returns a channel that is closed once everything from before the
// start, or the last Wake, is in the inbox. Until then a cancel may be missing,
// so nothing should merge.
func (r *Receiver) CaughtUp() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.caughtUp
}

// Wake says that the host has slept, and starts a pass.
func (r *Receiver) Wake() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wakes++
	if closed(r.caughtUp) {
		r.caughtUp = make(chan struct{})
	}
	r.ring()
}

// Run receives until ctx ends. It outlasts every failure, and logs it.
func (r *Receiver) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	if r.Events.Via == config.ViaSmee {
		wg.Go(func() { r.followSmee(ctx) })
	}
	interval, retry := time.Duration(r.Events.Interval), firstRetry
	for {
		wait := interval
		if err := r.catchUp(ctx); ctx.Err() != nil {
			return
		} else if err != nil {
			wait, retry = retry, min(2*retry, interval)
			r.Log.Warn("cannot read the App's delivery log, and will try again", "err", err)
			if limited, ok := errors.AsType[*github.Error](err); ok {
				sleep(ctx, limited.RetryAfter(), nil)
			}
		} else if retry = firstRetry; r.awaits() {
			wait = min(interval, time.Second)
		}
		if rung := sleep(ctx, wait, r.bell); rung {
			_ = r.pace.Wait(ctx) // it fails only as ctx ends, and then so does the pass
		}
	}
}

func (r *Receiver) catchUp(ctx context.Context) error {
	r.mu.Lock()
	wakes := r.wakes
	r.mu.Unlock()
	self, err := r.App.Identity(ctx) // one call in all
	if err != nil {
		return err
	}
	r.Handler.SetLogin(self.Login())
	if err := r.pass(ctx); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if wakes == r.wakes && !closed(r.caughtUp) {
		close(r.caughtUp)
	}
	return nil
}

func (r *Receiver) ring() {
	select {
	case r.bell <- struct{}{}:
	default:
	}
}

// await reads the log until a delivery shows in it.
func (r *Receiver) await(guid string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.awaited) < maxAwaited {
		r.awaited[guid] = time.Now().Add(logLag)
	}
	r.ring()
}

func (r *Receiver) awaits() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.awaited, func(guid string, until time.Time) bool {
		_, handled := r.handled[guid]
		return handled || time.Now().After(until)
	})
	return len(r.awaited) > 0
}

func (r *Receiver) isHandled(guid string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, handled := r.handled[guid]
	return handled
}

func (r *Receiver) setHandled(guid string, at time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handled[guid] = at
}

func (r *Receiver) forgetHandled(before time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.handled, func(_ string, at time.Time) bool { return at.Before(before) })
}

// sleep reports whether the bell cut it short.
func sleep(ctx context.Context, d time.Duration, bell <-chan struct{}) bool {
	select {
	case <-bell:
		return true
	case <-time.After(d):
	case <-ctx.Done():
	}
	return false
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
