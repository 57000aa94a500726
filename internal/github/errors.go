package github

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	gogithub "github.com/google/go-github/v62/github"
)

// Error is a call that failed. Its text holds no token and no signed link.
type Error struct {
	Call    string
	Status  int // zero if there was no answer: the call may or may not have had its effect
	Message string

	wait   time.Duration
	signIn bool // the answer was about the installation, not about the call
	cause  error
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return fmt.Sprintf("%s: %s", e.Call, e.Message)
	}
	return fmt.Sprintf("%s: GitHub answered %d: %s", e.Call, e.Status, e.Message)
}

func (e *Error) Unwrap() error { return e.cause }

// RetryAfter is how long a rate limit asks to wait, or zero.
func (e *Error) RetryAfter() time.Duration { return e.wait }

// Final reports whether the same call would fail again.
func (e *Error) Final() bool {
	if e.signIn { // a suspension or a wrong clock passes, but a removed installation never returns
		return e.Status == http.StatusNotFound
	}
	return e.wait == 0 && e.Status/100 == 4 &&
		e.Status != http.StatusUnauthorized && e.Status != http.StatusRequestTimeout
}

// Refusal returns GitHub's words if it considered the call and refused it,
// with one of the statuses if any are given. A rate limit is no refusal, nor is
// a failure to sign in.
func Refusal(err error, statuses ...int) (string, bool) {
	var e *Error
	if !errors.As(err, &e) || e.signIn || !e.Final() || len(statuses) > 0 && !slices.Contains(statuses, e.Status) {
		return "", false
	}
	return e.Message, true
}

// Refused is Refusal without the words.
func Refused(err error, statuses ...int) bool {
	_, refused := Refusal(err, statuses...)
	return refused
}

// Missing reports whether GitHub said that there is no such thing, or no longer.
func Missing(err error) bool { return Refused(err, http.StatusNotFound, http.StatusGone) }

// describe turns the many errors of go-github and net/http into one.
func describe(call string, err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if e, ok := errors.AsType[*gogithub.RateLimitError](err); ok {
		return &Error{Call: call, Status: e.Response.StatusCode, Message: e.Message, wait: until(e.Rate.Reset.Time, e.Response)}
	}
	if e, ok := errors.AsType[*gogithub.AbuseRateLimitError](err); ok {
		wait := cmp.Or(limitWait(e.Response, e.Message), e.GetRetryAfter(), unstatedWait)
		return &Error{Call: call, Status: e.Response.StatusCode, Message: e.Message, wait: wait}
	}
	if e, ok := errors.AsType[*gogithub.ErrorResponse](err); ok {
		status := e.Response.StatusCode
		words := []string{cmp.Or(e.Message, http.StatusText(status))}
		for _, detail := range e.Errors {
			words = append(words, cmp.Or(detail.Message, detail.Field+" "+detail.Code))
		}
		return &Error{Call: call, Status: status, Message: strings.Join(words, ": "), wait: limitWait(e.Response, e.Message)}
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	return &Error{Call: call, Message: err.Error(), cause: err}
}

// unstatedWait is what GitHub asks for when a limit names no time.
const unstatedWait = time.Minute

// limitWait returns how long a response asks to wait, or zero if it is no rate limit.
func limitWait(resp *http.Response, message string) time.Duration {
	if resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return 0
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		return time.Duration(max(seconds, 1)) * time.Second
	}
	if q, ok := readQuota(resp); ok && q.remaining == 0 {
		return time.Until(q.reset)
	}
	if resp.StatusCode == http.StatusTooManyRequests || strings.Contains(message, "rate limit") {
		return unstatedWait
	}
	return 0
}

// until measures by GitHub's clock where it can, which may differ from the host's.
func until(t time.Time, resp *http.Response) time.Duration {
	now, err := http.ParseTime(resp.Header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(t.Sub(now), time.Second)
}
