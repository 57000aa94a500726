package herdr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"drover/internal/backend"
)

// enterDelay parts a line from its Enter, which an agent's input box would
// otherwise take for a newline inside pasted text. herdr's own prompt waits as long.
const enterDelay = 300 * time.Millisecond

// Activity is herdr's reading of the screen. It is Unknown for an agent that
// herdr has no rules for, in a run's first seconds, and once the launcher is gone.
func (b *Backend) Activity(ctx context.Context, job backend.Job) (backend.Activity, error) {
	pane, err := b.terminal(ctx, job)
	if errors.Is(err, backend.ErrNoTerminal) {
		return backend.Unknown, nil
	}
	switch pane.AgentStatus {
	case "working":
		return backend.Working, nil
	case "blocked":
		return backend.Blocked, nil
	case "idle", "done": // done is idle that nobody has looked at yet
		return backend.Idle, nil
	}
	return backend.Unknown, err
}

// Screen returns the text that is visible in the run's pane.
func (b *Backend) Screen(ctx context.Context, job backend.Job) (string, error) {
	var result struct {
		Read struct {
			Text string `json:"text"`
		} `json:"read"`
	}
	err := b.callTerminal(ctx, job, "pane.read", map[string]any{"source": "visible"}, &result)
	return result.Read.Text, err
}

// Type enters one line. Control characters, newlines among them, become spaces.
func (b *Backend) Type(ctx context.Context, job backend.Job, line string) error {
	if err := b.callTerminal(ctx, job, "pane.send_input", map[string]any{"text": printable(line)}, nil); err != nil {
		return err
	}
	if err := pause(ctx, enterDelay); err != nil {
		return err
	}
	// Press checks the pane again, so a shell that has just taken the
	// launcher's place is never told to run the line.
	return b.Press(ctx, job, "enter")
}

// Press presses keys by herdr's names for them. If one is unknown, none is pressed.
func (b *Backend) Press(ctx context.Context, job backend.Job, keys ...string) error {
	for _, key := range keys {
		if strings.ContainsFunc(key, unicode.IsControl) {
			return fmt.Errorf("%q is not the name of a key", key)
		}
	}
	// The copy is never nil, which herdr would refuse.
	return b.callTerminal(ctx, job, "pane.send_keys", map[string]any{"keys": append([]string{}, keys...)}, nil)
}

// Attach focuses the run's pane and returns the command that opens herdr.
func (b *Backend) Attach(ctx context.Context, job backend.Job) ([]string, error) {
	if err := b.callTerminal(ctx, job, "pane.focus", map[string]any{}, nil); err != nil {
		return nil, err
	}
	return []string{"env", "HERDR_SOCKET_PATH=" + b.client.Socket, cmp.Or(b.client.Program, "herdr")}, nil
}

// callTerminal calls a pane method on the pane that the job's launcher owns.
func (b *Backend) callTerminal(ctx context.Context, job backend.Job, method string, params map[string]any, result any) error {
	pane, err := b.terminal(ctx, job)
	if err != nil {
		return err
	}
	params["pane_id"] = pane.ID
	if err = b.client.Call(ctx, method, params, result); isGone(err) {
		return backend.ErrNoTerminal
	}
	return err
}

func (b *Backend) terminal(ctx context.Context, job backend.Job) (Pane, error) {
	snapshot, err := b.snapshot(ctx)
	if err != nil {
		return Pane{}, err
	}
	return b.launcherPane(ctx, job, snapshot.panesOf(job))
}

// launcherPane picks the pane whose keyboard the job's launcher has. A label is
// not enough: herdr keeps it when it puts a shell in the launcher's place.
func (b *Backend) launcherPane(ctx context.Context, job backend.Job, panes []Pane) (Pane, error) {
	for _, pane := range panes {
		argv, err := b.client.foregroundArgv(ctx, pane.ID)
		if err != nil && !isGone(err) {
			return Pane{}, err
		}
		// The arguments name the run. The program's path is left out, since an
		// upgrade of Drover may move it while the run goes on.
		if len(argv) > 1 && len(job.Command) > 1 && slices.Equal(argv[1:], job.Command[1:]) {
			return pane, nil
		}
	}
	return Pane{}, backend.ErrNoTerminal
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
