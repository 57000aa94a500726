package herdr

import (
	"context"
	"errors"
	"hash/crc32"
	"strings"
	"sync"

	"drover/internal/backend"
)

// stateSeparator parts a workspace's label into its task and the task's state.
const stateSeparator = " · "

// Backend gives each task a workspace and each run a pane in it. Both are found
// by label on every call, so a restart of either side loses nothing.
type Backend struct {
	client Client
	// locks order the changes to a task's workspace, because herdr would accept
	// a second one with the same label. Tasks share them by hash.
	locks [64]sync.Mutex
	// states holds each task's last state, for a workspace that is made later.
	states sync.Map
}

var _ backend.Backend = (*Backend)(nil)

// NewBackend returns a backend on the client's server.
func NewBackend(client Client) *Backend { return &Backend{client: client} }

// Interactive is true: every run has a terminal.
func (*Backend) Interactive() bool { return true }

// Start runs the launcher in a new tab, without taking the operator's focus. A
// pane in which the launcher already runs is adopted. Any other with the run's
// label is a shell that herdr put there, and is closed.
func (b *Backend) Start(ctx context.Context, job backend.Job) error {
	if err := job.Validate(); err != nil {
		return err
	}
	defer b.lock(job.Task)()
	snapshot, err := b.revivedSnapshot(ctx)
	if err != nil {
		return err
	}
	earlier := snapshot.panesOf(job)
	if _, err := b.launcherPane(ctx, job, earlier); !errors.Is(err, backend.ErrNoTerminal) {
		return err
	}
	workspaceID, err := b.ensureWorkspace(ctx, snapshot, job.Task)
	if err != nil {
		return err
	}
	pane := map[string]any{"type": "pane", "label": paneLabel(job), "cwd": job.Dir, "command": job.Command}
	if job.Kind != "" {
		pane["env"] = map[string]string{"HERDR_AGENT": job.Kind}
	}
	layout := map[string]any{"workspace_id": workspaceID, "tab_label": job.Run, "root": pane}
	if err := b.client.Call(ctx, "layout.apply", layout, nil); err != nil {
		return err
	}
	// Last, since closing a workspace's only pane closes the workspace.
	return b.closePanes(ctx, earlier)
}

// Remove closes the run's pane, which hangs up on whatever runs in it.
func (b *Backend) Remove(ctx context.Context, job backend.Job) error {
	defer b.lock(job.Task)()
	snapshot, err := b.snapshot(ctx)
	if err != nil {
		return err
	}
	return b.closePanes(ctx, snapshot.panesOf(job))
}

// Show puts the state in the workspace's label, which herdr's sidebar displays
// as it comes, and in the token $state, which an operator can give a row.
func (b *Backend) Show(ctx context.Context, task, state string) error {
	defer b.lock(task)()
	b.states.Store(task, printable(state))
	snapshot, err := b.snapshot(ctx)
	if err != nil {
		return err
	}
	for _, workspace := range snapshot.workspacesOf(task) {
		if err := b.display(ctx, workspace, task); err != nil && !isGone(err) {
			return err
		}
	}
	return nil
}

// Release closes the task's workspace with all its panes.
func (b *Backend) Release(ctx context.Context, task string) error {
	defer b.lock(task)()
	b.states.Delete(task)
	// A stopped herdr has the workspace on disk, and would bring it back.
	snapshot, err := b.revivedSnapshot(ctx)
	if err != nil {
		return err
	}
	for _, workspace := range snapshot.workspacesOf(task) {
		err := b.client.Call(ctx, "workspace.close", map[string]any{"workspace_id": workspace.ID}, nil)
		if err != nil && !isGone(err) {
			return err
		}
	}
	return nil
}

func (b *Backend) lock(task string) (unlock func()) {
	mu := &b.locks[crc32.ChecksumIEEE([]byte(task))%uint32(len(b.locks))]
	mu.Lock()
	return mu.Unlock
}

// snapshot is empty when herdr is not running: its panes ended with it.
func (b *Backend) snapshot(ctx context.Context) (Snapshot, error) {
	snapshot, err := b.client.Snapshot(ctx)
	if errors.Is(err, ErrNotRunning) {
		return Snapshot{}, nil
	}
	return snapshot, err
}

// revivedSnapshot starts herdr first if it has gone.
func (b *Backend) revivedSnapshot(ctx context.Context) (Snapshot, error) {
	snapshot, err := b.client.Snapshot(ctx)
	if !errors.Is(err, ErrNotRunning) {
		return snapshot, err
	}
	if err := b.client.ensure(ctx, handoffGrace); err != nil {
		return Snapshot{}, err
	}
	return b.client.Snapshot(ctx)
}

func (b *Backend) ensureWorkspace(ctx context.Context, snapshot Snapshot, task string) (id string, err error) {
	var result struct {
		Workspace Workspace `json:"workspace"`
	}
	if existing := snapshot.workspacesOf(task); len(existing) > 0 {
		result.Workspace = existing[0]
	} else {
		// A workspace comes with a shell, which keeps it open between runs. It
		// stays out of the checkout: herdr and shell prompts run git in its
		// directory, unsandboxed, and git would obey a config that an agent wrote.
		params := map[string]any{"label": b.workspaceLabel(task), "cwd": "/"}
		if err := b.client.Call(ctx, "workspace.create", params, &result); err != nil {
			return "", err
		}
	}
	return result.Workspace.ID, b.display(ctx, result.Workspace, task)
}

// display brings a workspace's label and token up to date.
func (b *Backend) display(ctx context.Context, workspace Workspace, task string) error {
	state, known := b.states.Load(task)
	if !known {
		return nil
	}
	if label := b.workspaceLabel(task); workspace.Label != label {
		params := map[string]any{"workspace_id": workspace.ID, "label": label}
		if err := b.client.Call(ctx, "workspace.rename", params, nil); err != nil {
			return err
		}
	}
	if workspace.Tokens["state"] == state {
		return nil
	}
	params := map[string]any{"workspace_id": workspace.ID, "source": "drover", "tokens": map[string]any{"state": state}}
	return b.client.Call(ctx, "workspace.report_metadata", params, nil)
}

func (b *Backend) closePanes(ctx context.Context, panes []Pane) error {
	for _, pane := range panes {
		if err := b.client.Call(ctx, "pane.close", map[string]any{"pane_id": pane.ID}, nil); err != nil && !isGone(err) {
			return err
		}
	}
	return nil
}

func (b *Backend) workspaceLabel(task string) string {
	if state, known := b.states.Load(task); known && state != "" {
		return task + stateSeparator + state.(string)
	}
	return task
}

func paneLabel(job backend.Job) string { return job.Task + " " + job.Run }

func (s Snapshot) workspacesOf(task string) (found []Workspace) {
	for _, workspace := range s.Workspaces {
		if name, _, _ := strings.Cut(workspace.Label, stateSeparator); name == task {
			found = append(found, workspace)
		}
	}
	return found
}

// panesOf looks in every workspace, as the operator may have moved the pane.
func (s Snapshot) panesOf(job backend.Job) (found []Pane) {
	for _, pane := range s.Panes {
		if pane.Label == paneLabel(job) {
			found = append(found, pane)
		}
	}
	return found
}
