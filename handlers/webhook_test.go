package handlers

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"drover/engine"
	"drover/store"
)

const (
	secret  = "s3cret"
	labeled = `{"action":"labeled",` + envelope + `,` + anIssue + `,"label":{"name":"go"}}`
)

var issue3 = engine.Key{RepoID: 1, Issue: 3}

func newWebhook(t testing.TB) (http.Handler, *store.Store) {
	t.Helper()
	s, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "drover.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	hook, err := Webhook(&Handler{Inbox: s, AppID: appID, Serves: func(string) bool { return true }}, secret, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return hook, s
}

func signedHeader(event string, body []byte) http.Header {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return http.Header{
		"Content-Type": {"application/json"}, "X-Github-Event": {event}, "X-Github-Delivery": {guid},
		"X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))},
	}
}

func signed(event, body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/webhook", strings.NewReader(body))
	r.Header = signedHeader(event, []byte(body))
	return r
}

func status(hook http.Handler, r *http.Request) int {
	w := httptest.NewRecorder()
	hook.ServeHTTP(w, r)
	return w.Code
}

func mail(t *testing.T, s *store.Store) int {
	t.Helper()
	inbox, err := s.Inbox(t.Context(), issue3)
	if err != nil {
		t.Fatal(err)
	}
	return len(inbox)
}

func TestStatuses(t *testing.T) {
	form := url.Values{"payload": {labeled}}.Encode()
	for name, c := range map[string]struct {
		event, body  string
		change       func(*http.Request)
		status, mail int
	}{
		"signed":          {"issues", labeled, nil, 200, 1},
		"as a form":       {"issues", form, func(r *http.Request) { r.Header.Set("Content-Type", "application/x-www-form-urlencoded") }, 200, 1},
		"ping":            {"ping", `{}`, nil, 200, 0},
		"unknown event":   {"star", `{}`, nil, 202, 0},
		"unsigned":        {"issues", labeled, func(r *http.Request) { r.Header.Del("X-Hub-Signature-256") }, 400, 0},
		"wrong signature": {"issues", labeled, func(r *http.Request) { r.Header = signedHeader("issues", nil) }, 400, 0},
		"no GUID":         {"issues", labeled, func(r *http.Request) { r.Header.Del("X-GitHub-Delivery") }, 400, 0},
		"cut short":       {"issues", labeled[:len(labeled)-1], nil, 400, 0},
		"declared large":  {"issues", labeled, func(r *http.Request) { r.ContentLength = MaxBody + 1 }, 413, 0},
		"large in chunks": {"issues", labeled + strings.Repeat(" ", MaxBody), func(r *http.Request) { r.ContentLength = -1 }, 413, 0},
	} {
		t.Run(name, func(t *testing.T) {
			hook, s := newWebhook(t)
			r := signed(c.event, c.body)
			if c.change != nil {
				c.change(r)
			}
			if got, n := status(hook, r), mail(t, s); got != c.status || n != c.mail {
				t.Errorf("status %d and %d events, want %d and %d", got, n, c.status, c.mail)
			}
		})
	}
}

func TestNothingIsAcknowledgedUnlessStored(t *testing.T) {
	hook, s := newWebhook(t)
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if got := status(hook, signed("issues", labeled)); got != http.StatusInternalServerError {
		t.Errorf("status %d", got)
	}
}

func TestEmptySecretIsRefused(t *testing.T) {
	if _, err := Webhook(new(Handler), "", slog.Default()); err == nil {
		t.Error("no error")
	}
}

func TestFiveCopiesAtOnceAreOneEvent(t *testing.T) {
	hook, s := newWebhook(t)
	var wg sync.WaitGroup
	for range 5 {
		wg.Go(func() {
			if got := status(hook, signed("issues", labeled)); got != http.StatusOK {
				t.Errorf("status %d", got)
			}
		})
	}
	wg.Wait()
	if n := mail(t, s); n != 1 {
		t.Errorf("%d events", n)
	}
}

func TestGitHubsExamplePayloads(t *testing.T) {
	files, _ := filepath.Glob("../../shared/cases/webhooks/*/*.json")
	if len(files) == 0 {
		t.Skip("GitHub's example payloads are not beside the checkout")
	}
	hook, _ := newWebhook(t)
	for _, file := range files {
		body, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		// Half of them have no installation, and would not get far without one.
		for _, body := range []string{string(body), `{"installation":{"id":5},` + string(body[1:])} {
			r := signed(filepath.Base(filepath.Dir(file)), body)
			r.Header.Set("X-GitHub-Delivery", file)
			if got := status(hook, r); got/100 != 2 {
				t.Errorf("%s: status %d", file, got)
			}
		}
	}
}

// checkRun returns a payload of the size and shape of GitHub's, which is mostly URLs.
func checkRun(sha string) []byte {
	urls := map[string]string{}
	for i := range 35 {
		urls[fmt.Sprintf("part_%d_url", i)] = "https://api.github.test/repos/acme/application/parts{/number}"
	}
	filler, _ := json.Marshal(urls)
	return fmt.Appendf(nil, `{"action":"completed","check_run":{"head_sha":%q,"app":{"id":2,%[3]s,"check_suite":%[2]s},
		"repository":{"id":1,"full_name":"acme/app",%[3]s,"sender":{"login":"ada",%[3]s,"installation":{"id":5}}`, sha, filler, filler[1:])
}

// BenchmarkCheckRun has 16 senders a core, and a tenth of the checks on a task's commit.
func BenchmarkCheckRun(b *testing.B) {
	hook, s := newWebhook(b)
	task := engine.Task{Key: issue3, Phase: engine.PhaseWaiting, PR: engine.PR{Number: 9, Head: "live"}}
	if _, err := s.Commit(b.Context(), engine.Commit{Key: issue3, Entries: []engine.Entry{{Event: engine.Observed{}, Task: task}}}); err != nil {
		b.Fatal(err)
	}
	var bodies [10][]byte
	var headers [10]http.Header
	for i, sha := range append([]string{"live"}, strings.Split("abcdefghi", "")...) {
		bodies[i] = checkRun(sha)
		headers[i] = signedHeader("check_run", bodies[i])
	}
	var sent atomic.Int64
	b.SetBytes(int64(len(bodies[0])))
	b.SetParallelism(16)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			i := sent.Add(1) % 10
			r := &http.Request{Header: headers[i], ContentLength: int64(len(bodies[i])), Body: io.NopCloser(bytes.NewReader(bodies[i]))}
			if got := status(hook, r); got != http.StatusOK {
				b.Errorf("status %d", got)
			}
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "webhooks/s")
}
