// Package handlers turns GitHub's webhooks into engine events in the inbox. It
// calls GitHub for nothing and decides nothing: who may do what is for the engine.
package handlers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/goccy/go-json"

	"drover/engine"
)

// ErrMalformed means that a delivery cannot be read, so sending it again will not help.
var ErrMalformed = errors.New("malformed delivery")

// Inbox is the part of the store that handlers use.
type Inbox interface {
	Accept(ctx context.Context, deliveries ...engine.Delivery) error
	Repos(ctx context.Context) ([]engine.Repo, error)
}

// Handler takes authenticated webhooks, whichever way they came. It is a
// githubapp.EventHandler.
type Handler struct {
	Inbox Inbox
	// AppID tells Drover's own checks from others.
	AppID int64
	// Serves reports whether the host works on a repository, given its owner/name.
	Serves func(repo string) bool

	login atomic.Value
}

// SetLogin names the App's account, so that the echoes of its own writes can be
// dropped. Until then they cost the engine a look.
func (h *Handler) SetLogin(login string) { h.login.Store(login) }

// Handles lists the event types that mean something to Drover.
func (h *Handler) Handles() []string { return slices.Sorted(maps.Keys(routes)) }

// Handle returns once the webhook's events are on disk. Handling a GUID again
// repeats nothing but hints. The caller must have authenticated the payload.
func (h *Handler) Handle(ctx context.Context, eventType, guid string, body []byte) error {
	actions, ok := routes[eventType]
	if !ok {
		return nil
	}
	if guid == "" {
		return fmt.Errorf("%w: it has no GUID", ErrMalformed)
	}
	p := &payload{appID: h.AppID}
	if err := json.Unmarshal(body, p); err != nil {
		return fmt.Errorf("%w: %s %s: %w", ErrMalformed, eventType, guid, err)
	}
	route, ok := actions[p.Action]
	if !ok || p.Installation.ID == 0 {
		return nil
	}
	p.login, _ = h.login.Load().(string)
	p.echo = p.login != "" && p.login == p.Sender.Login
	if route.wholeInstallation {
		known, err := h.Inbox.Repos(ctx)
		if err != nil {
			return err
		}
		p.known = known
	}
	deliveries := h.admit(route.translate(p), guid)
	if route.need == NeedPayload {
		// A receipt, for nobody, so that catch-up does not fetch even a webhook that meant nothing.
		deliveries = append(deliveries, engine.Delivery{ID: guid})
	}
	return h.Inbox.Accept(ctx, deliveries...)
}

// admit drops what is for repositories that the host does not serve, and files
// the rest under the GUID.
func (h *Handler) admit(deliveries []engine.Delivery, guid string) []engine.Delivery {
	admitted := deliveries[:0]
	for _, d := range deliveries {
		if !h.Serves(d.Repo.Name) {
			if d.Topic != engine.RepoTopic(d.Repo.ID) {
				continue
			}
			// It may have just moved away, which the tasks that it has must learn.
			d.Repo = engine.Repo{ID: d.Repo.ID}
		}
		if _, isHint := d.Event.(engine.Hint); !isHint {
			d.ID = guid
		} else if d.Topic.IsCommit() {
			// Checks are most of the traffic, and a late one may carry an old name.
			d.Repo = engine.Repo{ID: d.Repo.ID}
		}
		admitted = append(admitted, d)
	}
	return admitted
}
