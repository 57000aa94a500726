package githubtest

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Delivery is a webhook, and in the log one attempt to deliver it.
type Delivery struct {
	GUID         string
	Event        string
	Action       string
	Installation int64
	Repo         int64
	Payload      []byte
	Redelivery   bool

	// These are set in the log.
	ID         int64
	At         time.Time // when it was sent
	Duration   time.Duration
	Status     string // "OK" for a success
	StatusCode int
	Header     http.Header

	fields obj                 // Payload, until it is encoded
	decide func(Delivery) Fate // the interceptor at the time of the event
}

// Fate is what happens to one webhook. The zero value delivers it once, after
// the earlier ones of the same repository have been answered.
type Fate struct {
	Drop   bool          // it does not arrive, and is logged as failed
	Vanish bool          // it does not arrive, but is logged as delivered, as behind a relay
	Hold   bool          // it waits for [App.Release]
	Delay  time.Duration // later ones may overtake it
	Copies int           // so many more arrive at the same time
}

// hook is an App's webhook.
type hook struct {
	url, secret, contentType string
	inactive                 bool

	intercept func(Delivery) Fate
	lanes     map[int64][]*Delivery // what waits to be sent, by repository
	held      []*Delivery
	log       []*Delivery
}

// SetHook changes where the App's webhooks go.
func (a *App) SetHook(url string) {
	defer a.s.change()()
	a.hook.url = url
}

// Tunnel delivers to a local address the webhooks whose URL starts with a
// public one. Only loopback addresses are ever dialled; others are logged as failed.
func (s *Server) Tunnel(public, local string) {
	defer s.change()()
	s.tunnels[public] = local
}

// Intercept decides the fate of each later webhook, redeliveries too. Nil
// delivers them all. The function may be called concurrently.
func (a *App) Intercept(decide func(Delivery) Fate) {
	defer a.s.change()()
	a.hook.intercept = decide
}

// Hold holds every later webhook until Release.
func (a *App) Hold() { a.Intercept(func(Delivery) Fate { return Fate{Hold: true} }) }

// Release ends interception, and sends the held webhooks one by one. If arrange
// is not nil it can reorder them first, as [slices.Reverse] does. Call
// [Server.Flush] before, so that all are held by then.
func (a *App) Release(arrange func([]Delivery)) {
	defer a.s.change()()
	held := copies(a.hook.held)
	a.hook.held, a.hook.intercept = nil, nil
	if arrange != nil {
		a.s.unlocked(func() { arrange(held) })
	}
	a.s.background(func() {
		for _, d := range held {
			a.attempt(d, Fate{})
		}
	})
}

// Redeliver sends a logged webhook again.
func (a *App) Redeliver(d Delivery) {
	defer a.s.change()()
	a.redeliver(d)
}

func (a *App) redeliver(d Delivery) {
	d.Redelivery = true
	a.enqueue(&d)
}

// Deliveries returns the delivery log, oldest first.
func (a *App) Deliveries() []Delivery {
	defer a.s.read()()
	return copies(a.hook.log)
}

// ExpireDeliveries empties the delivery log, as three days would.
func (a *App) ExpireDeliveries() {
	defer a.s.change()()
	a.hook.log = nil
}

// emit tells every App that listens of an event in the repository.
func (r *Repo) emit(event, action, sender string, fields obj) {
	for _, app := range r.s.apps {
		r.emitTo(app, event, action, sender, fields)
	}
}

func (r *Repo) emitTo(app *App, event, action, sender string, fields obj) {
	i := find(app.installations, func(i *Installation) bool { return i.covers(r) })
	if i == nil || !i.suspended.IsZero() || !slices.Contains(app.events, event) {
		return
	}
	payload := obj{
		"repository": r.json(), "sender": r.s.user(sender),
		"installation": obj{"id": i.ID, "node_id": nodeID("II", i.ID)},
	}.with(fields)
	if action != "" {
		payload["action"] = action
	}
	if r.s.orgs[r.owner()] {
		payload["organization"] = r.s.user(r.owner())
	}
	app.notify(event, i.ID, r.ID, payload)
}

func (a *App) notify(event string, installation, repo int64, payload obj) {
	if a.hook.inactive {
		return
	}
	action, _ := payload["action"].(string)
	a.enqueue(&Delivery{GUID: uuid.NewString(), Event: event, Action: action, Installation: installation, Repo: repo, fields: payload})
}

