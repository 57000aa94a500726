package githubtest

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// The Apps that report checks on behalf of [Repo.Check] and [Repo.StartWorkflow].
const (
	CIAppID      = 254
	ActionsAppID = 15368
)

// appKey is shared by all Apps, since making a key takes longer than most tests.
var appKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

// AppOptions describe an App. The defaults are Drover's.
type AppOptions struct {
	Name  string
	Owner string
	// HookURL receives the webhooks. Without one they are logged as failed.
	HookURL     string
	Permissions Permissions
	Events      []string // all if nil
}

// App is a GitHub App.
type App struct {
	ID            int64
	Slug          string
	PrivateKey    []byte // PEM
	WebhookSecret string // as first set

	s             *Server
	name, owner   string
	public        bool
	setupURL      string
	created       time.Time
	permissions   Permissions
	events        []string
	installations []*Installation
	hook          hook
}

var allEvents = []string{
	"check_run", "check_suite", "issue_comment", "issue_dependencies", "issues", "label", "merge_group",
	"pull_request", "pull_request_review", "pull_request_review_comment", "push", "repository", "status",
	"sub_issues", "workflow_run",
}

// CreateApp registers an App.
func (s *Server) CreateApp(options AppOptions) *App {
	appKey()
	defer s.change()()
	if options.Permissions == nil {
		options.Permissions = Permissions{
			"actions": "write", "checks": "write", "contents": "write", "issues": "write", "pull_requests": "write",
			"administration": "read", "merge_queues": "read", "metadata": "read", "statuses": "read",
		}
	}
	if options.Events == nil {
		options.Events = allEvents
	}
	return s.createApp(options)
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

func slug(name string) string {
	return strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(name), "-"), "-")
}

func (s *Server) createApp(options AppOptions) *App {
	name, secret := cmp.Or(options.Name, "Drover"), rand.Text()
	a := &App{
		ID: int64(1001 + len(s.apps)), Slug: slug(name), WebhookSecret: secret,
		PrivateKey: pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())}),
		s:          s, name: name, owner: cmp.Or(options.Owner, s.signedIn()), created: s.now(),
		permissions: maps.Clone(options.Permissions), events: slices.Clone(options.Events),
		hook: hook{url: options.HookURL, secret: secret, contentType: "json", lanes: map[int64][]*Delivery{}},
	}
	s.apps = append(s.apps, a)
	return a
}

// Apps returns the Apps, also those registered from a manifest, oldest first.
func (s *Server) Apps() []*App {
	defer s.read()()
	return slices.Clone(s.apps)
}

// Login is the name under which the App acts.
func (a *App) Login() string { return a.Slug + "[bot]" }

func (a *App) clientID() string { return fmt.Sprint("Iv1.", a.ID) }

func (a *App) json() obj {
	permissions := Permissions{}
	maps.Copy(permissions, a.permissions)
	created := stamp(cmp.Or(a.created, time.Unix(1_500_000_000, 0)))
	return obj{
		"id": a.ID, "slug": a.Slug, "node_id": nodeID("A", a.ID), "client_id": a.clientID(), "name": a.name,
		"owner": a.s.user(a.owner), "description": nil, "external_url": a.s.URL, "html_url": a.s.URL + "/apps/" + a.Slug,
		"created_at": created, "updated_at": created, "permissions": permissions, "events": each(a.events, same),
	}
}

// viaApp is the App that a login belongs to, or null.
func (s *Server) viaApp(login string) any {
	if app := find(s.apps, func(a *App) bool { return a.Login() == login }); app != nil {
		return app.json()
	}
	return nil
}

func (c *call) getApp() (any, error) {
	return c.app.json().with(obj{"installations_count": len(c.app.installations)}), nil
}

// Installation is an App's access to one account.
type Installation struct {
	ID int64

	app         *App
	account     string
	selected    []*Repo
	all         bool
	permissions Permissions // replaced, never changed
	created     time.Time
	suspended   time.Time
	removed     bool
	quota       quota
}

// Install installs the App on an account: on the repositories given, or else on all.
func (a *App) Install(account string, repos ...*Repo) *Installation {
	defer a.s.change()()
	return a.install(account, repos)
}

func (a *App) install(account string, repos []*Repo) *Installation {
	i := &Installation{
		ID: a.s.newID(), app: a, account: account, selected: slices.Clone(repos), all: len(repos) == 0,
		permissions: a.permissions, created: a.s.now(),
	}
	a.installations = append(a.installations, i)
	i.announce("created")
	return i
}

// Installations returns the App's installations.
func (a *App) Installations() []*Installation {
	defer a.s.read()()
	return slices.Clone(a.installations)
}

