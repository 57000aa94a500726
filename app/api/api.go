// Package api is the admin port's JSON API, its Go client, and the guard that
// protects the whole port.
package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"drover/engine"
	"drover/internal/control"
)

// Handler serves /api/. It must be mounted behind Guard.
func Handler(c *control.Control) http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, answer func(*http.Request) (any, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if v, err := answer(r); err != nil {
				fail(w, err)
			} else {
				respond(w, http.StatusOK, v)
			}
		})
	}
	// A task is at /api/tasks/owner/repo/N, and "-/-" stands for its repository if only one matches.
	task := func(method, suffix string, answer func(*http.Request, control.Ref) (any, error)) {
		route(method+" /api/tasks/{owner}/{repo}/{issue}"+suffix, func(r *http.Request) (any, error) {
			ref, err := refOf(r)
			if err != nil {
				return nil, err
			}
			return answer(r, ref)
		})
	}

	route("GET /api/tasks", func(r *http.Request) (any, error) {
		limit, limitErr := number("limit", r.FormValue("limit"))
		offset, offsetErr := number("offset", r.FormValue("offset"))
		if err := cmp.Or(limitErr, offsetErr); err != nil {
			return nil, err
		}
		return c.List(r.Context(), control.Query{Repo: r.FormValue("repo"), Group: control.Group(r.FormValue("group")), Limit: limit, Offset: offset})
	})
	route("POST /api/tasks", func(r *http.Request) (any, error) {
		request, err := decode[control.Request](r)
		if err != nil {
			return nil, err
		}
		return c.Enqueue(r.Context(), request)
	})
	task("GET", "", func(r *http.Request, ref control.Ref) (any, error) { return c.Get(r.Context(), ref) })
	task("GET", "/log", func(r *http.Request, ref control.Ref) (any, error) {
		return c.Log(r.Context(), ref, r.FormValue("transcripts") == "true")
	})
	task("GET", "/diff", func(r *http.Request, ref control.Ref) (any, error) { return c.Diff(r.Context(), ref) })
	task("GET", "/evidence", func(r *http.Request, ref control.Ref) (any, error) {
		return c.Evidence(r.Context(), ref, r.FormValue("run"), r.FormValue("file"))
	})
	task("GET", "/screen", func(r *http.Request, ref control.Ref) (any, error) {
		screen, err := c.Screen(r.Context(), ref)
		return textBody{screen}, err
	})
	task("POST", "/attach", func(r *http.Request, ref control.Ref) (any, error) {
		argv, err := c.Attach(r.Context(), ref)
		return attachment{argv}, err
	})
	task("POST", "/{verb}", func(r *http.Request, ref control.Ref) (any, error) {
		body, err := decode[textBody](r)
		if err != nil {
			return nil, err
		}
		return c.Do(r.Context(), ref, engine.Verb(r.PathValue("verb")), body.Text)
	})
	route("GET /api/report", func(r *http.Request) (any, error) {
		days, err := number("days", r.FormValue("days"))
		if err != nil {
			return nil, err
		}
		return c.Report(r.Context(), r.FormValue("repo"), days)
	})
	route("GET /api/memory", func(r *http.Request) (any, error) { return c.Memory(r.Context(), r.FormValue("repo")) })
	route("DELETE /api/memory/{id}", func(r *http.Request) (any, error) {
		id, err := number("the note", r.PathValue("id"))
		if err != nil {
			return nil, err
		}
		return struct{}{}, c.Forget(r.Context(), int64(id))
	})
	mux.HandleFunc("POST /api/backup", func(w http.ResponseWriter, r *http.Request) { backup(c, w, r) })
	mux.HandleFunc("GET /api/events", func(w http.ResponseWriter, r *http.Request) { events(c, w, r) })
	return mux
}

type (
	textBody struct {
		Text string `json:"text"`
	}
	attachment struct {
		Command []string `json:"command"`
	}
	errorBody struct {
		Error string `json:"error"`
	}
)

const anyRepo = "-/-"

func refOf(r *http.Request) (ref control.Ref, err error) {
	if repo := r.PathValue("owner") + "/" + r.PathValue("repo"); repo != anyRepo {
		ref.Repo = repo
	}
	ref.Issue, err = number("the issue", r.PathValue("issue"))
	return ref, err
}

// number reads a parameter, which is zero if it is absent.
func number(name, value string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(value, "0"))
	if err != nil {
		return 0, control.Errorf(control.ErrInvalid, "%s must be a number, not %q", name, value)
	}
	return n, nil
}

// decode reads a body, which may be empty.
func decode[T any](r *http.Request) (v T, err error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&v)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return v, err
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return v, control.Errorf(control.ErrInvalid, "the body is not the JSON that this call takes: %v", err)
	}
	return v, nil
}

// kinds maps statuses to errors and back.
var kinds = map[int]error{
	http.StatusBadRequest: control.ErrInvalid,
	http.StatusNotFound:   control.ErrNotFound,
	http.StatusConflict:   control.ErrRefused,
}

// Status returns the HTTP status for an error of package control.
func Status(err error) int {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge
	}
	for status, kind := range kinds {
		if errors.Is(err, kind) {
			return status
		}
	}
	return http.StatusInternalServerError
}

func fail(w http.ResponseWriter, err error) { refuse(w, Status(err), err.Error()) }

func refuse(w http.ResponseWriter, status int, why string) { respond(w, status, errorBody{why}) }

func respond(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // the client has gone
}

func backup(c *control.Control, w http.ResponseWriter, r *http.Request) {
	snapshot, err := c.Backup(r.Context())
	if err != nil {
		fail(w, err)
		return
	}
	defer snapshot.Close()
	w.Header().Set("Content-Type", "application/vnd.sqlite3")
	http.ServeContent(w, r, "", time.Time{}, snapshot)
}

// eventGap keeps a busy Drover from making its watchers read without pause.
const eventGap = 250 * time.Millisecond

const changeEvent = "data: changed"

// events sends a server-sent event at once, and again after tasks have changed.
func events(c *control.Control, w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	changes := c.Watch(ctx)
	w.Header().Set("Content-Type", "text/event-stream")
	for ctx.Err() == nil {
		fmt.Fprint(w, changeEvent, "\n\n")
		if http.NewResponseController(w).Flush() != nil {
			return
		}
		gap := time.After(eventGap)
		select {
		case <-changes:
			<-gap
		case <-ctx.Done():
		}
	}
}
