// Package notify posts alerts to the operator's URL, without ever holding up a task.
package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"drover/engine"
	"drover/internal/config"
)

// SignatureHeader holds "sha256=" and the HMAC of the body in hex, as in GitHub's webhooks.
const SignatureHeader = "X-Drover-Signature-256"

const (
	queueLength = 1024
	postTime    = 10 * time.Second
	maxTries    = 10
	firstWait   = time.Second // doubles with each try
	maxWait     = 5 * time.Minute
	// farewell is how long the alerts that are left at shutdown may take.
	farewell = 3 * time.Second
)

// Notifier posts alerts in order, while Run runs.
type Notifier struct {
	url, secret string
	encode      func(Alert) ([]byte, error)
	client      *http.Client
	log         *slog.Logger
	queue       chan Alert
}

// New returns the notifier that a configuration asks for. Without a URL it does nothing.
func New(cfg config.Config, log *slog.Logger) (_ *Notifier, err error) {
	n := &Notifier{
		url: cfg.Notify.URL, encode: encodeJSON, log: log, queue: make(chan Alert, queueLength),
		// A redirect would drop the body, or take it somewhere that the operator did not name.
		client: &http.Client{Timeout: postTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	if cfg.Notify.Format == "slack" {
		n.encode = encodeSlack
	}
	if cfg.Notify.SecretFile != "" {
		n.secret, err = cfg.Home.ReadSecret("notify.secret_file", cfg.Notify.SecretFile)
	}
	return n, err
}

// Notify queues an alert, and never blocks.
func (n *Notifier) Notify(task engine.Task, alert engine.Alert) {
	if n.url == "" {
		return
	}
	select {
	case n.queue <- newAlert(task, alert):
	default:
		n.log.Warn("an alert was not sent", "task", task.Name(), "error", "too many are waiting")
	}
}

// Run posts alerts until ctx ends, and then gives each that is left one more try.
func (n *Notifier) Run(ctx context.Context) {
	posting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewell, stop) })()
	for ctx.Err() == nil || len(n.queue) > 0 {
		select {
		case alert := <-n.queue:
			if err := n.deliver(posting, ctx.Done(), alert); err != nil {
				n.log.Warn("an alert was not sent", "task", alert.Task, "error", err)
			}
		case <-ctx.Done():
		}
	}
}

// deliver tries until it succeeds, trying again cannot help, or time is up.
func (n *Notifier) deliver(ctx context.Context, closing <-chan struct{}, alert Alert) error {
	body, err := n.encode(alert)
	if err != nil {
		return err
	}
	for try, last := 0, false; ; try++ {
		wait, err := n.post(ctx, body)
		if err == nil || errors.Is(err, errRefused) || last || try+1 == maxTries {
			return err
		}
		select {
		case <-time.After(min(max(wait, firstWait<<try), maxWait)):
		case <-closing:
			last = true
		}
	}
}

var errRefused = errors.New("notify.url refused it")

// post makes one try, and returns how long the receiver asks to be left alone.
// Its errors leave out the URL, which for Slack is the secret.
func (n *Notifier) post(ctx context.Context, body []byte) (time.Duration, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, n.url, bytes.NewReader(body))
	if err != nil {
		return 0, fmt.Errorf("%w: it is not a URL", errRefused)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "drover")
	if n.secret != "" {
		mac := hmac.New(sha256.New, []byte(n.secret))
		mac.Write(body)
		req.Header.Set(SignatureHeader, "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	resp, err := n.client.Do(req)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return 0, err
	}
	defer resp.Body.Close()
	switch code := resp.StatusCode; {
	case code < http.StatusMultipleChoices:
		return 0, nil
	case code < http.StatusInternalServerError && code != http.StatusTooManyRequests && code != http.StatusRequestTimeout:
		return 0, fmt.Errorf("%w with status %d", errRefused, code)
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	return time.Duration(seconds) * time.Second, fmt.Errorf("notify.url answered with status %d", resp.StatusCode)
}
