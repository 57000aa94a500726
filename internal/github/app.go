// Package github is Drover's access to GitHub: as the App, and as each of its
// installations. Every call has a deadline, shares its installation's rate
// budget, and fails with an *Error that says whether trying again can help.
package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gogithub "github.com/google/go-github/v62/github"
	"github.com/palantir/go-githubapp/githubapp"

	"drover/engine"
)

const (
	userAgent      = "drover"
	defaultTimeout = 30 * time.Second
)

// Options identify an App.
type Options struct {
	AppID  int64
	Key    []byte // PEM
	APIURL string // see ParseHost

	// Timeout bounds each call. The default is 30 s.
	Timeout time.Duration
	// Transport carries the calls, and is the place to count or trace them.
	Transport http.RoundTripper
}

// App is a GitHub App. It is safe for concurrent use.
type App struct {
	Host Host

	id      int64
	timeout time.Duration
	network http.RoundTripper
	signer  *ghinstallation.AppsTransport
	cache   *etagCache
	client  *Client

	identity  atomic.Pointer[Identity]
	botID     atomic.Int64
	cloneURLs sync.Map // by engine.Repo

	mu            sync.Mutex
	installations map[int64]*installation
}

type installation struct {
	client *Client
	tokens *tokens
}

// NewTransport returns the default for Options.Transport.
func NewTransport() http.RoundTripper {
	pooled := http.DefaultTransport.(*http.Transport).Clone()
	pooled.MaxIdleConnsPerHost = maxCalls
	return pooled
}

// New checks the options. It makes no call.
func New(o Options) (*App, error) {
	host, err := ParseHost(o.APIURL)
	if err != nil {
		return nil, err
	}
	a := &App{
		Host: host, id: o.AppID, timeout: cmp.Or(o.Timeout, defaultTimeout), network: o.Transport,
		cache: newETagCache(cacheBytes), installations: map[int64]*installation{},
	}
	if a.network == nil {
		a.network = NewTransport()
	}
	if a.signer, err = ghinstallation.NewAppsTransport(a.network, o.AppID, o.Key); err != nil {
		return nil, fmt.Errorf("the App's key: %w", err)
	}
	a.signer.BaseURL = host.API
	rest, err := githubapp.NewClientCreator(host.API, host.GraphQL, o.AppID, o.Key,
		githubapp.WithClientUserAgent(userAgent),
		githubapp.WithTransport(a.network),
		githubapp.WithClientMiddleware(func(auth http.RoundTripper) http.RoundTripper { return a.stack(0, auth) }),
	).NewAppClient()
	if err != nil {
		return nil, err
	}
	a.client = &Client{rest: rest, app: a}
	return a, nil
}

// stack puts what every call goes through in front of its authentication.
func (a *App) stack(installation int64, auth http.RoundTripper) http.RoundTripper {
	return redirects{a.Host.origin, a.network, newBudget(a.cache.transport(installation, auth))}
}

// ID is the App's id.
func (a *App) ID() int64 { return a.id }

// Client calls GitHub as the App itself, for the paths under /app.
func (a *App) Client() *Client { return a.client }

// Installation calls GitHub as one installation.
func (a *App) Installation(id int64) *Client { return a.installation(id).client }

func (a *App) installation(id int64) *installation {
	a.mu.Lock()
	defer a.mu.Unlock()
	if in := a.installations[id]; in != nil {
		return in
	}
	auth := &tokens{signer: *a.signer, installation: id, next: a.network}
	rest := gogithub.NewClient(&http.Client{Transport: a.stack(id, auth)})
	rest.BaseURL, rest.UserAgent = a.client.rest.BaseURL, userAgent
	a.installations[id] = &installation{&Client{rest: rest, app: a}, auth}
	return a.installations[id]
}

// Token returns a password for git, whose user is x-access-token. It is good
// for at least a minute, so ask for it before each command.
func (a *App) Token(ctx context.Context, repo engine.Repo) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	return a.installation(repo.Installation).tokens.token(ctx, nil)
}

// Identity is how the App appears on GitHub.
type Identity struct {
	ID          int64
	Slug        string
	Name        string
	URL         string `json:"html_url"`
	Permissions map[string]string
	Events      []string
}

// Login is the name of the account that authors the App's writes.
func (i Identity) Login() string { return i.Slug + "[bot]" }

// Identity reads who the App is, once.
func (a *App) Identity(ctx context.Context) (Identity, error) {
	if known := a.identity.Load(); known != nil {
		return *known, nil
	}
	id, err := Get[Identity](ctx, a.client, "app")
	if err == nil {
		a.identity.Store(&id)
	}
	return id, err
}

// Bot is the App's account, as commits name it.
type Bot struct {
	ID           int64
	Login, Email string
}

// Bot reads the App's account, once. Only an installation may ask, hence the repository.
func (a *App) Bot(ctx context.Context, repo engine.Repo) (Bot, error) {
	self, err := a.Identity(ctx)
	if err != nil {
		return Bot{}, err
	}
	if a.botID.Load() == 0 {
		user, err := Get[User](ctx, a.Installation(repo.Installation), "users/"+url.PathEscape(self.Login()))
		if err != nil {
			return Bot{}, err
		}
		a.botID.Store(user.ID)
	}
	id := a.botID.Load()
	return Bot{id, self.Login(), fmt.Sprintf("%d+%s@users.noreply.%s", id, self.Login(), a.Host.domain)}, nil
}
