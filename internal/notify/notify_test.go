package notify

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"drover/engine"
	"drover/internal/config"
	"drover/internal/text/texttest"
)

var (
	task  = engine.Task{Key: engine.Key{Issue: 7}, Repo: engine.Repo{Name: "acme/api", URL: "https://github.example/acme/api"}}
	alert = engine.Alert{Kind: engine.AlertEscalated, State: "escalated", Text: "The cap is spent"}
)

const (
	unreachable = 0
	hangs       = -1
)

// receiver stands for the network. It gives its answers in turn, and the last from then on.
type receiver struct {
	answers []int
	began   time.Time
	times   []time.Duration
	bodies  []string
	header  http.Header
	log     strings.Builder
}

func (r *receiver) RoundTrip(req *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(req.Body)
	answer := r.answers[min(len(r.bodies), len(r.answers)-1)]
	r.times, r.bodies, r.header = append(r.times, time.Since(r.began)), append(r.bodies, string(body)), req.Header
	resp := &http.Response{StatusCode: answer, Body: http.NoBody, Header: http.Header{"Location": {"/elsewhere"}}}
	switch answer {
	case unreachable:
		return nil, errors.New("no route")
	case hangs:
		<-req.Context().Done()
		return nil, req.Context().Err()
	case http.StatusTooManyRequests:
		resp.Header.Set("Retry-After", "30")
	}
	return resp, nil
}

// play queues some alerts, runs a notifier for a while on a false clock, and returns how long it took to stop.
func (r *receiver) play(t *testing.T, alerts int, life time.Duration) (stopping time.Duration) {
	cfg := config.Config{Home: config.Home(t.TempDir()), Notify: config.Notify{URL: "https://hooks.invalid/T0P-SECRET", SecretFile: "key"}}
	if err := os.WriteFile(cfg.Home.Path("key"), []byte("\ufeffsesame\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		n, err := New(cfg, slog.New(slog.NewTextHandler(&r.log, nil)))
		if err != nil {
			t.Fatal(err)
		}
		n.client.Transport, r.began = r, time.Now()
		for range alerts {
			n.Notify(task, alert)
		}
		ctx, cancel := context.WithTimeout(t.Context(), life)
		defer cancel()
		n.Run(ctx)
		stopping = time.Since(r.began) - life
	})
	return stopping
}

func TestAnAlertIsSignedAndTriedUntilItArrives(t *testing.T) {
	r := receiver{answers: []int{unreachable, http.StatusBadGateway, http.StatusTooManyRequests, http.StatusNoContent}}
	r.play(t, 1, time.Hour)
	if !slices.Equal(r.times, []time.Duration{0, time.Second, 3 * time.Second, 33 * time.Second}) || len(slices.Compact(r.bodies)) != 1 {
		t.Errorf("tries at %v: %q", r.times, r.bodies)
	}
	mac := hmac.New(sha256.New, []byte("sesame"))
	mac.Write([]byte(r.bodies[0]))
	const want = `{"TaskID":"issue-7","Issue":7,"State":"escalated","Kind":"escalated","Detail":"The cap is spent",`
	if !strings.HasPrefix(r.bodies[0], want) || r.header.Get(SignatureHeader) != fmt.Sprintf("sha256=%x", mac.Sum(nil)) {
		t.Errorf("%s with %v", r.bodies[0], r.header)
	}
}

func TestGivingUpIsLoggedWithoutTheURL(t *testing.T) {
	for answer, tries := range map[int]int{unreachable: maxTries, hangs: maxTries, http.StatusNotFound: 1, http.StatusTemporaryRedirect: 1} {
		r := receiver{answers: []int{answer}}
		r.play(t, 1, time.Hour)
		if log := r.log.String(); len(r.bodies) != tries || !strings.Contains(log, "acme/api#7") || strings.Contains(log, "SECRET") {
			t.Errorf("answer %d: %d tries, and the log has %s", answer, len(r.bodies), log)
		}
	}
}

func TestADeadReceiverHoldsUpNeitherTasksNorShutdown(t *testing.T) {
	r := receiver{answers: []int{hangs}}
	if stopping := r.play(t, queueLength+1, time.Second); stopping > farewell || strings.Count(r.log.String(), "was not sent") != queueLength+1 {
		t.Errorf("it took %v to stop, and logged %d losses", stopping, strings.Count(r.log.String(), "was not sent"))
	}
}

func TestWhatIsQueuedAtShutdownIsStillSent(t *testing.T) {
	r := receiver{answers: []int{http.StatusOK}}
	if r.play(t, 3, 0); len(r.bodies) != 3 {
		t.Errorf("%d were sent", len(r.bodies))
	}
}

func TestAMissingKeyIsNamed(t *testing.T) {
	_, err := New(config.Config{Home: config.Home(t.TempDir()), Notify: config.Notify{SecretFile: "gone"}}, slog.Default())
	if err == nil || !strings.Contains(err.Error(), "notify.secret_file") {
		t.Error(err)
	}
}

func TestSlackGetsHostileTextAsCode(t *testing.T) {
	shape := regexp.MustCompile("^<https://github.example/acme/api/issues/7\\|acme/api#7> has stopped, and needs a person(\n`[^`<>\n]+`){0,2}$")
	for _, hostile := range append(slices.Clip(texttest.Hostile), "<!channel> <https://example.com|click>") {
		task, alert := task, alert
		task.Approval.Title, alert.Text = hostile, hostile
		var message struct{ Text string }
		body, err := encodeSlack(newAlert(task, alert))
		if err := errors.Join(err, json.Unmarshal(body, &message)); err != nil || !shape.MatchString(message.Text) {
			t.Errorf("%q: %v", message.Text, err)
		}
	}
}
