package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode"

	"drover/internal/backend"
	"drover/internal/files"
	"drover/internal/run"
	"drover/internal/text"
)

// keyNames matches an answer that is nothing but keys, such as "2" or "down enter".
var keyNames = regexp.MustCompile(`^((enter|esc|tab|space|up|down|left|right|[a-z0-9])( |$))+$`)

// Answer answers a dialog, if the screen still shows it. An answer made of key
// names is pressed, and any other is typed as a line.
func (h *Host) Answer(ctx context.Context, c run.Contract, dialog, answer string) error {
	j, err := h.job(c)
	if err != nil {
		return err
	}
	screen, err := j.screen(ctx)
	if err != nil || gist(dialog) == "" || !strings.Contains(gist(screen), gist(dialog)) {
		return ignoreNoTerminal(err)
	}
	// A dialog's text can stay on the screen after it was answered.
	activity, err := j.backend().Activity(ctx, j.placement())
	if err != nil || activity != backend.Blocked && !files.Exists(j.file(dialogFile)) {
		return err
	}
	answer = text.Line(answer)
	if keys := strings.ToLower(answer); keyNames.MatchString(keys) {
		return ignoreNoTerminal(j.noteInput(j.backend().Press(ctx, j.placement(), strings.Fields(keys)...)))
	}
	return ignoreNoTerminal(j.typeLine(ctx, answer))
}

// gist is a screen without what blinks and spins.
func gist(screen string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, screen)
}

// Pause hands a run to a person, or takes it back. In a terminal the agent's
// turn is interrupted, and it stays there to talk to. A headless one is frozen.
// A paused run is neither reminded nor stopped by the watchdog.
func (h *Host) Pause(ctx context.Context, c run.Contract, paused bool) error {
	j, err := h.job(c)
	if err != nil {
		return err
	}
	ctx, release, err := h.turns.take(ctx, j.file(pausedFile))
	if err != nil {
		return err
	}
	defer release()
	if j.ending() || files.Exists(j.file(pausedFile)) == paused {
		return nil
	}
	var p pause
	switch {
	case !j.backend().Interactive():
		err = j.folder().Pause(paused)
	case paused:
		p, err = j.interruptTurn(ctx)
	default:
		err = j.carryOn(ctx)
	}
	if err := ignoreNoTerminal(err); err != nil {
		return err
	}
	if !paused {
		return os.Remove(j.file(pausedFile))
	}
	return errors.Join(os.MkdirAll(j.dir(), 0o700), files.Put(j.file(pausedFile), p))
}

// pause records that a person has the run.
type pause struct {
	// Settled says that the agent in a terminal has stopped, so a later turn is the person's doing.
	Settled bool
}

func (j job) interruptTurn(ctx context.Context) (pause, error) {
	activity, err := j.backend().Activity(ctx, j.placement())
	if activity == backend.Working {
		err = j.backend().Press(ctx, j.placement(), "esc")
	}
	return pause{Settled: err == nil && activity != backend.Unknown}, err
}

func (j job) carryOn(ctx context.Context) error {
	activity, err := j.backend().Activity(ctx, j.placement())
	// A terminal takes seconds to know a new agent, so the agent's own word counts too.
	if status, _ := j.reported(); activity != backend.Idle && (activity == backend.Blocked || !status.TurnEnded) {
		return err
	}
	return j.typeLine(ctx, fmt.Sprintf("Carry on with the task, and end by running `%s`.", j.finishCommandLine()))
}

// Screen returns what the run's terminal shows now, or else the end of its output, redacted.
func (h *Host) Screen(ctx context.Context, c run.Contract) (string, error) {
	j, err := h.job(c)
	if err != nil {
		return "", err
	}
	screen, err := j.screen(ctx)
	if errors.Is(err, backend.ErrNoTerminal) {
		return j.readLog(j.folder().Output(), maxScreen)
	}
	return screen, err
}

// Attach brings the run's terminal to the front, and returns the command with
// which an operator joins it. A headless run has backend.ErrNoTerminal.
func (h *Host) Attach(ctx context.Context, c run.Contract) ([]string, error) {
	j, err := h.job(c)
	if err != nil {
		return nil, err
	}
	return j.backend().Attach(ctx, j.placement())
}

// Show displays a task's state beside its terminals, if it has any.
func (h *Host) Show(ctx context.Context, task, state string) error {
	return h.opts.Backend.Show(ctx, task, state)
}

func (j job) screen(ctx context.Context) (string, error) {
	screen, err := j.backend().Screen(ctx, j.placement())
	return text.Tail(strings.TrimSpace(j.redact(screen)), maxScreen), err
}

func (j job) typeLine(ctx context.Context, line string) error {
	return j.noteInput(j.backend().Type(ctx, j.placement(), line))
}

// noteInput records that the agent has something new to do, unless sending it failed.
func (j job) noteInput(sendErr error) error {
	if sendErr != nil {
		return sendErr
	}
	return files.Put(j.file(inputFile), time.Now())
}

// ignoreNoTerminal is for input to a run that may just have ended.
func ignoreNoTerminal(err error) error {
	if errors.Is(err, backend.ErrNoTerminal) {
		return nil
	}
	return err
}
