package herdr

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
)

var replies = []struct{ line, wantErr string }{
	{`{"id":"drover","result":{"type":"pong","version":"0.8.2","protocol":20,"later":true}}` + "\n", ""},
	{`{"id":"","error":{"code":"invalid_request","message":"no such method"}}`, "no such method (invalid_request)"},
	{`{"id":"drover","result":{"protocol":"twenty"}}`, "cannot unmarshal"},
	{`{"id":"drover","result":null}`, "neither"},
	{`{"id":"drover","result":{"type":"po`, "unexpected EOF"},
	{"", "EOF"},
}

func TestReadReply(t *testing.T) {
	for _, tc := range replies {
		var version Version
		err := readReply(strings.NewReader(tc.line), &version)
		if tc.wantErr == "" && (err != nil || version != Version{"0.8.2", 20}) {
			t.Errorf("%s gave %+v, %v", tc.line, version, err)
		}
		if tc.wantErr != "" && (err == nil || !strings.Contains(err.Error(), tc.wantErr)) {
			t.Errorf("%s gave %v, want %q", tc.line, err, tc.wantErr)
		}
	}
}

func TestShuttingDownIsNotRunning(t *testing.T) {
	err := readReply(strings.NewReader(`{"error":{"code":"server_unavailable"}}`), nil)
	if !errors.Is(err, ErrNotRunning) {
		t.Errorf("err = %v, want ErrNotRunning", err)
	}
}

// A reply that is accepted has a result, and is never accepted when cut short.
func FuzzReadReply(f *testing.F) {
	for _, tc := range replies {
		f.Add(tc.line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		var result json.RawMessage
		if readReply(strings.NewReader(line), &result) != nil {
			return
		}
		if !json.Valid(result) || string(result) == "null" {
			t.Errorf("accepted the result %q", result)
		}
		if cut := line[:strings.Index(line, "}")]; readReply(strings.NewReader(cut), nil) == nil {
			t.Errorf("accepted the fragment %q", cut)
		}
	})
}

func TestCallToASilentServerEndsWithItsContext(t *testing.T) {
	t.Chdir(t.TempDir()) // keeps the socket's path short
	listener, err := net.Listen("unix", "herdr.sock")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = conn.Read(make([]byte, 1))
			cancel()
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	if _, err := (Client{Socket: "herdr.sock"}).Ping(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Ping = %v, want context.Canceled", err)
	}
}
