package herdr_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"drover/herdr"
	"drover/herdr/herdrtest"
	"drover/internal/backend"
	"drover/internal/backend/backendtest"
)

const task = "acme/widgets#7"

var (
	must       = backendtest.Must
	eventually = backendtest.Eventually
)

// fixture is a backend on a server of its own: the real herdr if HERDR_BIN is set.
type fixture struct {
	*herdr.Backend
	t      *testing.T
	server *herdrtest.Server
	client herdr.Client
}

func setUp(t *testing.T) fixture {
	t.Parallel()
	server := herdrtest.Start(t)
	client := herdr.Client{Socket: server.Socket}
	return fixture{herdr.NewBackend(client), t, server, client}
}

func (f fixture) launch(run string) backendtest.Launcher {
	f.t.Helper()
	l := backendtest.NewLauncher(f.t, task, run)
	l.Start(f)
	return l
}

func (f fixture) snapshot() herdr.Snapshot {
	f.t.Helper()
	snapshot, err := f.client.Snapshot(f.t.Context())
	must(f.t, err)
	return snapshot
}

func (f fixture) panes(run string) []herdr.Pane {
	return slices.DeleteFunc(f.snapshot().Panes, func(p herdr.Pane) bool { return p.Label != task+" "+run })
}

func (f fixture) wantWorkspace(label, state string) {
	f.t.Helper()
	got := f.snapshot().Workspaces
	if len(got) != 1 || got[0].Label != label || got[0].Tokens["state"] != state {
		f.t.Errorf("workspaces = %+v, want one labelled %q with the state %q", got, label, state)
	}
}

func (f fixture) awaitActivity(job backend.Job, want backend.Activity) {
	f.t.Helper()
	eventually(f.t, "the agent is "+string(want), func() bool {
		activity, err := f.Activity(f.t.Context(), job)
		must(f.t, err)
		return activity == want
	})
}

// wantShellReplaced checks that the pane of l, which now holds a shell, is left
// alone until Start puts the launcher back.
func (f fixture) wantShellReplaced(l backendtest.Launcher) {
	f.t.Helper()
	if panes := f.panes(l.Run); len(panes) != 1 {
		f.t.Fatalf("panes = %+v, want herdr to have kept the run's", panes)
	}
	backendtest.NoTerminal(f.t, f, l.Job)
	l.Start(f)
	if panes := f.panes(l.Run); len(panes) != 1 {
		f.t.Errorf("panes = %+v, want only the new one", panes)
	}
	must(f.t, f.Type(f.t.Context(), l.Job, "again"))
	l.AwaitTyped("again\n")
}

func TestSuite(t *testing.T) {
	t.Parallel()
	backendtest.Run(t, func(t *testing.T) backend.Backend {
		return herdr.NewBackend(herdr.Client{Socket: herdrtest.Start(t).Socket})
	})
}

func TestWorkspaceFollowsTheTask(t *testing.T) {
	f := setUp(t)
	must(t, f.Show(t.Context(), task, "triage"))
	if got := f.snapshot().Workspaces; len(got) != 0 {
		t.Errorf("workspaces = %+v before any run", got)
	}
	l := f.launch("r1")
	f.wantWorkspace(task+" · triage", "triage")

	l.Kill()
	eventually(t, "the pane closes", func() bool { return len(f.panes("r1")) == 0 })
	must(t, f.Show(t.Context(), task, "in\x1breview"))
	f.wantWorkspace(task+" · in review", "in review")
	must(t, f.Show(t.Context(), task, ""))
	f.wantWorkspace(task, "")

	l = f.launch("r2")
	must(t, f.Release(t.Context(), task))
	l.AwaitEnd()
	if got := f.snapshot(); len(got.Workspaces)+len(got.Panes) != 0 {
		t.Errorf("left after Release: %+v", got)
	}
}

func TestConcurrentStartsShareAWorkspace(t *testing.T) {
	f := setUp(t)
	var group errgroup.Group
	for i := range 3 {
		job := backendtest.NewLauncher(t, task, fmt.Sprint("r", i)).Job
		for range 3 {
			group.Go(func() error { return f.Start(t.Context(), job) })
			group.Go(func() error { return f.Show(t.Context(), task, "implement") })
		}
	}
	must(t, group.Wait())
	f.wantWorkspace(task+" · implement", "implement")
	if panes := f.snapshot().Panes; len(panes) != 4 {
		t.Errorf("panes = %+v, want three runs and the workspace's shell", panes)
	}
}

func TestRunIsFoundAfterDroverRestarts(t *testing.T) {
	f := setUp(t)
	l := f.launch("r1")
	must(t, f.Show(t.Context(), task, "triage"))

	f.Backend = herdr.NewBackend(f.client)
	l.Command[0] = "/upgraded/elsewhere"
	must(t, f.Start(t.Context(), l.Job))
	must(t, f.Type(t.Context(), l.Job, "hello"))
	l.AwaitTyped("hello\n")
	if pids := l.PIDs(); len(pids) != 1 {
		t.Errorf("processes = %v, want the first one adopted", pids)
	}
	f.launch("r2")
	f.wantWorkspace(task+" · triage", "triage")
}