// enqueue puts a webhook in its repository's lane. A lane has a worker while it is not empty.
func (a *App) enqueue(d *Delivery) {
	lanes, key := a.hook.lanes, d.Repo
	d.decide = a.hook.intercept
	if lanes[key] = append(lanes[key], d); len(lanes[key]) > 1 {
		return
	}
	a.s.background(func() {
		for len(lanes[key]) > 0 && a.s.ctx.Err() == nil {
			a.dispatch(lanes[key][0])
			lanes[key] = lanes[key][1:]
		}
		delete(lanes, key)
	})
}

func (a *App) dispatch(d *Delivery) {
	var fate Fate
	a.s.unlocked(func() {
		if d.fields != nil {
			d.Payload, d.fields = must(json.Marshal(d.fields)), nil
		}
		if d.decide != nil {
			fate = d.decide(*d)
		}
	})
	// A webhook that was on its way when Release came is not held.
	if fate.Hold && a.hook.intercept != nil {
		a.hook.held = append(a.hook.held, d)
		return
	}
	later := func() {
		a.s.unlocked(func() { sleep(a.s.ctx, fate.Delay) })
		a.attempt(*d, fate)
	}
	for range fate.Copies {
		a.s.background(later)
	}
	if fate.Delay > 0 {
		a.s.background(later)
	} else {
		a.attempt(*d, fate)
	}
}

// attempt sends a webhook once, and logs the outcome.
func (a *App) attempt(d Delivery, fate Fate) {
	body, contentType := d.Payload, "application/json"
	if a.hook.contentType == "form" {
		body, contentType = []byte("payload="+url.QueryEscape(string(body))), "application/x-www-form-urlencoded"
	}
	d.Header = http.Header{}
	d.Header.Set("Content-Type", contentType)
	d.Header.Set("User-Agent", "GitHub-Hookshot/githubtest")
	d.Header.Set("X-GitHub-Event", d.Event)
	d.Header.Set("X-GitHub-Delivery", d.GUID)
	d.Header.Set("X-GitHub-Hook-Installation-Target-Type", "integration")
	d.Header.Set("X-GitHub-Hook-Installation-Target-ID", strconv.FormatInt(a.ID, 10))
	target, secret := a.s.throughTunnel(a.hook.url), a.hook.secret
	d.At = a.s.now()
	a.s.unlocked(func() {
		if secret != "" {
			mac := hmac.New(sha256.New, []byte(secret))
			mac.Write(body)
			d.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		}
		switch {
		case fate.Vanish:
			d.StatusCode, d.Status = http.StatusOK, "OK"
		case fate.Drop || !isLoopback(target):
			d.StatusCode, d.Status = http.StatusBadGateway, unreachable
		default:
			d.StatusCode, d.Status = a.s.post(target, d.Header, body)
		}
	})
	d.ID, d.Duration = deliveryIDs+a.s.newID(), a.s.now().Sub(d.At)
	a.hook.log = append(a.hook.log, &d)
	a.s.touch()
}

const (
	deliveryIDs = 3_700_000_000_000_000_000 // too many digits for a float64
	unreachable = "failed to connect to host"
)

func hookClient() *http.Client {
	return &http.Client{
		Timeout:       10 * time.Second,
		Transport:     &http.Transport{MaxIdleConnsPerHost: 64},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (s *Server) post(target string, header http.Header, body []byte) (code int, status string) {
	request := must(http.NewRequestWithContext(s.ctx, http.MethodPost, target, bytes.NewReader(body)))
	maps.Copy(request.Header, header)
	response, err := s.client.Do(request)
	switch {
	case os.IsTimeout(err):
		return http.StatusGatewayTimeout, "timed out"
	case err != nil:
		return http.StatusBadGateway, unreachable
	}
	defer response.Body.Close()
	io.Copy(io.Discard, response.Body) //nolint:errcheck // only so that the connection is reused
	if response.StatusCode/100 != 2 {
		return response.StatusCode, fmt.Sprint("Invalid HTTP Response: ", response.StatusCode)
	}
	return response.StatusCode, "OK"
}

func (s *Server) throughTunnel(target string) string {
	for public, local := range s.tunnels {
		if rest, ok := strings.CutPrefix(target, public); ok {
			return local + rest
		}
	}
	return target
}

func isLoopback(target string) bool {
	u, err := url.Parse(target)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}

func (s *Server) checkHookURL(target string) error {
	if u, err := url.Parse(target); err != nil || u.Host == "" {
		return errors.New("hook url is not a valid URL")
	}
	if isLoopback(target) && !s.options.LoopbackHooks {
		return errors.New("hook url is not supported because it isn't reachable over the public Internet")
	}
	return nil
}
