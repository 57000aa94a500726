package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"drover/app/api"
	"drover/internal/control"
	"drover/internal/control/controltest"
	"drover/internal/evidence"
	"drover/store"
)

// servedHome is a home whose admin port is being served.
type servedHome struct {
	controltest.Drover
	t      *testing.T
	unlock func() error
}

func serveHome(t *testing.T) servedHome {
	h := servedHome{Drover: controltest.New(t), t: t}
	token, err := api.EnsureToken(h.Home)
	h.check(err)
	h.unlock, err = control.LockHome(h.Home)
	h.check(err)
	server := httptest.NewServer(api.Guard(token, "127.0.0.1:0", api.Handler(h.Control)))
	t.Cleanup(func() { server.Close(); _ = h.unlock() })
	h.write("drover.yaml", fmt.Sprintf("admin: %s\ngithub: {app_id: 1}\nrepos: [acme/*]\n", server.Listener.Addr()))
	return h
}

func (h servedHome) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h servedHome) write(name, content string) string {
	h.check(os.WriteFile(h.Home.Path(name), []byte(content), 0o600))
	return h.Home.Path(name)
}

func (h servedHome) execute(ctx context.Context, out io.Writer, line string) int {
	root := newRoot()
	root.SetOut(out)
	root.SetErr(out)
	return execute(ctx, root, append(strings.Fields(line), "--home", string(h.Home)))
}

// expect runs a command line, and checks its exit status and that it prints each of want.
func (h servedHome) expect(line string, status int, want ...string) string {
	h.t.Helper()
	var out bytes.Buffer
	if got := h.execute(h.t.Context(), &out, line); got != status {
		h.t.Errorf("drover %s: exit status %d, want %d", line, got, status)
	}
	h.t.Logf("$ drover %s\n%s", line, &out)
	for _, s := range want {
		if !strings.Contains(out.String(), s) {
			h.t.Errorf("drover %s did not print %q", line, s)
		}
	}
	if strings.Contains(out.String(), "\x1b") {
		h.t.Errorf("drover %s printed an escape sequence", line)
	}
	return out.String()
}

func TestRunFollowsATaskToItsEnd(t *testing.T) {
	h := serveHome(t)
	h.expect("run acme/api --prompt "+h.write("a.md", "\ufeff# revised prices\r\n\r\nRound them.\r\n"), 0, "acme/api#1", "│ revised prices\n", "Opened pull request #101", "Merged")
	h.expect("run --prompt "+h.write("b.md", "dry run"), 0, "Ready to merge")
	h.expect("run --prompt "+h.write("c.md", "rejected"), 1, "This is a question")
	h.expect("run acme/api#3", 1, "Labelled by the operator")
	h.expect("run acme/api#1", 1, "done already")
	h.expect("run --detach --prompt "+h.write("d.md", "busy"), 0, "acme/api#4")
	h.expect("run --prompt "+h.write("e.md", " \n"), 1, "is empty")
	h.expect("run --prompt "+h.write("f.md", "\xff\xfeh\x00"), 1, "not UTF-8")
	h.expect("run acme/api", 2, "owner/repo#N")
}

