package handlers

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/google/go-github/v62/github"
	"github.com/palantir/go-githubapp/githubapp"

	"drover/internal/text"
)

// MaxBody is the size of the largest webhook that GitHub sends.
const MaxBody = 25 << 20

// Webhook returns the HTTP endpoint that checks a delivery's signature and gives
// it to h. It answers 2xx only after h has returned, 4xx to what is not a signed
// delivery, and 5xx if h fails.
func Webhook(h githubapp.EventHandler, secret string, log *slog.Logger) (http.Handler, error) {
	if secret == "" {
		return nil, errors.New("the webhook secret is empty, so anyone could forge events: set one on the App, and put it in github.webhook_secret_file")
	}
	refuse := func(w http.ResponseWriter, r *http.Request, err error) {
		status, level := statusOf(err), slog.LevelWarn
		if status == http.StatusInternalServerError {
			level = slog.LevelError
		}
		log.Log(r.Context(), level, "webhook refused", "status", status,
			"delivery", text.Cut(github.DeliveryID(r), 64), "err", text.Cut(err.Error(), 300))
		http.Error(w, http.StatusText(status), status)
	}
	// The default scheduler runs the handler within the request, which is the point.
	dispatcher := githubapp.NewEventDispatcher([]githubapp.EventHandler{h}, secret, githubapp.WithErrorCallback(refuse))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.ContentLength > MaxBody:
			refuse(w, r, githubapp.ValidationError{Cause: &http.MaxBytesError{Limit: MaxBody}})
		case r.Header.Get(github.SHA256SignatureHeader) == "": // the dispatcher would settle for SHA-1
			refuse(w, r, githubapp.ValidationError{Cause: errors.New("no " + github.SHA256SignatureHeader)})
		default:
			r.Body = http.MaxBytesReader(w, r.Body, MaxBody)
			dispatcher.ServeHTTP(w, r)
		}
	}), nil
}

func statusOf(err error) int {
	invalid, isInvalid := errors.AsType[githubapp.ValidationError](err)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](invalid.Cause); tooLarge {
		return http.StatusRequestEntityTooLarge
	}
	if isInvalid || errors.Is(err, ErrMalformed) {
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}
