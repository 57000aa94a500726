package githubtest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// manifest describes an App to be registered.
type manifest struct {
	Name, URL string
	Hook      *struct {
		URL    string
		Active *bool
	} `json:"hook_attributes"`
	RedirectURL string `json:"redirect_url"`
	SetupURL    string `json:"setup_url"`
	Public      bool
	Events      []string    `json:"default_events"`
	Permissions Permissions `json:"default_permissions"`
}

// registration is an App whose credentials have not been collected yet.
type registration struct {
	app     *App
	expires time.Time
}

var pages = template.Must(template.New("").Parse(`
{{define "top"}}<!doctype html><html lang="en"><meta charset="utf-8"><title>GitHub stand-in</title><link rel="icon" href="data:,">{{end}}
{{define "register"}}{{template "top"}}<h1>Create GitHub App</h1>
<form method="post"><input type="hidden" name="manifest" value="{{.Manifest}}">
<label>GitHub App name <input id="name" name="name" value="{{.Name}}"></label>
<button id="register">Create GitHub App for {{.Owner}}</button></form>{{end}}
{{define "install"}}{{template "top"}}<h1>Install {{.Name}}</h1>
<form method="post"><label>Account <select id="account" name="account">{{range .Accounts}}<option>{{.}}</option>{{end}}</select></label>
<button id="install">Install on all repositories</button></form>{{end}}
{{define "done"}}{{template "top"}}<h1 id="done">{{.}}</h1>{{end}}
{{define "error"}}{{template "top"}}<h1 id="error">{{.}}</h1>{{end}}`))

// view is a web page, or a redirect if location is set.
type view struct {
	template string
	data     any
	location string
}

// addPages serves the pages on which a person presses #register and #install.
func (s *Server) addPages(mux *http.ServeMux) {
	for pattern, page := range map[string]func(*http.Request) (view, error){
		"POST /settings/apps/new":                     s.registerPage,
		"POST /organizations/{org}/settings/apps/new": s.registerPage,
		"/apps/{slug}":                                s.installPage,
		"/apps/{slug}/installations/new":              s.installPage,
		"/github-apps/{slug}/installations/new":       s.installPage,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			appKey()
			v, err := view{}, r.ParseForm()
			if err == nil {
				unlock := s.change()
				v, err = page(r)
				unlock()
			}
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			if err != nil {
				w.WriteHeader(http.StatusUnprocessableEntity)
				v = view{template: "error", data: err}
			}
			if v.location != "" {
				http.Redirect(w, r, v.location, http.StatusFound)
				return
			}
			pages.ExecuteTemplate(w, v.template, v.data) //nolint:errcheck // the browser may have gone
		})
	}
}

func (s *Server) signedIn() string {
	if s.options.SignedIn == "" && len(s.repos) > 0 {
		return s.repos[0].owner()
	}
	return cmp.Or(s.options.SignedIn, "operator")
}

func (s *Server) findApp(slug string) *App {
	return find(s.apps, func(a *App) bool { return a.Slug == slug })
}

func (s *Server) parseManifest(text string) (m manifest, err error) {
	switch err := json.Unmarshal([]byte(text), &m); {
	case err != nil:
		return m, fmt.Errorf("invalid GitHub App configuration: %w", err)
	case m.URL == "":
		return m, errors.New(`invalid GitHub App configuration: "url" wasn't supplied`)
	case slices.Contains(m.Events, "installation") || slices.Contains(m.Events, "installation_repositories"):
		return m, errors.New("default events unsupported: installation and installation_repositories")
	case m.Hook != nil:
		return m, s.checkHookURL(m.Hook.URL)
	case len(m.Events) > 0:
		return m, errors.New("hook url cannot be blank")
	}
	return m, nil
}

// registerPage shows the form for a posted manifest, and takes that form back with the name.
func (s *Server) registerPage(r *http.Request) (view, error) {
	text, name, owner := r.PostForm.Get("manifest"), r.PostForm.Get("name"), cmp.Or(r.PathValue("org"), s.signedIn())
	m, err := s.parseManifest(text)
	switch {
	case err != nil:
		return view{}, err
	case !r.PostForm.Has("name"):
		return view{template: "register", data: obj{"Manifest": text, "Name": m.Name, "Owner": owner}}, nil
	case slug(name) == "" || utf8.RuneCountInString(name) > 34:
		return view{}, errors.New("name must have 1 to 34 characters")
	case s.findApp(slug(name)) != nil:
		return view{}, errors.New("name is already taken")
	}
	permissions := Permissions{"metadata": "read"}
	maps.Copy(permissions, m.Permissions)
	app := s.createApp(AppOptions{Name: name, Owner: owner, Permissions: permissions, Events: m.Events})
	app.public, app.setupURL = m.Public, m.SetupURL
	if app.hook.inactive = m.Hook == nil || m.Hook.Active != nil && !*m.Hook.Active; m.Hook != nil {
		app.hook.url = m.Hook.URL
	}
	app.notify("ping", 0, 0, obj{
		"zen": "Keep it logically awesome.", "hook_id": app.ID,
		"hook": obj{"type": "App", "id": app.ID, "app_id": app.ID, "active": true, "events": each(app.events, same)},
	})
	code := rand.Text()
	s.manifests[code] = registration{app, s.now().Add(time.Hour)}
	return onward(r, m.RedirectURL, url.Values{"code": {code}}, "Registered "+name)
}

func (s *Server) installPage(r *http.Request) (view, error) {
	app := s.findApp(r.PathValue("slug"))
	if app == nil {
		return view{}, errNotFound
	}
	accounts := []string{app.owner}
	if app.public {
		accounts = firstOfEach(append(accounts, each(s.repos, (*Repo).owner)...), strings.ToLower)
	}
	if r.Method != http.MethodPost {
		return view{template: "install", data: obj{"Name": app.name, "Accounts": accounts}}, nil
	}
	account := cmp.Or(r.PostForm.Get("account"), app.owner)
	if !slices.Contains(accounts, account) {
		return view{}, errors.New("a private App can be installed only on the account that owns it")
	}
	i := find(app.installations, func(i *Installation) bool { return i.account == account })
	if i == nil {
		i = app.install(account, nil)
	}
	return onward(r, app.setupURL, url.Values{"installation_id": {fmt.Sprint(i.ID)}, "setup_action": {"install"}}, "Installed "+app.name)
}

// onward sends the browser back to the App with the request's state, or says that all is done.
func onward(r *http.Request, target string, values url.Values, done string) (view, error) {
	if target == "" {
		return view{template: "done", data: done}, nil
	}
	u, err := url.Parse(target)
	if err != nil {
		return view{}, err
	}
	if state := r.Form.Get("state"); state != "" {
		values.Set("state", state)
	}
	u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+values.Encode(), "&")
	return view{location: u.String()}, nil
}

// convertManifest works once for each code.
func (c *call) convertManifest() (any, error) {
	found := c.s.manifests[c.param("code")]
	if !c.s.now().Before(found.expires) {
		return nil, errNotFound
	}
	delete(c.s.manifests, c.param("code"))
	a := found.app
	return a.json().with(obj{"pem": string(a.PrivateKey), "webhook_secret": a.WebhookSecret, "client_secret": rand.Text()}), nil
}
