package catchup

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/handlers"
	"drover/internal/config"
	"drover/internal/github"
	"drover/internal/registration"
	"drover/store"
)

const (
	markMemo = "catchup"
	// logSpan is how far back the log can be trusted to go: a little under its three days.
	logSpan = 70 * time.Hour
	// overlap is how far a pass reads behind the last, for a delivery that was logged late.
	overlap = 2 * time.Minute
	// maxListed is as much of the log as a pass reads. The rest counts as lost.
	maxListed = 20_000
	// maxHints is how many of a repository's hints are worth a call each.
	maxHints = 50
	// recentTask is how long an ended task may still watch its merge commit.
	recentTask = 24 * time.Hour
	fetchers   = 8
)

// mark is how far the log has been read.
type mark struct {
	Newest time.Time // the last delivery, by GitHub's clock
	Read   time.Time // by the host's, to the hour
}

// pass puts into the inbox what has been delivered since the last one and is not there.
func (r *Receiver) pass(ctx context.Context) error {
	var last mark
	if err := r.Store.Memo(ctx, markMemo, &last); err != nil {
		return err
	}
	began := time.Now()
	next := mark{Newest: last.Newest, Read: began.Truncate(time.Hour)}
	after := last.Newest
	if r.passed.Sub(r.grew) < overlap { // once it has settled, an idle pass is one call
		after = after.Add(-overlap)
	}
	listed, err := r.list(ctx, after)
	if err != nil {
		return err
	}
	replay := func() error { return r.replay(ctx, listed, last.Read.IsZero()) }
	if len(listed) == maxListed || !last.Read.IsZero() && next.Read.Sub(last.Read) > logSpan {
		err = r.bridgeGap(ctx, last.Read, listed, replay)
	} else {
		err = replay()
	}
	if err != nil {
		return err
	}
	for _, d := range listed {
		r.setHandled(d.GUID, d.At)
		if d.At.After(next.Newest) {
			next.Newest, r.grew = d.At, time.Now()
		}
	}
	r.passed = began
	r.forgetHandled(next.Newest.Add(-overlap))
	if next.Newest.Equal(last.Newest) && next.Read.Equal(last.Read) {
		return nil
	}
	return r.Store.SetMemo(ctx, markMemo, next)
}

// list returns the deliveries after a time, oldest first.
func (r *Receiver) list(ctx context.Context, after time.Time) (listed []registration.Delivery, err error) {
	for d, err := range registration.Deliveries(ctx, r.App) {
		if github.Missing(err) && len(listed) == 0 { // waiting for it would hold merges for good
			r.Log.Warn("the App has no delivery log, so missed events are lost; drover doctor says why", "err", err)
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if !d.At.After(after) || len(listed) == maxListed {
			break
		}
		listed = append(listed, d)
	}
	slices.Reverse(listed)
	return listed, nil
}

func (r *Receiver) replay(ctx context.Context, listed []registration.Delivery, firstEver bool) error {
	missed, err := r.missed(ctx, listed, firstEver)
	if err != nil {
		return err
	}
	if missed, err = r.thinHints(ctx, missed); err != nil {
		return err
	}
	for batch := range slices.Chunk(missed, fetchers) {
		payloads, err := r.fetch(ctx, batch)
		if err != nil {
			return err
		}
		for i, d := range batch {
			err := r.Handler.Handle(ctx, d.Event, d.GUID, payloads[i])
			if errors.Is(err, handlers.ErrMalformed) {
				r.Log.Warn("skipped a delivery in the App's log", "err", err)
			} else if err != nil {
				return err
			}
			r.setHandled(d.GUID, d.At)
		}
	}
	return nil
}

// missed picks one attempt of each delivery that matters and is not in the inbox.
func (r *Receiver) missed(ctx context.Context, listed []registration.Delivery, firstEver bool) (missed []registration.Delivery, err error) {
	answered := map[string]bool{}
	for _, d := range listed {
		// Smee answers OK even when nobody listens.
		answered[d.GUID] = answered[d.GUID] || d.OK() && r.Events.Via == config.ViaWebhook
	}
	for _, d := range listed {
		ok, first := answered[d.GUID]
		delete(answered, d.GUID)
		need := handlers.Needs(d.Event, d.Action)
		switch {
		case !first, need == handlers.NeedNothing, r.isHandled(d.GUID):
			continue
		case need == handlers.NeedHint && (ok || r.isHandled(hintKey(d.GUID))):
			continue
		case ok && firstEver: // it went to the store that this one replaces
			continue
		}
		// An OK may have come from a proxy, or gone into a store since restored
		// from a backup, so the store has the last word.
		if seen, err := r.Store.Seen(ctx, d.GUID); err != nil {
			return nil, err
		} else if !seen {
			missed = append(missed, d)
		}
	}
	return missed, nil
}

// thinHints drops the hints of repositories where no task listens, and replaces
// those of one that has very many by a hint to all its tasks.
func (r *Receiver) thinHints(ctx context.Context, missed []registration.Delivery) ([]registration.Delivery, error) {
	isHint := func(d registration.Delivery) bool { return handlers.Needs(d.Event, d.Action) == handlers.NeedHint }
	hints := map[int64]int{}
	for _, d := range missed {
		if isHint(d) {
			hints[d.Repo]++
		}
	}
	wanted := map[int64]bool{}
	for repo, n := range hints {
		var err error
		if n > maxHints {
			err = r.Store.Accept(ctx, handlers.HintAll(engine.Repo{ID: repo}))
		} else {
			wanted[repo], err = r.hasListeners(ctx, repo)
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(missed, func(d registration.Delivery) bool { return isHint(d) && !wanted[d.Repo] }), nil
}

func (r *Receiver) hasListeners(ctx context.Context, repo int64) (bool, error) {
	for _, f := range []store.Filter{
		{Groups: []engine.Group{engine.NeedsPerson, engine.Running, engine.Waiting}},
		{Groups: []engine.Group{engine.Done}, Since: time.Now().Add(-recentTask)},
	} {
		f.Repo, f.Limit = repo, 1
		if tasks, err := r.Store.Tasks(ctx, f); err != nil || len(tasks) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

// fetch leaves empty the payload of a delivery that has left the log meanwhile.
func (r *Receiver) fetch(ctx context.Context, batch []registration.Delivery) ([][]byte, error) {
	payloads := make([][]byte, len(batch))
	g, ctx := errgroup.WithContext(ctx)
	for i, d := range batch {
		g.Go(func() (err error) {
			if payloads[i], err = registration.Payload(ctx, r.App, d); github.Missing(err) {
				return nil
			}
			return err
		})
	}
	return payloads, g.Wait()
}
