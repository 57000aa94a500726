package workerapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/config"
	"drover/internal/run"
)

// Client calls a controller, once for each call. An error that is ErrStale or
// final will not go away.
type Client struct {
	URL, Token string
	HTTP       *http.Client
}

// NewClient returns the client of a worker's home.
func NewClient(cfg config.Config) (*Client, error) {
	token, err := cfg.Home.ReadSecret("the workers' token", cfg.Worker.TokenFile)
	if err != nil {
		return nil, fmt.Errorf("%w (copy worker.token from the controller's home)", err)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy, transport.MaxIdleConnsPerHost = nil, 2*cfg.MaxAgents
	if transport.TLSClientConfig, err = cfg.WorkerTLS(); err != nil {
		return nil, err
	}
	return &Client{URL: strings.TrimSuffix(cfg.Worker.Controller, "/"), Token: token, HTTP: &http.Client{Transport: transport}}, nil
}

const pingTime = 5 * time.Second

// Ping proves that the controller is there and takes the token.
func (c *Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingTime)
	defer cancel()
	return c.post(ctx, "/v1/ping", 0, "application/json", nil, ignore)
}

// Bind asks for a run.
func (c *Client) Bind(ctx context.Context, id string, b Bind) (binding Binding, err error) {
	err = Run{Client: c, ID: id}.call(ctx, "bind", b, into(&binding))
	return binding, err
}

// Run makes the calls of one binding.
type Run struct {
	Client     *Client
	ID         string
	Generation int
}

// Fetch hands a bundle of the run's commits to receive.
func (r Run) Fetch(ctx context.Context, tips []string, receive func(io.Reader) error) error {
	return r.call(ctx, "fetch", Fetch{tips}, receive)
}

// Poll returns the open orders once they are other than have, or after a while.
func (r Run) Poll(ctx context.Context, have []string) (orders []Order, err error) {
	err = r.call(ctx, "poll", Poll{have}, into(&orders))
	return orders, err
}

// Result answers an order.
func (r Run) Result(ctx context.Context, result Result) error {
	return r.call(ctx, "result", result, ignore)
}

// Report sends news of the run.
func (r Run) Report(ctx context.Context, report engine.RunReport) error {
	return r.call(ctx, "report", report, ignore)
}

// Finish has a request judged. The bundle may be nil.
func (r Run) Finish(ctx context.Context, f Finish, bundle io.Reader) (reply run.Reply, err error) {
	err = r.upload(ctx, "finish", f, bundle, into(&reply))
	return reply, err
}

// End hands over what is left of the run. The bundle may be nil.
func (r Run) End(ctx context.Context, e End, bundle io.Reader) error {
	return r.upload(ctx, "end", e, bundle, ignore)
}

func ignore(io.Reader) error { return nil }

func into(v any) func(io.Reader) error {
	return func(body io.Reader) error { return json.NewDecoder(body).Decode(v) }
}

func (r Run) path(call string) string { return "/v1/runs/" + url.PathEscape(r.ID) + "/" + call }

func (r Run) call(ctx context.Context, name string, message any, read func(io.Reader) error) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return r.Client.post(ctx, r.path(name), r.Generation, "application/json", bytes.NewReader(data), read)
}

func (r Run) upload(ctx context.Context, name string, message any, bundle io.Reader, read func(io.Reader) error) error {
	body, pipe := io.Pipe()
	defer body.Close()
	parts := multipart.NewWriter(pipe)
	go func() { pipe.CloseWithError(writeParts(parts, message, bundle)) }()
	return r.Client.post(ctx, r.path(name), r.Generation, parts.FormDataContentType(), body, read)
}

func writeParts(parts *multipart.Writer, message any, bundle io.Reader) error {
	part, err := parts.CreateFormField(MessagePart)
	if err == nil {
		err = json.NewEncoder(part).Encode(message)
	}
	if err == nil && bundle != nil {
		if part, err = parts.CreateFormField(BundlePart); err == nil {
			_, err = io.Copy(part, bundle)
		}
	}
	if err != nil {
		return err
	}
	return parts.Close()
}

// ErrToken means that the controller does not take the worker's token.
var ErrToken = errors.New("the controller refuses the token: copy worker.token from its home")

func (c *Client) post(ctx context.Context, path string, generation int, contentType string, body io.Reader, read func(io.Reader) error) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+path, body)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+c.Token)
	req.Header.Set("Content-Type", contentType)
	req.Header.Set(GenerationHeader, strconv.Itoa(generation))
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		return read(resp.Body)
	case http.StatusConflict:
		return ErrStale
	case http.StatusUnauthorized:
		return ErrToken
	}
	why, _ := io.ReadAll(io.LimitReader(resp.Body, 1000))
	err = fmt.Errorf("the controller answered %s: %s", resp.Status, bytes.TrimSpace(why))
	if resp.StatusCode == http.StatusBadRequest || resp.StatusCode == http.StatusRequestEntityTooLarge {
		return runner.Final(err)
	}
	return err
}

// Misconfigured reports whether the controller and the worker do not know each other.
func Misconfigured(err error) bool {
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return distrusted || errors.Is(err, ErrToken)
}
