package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"drover/engine"
	"drover/internal/agentcli"
	"drover/internal/files"
	"drover/internal/run"
)

const (
	// startLimit is how long a backend has to get a launcher going.
	startLimit = 30 * time.Second
	// maxRequests stops an agent that calls finish without end.
	maxRequests = 100
	// exitGrace lets finish get its answer, and a built-in agent add that to its session.
	exitGrace = 100 * time.Millisecond
)

// watch is the attention that one Execute pays to a run.
type watch struct {
	job
	listener run.Listener
	kind     string
	reports  *agentcli.Watcher
	appeared <-chan struct{}

	began    time.Time
	answered time.Time    // when a request was last answered
	silence  silence      // since any sign of life
	idleness silence      // since it came to its prompt
	spent    engine.Usage // as last reported
}

// watch returns nil once the run has an ending.
func (j job) watch(ctx context.Context, l run.Listener) error {
	p, _, err := j.prepared()
	if err != nil {
		return err
	}
	appeared, stop, err := files.Watch(j.dir(), j.mailbox().Requests())
	if err != nil {
		return err
	}
	defer stop()
	w := &watch{job: j, listener: l, kind: p.Kind, reports: p.watcher(), appeared: appeared, began: time.Now()}
	ticker := time.NewTicker(j.opts.Tick)
	defer ticker.Stop()
	for {
		if err := w.look(ctx); err != nil || j.ending() {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-appeared:
		case <-ticker.C:
			if err := w.checkOnAgent(ctx); err != nil {
				return err
			}
		}
	}
}

// look answers the run's requests, and notices its end.
func (w *watch) look(ctx context.Context) error {
	// In this order, a launcher that has just started or ended is not taken for
	// lost, and a request made just before an exit is still heard.
	_, started, startErr := w.folder().Started()
	alive, aliveErr := w.folder().Alive()
	exit, exited, exitErr := w.folder().Exited()
	if err := errors.Join(startErr, aliveErr, exitErr); err != nil {
		return err
	}
	if err := w.serve(ctx); err != nil || w.ending() {
		return err
	}
	switch {
	case exited:
		return w.end(w.endingOf(exit, w.status()))
	case started && !alive:
		return w.end(ending{Status: engine.RunLost, Reason: "its launcher vanished"})
	case !started && time.Since(w.began) > startLimit:
		return w.end(ending{Status: engine.RunFailed, Reason: fmt.Sprintf("`%s agent exec` did not start within %s", w.opts.Bin, startLimit)})
	}
	return nil
}

// status is what the agent has reported. The agent can spoil its reports, which
// then say no more than they did.
func (w *watch) status() agentcli.Status {
	status, _ := w.reports.Status()
	return status
}

// serve answers the requests that wait, in order.
func (w *watch) serve(ctx context.Context) error {
	for !w.ending() {
		n, arrived := w.mailbox().Pending()
		if !arrived {
			return nil
		}
		if n > maxRequests {
			return w.end(ending{Status: engine.RunFailed, Reason: fmt.Sprintf("the agent called finish %d times, and none was accepted", maxRequests)})
		}
		reply, err := w.judge(ctx, n)
		if err != nil {
			return err
		}
		if reply.Answer == run.Accepted {
			return w.accept(n, reply)
		}
		if err := w.mailbox().Reply(n, reply); err != nil {
			return err
		}
		w.answered = time.Now()
		if reply.Answer == run.Steer { // which hands over all that was untold
			if err := os.RemoveAll(w.file(untoldDir)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *watch) judge(ctx context.Context, n int) (run.Reply, error) {
	req, file, err := w.mailbox().Read(n)
	if err != nil {
		return run.Reply{Answer: run.Repair, Text: err.Error()}, nil //nolint:nilerr // the agent's fault is the agent's to repair
	}
	var bundle io.Reader
	if file != nil {
		defer file.Close()
		if len(w.c.Verdicts) == 0 {
			bundle = file
		}
	}
	return w.listener.Finish(ctx, req, bundle)
}

// accept ends the run, and gives the agent a moment to hear of it.
func (w *watch) accept(n int, reply run.Reply) error {
	if err := w.end(ending{Status: engine.RunFinished}); err != nil {
		return err
	}
	if err := w.mailbox().Reply(n, reply); err != nil {
		return err
	}
	for grace := time.After(exitGrace); ; {
		if _, exited, err := w.folder().Exited(); exited || err != nil || w.kind == "" && w.mailbox().Seen(n) {
			return err
		}
		select {
		case <-w.appeared:
		case <-grace:
			return nil
		}
	}
}
