package mailbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"drover/internal/files"
	"drover/internal/run"
)

// Pending returns the number of the first request that has no reply, and
// whether that request has arrived. Numbers start at 1.
func (b Box) Pending() (n int, arrived bool) {
	n = 1
	for files.Exists(b.replyFile(n)) {
		n++
	}
	return n, files.Exists(b.requestFile(n))
}

// Read returns a request and its bundle, which is nil if it has none. An error
// is the sender's fault, and its text is meant for the sender.
func (b Box) Read(n int) (run.Request, io.ReadCloser, error) {
	e, err := b.envelope(n)
	if err != nil {
		return run.Request{}, nil, fmt.Errorf("the request cannot be read: %w", err)
	}
	if e.Tree == "" {
		return e.Request, nil, nil
	}
	bundle, err := openBounded(b.bundleFile(n), MaxBundle)
	if err != nil {
		return run.Request{}, nil, fmt.Errorf("the bundle of the working tree cannot be read: %w", err)
	}
	return e.Request, bundle, nil
}

// Reply answers a request.
func (b Box) Reply(n int, reply run.Reply) error { return files.Put(b.replyFile(n), reply) }

func (b Box) envelope(n int) (e envelope, err error) {
	file, err := openBounded(b.requestFile(n), MaxRequest)
	if err != nil {
		return e, err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		return e, err
	}
	if !bytes.HasPrefix(data, []byte("{")) { // null would pass as an empty request
		return e, errors.New("it is not a JSON object")
	}
	err = json.Unmarshal(data, &e)
	return e, err
}

// openBounded reads no more than the file held when it was opened, however it grows.
func openBounded(path string, limit int64) (io.ReadCloser, error) {
	file, info, err := files.OpenPlain(path, limit)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(file, info.Size()), file}, nil
}
