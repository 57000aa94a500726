package host_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"drover/engine"
	"drover/herdr"
	"drover/herdr/herdrtest"
	"drover/internal/agentcmd"
	"drover/internal/backend/backendtest"
	"drover/internal/config"
	"drover/internal/git"
	"drover/internal/host"
	"drover/internal/run"
	"drover/internal/sandbox"
)

func TestMain(m *testing.M) {
	agentcmd.RunIfCalled()
	os.Exit(m.Run())
}

var (
	must         = backendtest.Must
	sandboxError = sync.OnceValue(func() error { return sandbox.Check(context.Background()) })
)

// place is where a test's agents run.
type place struct{ pane, sandbox bool }

var (
	bare     = place{}
	confined = place{sandbox: true}
	pane     = place{pane: true}
)

// everywhere runs a test on both backends, with and without the sandbox.
func everywhere(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for name, p := range map[string]place{"local": bare, "local sandboxed": confined, "herdr": pane, "herdr sandboxed": {true, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, p))
		})
	}
}

// fixture is a home with one mirror, and a host on it.
type fixture struct {
	*host.Host
	t     testing.TB
	opts  host.Options
	cfg   *config.Config
	herdr *herdrtest.Server
	start string
	runs  atomic.Int32
}

const (
	repoID   = 7
	taskName = "acme/app#1"
)

var taskKey = engine.Key{RepoID: repoID, Issue: 1}

func newFixture(t testing.TB, p place) *fixture {
	t.Helper()
	if p.sandbox && sandboxError() != nil {
		t.Skip(sandboxError())
	}
	f := &fixture{t: t, cfg: &config.Config{Home: config.Home(t.TempDir()), Sandbox: p.sandbox, Agents: map[string]config.Agent{}}}
	f.opts = host.Options{
		Config: f.cfg, Tick: 20 * time.Millisecond, Idle: time.Hour,
		Environ: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GITHUB_TOKEN=not-for-agents", "HERDR_AGENT=claude", "GORACE=atexit_sleep_ms=0"},
	}
	if p.pane {
		f.herdr = herdrtest.Start(t)
		f.opts.Backend = herdr.NewBackend(herdr.Client{Socket: f.herdr.Socket})
	}
	must(t, os.MkdirAll(f.cfg.Home.Mirror(repoID), 0o700))
	f.git("init", "--bare", "--quiet", "--template=")
	f.start = f.commit("", "README", "hello\n", ".gitignore", "build/\n")
	f.restart()
	t.Cleanup(func() { must(t, f.Release(context.Background(), taskKey, taskName)) })
	return f
}

// restart replaces the host, as a restart of Drover does.
func (f *fixture) restart() {
	var err error
	f.Host, err = host.New(f.opts)
	must(f.t, err)
}

func (f *fixture) git(args ...string) string { return f.gitWith("", args...) }

func (f *fixture) gitWith(stdin string, args ...string) string {
	f.t.Helper()
	out, err := git.Cmd{Dir: f.cfg.Home.Mirror(repoID), Stdin: strings.NewReader(stdin)}.Run(context.Background(), args...)
	must(f.t, err)
	return out
}

// commit adds files, given as names and contents, to a commit in the mirror.
func (f *fixture) commit(parent string, files ...string) string {
	var stream strings.Builder
	stream.WriteString("commit refs/heads/scratch\ncommitter Test <test@localhost> 1 +0000\ndata 0\n")
	if parent != "" {
		fmt.Fprintf(&stream, "from %s\n", parent)
	}
	for i := 0; i < len(files); i += 2 {
		fmt.Fprintf(&stream, "M 644 inline %s\ndata %d\n%s\n", files[i], len(files[i+1]), files[i+1])
	}
	f.gitWith(stream.String(), "fast-import", "--force", "--quiet")
	return f.git("rev-parse", "scratch")
}

// receive imports a bundle into the mirror and returns its commit.
func (f *fixture) receive(bundle []byte) string {
	f.t.Helper()
	file := filepath.Join(f.t.TempDir(), "bundle")
	must(f.t, os.WriteFile(file, bundle, 0o600))
	commit, ref, _ := strings.Cut(f.git("bundle", "unbundle", file), " ")
	if ref != run.SnapshotRef {
		f.t.Fatalf("the bundle holds %q", ref)
	}
	return commit
}

// contract returns a new run whose agent is a shell script. In it, finish calls
// Drover, $1 is the kickoff, and `await NAME` waits for the test's signal.
func (f *fixture) contract(script string) run.Contract {
	id := fmt.Sprint("run-", f.runs.Add(1))
	const prelude = `finish() { "$DROVER_BIN" agent finish "$@"; }
await() { until [ -e "${DROVER_TASK_FILE%/*}/$1" ]; do sleep 0.02; done; }
`
	f.cfg.Agents[id] = config.Agent{Command: []string{"sh", "-c", prelude + script, "agent"}, Env: []string{"GORACE"}}
	return run.Contract{
		ID: id, Key: taskKey, Task: taskName, Repo: "acme/app", Role: "implementer", Agent: id,
		Branch: "agent/issue-1", Base: "trunk", BaseCommit: f.start, Start: f.start,
	}
}

