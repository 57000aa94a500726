package catchup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	gogithub "github.com/google/go-github/v62/github"
	"github.com/tmaxmax/go-sse"

	"drover/handlers"
)

const (
	// smeeSilence is three of the channel's pings, after which the connection is taken for dead.
	smeeSilence  = 90 * time.Second
	maxReconnect = time.Minute
	maxGUID      = 64
)

// Frame is what a smee channel passes on. Anyone who has its URL can post one.
type Frame struct {
	Event     string          `json:"x-github-event"`
	GUID      string          `json:"x-github-delivery"`
	Signature string          `json:"x-hub-signature-256"`
	Body      json.RawMessage `json:"body"`
}

// ListenSmee calls ready once it is connected to a channel, and then receive for
// each frame, until the connection or ctx ends. Its error leaves out the
// channel's URL, which is a secret.
func ListenSmee(ctx context.Context, channel string, ready func(), receive func(Frame)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(smeeSilence, func() { cancel(errors.New("the channel went silent")) })
	defer silence.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, channel, nil)
	if err != nil {
		return withoutURL(err)
	}
	req.Header.Set("Accept", "text/event-stream")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the channel answered %s", resp.Status)
	}
	for event, err := range sse.Read(resp.Body, &sse.ReadConfig{MaxEventSize: handlers.MaxBody}) {
		if err != nil {
			return err
		}
		silence.Reset(smeeSilence)
		var frame Frame
		if event.Type == "ready" {
			ready()
		} else if json.Unmarshal([]byte(event.Data), &frame) == nil && frame.GUID != "" && len(frame.GUID) <= maxGUID {
			receive(frame)
		}
	}
	return errors.New("the channel closed the connection")
}

func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

func (r *Receiver) followSmee(ctx context.Context) {
	retry := firstRetry
	for {
		err := ListenSmee(ctx, r.Events.SmeeURL, func() {
			retry = firstRetry
			r.ring() // the channel keeps nothing for a listener that was away
		}, func(f Frame) { r.receive(ctx, f) })
		if ctx.Err() != nil {
			return
		}
		r.Log.Warn("lost the smee channel, and will connect again", "err", err)
		sleep(ctx, retry, nil)
		retry = min(2*retry, maxReconnect)
	}
}

// receive takes only signed hints from the channel. The signature does not cover
// the GUID, so a reader of the channel could repeat a label or a command as new,
// and smee breaks some signatures by rewriting the JSON. For the rest, a frame only
// says that it is time to read the log.
func (r *Receiver) receive(ctx context.Context, f Frame) {
	var body struct{ Action string }
	if json.Unmarshal(f.Body, &body) != nil {
		return
	}
	need := handlers.Needs(f.Event, body.Action)
	if need == handlers.NeedHint && r.signed(f) && r.Handler.Handle(ctx, f.Event, f.GUID, f.Body) == nil {
		r.setHandled(hintKey(f.GUID), time.Now())
	} else if need != handlers.NeedNothing {
		r.await(f.GUID)
	}
}

func (r *Receiver) signed(f Frame) bool {
	return r.Secret != "" && gogithub.ValidateSignature(f.Signature, f.Body, []byte(r.Secret)) == nil
}

// hintKey keeps a frame that only claims a GUID from hiding a command that has it.
func hintKey(guid string) string { return "hint " + guid }
