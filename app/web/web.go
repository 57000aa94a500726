// Package web is the dashboard: pages that are rendered on the server, and
// that a small script fetches again whenever a task changes.
package web

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"drover/app/api"
	"drover/engine"
	"drover/internal/control"
)

// policy lets a page use nothing but this port's own files.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

var (
	//go:embed assets
	assets embed.FS
	//go:embed pages
	pages embed.FS

	// templates are parsed on first use, since every agent's launcher is this program too.
	templates = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(words).ParseFS(pages, "pages/*.html"))
	})
)

type site struct {
	control *control.Control
	label   string
	figures *figures
}

// Handler serves the dashboard until ctx ends. It must be mounted behind
// api.Guard, beside api.Handler. Label is the one that starts tasks on this host.
func Handler(ctx context.Context, c *control.Control, label string) http.Handler {
	s := &site{control: c, label: label, figures: newFigures(ctx, c)}
	mux := http.NewServeMux()
	mux.Handle("GET /assets/{file}", http.FileServerFS(assets))
	mux.Handle("GET /{$}", s.page("overview", s.overview))
	mux.Handle("GET /activity", s.page("activity", s.activity))
	mux.Handle("GET /tasks/{owner}/{repo}/{issue}", s.page("task", s.task))
	mux.HandleFunc("POST /tasks/{owner}/{repo}/{issue}", s.command)
	mux.Handle("/", s.page("", func(*http.Request) (any, error) {
		return nil, control.Errorf(control.ErrNotFound, "There is no such page.")
	}))
	return mux
}

// frame is what surrounds every page.
type frame struct {
	Title string
	// Path is the page in the top bar that this one is, if any.
	Path string
	// Repo is the repository that the page is narrowed to, of Repos.
	Repo  string
	Repos []engine.Repo
	// Restless says that the page can change without any task changing.
	Restless bool
}

// narrowed returns the frame of a page that can show one repository or all.
func (s *site) narrowed(r *http.Request, title string) (frame, error) {
	repos, err := s.control.Store.Repos(r.Context())
	f, name := frame{Title: title, Path: r.URL.Path, Repos: repos}, r.FormValue("repo")
	if err != nil || name == "" {
		return f, err
	}
	i := slices.IndexFunc(repos, func(repo engine.Repo) bool { return strings.EqualFold(repo.Name, name) })
	if i < 0 {
		return f, control.Errorf(control.ErrNotFound, "Drover has not heard from %s.", name)
	}
	f.Repo = repos[i].Name
	return f, nil
}

// Link returns an address that keeps the page's repository. Pairs are more keys and values.
func (f frame) Link(path string, pairs ...string) string {
	return link(path, append(pairs, "repo", f.Repo)...)
}

// link returns a path with a query of keys and values, less the empty ones.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

func (s *site) page(name string, load func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if data, err := load(r); err != nil {
			fail(w, err)
		} else {
			render(w, http.StatusOK, name, data)
		}
	}
}

func fail(w http.ResponseWriter, err error) {
	status := api.Status(err)
	render(w, status, "error", struct {
		frame
		Message string
	}{frame{Title: http.StatusText(status)}, err.Error()})
}

func render(w http.ResponseWriter, status int, name string, data any) {
	var page bytes.Buffer // so that a failure does not leave half a page
	if err := templates().ExecuteTemplate(&page, name, data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // the browser has gone
}
