package githubtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"
)

const apiPrefix = "/api/v3"

// Options change how a [Server] behaves. The zero value is fine.
type Options struct {
	// RateLimit is an installation's calls an hour: 5,000 if zero, and unlimited if negative.
	RateLimit int
	// SecondaryLimits enforces 900 points and 80 POSTs a minute, and 500 POSTs an hour.
	SecondaryLimits bool
	// LoopbackHooks lets an App name a loopback webhook URL, which GitHub refuses.
	// [AppOptions] and [App.SetHook] always may. See also [Server.Tunnel].
	LoopbackHooks bool
	// SignedIn is the account that uses the web pages. The default is the owner of the first repository.
	SignedIn string
	// DropBodies keeps headers and bodies out of the record of calls, for long runs.
	DropBodies bool
}

// Server is the stand-in.
type Server struct {
	URL    string // web pages and git remotes
	APIURL string // without a final slash

	options Options
	dir     string
	http    *http.Server
	client  *http.Client
	ctx     context.Context // ends at Close
	stop    context.CancelFunc

	// mu guards everything below and all that it points to. Exported methods take
	// it and unexported ones expect it. Whatever is slow runs in [Server.unlocked].
	mu      sync.Mutex
	changed *sync.Cond
	version int // counts changes
	working int // background jobs, deliveries among them
	serving int // requests in flight
	lastID  int64
	skew    time.Duration

	users       map[string]json.RawMessage
	orgs        map[string]bool
	apps        []*App
	ci          *App // reports the checks of [Repo.Check]
	actions     *App
	tokens      map[string]*token
	manifests   map[string]registration // by code
	tunnels     map[string]string
	repos       []*Repo
	names       map[string]*Repo // by lower-case full name, former ones too
	issues      map[int64]*Issue
	logs        map[string]logLink
	attachments map[string]attachment // by path

	faults  []*fault
	replies map[string]reply // the last one for each URL, for stale reads
	calls   []Call
	merges  []Merge
}

// New starts a server that stops with the test. It takes at most one Options.
func New(t testing.TB, options ...Options) *Server {
	t.Helper()
	s, err := Start(cmp.Or(options...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// Start starts a server. The caller must close it.
func Start(options Options) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s, err := newServer("http://"+listener.Addr().String(), options)
	if err != nil {
		listener.Close()
		return nil, err
	}
	go s.http.Serve(listener) //nolint:errcheck // it ends with Close
	return s, nil
}

// InMemory returns a server without a port, which suits testing/synctest. Calls
// reach it through the handler, and its webhooks leave through hooks. The caller must close it.
func InMemory(options Options, hooks http.RoundTripper) (*Server, http.Handler, error) {
	s, err := newServer("http://localhost", options)
	if err != nil {
		return nil, nil, err
	}
	s.client.Transport = hooks
	return s, s.http.Handler, nil
}

func newServer(url string, options Options) (*Server, error) {
	dir, err := os.MkdirTemp("", "githubtest-")
	if err != nil {
		return nil, err
	}
	s := &Server{
		URL:         url,
		options:     options,
		dir:         dir,
		client:      hookClient(),
		lastID:      3_000_000_000, // past 32 bits, as GitHub's are
		users:       map[string]json.RawMessage{},
		orgs:        map[string]bool{},
		tokens:      map[string]*token{},
		manifests:   map[string]registration{},
		tunnels:     map[string]string{},
		names:       map[string]*Repo{},
		issues:      map[int64]*Issue{},
		logs:        map[string]logLink{},
		attachments: map[string]attachment{},
		replies:     map[string]reply{},
	}
	s.APIURL = s.URL + apiPrefix
	s.changed = sync.NewCond(&s.mu)
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.ci = &App{s: s, ID: CIAppID, Slug: "ci", name: "CI", owner: "ci"}
	s.actions = &App{s: s, ID: ActionsAppID, Slug: "github-actions", name: "GitHub Actions", owner: "github"}
	s.http = &http.Server{
		Handler:           s.handler(),
		ReadHeaderTimeout: time.Minute,
		BaseContext:       func(net.Listener) context.Context { return s.ctx },
	}
	return s, nil
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /_logs/{key}", s.serveLog)
	mux.HandleFunc("GET "+attachmentPath, s.serveAttachment)
	s.addPages(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.countRequest(1)
		defer s.countRequest(-1)
		if path, ok := apiPath(r.URL); ok {
			s.serveAPI(w, r, path)
		} else if match := gitPath.FindStringSubmatch(r.URL.Path); match != nil {
			s.serveGit(w, r, match[1], match[2])
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}

func (s *Server) countRequest(delta int) {
	defer s.change()()
	s.serving += delta
}

// Close stops the server, waits for its work and removes its repositories.
func (s *Server) Close() {
	s.stop()
	s.http.Close()
	defer s.change()()
	for s.working+s.serving > 0 {
		s.changed.Wait()
	}
	s.client.CloseIdleConnections()
	os.RemoveAll(s.dir)
}

// Wait returns once done is true. It asks again after every change and API call.
func (s *Server) Wait(ctx context.Context, done func() bool) error {
	defer context.AfterFunc(ctx, func() { s.change()() })()
	for {
		s.mu.Lock()
		seen := s.version
		s.mu.Unlock()
		if done() {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("waiting on the GitHub stand-in: %w", context.Cause(ctx))
		}
		s.mu.Lock()
		for s.version == seen {
			s.changed.Wait()
		}
		s.mu.Unlock()
	}
}

// Flush waits until every webhook that is not held has been answered, and
// background work is done: branch updates, merge queues and [Repo.OnCommit].
func (s *Server) Flush(ctx context.Context) error {
	return s.Wait(ctx, func() bool {
		defer s.read()()
		return s.working == 0
	})
}

// Advance moves the stand-in's clock, which ages tokens, rate limits and the
// delivery log. Clients whose clocks stay behind will have their JWTs refused.
func (s *Server) Advance(d time.Duration) {
	defer s.change()()
	s.skew += d
}

func (s *Server) now() time.Time { return time.Now().Add(s.skew) }

func (s *Server) newID() int64 {
	s.lastID++
	return s.lastID
}

// read takes the lock, and returns the function that releases it.
func (s *Server) read() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// change is read for callers that change something: releasing wakes the waiters.
func (s *Server) change() (unlock func()) {
	s.mu.Lock()
	return func() {
		s.touch()
		s.mu.Unlock()
	}
}

func (s *Server) touch() {
	s.version++
	s.changed.Broadcast()
}

// unlocked runs slow work without the lock. Anything may have changed when it returns.
func (s *Server) unlocked(work func()) {
	s.mu.Unlock()
	defer s.mu.Lock()
	work()
}

// background runs a job later, with the lock.
func (s *Server) background(job func()) {
	if s.ctx.Err() != nil {
		return
	}
	s.working++
	go func() {
		defer s.change()()
		defer func() { s.working-- }()
		job()
	}()
}

func sleep(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// check panics on a caller's mistake or a broken temporary directory.
func check(err error) {
	if err != nil {
		panic(fmt.Errorf("githubtest: %w", err))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
