package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"drover/engine"
	"drover/internal/agentcli"
	"drover/internal/backend"
	"drover/internal/files"
	"drover/internal/run"
	"drover/internal/text"
)

// Tell passes steering to an agent that is at work or at its prompt in a
// terminal. If it is starting, paused or at a dialog, its watch tells it later.
func (h *Host) Tell(ctx context.Context, c run.Contract, s engine.Steering) (bool, error) {
	j, err := h.job(c)
	if err != nil {
		return false, err
	}
	told, err := j.tell(ctx, s)
	if told || err != nil || j.ending() || !j.backend().Interactive() {
		return told, err
	}
	untold := j.file(untoldDir)
	return false, errors.Join(os.MkdirAll(untold, 0o700), files.Put(filepath.Join(untold, fmt.Sprintf("%06d.json", s.ID)), s))
}

// tell puts the text in a file: only Drover's own words are typed.
func (j job) tell(ctx context.Context, s engine.Steering) (bool, error) {
	ctx, release, err := j.turns.take(ctx, j.file(untoldDir))
	if err != nil {
		return false, err
	}
	defer release()
	told := j.file(fmt.Sprintf("told-%d.json", s.ID))
	if files.Exists(told) {
		return true, nil
	}
	if j.ending() || files.Exists(j.file(pausedFile)) || files.Exists(j.file(dialogFile)) {
		return false, nil
	}
	activity, err := j.backend().Activity(ctx, j.placement())
	if activity != backend.Working && (activity != backend.Idle || !j.hasBegun()) {
		return false, err
	}
	file := filepath.Join(j.filesDir(), fmt.Sprintf("steering-%d.md", s.ID))
	if err := os.WriteFile(file, fmt.Appendf(nil, "%s says:\n\n%s\n", text.Line(s.By), text.Visible(s.Text)), 0o600); err != nil {
		return false, err
	}
	err = j.typeLine(ctx, fmt.Sprintf("A maintainer has guidance for you. Read %s, follow it, and add --ack %d to finish.", file, s.ID))
	if err != nil {
		return false, ignoreNoTerminal(err)
	}
	return true, files.Put(told, time.Now())
}

// hasBegun reports whether the agent is past the dialogs of its start, which a
// terminal may take for a prompt. Only a built-in agent can show that it is not.
func (j job) hasBegun() bool {
	status, reports := j.reported()
	return !reports || !status.LastActivity.IsZero()
}

// reported returns what the agent has said of itself, and false if it is of a kind that says nothing.
func (j job) reported() (agentcli.Status, bool) {
	p, _, err := j.prepared()
	if err != nil || p.Kind == "" {
		return agentcli.Status{}, err != nil
	}
	status, _ := p.watcher().Status()
	return status, true
}

// tellUntold passes on, in order, the steering that the agent could not take when it came.
func (w *watch) tellUntold(ctx context.Context) error {
	names, _ := fs.Glob(os.DirFS(w.dir()), untoldDir+"/*.json") // the pattern is well formed
	for _, name := range names {
		s, _, err := files.Get[engine.Steering](w.file(name))
		if err != nil {
			return err
		}
		if told, _ := w.tell(ctx, s); !told {
			return ctx.Err() // the next tick tries again
		}
		if err := w.listener.Report(ctx, engine.RunReport{Run: w.c.ID, Delivered: []int{s.ID}}); err != nil {
			return err
		}
		if err := os.Remove(w.file(name)); err != nil {
			return err
		}
	}
	return nil
}
