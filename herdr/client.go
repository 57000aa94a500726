// Package herdr places agents in the panes of herdr, a terminal workspace
// manager, which it drives over herdr's unix socket.
package herdr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"
)

const (
	// callTimeout bounds a call, since herdr sets no deadline of its own.
	callTimeout = 15 * time.Second
	maxReply    = 16 << 20
)

// ErrNotRunning means that no server is behind the socket, or that it is
// shutting down.
var ErrNotRunning = errors.New("herdr is not running")

// Error is herdr's refusal of a request.
type Error struct {
	Code    string `json:"code"` // such as "pane_not_found"
	Message string `json:"message"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (%s)", e.Message, e.Code) }

// Is makes a server that is shutting down match ErrNotRunning.
func (e *Error) Is(target error) bool {
	return target == ErrNotRunning && e.Code == "server_unavailable"
}

// Client calls one herdr server. herdr takes one request a connection, so a
// Client holds nothing open and is unaffected by a restart of the server.
type Client struct {
	Socket string
	// Program is the herdr binary that is run when a server is needed and none
	// answers. If it is empty, none is ever started.
	Program string
}

// Call sends one request. It decodes the reply into result, unless that is nil.
func (c Client) Call(ctx context.Context, method string, params map[string]any, result any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := c.exchange(ctx, method, params, result)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return fmt.Errorf("herdr %s: %w", method, err)
}

func (c Client) exchange(ctx context.Context, method string, params map[string]any, result any) error {
	if params == nil {
		params = map[string]any{} // herdr refuses null
	}
	// Encoded before dialling: herdr naps for 100 ms on a connection whose
	// request has not arrived yet.
	request, err := json.Marshal(map[string]any{"id": "drover", "method": method, "params": params})
	if err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.Socket)
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("%w at %s", ErrNotRunning, c.Socket)
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	defer stop()
	if _, err := conn.Write(append(request, '\n')); err != nil {
		return err
	}
	return readReply(conn, result)
}

func readReply(r io.Reader, result any) error {
	var reply struct {
		Result *json.RawMessage `json:"result"`
		Error  *Error           `json:"error"`
	}
	if err := json.NewDecoder(io.LimitReader(r, maxReply)).Decode(&reply); err != nil {
		return fmt.Errorf("read the reply: %w", err)
	}
	switch {
	case reply.Error != nil:
		return reply.Error
	case reply.Result == nil:
		return errors.New("the reply has neither a result nor an error")
	case result == nil:
		return nil
	}
	return json.Unmarshal(*reply.Result, result)
}

// isGone reports whether herdr refused because the target has been closed.
func isGone(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && (refusal.Code == "pane_not_found" || refusal.Code == "workspace_not_found")
}