// Suspend refuses the installation's calls and stops its webhooks.
func (i *Installation) Suspend() {
	defer i.app.s.change()()
	i.suspended = i.app.s.now()
	i.announce("suspend")
}

// Unsuspend undoes Suspend.
func (i *Installation) Unsuspend() {
	defer i.app.s.change()()
	i.suspended = time.Time{}
	i.announce("unsuspend")
}

// Uninstall removes the installation.
func (i *Installation) Uninstall() {
	defer i.app.s.change()()
	i.announce("deleted")
	i.removed = true
	i.app.installations = without(i.app.installations, i)
}

// SetPermission grants a permission at "read" or "write", or withdraws it with "".
func (i *Installation) SetPermission(name, level string) {
	defer i.app.s.change()()
	i.permissions = maps.Clone(i.permissions)
	if level == "" {
		delete(i.permissions, name)
		return
	}
	i.permissions[name] = level
	i.announce("new_permissions_accepted")
}

// AddRepo gives the installation one more repository.
func (i *Installation) AddRepo(r *Repo) {
	defer i.app.s.change()()
	i.selected = append(i.selected, r)
	i.announceRepo("added", r)
}

// RemoveRepo takes a repository from the installation.
func (i *Installation) RemoveRepo(r *Repo) {
	defer i.app.s.change()()
	i.selected, i.all = without(i.repos(), r), false
	i.announceRepo("removed", r)
}

func (i *Installation) covers(r *Repo) bool {
	return !r.deleted && strings.EqualFold(r.owner(), i.account) && (i.all || slices.Contains(i.selected, r))
}

func (i *Installation) repos() []*Repo { return filter(i.app.s.repos, i.covers) }

func (i *Installation) selection() string {
	if i.all {
		return "all"
	}
	return "selected"
}

func (i *Installation) announce(action string) {
	i.app.notify("installation", i.ID, 0, obj{
		"action": action, "installation": i.hookJSON(action), "sender": i.app.s.user(i.account),
		"repositories": each(i.repos(), (*Repo).briefJSON),
	})
}

func (i *Installation) announceRepo(action string, r *Repo) {
	i.app.notify("installation_repositories", i.ID, 0, obj{
		"action": action, "installation": i.hookJSON(action), "sender": i.app.s.user(i.account), "requester": nil,
		"repository_selection": i.selection(), "repositories_added": []obj{}, "repositories_removed": []obj{},
	}.with(obj{"repositories_" + action: []obj{r.briefJSON()}}))
}

// hookJSON has times as numbers, as GitHub's examples do for all but suspension.
func (i *Installation) hookJSON(action string) obj {
	if strings.HasSuffix(action, "suspend") {
		return i.json()
	}
	return i.json().with(obj{"created_at": i.created.Unix(), "updated_at": i.created.Unix()})
}

func (i *Installation) json() obj {
	s := i.app.s
	o := obj{
		"id": i.ID, "app_id": i.app.ID, "app_slug": i.app.Slug, "account": s.user(i.account),
		"target_id": userID(i.account), "target_type": s.accountType(i.account), "repository_selection": i.selection(),
		"permissions": i.permissions, "events": each(i.app.events, same), "single_file_name": nil,
		"access_tokens_url": fmt.Sprintf("%s/app/installations/%d/access_tokens", s.APIURL, i.ID),
		"repositories_url":  s.APIURL + "/installation/repositories",
		"html_url":          fmt.Sprintf("%s/settings/installations/%d", s.URL, i.ID),
		"created_at":        stamp(i.created), "updated_at": stamp(i.created),
		"suspended_at": stamp(i.suspended), "suspended_by": nil,
	}
	if !i.suspended.IsZero() {
		o["suspended_by"] = s.user(i.account)
	}
	return o
}

func (c *call) installation() (*Installation, error) {
	if i := find(c.app.installations, func(i *Installation) bool { return i.ID == c.id("installation_id") }); i != nil {
		return i, nil
	}
	return nil, errNotFound
}

func (c *call) listInstallations() (any, error) {
	return page(c, c.app.installations, (*Installation).json), nil
}

func (c *call) getInstallation() (any, error) {
	i, err := c.installation()
	if err != nil {
		return nil, err
	}
	return i.json(), nil
}

func (c *call) getRepoInstallation() (any, error) {
	if i := find(c.app.installations, func(i *Installation) bool { return i.covers(c.repo) }); i != nil {
		return i.json(), nil
	}
	return nil, errNotFound
}

func (c *call) listInstallationRepos() (any, error) {
	repos := filter(c.s.repos, c.token.reaches)
	return obj{
		"total_count": len(repos), "repositories": page(c, repos, (*Repo).json),
		"repository_selection": c.token.installation.selection(),
	}, nil
}
