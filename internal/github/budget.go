package github

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Priority says which calls go first when an installation's quota runs low.
type Priority int

// The priorities.
const (
	Normal   Priority = iota
	Urgent            // merging and cancelling
	Cosmetic          // edits that no task waits for
)

type priorityKey struct{}

// WithPriority sets the priority of the calls made with a context.
func WithPriority(ctx context.Context, p Priority) context.Context {
	return context.WithValue(ctx, priorityKey{}, p)
}

// shares divide an installation's limits between the priorities.
var shares = [...]struct {
	reserve  float64 // the part of the hourly quota that is left to others
	patience int     // a secondary limit's wait is multiplied by this
	calls    int     // at once
}{
	Urgent:   {0, 1, 16},
	Normal:   {0.02, 1, 64},
	Cosmetic: {0.10, 2, 8},
}

// maxCalls is how many calls at once GitHub allows.
const maxCalls = 100

// budget refuses the calls that an installation cannot afford, with the time
// to try again, so waiting out a limit holds no goroutine.
type budget struct {
	next  http.RoundTripper
	slots [len(shares)]chan struct{}
	paces map[string]*rate.Limiter // of cosmetic writes, by method

	mu      sync.Mutex
	quota   quota
	limited time.Time // when GitHub last asked to wait
	wait    time.Duration
}

type quota struct {
	limit, remaining int
	reset            time.Time
}

func readQuota(resp *http.Response) (quota, bool) {
	limit, _ := strconv.Atoi(resp.Header.Get("X-Ratelimit-Limit"))
	reset, _ := strconv.ParseInt(resp.Header.Get("X-Ratelimit-Reset"), 10, 64)
	remaining, err := strconv.Atoi(resp.Header.Get("X-Ratelimit-Remaining"))
	return quota{limit, remaining, time.Now().Add(until(time.Unix(reset, 0), resp))}, err == nil
}

func newBudget(next http.RoundTripper) *budget {
	// A minute allows 80 new comments and the like, and 180 writes in all.
	// Cosmetic ones keep to 60 and 160, and leave the rest to the work.
	b := &budget{next: next, paces: map[string]*rate.Limiter{
		http.MethodPost:  rate.NewLimiter(rate.Every(2*time.Second), 30),
		http.MethodPatch: rate.NewLimiter(rate.Every(time.Second), 40),
	}}
	for p, share := range shares {
		b.slots[p] = make(chan struct{}, share.calls)
	}
	return b
}

func (b *budget) RoundTrip(req *http.Request) (*http.Response, error) {
	priority, _ := req.Context().Value(priorityKey{}).(Priority)
	select {
	case b.slots[priority] <- struct{}{}:
		defer func() { <-b.slots[priority] }()
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	if pace := b.paces[req.Method]; priority == Cosmetic && pace != nil && b.metered() {
		if err := pace.Wait(req.Context()); err != nil {
			return nil, err
		}
	}
	if wait := b.delay(priority); wait > 0 {
		return nil, &Error{Call: req.Method + " " + req.URL.Path, Message: "waiting for GitHub's rate limit to reset", wait: wait}
	}
	resp, err := b.next.RoundTrip(req)
	if err == nil {
		b.observe(resp)
	}
	return resp, err
}

// metered reports whether the server has rate limits, which an enterprise's own may not.
func (b *budget) metered() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.quota.limit > 0
}

func (b *budget) delay(p Priority) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	wait := time.Until(b.limited.Add(b.wait * time.Duration(shares[p].patience)))
	if float64(b.quota.remaining) <= shares[p].reserve*float64(b.quota.limit) {
		wait = max(wait, time.Until(b.quota.reset))
	}
	return wait
}

func (b *budget) observe(resp *http.Response) {
	var message []byte
	if resp.StatusCode == http.StatusForbidden { // only its words may show that it is a limit
		message, _ = io.ReadAll(io.LimitReader(resp.Body, 64<<10))
		resp.Body.Close()
		resp.Body = io.NopCloser(bytes.NewReader(message))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	q, known := readQuota(resp)
	if resource := resp.Header.Get("X-Ratelimit-Resource"); known && (resource == "" || resource == "core") {
		b.quota = q
	}
	if wait := limitWait(resp, string(message)); wait > 0 && (!known || q.remaining > 0) {
		b.limited, b.wait = time.Now(), wait
	}
}
