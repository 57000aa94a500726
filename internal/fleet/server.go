package fleet

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime/multipart"
	"net/http"
	"os"
	"strconv"
	"time"

	"drover/engine/runner"
	"drover/internal/config"
	"drover/internal/mirror"
	"drover/internal/run"
	"drover/internal/workerapi"
	"drover/store"
)

const (
	maxMessage = 32 << 20 // an end has the transcript
	minToken   = 16
)

// Token returns the workers' token, which it makes if there is none.
func Token(cfg config.Config) (string, error) {
	path := cfg.Home.Path(cfg.Fleet.TokenFile)
	token, err := cfg.Home.ReadSecret("the workers' token", path)
	if errors.Is(err, fs.ErrNotExist) {
		token = rand.Text()
		err = os.WriteFile(path, []byte(token+"\n"), 0o600)
	}
	if err == nil && len(token) < minToken {
		err = fmt.Errorf("%s holds fewer than %d characters: delete it, and drover serve makes a new one", path, minToken)
	}
	return token, err
}

// Handler serves the worker API to those who have the token.
func (f *Fleet) Handler(token string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/ping", func(http.ResponseWriter, *http.Request) {})
	for name, serve := range map[string]endpoint{
		"bind": message(binding.bind), "fetch": fetch, "poll": message(binding.poll), "result": message(binding.result),
		"report": message(binding.report), "finish": upload(binding.finish), "end": upload(binding.end),
	} {
		mux.HandleFunc("POST /v1/runs/{run}/"+name, func(w http.ResponseWriter, req *http.Request) {
			generation, err := strconv.Atoi(req.Header.Get(workerapi.GenerationHeader))
			if err != nil && name != "bind" {
				http.Error(w, "send the Generation that bind gave in the header "+workerapi.GenerationHeader, http.StatusBadRequest)
				return
			}
			r, err := f.lookUp(req.Context(), req.PathValue("run"))
			if err == nil {
				err = serve(binding{r, generation}, w, req)
			}
			if err != nil {
				http.Error(w, err.Error(), status(err))
			}
		})
	}
	limited := http.MaxBytesHandler(mux, maxMessage+mirror.MaxBundle)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if token == "" || subtle.ConstantTimeCompare([]byte(req.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the controller's worker.token as a bearer token", http.StatusUnauthorized)
			return
		}
		// A large bundle takes longer than the server allows a stranger.
		_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
		limited.ServeHTTP(w, req)
	})
}

func (f *Fleet) lookUp(ctx context.Context, id string) (*remote, error) {
	if r := f.find(id); r != nil {
		return r, nil
	}
	var c run.Contract
	frozen, err := f.opts.Store.Contract(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, workerapi.ErrStale
	} else if err == nil {
		err = json.Unmarshal(frozen, &c)
	}
	if err != nil {
		return nil, err
	}
	return nil, f.absent(ctx, c.Key, id)
}

// invalid is a call that no worker should make.
type invalid struct{ error }

func (e invalid) Unwrap() error { return e.error }

func status(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	_, wrong := errors.AsType[invalid](err)
	switch {
	case errors.Is(err, workerapi.ErrStale):
		return http.StatusConflict
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case wrong:
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

type endpoint func(binding, http.ResponseWriter, *http.Request) error

func decode[T any](body io.Reader) (v T, err error) {
	data, err := io.ReadAll(http.MaxBytesReader(nil, io.NopCloser(body), maxMessage))
	if err != nil {
		return v, err
	}
	if err := json.Unmarshal(data, &v); err != nil {
		return v, invalid{fmt.Errorf("the message is not the JSON that this call takes: %w", err)}
	}
	return v, nil
}

func respond(w http.ResponseWriter, v any, err error) error {
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(v) // the worker asks again
	}
	return err
}

// message serves a call that is JSON both ways.
func message[In, Out any](call func(binding, context.Context, In) (Out, error)) endpoint {
	return func(b binding, w http.ResponseWriter, req *http.Request) error {
		in, err := decode[In](req.Body)
		if err != nil {
			return err
		}
		out, err := call(b, req.Context(), in)
		return respond(w, out, err)
	}
}

// upload serves a call that has a message and perhaps a bundle.
func upload[In, Out any](call func(binding, context.Context, In, *os.File) (Out, error)) endpoint {
	return func(b binding, w http.ResponseWriter, req *http.Request) error {
		if err := b.check(); err != nil {
			return err
		}
		parts, err := req.MultipartReader()
		if err != nil {
			return invalid{err}
		}
		first, err := parts.NextPart()
		if err != nil {
			return malformed(err)
		}
		in, err := decode[In](partReader{first})
		if err != nil {
			return err
		}
		bundle, err := spool(b.dir(b.c.Key), parts)
		if bundle != nil {
			defer os.Remove(bundle.Name())
			defer bundle.Close()
		}
		if err != nil {
			return err
		}
		out, err := call(b, req.Context(), in, bundle)
		return respond(w, out, err)
	}
}

// malformed blames the caller for an upload that cannot be read, so that it is not repeated
// for ever. If it was the connection that broke, nobody hears the answer.
func malformed(err error) error {
	return invalid{fmt.Errorf("the body is not multipart/form-data with a message and perhaps a bundle: %w", err)}
}

// partReader tells a part's errors from those of the disk that it is copied to.
type partReader struct{ part io.Reader }

func (r partReader) Read(p []byte) (int, error) {
	n, err := r.part.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A reader ends with EOF itself.
		err = malformed(err)
	}
	return n, err
}

// spool puts the next part, if there is one, in a file, so that a broken
// connection is not taken for a bad bundle.
func spool(dir string, parts *multipart.Reader) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	part, err := parts.NextPart()
	if err == io.EOF { //nolint:errorlint // A body that is cut short gives a wrapped EOF.
		return nil, nil
	} else if err != nil {
		return nil, malformed(err)
	}
	file, err := os.CreateTemp(dir, "upload-")
	if err != nil {
		return nil, err
	}
	if _, err = io.Copy(file, partReader{part}); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	return file, err
}

func fetch(b binding, w http.ResponseWriter, req *http.Request) error {
	f, err := decode[workerapi.Fetch](req.Body)
	if err != nil {
		return err
	}
	// After the first byte an error only spoils the pack, which git then refuses.
	w.Header().Set("Content-Type", "application/x-git-bundle")
	if err = b.fetch(req.Context(), f, w); runner.IsFinal(err) {
		return invalid{err}
	}
	return err
}
