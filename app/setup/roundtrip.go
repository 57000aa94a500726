package setup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"drover/app/doctor"
	"drover/handlers"
	"drover/internal/catchup"
	"drover/internal/config"
	"drover/internal/registration"
)

const logPoll = 500 * time.Millisecond

// hookRoutes stands at the webhook port until the real handlers do.
func (w *wizard) hookRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /webhook", func(rw http.ResponseWriter, r *http.Request) {
		secret, _ := config.Defaults(w.Home).WebhookSecret()
		hook, err := handlers.Webhook(probe{w.arrived}, secret, slog.New(slog.DiscardHandler))
		if err != nil {
			http.Error(rw, "Drover is being set up.", http.StatusServiceUnavailable)
			return
		}
		hook.ServeHTTP(rw, r)
	})
	return mux
}

// probe notes that a signed delivery came. It acknowledges only a ping, so that
// catch-up later finds the others undelivered.
type probe struct{ arrived chan<- struct{} }

func (probe) Handles() []string { return append(new(handlers.Handler).Handles(), "ping") }

func (p probe) Handle(_ context.Context, event, _ string, _ []byte) error {
	signal(p.arrived)
	if event != "ping" {
		return errors.New("there is no store yet")
	}
	return nil
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (a *attempt) roundTrip(ctx context.Context) doctor.Finding {
	ctx, cancel := context.WithTimeout(ctx, a.Patience)
	defer cancel()
	if err := a.sendRound(ctx); err != nil {
		fix := "try again, or choose another way below"
		if a.chosen.Via == config.ViaWebhook {
			fix = fmt.Sprintf("make %s lead to http://%s/webhook and %s", a.chosen.HookURL, a.cfg.Listen, fix)
		}
		return doctor.Fail("events", err.Error(), fix)
	}
	return doctor.Pass("events", "a test event came round by %s", a.chosen.Via)
}

// sendRound has GitHub deliver an event again, and waits for it at this end.
func (a *attempt) sendRound(ctx context.Context) error {
	secret, err := a.cfg.WebhookSecret()
	if err != nil {
		return err
	}
	if err := registration.SetHook(ctx, a.app, a.chosen.HookURL, secret); err != nil {
		return err
	}
	var before []registration.Delivery
	if err := a.watchLog(ctx, "GitHub has logged no event for the App: comment on an issue to make one", func(log []registration.Delivery) bool {
		before = log
		return len(log) > 0
	}); err != nil {
		return err
	}
	test := before[max(slices.IndexFunc(before, func(d registration.Delivery) bool { return d.Event == "ping" }), 0)]

	select {
	case <-a.arrived: // an earlier one
	default:
	}
	if a.chosen.Via == config.ViaSmee {
		if err := a.joinChannel(ctx, test.GUID); err != nil {
			return err
		}
	}
	if err := registration.Redeliver(ctx, a.app, test); err != nil {
		return err
	}
	// Every way leans on the log, if only to catch up.
	if err := a.watchLog(ctx, "the test event did not show in the App's delivery log", func(log []registration.Delivery) bool {
		i := slices.IndexFunc(log, func(d registration.Delivery) bool {
			return d.GUID == test.GUID && !slices.ContainsFunc(before, func(old registration.Delivery) bool { return old.ID == d.ID })
		})
		if i >= 0 {
			test = log[i]
		}
		return i >= 0
	}); err != nil {
		return err
	}
	if _, err := registration.Payload(ctx, a.app, test); err != nil || a.chosen.Via == config.ViaPoll {
		return err
	}
	if !test.OK() && len(a.arrived) == 0 {
		return fmt.Errorf("GitHub could not deliver the test event: %s", test.Status)
	}
	select {
	case <-a.arrived:
		return nil
	case <-ctx.Done():
		return errors.New("GitHub delivered the test event, but it did not arrive here")
	}
}

// watchLog reads the log until found is content, and otherwise fails with missing.
func (a *attempt) watchLog(ctx context.Context, missing string, found func([]registration.Delivery) bool) error {
	for {
		log, err := registration.Recent(ctx, a.app)
		if ctx.Err() != nil {
			return errors.New(missing)
		} else if err != nil || found(log) {
			return err
		}
		select {
		case <-time.After(logPoll):
		case <-ctx.Done():
		}
	}
}

// joinChannel returns once it listens for a delivery, which it does until ctx ends.
func (a *attempt) joinChannel(ctx context.Context, guid string) error {
	ready, ended := make(chan struct{}, 1), make(chan error, 1)
	go func() {
		ended <- catchup.ListenSmee(ctx, a.chosen.HookURL, func() { signal(ready) }, func(f catchup.Frame) {
			if f.GUID == guid {
				signal(a.arrived)
			}
		})
	}()
	select {
	case <-ready:
		return nil
	case err := <-ended:
		return fmt.Errorf("cannot listen to the smee channel: %w", err)
	}
}
