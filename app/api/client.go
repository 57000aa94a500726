package api

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"drover/engine"
	"drover/internal/config"
	"drover/internal/control"
)

// Client calls the admin API. Its errors have the kinds of package control, or are ErrDown.
type Client struct {
	URL   string // http://host:port
	Token string
	// home, if set, must be served for the token to be sent.
	home config.Home
}

// ErrDown means that drover serve could not be reached.
var ErrDown = errors.New("drover serve cannot be reached")

// NewClient returns a client for the Drover of a home.
func NewClient(home config.Home) (*Client, error) {
	cfg, err := config.Load(home)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, control.Errorf(ErrDown, "there is no %s: run drover serve to set Drover up, or name its home with --home", home.ConfigFile())
	} else if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(cfg.Admin)
	if err != nil {
		return nil, err
	}
	if everyInterface(host) {
		host = "localhost"
	}
	token, err := ReadToken(home)
	if errors.Is(err, fs.ErrNotExist) {
		err = notRunning(home)
	}
	return &Client{URL: "http://" + net.JoinHostPort(host, port), Token: token, home: home}, err
}

func notRunning(home config.Home) error {
	return control.Errorf(ErrDown, "drover serve is not running on %s", home)
}

// direct never hands the token to a proxy.
var direct = &http.Client{Transport: &http.Transport{}}

func (c *Client) send(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	// While Drover is down, an agent could be listening on its port.
	if c.home != "" {
		if serving, err := control.Serving(c.home); err != nil || !serving {
			return nil, cmp.Or(err, notRunning(c.home))
		}
	}
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.URL+"/api"+path, &payload)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.Token)
	resp, err := direct.Do(req)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", ErrDown, err))
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	var failure errorBody
	if json.NewDecoder(resp.Body).Decode(&failure) != nil || failure.Error == "" {
		return nil, fmt.Errorf("%s answered %s", c.URL, resp.Status)
	}
	return nil, control.Errorf(kinds[resp.StatusCode], "%s", failure.Error)
}

func call[T any](ctx context.Context, c *Client, method, path string, body any) (v T, err error) {
	answer, err := c.send(ctx, method, path, body)
	if err != nil {
		return v, err
	}
	defer answer.Close()
	err = json.NewDecoder(answer).Decode(&v)
	return v, err
}

func taskPath(ref control.Ref) string {
	return fmt.Sprintf("/tasks/%s/%d", cmp.Or(ref.Repo, anyRepo), ref.Issue)
}

// List returns a page of tasks.
func (c *Client) List(ctx context.Context, q control.Query) (control.Page, error) {
	query := url.Values{"repo": {q.Repo}, "group": {string(q.Group)}, "limit": {strconv.Itoa(q.Limit)}, "offset": {strconv.Itoa(q.Offset)}}
	return call[control.Page](ctx, c, http.MethodGet, "/tasks?"+query.Encode(), nil)
}

// Get returns a task.
func (c *Client) Get(ctx context.Context, ref control.Ref) (control.Detail, error) {
	return call[control.Detail](ctx, c, http.MethodGet, taskPath(ref), nil)
}

// Log returns a task's story.
func (c *Client) Log(ctx context.Context, ref control.Ref, transcripts bool) ([]control.Line, error) {
	return call[[]control.Line](ctx, c, http.MethodGet, taskPath(ref)+"/log?transcripts="+strconv.FormatBool(transcripts), nil)
}

// Do gives a task a command.
func (c *Client) Do(ctx context.Context, ref control.Ref, verb engine.Verb, text string) (control.Detail, error) {
	return call[control.Detail](ctx, c, http.MethodPost, taskPath(ref)+"/"+url.PathEscape(string(verb)), textBody{text})
}

// Enqueue starts a task.
func (c *Client) Enqueue(ctx context.Context, r control.Request) (control.Detail, error) {
	return call[control.Detail](ctx, c, http.MethodPost, "/tasks", r)
}

// Attach returns the command that joins the pane of a task's agent.
func (c *Client) Attach(ctx context.Context, ref control.Ref) ([]string, error) {
	a, err := call[attachment](ctx, c, http.MethodPost, taskPath(ref)+"/attach", nil)
	return a.Command, err
}

// Report returns the figures of the last days.
func (c *Client) Report(ctx context.Context, repo string, days int) (control.Report, error) {
	query := url.Values{"repo": {repo}, "days": {strconv.Itoa(days)}}
	return call[control.Report](ctx, c, http.MethodGet, "/report?"+query.Encode(), nil)
}

// Memory lists notes.
func (c *Client) Memory(ctx context.Context, repo string) ([]control.Note, error) {
	return call[[]control.Note](ctx, c, http.MethodGet, "/memory?repo="+url.QueryEscape(repo), nil)
}

// Forget removes a note.
func (c *Client) Forget(ctx context.Context, id int64) error {
	_, err := call[struct{}](ctx, c, http.MethodDelete, fmt.Sprint("/memory/", id), nil)
	return err
}

// Backup writes a consistent copy of the store, and returns its size.
func (c *Client) Backup(ctx context.Context, w io.Writer) (int64, error) {
	snapshot, err := c.send(ctx, http.MethodPost, "/backup", nil)
	if err != nil {
		return 0, err
	}
	defer snapshot.Close()
	return io.Copy(w, snapshot)
}

// LoginLink returns a URL that signs one browser in, if it is opened within five minutes.
func (c *Client) LoginLink(ctx context.Context) (string, error) {
	link, err := call[loginLink](ctx, c, http.MethodPost, "/login", nil)
	return c.URL + link.Path, err
}

// Changes yields nil at once and whenever tasks have changed. It ends with an error.
func (c *Client) Changes(ctx context.Context) iter.Seq[error] {
	return func(yield func(error) bool) {
		stream, err := c.send(ctx, http.MethodGet, "/events", nil)
		if err != nil {
			yield(err)
			return
		}
		defer stream.Close()
		for lines := bufio.NewScanner(stream); lines.Scan(); {
			if lines.Text() == changeEvent && !yield(nil) {
				return
			}
		}
		yield(cmp.Or(ctx.Err(), control.Errorf(ErrDown, "drover serve has stopped")))
	}
}
