package host

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"drover/engine"
	"drover/internal/agentcli"
	"drover/internal/backend"
	"drover/internal/files"
)

// Usage is reported after this many ticks if it grew, and after the longer wait for its time alone.
const (
	usageTicks = 15
	timeTicks  = 60
)

// silence measures how long a sign of life has stayed the same. It runs on this
// process's monotonic clock, so that neither downtime nor sleep counts.
type silence struct{ sign, since time.Time }

func (s *silence) of(sign time.Time) time.Duration {
	if s.since.IsZero() || !sign.Equal(s.sign) {
		*s = silence{sign, time.Now()}
	}
	return time.Since(s.since)
}

// checkOnAgent reads what sends no signal: the agent's reports and its screen.
func (w *watch) checkOnAgent(ctx context.Context) error {
	start, started, err := w.folder().Started()
	if err != nil || !started {
		return err
	}
	status := w.status()
	if err := w.reportUsage(ctx, w.usage(status, time.Since(start.At))); err != nil {
		return err
	}
	if files.Exists(w.file(pausedFile)) { // a person is in charge
		w.silence, w.idleness = silence{}, silence{}
		return w.keepPaused(ctx)
	}
	if refusal, refused := w.refusal(status); refused {
		return w.end(refusal)
	}
	input, _, err := files.Get[time.Time](w.file(inputFile))
	if err != nil {
		return err
	}
	// A terminal that cannot be asked says nothing: the lock tells whether the run lives.
	activity, _ := w.backend().Activity(ctx, w.placement())
	work := latest(input, w.answered, status.LastActivity)
	silent := w.silence.of(latest(work, w.lastOutput()))
	idle := w.idleFor(activity, status, work, silent) >= w.opts.Idle

	// A built-in agent that has reported nothing is at a dialog that the terminal does not know.
	if activity == backend.Blocked || idle && w.kind != "" && status.LastActivity.IsZero() {
		return w.reportDialog(ctx, input)
	}
	if err := w.reportUnblocked(ctx); err != nil {
		return err
	}
	switch limit := time.Duration(w.cfg.Watchdog); {
	case idle:
		return w.remind(ctx)
	case limit > 0 && silent >= limit:
		return w.end(ending{Status: engine.RunFailed, Reason: fmt.Sprintf("the run showed no activity for %s", limit)})
	}
	return w.tellUntold(ctx)
}

// keepPaused catches a run that was paused before its launcher started, or
// before its terminal knew what it was doing.
func (w *watch) keepPaused(ctx context.Context) error {
	_, release, err := w.turns.take(ctx, w.file(pausedFile))
	if err != nil {
		return err
	}
	defer release()
	p, paused, err := files.Get[pause](w.file(pausedFile))
	switch {
	case err != nil || !paused || p.Settled:
		return err
	case !w.backend().Interactive():
		return w.folder().Pause(true)
	}
	if p, _ = w.interruptTurn(ctx); !p.Settled {
		return ctx.Err() // the next tick tries again
	}
	return files.Put(w.file(pausedFile), p)
}

// idleFor is how long the agent has sat at its prompt. The agent's own word
// counts whatever the screen does. The terminal's is a guess, which any output refutes.
func (w *watch) idleFor(activity backend.Activity, status agentcli.Status, work time.Time, silent time.Duration) time.Duration {
	switch {
	case w.backend().Interactive() && status.TurnEnded:
		return w.idleness.of(work)
	case activity == backend.Idle:
		return min(w.idleness.of(work), silent)
	}
	w.idleness = silence{}
	return 0
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// remind tells an idle agent to finish, once. The second time, the run fails.
func (w *watch) remind(ctx context.Context) error {
	first, err := files.PutOnce(w.file(remindedFile), time.Now())
	if err != nil {
		return err
	}
	if !first {
		return w.end(ending{Status: engine.RunFailed, Reason: "the agent went idle without calling finish, and again after a reminder"})
	}
	line := fmt.Sprintf("You have not finished. When the task is done run `%s`, or add --ask QUESTION if you need a person.", w.finishCommandLine())
	return ignoreNoTerminal(w.typeLine(ctx, line))
}

// dialog is a screen that was reported as waiting for a person.
type dialog struct {
	Gist string
	At   time.Time
}

// reportDialog reports the screen, unless that was done since it last got input.
func (w *watch) reportDialog(ctx context.Context, input time.Time) error {
	screen, err := w.screen(ctx)
	if err != nil || screen == "" {
		return ctx.Err() // the next tick looks again
	}
	reported, _, err := files.Get[dialog](w.file(dialogFile))
	if err != nil || reported.Gist == gist(screen) && reported.At.After(input) {
		return err
	}
	current := dialog{gist(screen), time.Now()}
	if err := w.listener.Report(ctx, engine.RunReport{Run: w.c.ID, Dialog: screen}); err != nil {
		return err
	}
	return files.Put(w.file(dialogFile), current)
}

func (w *watch) reportUnblocked(ctx context.Context) error {
	if !files.Exists(w.file(dialogFile)) {
		return nil
	}
	if err := w.listener.Report(ctx, engine.RunReport{Run: w.c.ID, Unblocked: true}); err != nil {
		return err
	}
	return os.Remove(w.file(dialogFile))
}

func (w *watch) reportUsage(ctx context.Context, now engine.Usage) error {
	ticks := (now.Time - w.spent.Time) / w.opts.Tick
	grew := now.Tokens != w.spent.Tokens || now.Cost != w.spent.Cost
	if ticks < timeTicks && (!grew || ticks < usageTicks) {
		return nil
	}
	w.spent = now
	return w.listener.Report(ctx, engine.RunReport{Run: w.c.ID, Spent: now})
}