func TestHerdrRestart(t *testing.T) {
	f := setUp(t)
	must(t, f.Show(t.Context(), task, "triage"))
	l := f.launch("r1")
	f.server.Restart()
	l.AwaitEnd()
	f.wantWorkspace(task+" · triage", "")
	f.wantShellReplaced(l)
	f.wantWorkspace(task+" · triage", "triage")
}

func TestHerdrHandoff(t *testing.T) {
	f := setUp(t)
	kept, ended := f.launch("r1"), f.launch("r2")
	f.server.Handoff()
	must(t, f.Type(t.Context(), kept.Job, "still here"))
	kept.AwaitTyped("still here\n")

	ended.Kill()
	eventually(t, "a shell takes the pane", func() bool {
		var result struct {
			Info struct {
				PID int `json:"shell_pid"`
			} `json:"process_info"`
		}
		must(t, f.client.Call(t.Context(), "pane.process_info", map[string]any{"pane_id": f.panes("r2")[0].ID}, &result))
		return result.Info.PID != 0 && result.Info.PID != ended.PIDs()[0]
	})
	f.wantShellReplaced(ended)
}

func TestHerdrStopped(t *testing.T) {
	f := setUp(t)
	l := f.launch("r1")
	f.server.Stop()
	l.AwaitEnd()
	backendtest.NoTerminal(t, f, l.Job)
	must(t, f.Show(t.Context(), task, "review"))
	must(t, f.Remove(t.Context(), l.Job))
	if err := f.Start(t.Context(), l.Job); !errors.Is(err, herdr.ErrNotRunning) {
		t.Errorf("Start = %v, want ErrNotRunning", err)
	}
	f.server.Restart()
	f.wantShellReplaced(l)
	f.wantWorkspace(task+" · review", "review")
}

func TestRemoveClosesOnlyItsPane(t *testing.T) {
	f := setUp(t)
	removed, kept := f.launch("r1"), f.launch("r10")
	must(t, f.Remove(t.Context(), removed.Job))
	removed.AwaitEnd()
	if len(f.panes("r1")) != 0 || !kept.Alive() {
		t.Errorf("panes = %+v, want only r1 closed", f.snapshot().Panes)
	}
}

func TestActivity(t *testing.T) {
	f := setUp(t)
	custom := f.launch("custom")
	custom.Display(f, herdrtest.WorkingScreen)
	l := backendtest.NewLauncher(t, task, "r1")
	l.Kind = "claude"
	l.Start(f)
	for _, step := range []struct {
		screen string
		want   backend.Activity
	}{
		{herdrtest.WorkingScreen, backend.Working},
		{herdrtest.BlockedScreen, backend.Blocked},
		{herdrtest.IdleScreen, backend.Idle},
	} {
		l.Display(f, step.screen)
		f.awaitActivity(l.Job, step.want)
	}
	if activity, err := f.Activity(t.Context(), custom.Job); activity != backend.Unknown || err != nil {
		t.Errorf("a custom agent is %q, %v; want unknown", activity, err)
	}
}

func TestPaneSize(t *testing.T) {
	f := setUp(t)
	job := backend.Job{Task: task, Run: "r1", Dir: "/", Command: []string{"/bin/sh", "-c", "while stty size; do sleep 0.1; done"}}
	must(t, f.Start(t.Context(), job))
	eventually(t, "the pane has 39 rows of 94 columns", func() bool {
		screen, _ := f.Screen(t.Context(), job)
		return strings.Contains(screen, "39 94")
	})
}

func TestAttachAloneTakesFocus(t *testing.T) {
	f := setUp(t)
	l := f.launch("r1")
	if f.panes("r1")[0].Focused {
		t.Error("Start took the focus")
	}
	command, err := f.Attach(t.Context(), l.Job)
	must(t, err)
	if got, want := strings.Join(command, " "), "env HERDR_SOCKET_PATH="+f.server.Socket+" herdr"; got != want {
		t.Errorf("command = %q, want %q", got, want)
	}
	if !f.panes("r1")[0].Focused {
		t.Error("Attach did not focus the pane")
	}
}

func TestRefusals(t *testing.T) {
	f := setUp(t)
	for method, code := range map[string]string{
		"pane.close": "pane_not_found", "pane.process_info": "pane_not_found",
		"workspace.close": "workspace_not_found", "no.such_method": "invalid_request",
		"pane.read": "invalid_request", "pane.send_keys": "invalid_request", "workspace.report_metadata": "invalid_request",
	} {
		err := f.client.Call(t.Context(), method, map[string]any{"pane_id": "wZ:p1", "workspace_id": "wZ"}, nil)
		if refusal, ok := errors.AsType[*herdr.Error](err); !ok || refusal.Code != code {
			t.Errorf("%s = %v, want %s", method, err, code)
		}
	}
}