// recognised is contract for an agent whose screens herdr classifies.
func (f *fixture) recognised(script string) run.Contract {
	c := f.contract(fmt.Sprintf("working='%s' idle='%s' blocked='%s'\n", herdrtest.WorkingScreen, herdrtest.IdleScreen, herdrtest.BlockedScreen) + script)
	agent := f.cfg.Agents[c.Agent]
	agent.Env = append(agent.Env, "HERDR_AGENT")
	f.cfg.Agents[c.Agent] = agent
	return c
}

func (f *fixture) taskPath(names ...string) string {
	return filepath.Join(f.cfg.Home.Work(), "tasks", "7-1", filepath.Join(names...))
}

func (f *fixture) checkoutPath(name string) string { return f.taskPath("agent", "tree", name) }

func (f *fixture) signal(c run.Contract, name string) {
	must(f.t, os.WriteFile(f.taskPath("runs", c.ID, "files", name), nil, 0o600))
}

func (f *fixture) awaitScreen(c run.Contract, want string) {
	f.t.Helper()
	backendtest.Eventually(f.t, "the run shows "+want, func() bool {
		screen, _ := f.Screen(context.Background(), c)
		return strings.Contains(screen, want)
	})
}

// heard is one request.
type heard struct {
	run.Request
	bundle []byte
}

// execution is one call of Execute, and its listener.
type execution struct {
	t        testing.TB
	cancel   context.CancelFunc
	requests chan heard
	replies  chan run.Reply
	reports  chan engine.RunReport
	done     chan struct{}
	remains  run.Remains
	err      error
}

func (f *fixture) begin(c run.Contract) *execution {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	e := &execution{
		t: f.t, cancel: cancel, done: make(chan struct{}),
		requests: make(chan heard, 200), replies: make(chan run.Reply, 200), reports: make(chan engine.RunReport, 200),
	}
	h := f.Host
	go func() {
		defer close(e.done)
		e.remains, e.err = h.Execute(ctx, c, map[string][]byte{run.TaskFile: []byte("Fix the bug.\n")}, e)
	}()
	f.t.Cleanup(e.abandon)
	return e
}

// finished runs a contract, accepts its one request and returns that.
func (f *fixture) finished(c run.Contract) (heard, run.Remains) {
	f.t.Helper()
	e := f.begin(c)
	request := e.answer(run.Accepted, "")
	return request, e.ends(engine.RunFinished)
}

func (e *execution) Finish(ctx context.Context, req run.Request, bundle io.Reader) (run.Reply, error) {
	h := heard{Request: req}
	if bundle != nil {
		var data bytes.Buffer
		if _, err := io.Copy(&data, bundle); err != nil {
			return run.Reply{}, err
		}
		h.bundle = data.Bytes()
	}
	e.requests <- h
	select {
	case reply := <-e.replies:
		return reply, nil
	case <-ctx.Done():
		return run.Reply{}, ctx.Err()
	}
}

func (e *execution) Report(_ context.Context, report engine.RunReport) error {
	if report.Dialog != "" || report.Unblocked || report.Spent.Tokens > 0 {
		e.reports <- report
	}
	return nil
}

func next[T any](e *execution, from chan T) T {
	e.t.Helper()
	select {
	case value := <-from:
		return value
	case <-e.done:
	}
	select {
	case value := <-from:
		return value
	default:
		e.t.Fatalf("the run ended early: %v, %s: %s\n%s", e.err, e.remains.Status, e.remains.Reason, e.remains.Output)
		panic("unreachable")
	}
}

func (e *execution) answer(answer run.Answer, text string) heard {
	e.t.Helper()
	request := next(e, e.requests)
	e.replies <- run.Reply{Answer: answer, Text: text}
	return request
}

func (e *execution) ends(want engine.RunStatus) run.Remains {
	e.t.Helper()
	<-e.done
	if e.err != nil || e.remains.Status != want {
		e.t.Fatalf("the run ended as %q (%s, %v), want %q\n%s", e.remains.Status, e.remains.Reason, e.err, want, e.remains.Output)
	}
	if extra := len(e.requests); extra > 0 {
		e.t.Errorf("%d more requests were heard than expected", extra)
	}
	return e.remains
}

// abandon stops watching, as when Drover shuts down.
func (e *execution) abandon() {
	e.cancel()
	<-e.done
}

func contains(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}
