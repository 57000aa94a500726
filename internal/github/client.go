package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"regexp"
	"strings"
	"time"

	gogithub "github.com/google/go-github/v62/github"
)

// Client makes calls as the App or as an installation. Paths are relative to
// the API, with no leading slash. Callers decode into types of their own, since
// go-github's fail on values that GitHub has added since.
type Client struct {
	rest *gogithub.Client
	app  *App
}

// Do sends body as JSON and decodes the answer into out. Either may be nil, and
// an out that is an io.Writer gets the answer as it is.
func (c *Client) Do(ctx context.Context, method, path string, body, out any) error {
	_, err := c.do(ctx, method, path, body, out)
	return err
}

type acceptKey struct{}

// WithHTML makes issues and comments come with their rendered text too.
func WithHTML(ctx context.Context) context.Context {
	return context.WithValue(ctx, acceptKey{}, "application/vnd.github.full+json")
}

// do returns the address of the next page, if there is one.
func (c *Client) do(ctx context.Context, method, path string, body, out any) (string, error) {
	call, _, _ := strings.Cut(method+" "+strings.TrimPrefix(path, c.app.Host.API+"/"), "?")
	req, err := c.rest.NewRequest(method, path, body)
	if err != nil {
		return "", describe(call, err)
	}
	if accept, ok := ctx.Value(acceptKey{}).(string); ok {
		req.Header.Set("Accept", accept)
	}
	ctx, cancel := context.WithTimeout(ctx, c.app.timeout)
	defer cancel()
	resp, err := c.rest.Do(ctx, req, out)
	if accepted, ok := errors.AsType[*gogithub.AcceptedError](err); ok {
		if err = nil; out != nil {
			err = json.Unmarshal(accepted.Raw, out)
		}
	}
	if err != nil {
		return "", describe(call, err)
	}
	return nextPage(resp.Header.Get("Link")), nil
}

// Get reads one thing.
func Get[T any](ctx context.Context, c *Client, path string) (v T, err error) {
	err = c.Do(ctx, http.MethodGet, path, nil, &v)
	return v, err
}

const (
	pageSize = 100
	maxPages = 300
)

var nextLink = regexp.MustCompile(`<([^>]+)>;\s*rel="next"`)

func nextPage(link string) string {
	if m := nextLink.FindStringSubmatch(link); m != nil {
		return m[1]
	}
	return ""
}

// Pages reads a list page by page, for as long as the caller goes on. An error ends it.
func Pages[Page any](ctx context.Context, c *Client, path string) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		separator := "?"
		if strings.Contains(path, "?") {
			separator = "&"
		}
		next := fmt.Sprintf("%s%sper_page=%d", path, separator, pageSize)
		for n := 0; next != ""; n++ {
			var page Page
			var err error
			if n == maxPages {
				err = &Error{Call: "GET " + path, Message: fmt.Sprintf("the list has more than %d entries", maxPages*pageSize)}
			} else {
				next, err = c.do(ctx, http.MethodGet, next, nil, &page)
			}
			if !yield(page, err) || err != nil {
				return
			}
		}
	}
}

// List reads the whole of a list.
func List[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	return ListIn(ctx, c, path, func(page []T) []T { return page })
}

// ListIn is List for the lists whose pages are objects.
func ListIn[Page, T any](ctx context.Context, c *Client, path string, items func(Page) []T) ([]T, error) {
	var all []T
	for page, err := range Pages[Page](ctx, c, path) {
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
	}
	return all, nil
}

// GraphQL runs a query or a mutation and decodes its data into out, which may
// be nil. Its errors get the statuses that REST would have given.
func (c *Client) GraphQL(ctx context.Context, query string, variables map[string]any, out any) error {
	answer := struct {
		Data   any
		Errors []struct {
			Type, Message string
			Extensions    struct{ Code string }
		}
	}{Data: out}
	body := map[string]any{"query": query, "variables": variables}
	if err := c.Do(ctx, http.MethodPost, c.app.Host.GraphQL, body, &answer); err != nil || len(answer.Errors) == 0 {
		return err
	}
	e := &Error{Call: "GraphQL", Message: answer.Errors[0].Message}
	switch cmp.Or(answer.Errors[0].Type, answer.Errors[0].Extensions.Code) {
	case "NOT_FOUND":
		e.Status = http.StatusNotFound
	case "FORBIDDEN":
		e.Status = http.StatusForbidden
	case "UNPROCESSABLE", "undefinedField":
		e.Status = http.StatusUnprocessableEntity
	case "RATE_LIMITED":
		e.wait = time.Minute
	}
	return e
}

// Download fetches at most limit bytes from an address that GitHub gave out,
// with no token. It follows redirects only to the addresses that allow accepts.
func (a *App) Download(ctx context.Context, address string, limit int64, allow func(address string) bool) ([]byte, error) {
	const call = "downloading"
	client := http.Client{Timeout: a.timeout, Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		if !allow(req.URL.String()) {
			return nil, errors.New("it is not stored on GitHub")
		}
		return a.network.RoundTrip(req)
	})}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, describe(call, err)
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, describe(call, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, &Error{Call: call, Status: resp.StatusCode, Message: http.StatusText(resp.StatusCode)}
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if err == nil && int64(len(data)) > limit {
		err = fmt.Errorf("it is larger than %d bytes", limit)
	}
	if err != nil {
		return nil, describe(call, err)
	}
	return data, nil
}
