package mailbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"drover/internal/files"
	"drover/internal/run"
)

// Parcel is a changed working tree. The zero value is an unchanged one.
type Parcel struct {
	Tree   string
	Bundle string // a file in the requests folder, which Send takes over
}

// Send posts a request and waits for its reply. If an earlier call posted the
// same and was interrupted before it saw the reply, Send waits for that one.
func (b Box) Send(ctx context.Context, req run.Request, parcel Parcel) (run.Reply, error) {
	appeared, stop, err := files.Watch(b.Replies())
	if err != nil {
		return run.Reply{}, err
	}
	defer stop()
	n, err := b.post(envelope{req, parcel.Tree}, parcel.Bundle)
	if err != nil {
		return run.Reply{}, err
	}
	for {
		reply, found, err := files.Get[run.Reply](b.replyFile(n))
		if err != nil {
			return run.Reply{}, err
		}
		if found {
			return reply, os.WriteFile(b.seenFile(n), nil, 0o600)
		}
		select {
		case <-appeared:
		case <-ctx.Done():
			return run.Reply{}, fmt.Errorf("the request stands, and the same call again waits for its answer: %w", ctx.Err())
		}
	}
}

// Seen reports whether the sender of a request says that it has the reply.
func (b Box) Seen(n int) bool { return files.Exists(b.seenFile(n)) }

func (b Box) post(e envelope, bundle string) (n int, err error) {
	data, err := json.Marshal(e)
	if err != nil {
		return 0, err
	}
	if len(data) >= MaxRequest {
		return 0, fmt.Errorf("the request has %d bytes, and the limit is %d: shorten its text", len(data), MaxRequest)
	}
	lock := flock.New(filepath.Join(b.Requests(), "lock"))
	if err := lock.Lock(); err != nil {
		return 0, err
	}
	defer lock.Close()

	n, _ = b.Pending()
	for files.Exists(b.requestFile(n)) {
		n++
	}
	if last, err := os.ReadFile(b.requestFile(n - 1)); err == nil && bytes.Equal(bytes.TrimSpace(last), data) && !b.Seen(n-1) {
		return n - 1, nil
	}
	if bundle != "" {
		if err := os.Rename(bundle, b.bundleFile(n)); err != nil {
			return 0, err
		}
	}
	return n, files.Put(b.requestFile(n), e)
}
