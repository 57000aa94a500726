package github

import (
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyCosmeticWritesArePaced(t *testing.T) {
	for name, c := range map[string]struct {
		method   string
		priority Priority
		limit    int
		want     time.Duration // for 100 calls
	}{
		"new comments":       {http.MethodPost, Cosmetic, 5000, 140 * time.Second},
		"edits":              {http.MethodPatch, Cosmetic, 5000, time.Minute},
		"reads":              {http.MethodGet, Cosmetic, 5000, 0},
		"pull requests":      {http.MethodPost, Normal, 5000, 0},
		"merges":             {http.MethodPut, Urgent, 5000, 0},
		"a server unmetered": {http.MethodPost, Cosmetic, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newBudget(roundTripper(func(*http.Request) (*http.Response, error) {
				limit := []string{strconv.Itoa(c.limit)}
				return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"X-Ratelimit-Limit": limit, "X-Ratelimit-Remaining": {"4000"}}}, nil
			}))
			call := func(method string) {
				req, _ := http.NewRequestWithContext(WithPriority(t.Context(), c.priority), method, "/", nil)
				_, err := b.RoundTrip(req) //nolint:bodyclose // It has none.
				must(t, err)
			}
			call(http.MethodGet)
			began := time.Now()
			for range 100 {
				call(c.method)
			}
			if took := time.Since(began).Round(time.Second); took != c.want {
				t.Errorf("%s took %s, want %s", name, took, c.want)
			}
		})
	}
}
