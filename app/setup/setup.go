// Package setup takes an empty home to a proven drover.yaml, through a few pages
// in the operator's browser.
package setup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"drover/internal/config"
	"drover/internal/control"
)

// farewell is how long a browser gets to fetch the last page.
const farewell = 3 * time.Second

// Options configure a set-up. Only Home and Out are required.
type Options struct {
	Home config.Home
	// Out gets the URL to open, and each step's result.
	Out io.Writer
	// In is the input of an agent's login. Unless it is a terminal, the page
	// asks the operator to run `drover login` instead.
	In io.Reader

	// Listen and Admin replace the default ports. The pages are served on Admin.
	Listen, Admin string
	// APIURL is the GitHub that the form starts with. The default is DROVER_API_URL, or github.com.
	APIURL string
	// Smee is the service that gives out channels. The default is smee.io.
	Smee string
	// Patience is how long an event may take to come round. The default is 30 s.
	Patience time.Duration
}

// wizard is one set-up. The pages change its draft, and its loop proves the draft.
type wizard struct {
	Options
	// orders carries the operator's wish for another attempt, true if that begins with a login.
	orders chan bool
	// arrived hears of each signed delivery at the webhook port.
	arrived  chan struct{}
	seenDone chan struct{}

	mu       sync.Mutex
	draft    draft
	progress progress
}

// Run returns the configuration once it is written and proven, with its ports
// free again. If it is interrupted, the next Run goes on from where it was.
func Run(ctx context.Context, o Options) (config.Config, error) {
	if err := os.MkdirAll(string(o.Home), 0o700); err != nil {
		return config.Config{}, err
	}
	unlock, err := control.LockHome(o.Home)
	if err != nil {
		return config.Config{}, err
	}
	defer unlock() //nolint:errcheck // whoever next takes the lock would say so
	defaults := config.Defaults(o.Home)
	o.APIURL = cmp.Or(o.APIURL, os.Getenv("DROVER_API_URL"), defaults.GitHub.APIURL)
	o.Smee, o.Patience = cmp.Or(o.Smee, "https://smee.io"), cmp.Or(o.Patience, 30*time.Second)
	d, err := loadDraft(o.Home, o.APIURL)
	if err != nil {
		return config.Config{}, err
	}
	pages, err := listen(cmp.Or(o.Admin, d.Admin))
	if err != nil {
		return config.Config{}, err
	}
	defer pages.Close()
	hook, err := listen(cmp.Or(o.Listen, d.Listen))
	if err != nil {
		return config.Config{}, err
	}
	defer hook.Close()
	d.Admin, d.Listen = pages.Addr().String(), hook.Addr().String()

	w := &wizard{Options: o, draft: d, orders: make(chan bool, 1), arrived: make(chan struct{}, 1), seenDone: make(chan struct{}, 1)}
	key := rand.Text()
	defer serve(pages, guard(key, d.Admin, w.routes()))()
	defer serve(hook, w.hookRoutes())()
	fmt.Fprintf(o.Out, "Drover is not set up yet. Open this address in a browser on this machine, and keep it to yourself:\n\n    http://%s/?key=%s\n\n", d.Admin, key)

	if err := w.loop(ctx); err != nil {
		return config.Config{}, err
	}
	fmt.Fprintf(o.Out, "\nWrote %s.\n", o.Home.ConfigFile())
	select {
	case <-w.seenDone:
	case <-time.After(farewell):
	case <-ctx.Done():
	}
	return config.Load(o.Home)
}

// loop makes an attempt whenever one is ordered, until one succeeds.
func (w *wizard) loop(ctx context.Context) error {
	if w.current().AppID != 0 {
		w.order(false)
	}
	for {
		select {
		case <-ctx.Done():
			return fmt.Errorf("set-up was interrupted, and `drover serve` will resume it: %w", ctx.Err())
		case login := <-w.orders:
			if !w.prove(ctx, login) {
				continue
			}
			if err := w.current().finish(w.Home); err != nil {
				return err
			}
			w.show(func(p *progress) { p.Done = true })
			return nil
		}
	}
}

// order does nothing while an attempt is under way.
func (w *wizard) order(login bool) {
	w.show(func(p *progress) {
		if !p.Busy {
			p.Busy, p.Failed = true, ""
			w.orders <- login
		}
	})
}

func (w *wizard) hasTerminal() bool {
	f, isFile := w.In.(*os.File)
	return isFile && term.IsTerminal(int(f.Fd()))
}

func (w *wizard) current() draft {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.draft
}

// update changes the draft, on disk first.
func (w *wizard) update(change func(*draft) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	d := w.draft
	if err := change(&d); err != nil {
		return err
	}
	if err := d.save(w.Home); err != nil {
		return err
	}
	w.draft = d
	return nil
}

func (w *wizard) show(change func(*progress)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.progress)
}

// listen takes any free port if the usual one is taken, since there is no config yet in which to change it.
func listen(address string) (net.Listener, error) {
	l, err := net.Listen("tcp", address)
	if err == nil {
		return l, nil
	}
	l, again := net.Listen("tcp", "127.0.0.1:0")
	if again != nil {
		return nil, errors.Join(err, again)
	}
	return l, nil
}

func serve(l net.Listener, h http.Handler) (stop func()) {
	server := &http.Server{Handler: h, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(l) //nolint:errcheck // it ends with stop
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
}