func TestStatusLogAndOrders(t *testing.T) {
	h := serveHome(t)
	h.expect("status", 0, "No tasks yet")
	h.Start(controltest.Repo, "merges \x1b[2Jat once")
	h.Start(controltest.Repo, controltest.Busy)

	h.expect("status acme/api", 0, "running: 1", "merges at once", "The triager is at work on worker-1")
	h.expect("status --limit 1", 0, "1 more")
	h.expect("log 1 --transcripts", 0, "│ transcript of")
	h.expect("report", 0, "100% (1/1)", "implementer", "claude")
	h.expect("steer 2 use a table", 0)
	h.expect("attach 2", 0, "pane of")
	h.expect("pause 2", 0, "acme/api#2: Paused")
	h.expect("status acme/api#2", 0, "use a table", "acknowledged not yet", "/drover resume")
	h.expect("resume 2", 0)
	h.expect("answer 2 yes", 1, "asked nothing")
	h.expect("cancel 2", 0, "Cancelled")
	h.expect("retry 2", 0)
	h.expect("cancel 9", 1, "no task")
	for _, wrong := range []string{"cancel", "cancel 2 now", "steer 2", "log acme", "status --group asleep", "memory remove one"} {
		h.expect(wrong, 2, "--help")
	}
	for _, reading := range []string{"status", "status 1", "log 1", "report", "memory", "verify 1"} {
		if !json.Valid([]byte(h.expect(reading+" --json", 0))) {
			t.Errorf("drover %s --json is not JSON", reading)
		}
	}
	h.expect("dashboard", 0, "/login?code=")
	h.expect("mcp-config", 0, `/mcp"`, `"Bearer `)
}

func TestStatusWatchShowsChanges(t *testing.T) {
	h := serveHome(t)
	ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
	defer interrupt()
	screen, out := io.Pipe()
	var watching sync.WaitGroup
	watching.Go(func() {
		defer out.Close()
		if status := h.execute(ctx, out, "status --watch"); status != 0 {
			t.Errorf("exit status %d", status)
		}
	})
	seen := false
	for lines := bufio.NewScanner(screen); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "No tasks yet") {
			h.Start(controltest.Repo, controltest.Busy)
		} else if strings.HasPrefix(lines.Text(), "acme/api#1") {
			seen = true
			interrupt()
		}
	}
	if watching.Wait(); !seen {
		t.Error("the new task was never shown")
	}
}

func TestMemoryListsAndRemoves(t *testing.T) {
	h := serveHome(t)
	h.check(h.Store.KeepLessons(t.Context(), h.Start(controltest.Repo, "merges").Task.Key, "Run make test."))
	h.expect("memory acme/api", 0, "acme/api#1", "Run make test.")
	h.expect("memory remove 1", 0)
	h.expect("memory remove 1", 1, "no note 1")
	h.expect("memory", 0, "No notes yet")
}

func TestBackupRebuildAndVerify(t *testing.T) {
	h := serveHome(t)
	task := h.Start(controltest.Repo, "merges")

	copied := filepath.Join(t.TempDir(), "copy.db")
	h.expect("backup "+copied, 0)
	h.expect("backup "+copied, 1, "exists")
	restored, err := store.Open(t.Context(), copied)
	h.check(err)
	defer restored.Close()
	if got, err := restored.Task(t.Context(), task.Task.Key); err != nil || got.Outcome != task.Outcome {
		t.Errorf("the backup holds %+v, %v", got, err)
	}

	h.expect("rebuild", 1, "already running")
	h.check(h.unlock())
	// Something still listens on the port, and must not be sent the token.
	h.expect("status", 1, "not running")
	h.expect("rebuild", 0, "journal: 1")
	h.expect("verify acme/api#1", 0, "the hash chain holds")
	h.check(os.Remove(filepath.Join(h.Home.Evidence(), task.Runs[1].ID, evidence.Transcript)))
	h.expect("verify acme/api#1", 1, "ALTERED", "transcript.txt was removed")
}

func TestWatchRedrawsWithinTheTerminal(t *testing.T) {
	keyboard, screen, err := pty.Open()
	if err != nil {
		t.Skip("no pseudo-terminal:", err)
	}
	defer keyboard.Close()
	defer screen.Close()
	if err := pty.Setsize(screen, &pty.Winsize{Rows: 3, Cols: 80}); err != nil {
		t.Fatal(err)
	}
	if frame := asFrame(screen, "one\ntwo\nthree\n"); !strings.HasPrefix(frame, "\x1b[H") || !strings.Contains(frame, "two") || strings.Contains(frame, "three") {
		t.Errorf("%q", frame)
	}
}
