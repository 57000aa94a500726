package setup

import (
	"crypto/hmac"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"strings"

	"drover/app/api"
	"drover/app/doctor"
	"drover/internal/agentcli"
	"drover/internal/config"
)

//go:embed pages.html style.css
var assets embed.FS

var pages = template.Must(template.ParseFS(assets, "pages.html", "style.css"))

const keyCookie = "drover_setup"

// guard lets in only a browser that has opened the printed URL, and then holds it
// to the admin port's rules on hosts and origins.
func guard(key, address string, next http.Handler) http.Handler {
	next = api.Guard(key, address, next)
	isKey := func(s string) bool { return hmac.Equal([]byte(s), []byte(key)) }
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isKey(r.URL.Query().Get("key")) {
			// Lax, because GitHub sends the browser back here.
			http.SetCookie(w, &http.Cookie{Name: keyCookie, Value: key, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
			http.Redirect(w, r, "/", http.StatusSeeOther)
		} else if cookie, err := r.Cookie(keyCookie); err == nil && isKey(cookie.Value) {
			r.Header.Set("Authorization", "Bearer "+key)
			next.ServeHTTP(w, r)
		} else {
			render(w, http.StatusForbidden, "locked", page{})
		}
	})
}

// page is what the templates see.
type page struct {
	Stage   int // of three
	Errors  []string
	Draft   draft
	Agents  []agentOption
	Handoff handoff
	progress
	Config   string
	CanLogin bool
}

type agentOption struct {
	Name      string
	Installed bool
}

func (w *wizard) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", w.home)
	mux.HandleFunc("POST /register", w.choose)
	mux.HandleFunc("GET /registered", w.registered)
	mux.HandleFunc("POST /retry", w.retry)
	return mux
}

func (w *wizard) page(d draft, err error) page {
	p := page{Stage: 1, Draft: d, Config: w.Home.ConfigFile(), CanLogin: w.hasTerminal() && d.Machine.Agent != customAgent}
	if err != nil {
		p.Errors = strings.Split(err.Error(), "\n")
	}
	for _, name := range agentcli.Names() {
		p.Agents = append(p.Agents, agentOption{name, doctor.Installed(config.Config{}, name)})
	}
	w.show(func(now *progress) { p.progress = *now })
	if p.Done {
		p.Stage = 3
	} else if d.AppID != 0 {
		p.Stage = 2
	}
	return p
}

// present shows the page for a draft, with what is wrong with it.
func (w *wizard) present(rw http.ResponseWriter, d draft, err error) {
	p, status := w.page(d, err), http.StatusOK
	if err != nil {
		status = http.StatusUnprocessableEntity
	}
	render(rw, status, [...]string{1: "choose", 2: "progress", 3: "done"}[p.Stage], p)
	if p.Done {
		signal(w.seenDone)
	}
}

func render(w http.ResponseWriter, status int, name string, p page) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'")
	w.WriteHeader(status)
	_ = pages.ExecuteTemplate(w, name, p) // only the connection can fail
}

func (w *wizard) home(rw http.ResponseWriter, _ *http.Request) { w.present(rw, w.current(), nil) }

func goHome(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusSeeOther) }

func (w *wizard) choose(rw http.ResponseWriter, r *http.Request) {
	var chosen draft
	err := w.update(func(d *draft) (err error) {
		if d.AppID != 0 {
			err = errors.New("the App exists already")
		} else {
			err = errors.Join(r.ParseForm(), d.chooseApp(r.PostForm), d.Machine.choose(r.PostForm), d.chooseEvents(r.Context(), r.PostForm, w.Smee))
		}
		chosen = *d
		return err
	})
	p := w.page(chosen, nil)
	if err == nil {
		p.Handoff, err = chosen.handoff("http://" + r.Host)
	}
	if err != nil {
		w.present(rw, chosen, err)
		return
	}
	render(rw, http.StatusOK, "handoff", p)
}

func (w *wizard) registered(rw http.ResponseWriter, r *http.Request) {
	err := w.update(func(d *draft) error {
		if !hmac.Equal([]byte(r.FormValue("state")), []byte(d.State)) {
			return errors.New("that answer from GitHub does not belong to this set-up")
		}
		if d.AppID != 0 { // a reload
			return nil
		}
		return d.register(r.Context(), w.Home, r.FormValue("code"))
	})
	if err != nil {
		w.present(rw, w.current(), err)
		return
	}
	w.order(false)
	goHome(rw, r)
}

func (w *wizard) retry(rw http.ResponseWriter, r *http.Request) {
	var chosen draft
	err := w.update(func(d *draft) (err error) {
		switch changed := part(r.PostFormValue("part")); {
		case d.AppID == 0 || w.progress.Busy:
			err = errors.New("no step has failed")
		case changed == machinePart:
			err = d.Machine.choose(r.PostForm)
		case changed == eventsPart:
			err = d.chooseEvents(r.Context(), r.PostForm, w.Smee)
		}
		chosen = *d
		return err
	})
	if err != nil {
		w.present(rw, chosen, err)
		return
	}
	w.order(r.PostForm.Has("login") && w.hasTerminal())
	goHome(rw, r)
}
