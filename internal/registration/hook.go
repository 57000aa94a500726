// Package registration reads and changes what GitHub keeps about the App itself:
// its webhook, the log of its deliveries, and its installations.
package registration

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"time"

	"drover/internal/github"
)

// NowhereURL is the hook of an App that polls. GitHub logs deliveries only for an
// active hook, and a name under .invalid can never resolve (RFC 6761).
const NowhereURL = "https://drover.invalid/webhook"

const (
	hookPath = "app/hook/config"
	logPath  = "app/hook/deliveries"
)

// HookURL returns where GitHub sends the App's webhooks.
func HookURL(ctx context.Context, app *github.App) (string, error) {
	hook, err := github.Get[struct{ URL string }](ctx, app.Client(), hookPath)
	return hook.URL, err
}

// SetHook points the App's webhook at an address.
func SetHook(ctx context.Context, app *github.App, url, secret string) error {
	return app.Client().Do(ctx, http.MethodPatch, hookPath, github.Object{"url": url, "secret": secret, "content_type": "json"}, nil)
}

// Delivery is one attempt to deliver a webhook. All attempts share its GUID.
type Delivery struct {
	ID            int64
	GUID          string
	At            time.Time `json:"delivered_at"`
	Status        string
	Code          int `json:"status_code"`
	Event, Action string
	Repo          int64 `json:"repository_id"`
}

// OK reports whether whatever is at the hook's address answered with success.
func (d Delivery) OK() bool { return d.Code/100 == 2 }

// Deliveries reads the log, newest first, for as long as the caller goes on.
func Deliveries(ctx context.Context, app *github.App) iter.Seq2[Delivery, error] {
	return func(yield func(Delivery, error) bool) {
		for page, err := range github.Pages[[]Delivery](ctx, app.Client(), logPath) {
			if err != nil {
				yield(Delivery{}, err)
				return
			}
			for _, d := range page {
				if !yield(d, nil) {
					return
				}
			}
		}
	}
}

// Recent returns the last hundred deliveries, newest first.
func Recent(ctx context.Context, app *github.App) ([]Delivery, error) {
	return github.Get[[]Delivery](ctx, app.Client(), logPath+"?per_page=100")
}

// Payload returns what a delivery said. It needs no signature, since it comes
// from GitHub's API in answer to the App's key.
func Payload(ctx context.Context, app *github.App, d Delivery) ([]byte, error) {
	detail, err := github.Get[struct {
		Request struct{ Payload json.RawMessage }
	}](ctx, app.Client(), fmt.Sprintf("%s/%d", logPath, d.ID))
	return detail.Request.Payload, err
}

// Redeliver asks GitHub to send a delivery again.
func Redeliver(ctx context.Context, app *github.App, d Delivery) error {
	return app.Client().Do(ctx, http.MethodPost, fmt.Sprintf("%s/%d/attempts", logPath, d.ID), nil, nil)
}
