package runs_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"drover/engine"
	"drover/engine/runner"
	"drover/engine/workflow"
	"drover/internal/agentcmd"
	"drover/internal/backend/backendtest"
	"drover/internal/config"
	"drover/internal/evidence"
	"drover/internal/host"
	"drover/internal/mirror"
	"drover/internal/mirror/mirrortest"
	"drover/internal/run"
	"drover/internal/runs"
	"drover/internal/sandbox"
	"drover/internal/taskfile"
	"drover/store"
)

func TestMain(m *testing.M) {
	agentcmd.RunIfCalled()
	os.Exit(m.Run())
}

type files = mirrortest.Files

const agentKey = "the-agent's-api-key"

var (
	must         = backendtest.Must
	sandboxError = sync.OnceValue(func() error { return sandbox.Check(context.Background()) })
)

// fixture is a supervisor on the real store, mirror and host, with one task. The
// test plays the engine.
type fixture struct {
	*mirrortest.Origin
	*runs.Supervisor
	t       *testing.T
	cfg     *config.Config
	store   *store.Store
	archive evidence.Archive
	wf      *workflow.Workflow
	task    engine.Task
	base    string
	host    spy
	reports chan engine.RunReport
}

// spy is the real host, with a record of what it verified and a way to step in.
type spy struct {
	run.Host
	masked   []string
	verified []string
	onVerify func()
}

func (s *spy) Describe(c run.Contract) (run.Launch, error) {
	launch, err := s.Host.Describe(c)
	launch.Masked = s.masked
	return launch, err
}

func (s *spy) Verify(ctx context.Context, c run.Contract, commit string, commands []string) ([]run.Receipt, error) {
	s.verified = append(s.verified, commands...)
	if s.onVerify != nil {
		s.onVerify()
	}
	return s.Host.Verify(ctx, c, commit, commands)
}

type gitHub struct{}

func (gitHub) Thread(context.Context, engine.Task) (taskfile.Thread, error) {
	return taskfile.Thread{Comments: []taskfile.Comment{{By: "reporter", Text: "It happens on Tuesdays."}}}, nil
}

func (gitHub) Logs(_ context.Context, _ engine.Task, failures []engine.Check) ([]taskfile.Log, error) {
	return []taskfile.Log{{Check: failures[0].Name, Text: "FAIL with " + agentKey}}, nil
}

func (gitHub) Author(context.Context, engine.Repo) (mirror.Identity, error) {
	return mirror.Identity{Name: "drover[bot]", Email: "bot@invalid"}, nil
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Origin: mirrortest.New(t), t: t, reports: make(chan engine.RunReport, 100)}
	f.base = f.Commit("trunk", files{"README": "hello\n", ".gitignore": "ignored\n", ".github/PULL_REQUEST_TEMPLATE.md": "## Why"})
	f.cfg = &config.Config{Home: f.Home, Agents: map[string]config.Agent{}}
	f.archive = evidence.Archive(f.Home.Evidence())
	var err error
	f.store, err = store.Open(t.Context(), f.Home.Store())
	must(t, err)
	f.wf = &workflow.Workflow{
		Scope:     workflow.Scope{Deny: []string{".github/**"}},
		Policies:  workflow.Policies{Plans: workflow.Plans{MaxDepth: 2, MaxChildren: 5}},
		Decisions: map[string]workflow.Decision{"review": {Verdicts: []string{"approve", "object", "escalate"}, Impl: workflow.Impl{Rubric: "rubric"}}},
		Prompts:   map[string]string{"rubric": "Look closely."},
	}
	f.task = engine.Task{Key: engine.Key{RepoID: mirrortest.Repo.ID, Issue: 1}, Repo: mirrortest.Repo, Phase: engine.PhaseRunning, Base: "trunk", Branch: "agent/issue-1"}
	f.approve("It crashes.")
	f.restart()
	t.Cleanup(func() {
		must(t, f.host.Release(context.Background(), f.task.Key, f.task.Name()))
		must(t, f.store.Close())
	})
	return f
}

// confine turns the sandbox on.
func (f *fixture) confine() {
	if err := sandboxError(); err != nil {
		f.t.Skip(err)
	}
	f.cfg.Sandbox = true
}

// restart forgets all that a restart of Drover would.
func (f *fixture) restart() {
	f.Restart()
	var err error
	f.host.Host, err = host.New(host.Options{Config: f.cfg, Tick: 50 * time.Millisecond, Idle: time.Hour,
		Environ: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.t.TempDir(), "AGENT_KEY=" + agentKey, "GORACE=atexit_sleep_ms=0"}})
	must(f.t, err)
	f.Supervisor = runs.New(runs.Options{Store: f.store, Mirrors: f.Set, Host: &f.host, Evidence: f.archive, GitHub: gitHub{}})
}

func (f *fixture) approve(body string) {
	digest, err := f.store.PutBlob(f.t.Context(), []byte(body))
	must(f.t, err)
	f.task.Approval = engine.Approval{Title: "Fix the crash", Body: digest}
}

func (f *fixture) record(e engine.Event) {
	_, err := f.store.Commit(f.t.Context(), engine.Commit{Key: f.task.Key, Entries: []engine.Entry{{At: time.Now(), Event: e, Task: f.task}}})
	must(f.t, err)
}

// order returns a run whose agent is a shell script. In it, finish calls Drover,
// and `pause NAME` says NAME and waits for the test's signal.
func (f *fixture) order(script string) engine.Run {
	id := fmt.Sprint("run-", len(f.cfg.Agents)+1)
	const prelude = `finish() { "$DROVER_BIN" agent finish "$@" 2>&1; }
pause() { echo "at $1"; until [ -e "${DROVER_TASK_FILE%/*}/$1" ]; do sleep 0.02; done; }
mailbox="${DROVER_TASK_FILE%/*/*}/mailbox"
`
	f.cfg.Agents[id] = config.Agent{Command: []string{"sh", "-c", prelude + script, "agent"}, Env: []string{"AGENT_KEY", "GORACE"}}
	return engine.Run{ID: id, Role: "implementer", Agent: id, Started: time.Unix(1700000000, 0)}
}

func (f *fixture) review(script string) engine.Run {
	order := f.order(script)
	order.Role, order.Decision = "reviewer", "review"
	return order
}

func (f *fixture) job(effect engine.Effect) runner.Job {
	return runner.Job{Effect: effect, Task: f.task, Workflow: f.wf, Notify: func(e engine.Event) error {
		f.reports <- e.(engine.RunReport)
		return nil
	}}
}

// perform performs an effect that ends a run, and records the end as the engine would.
func (f *fixture) perform(effect engine.Effect, want engine.RunStatus) engine.RunResult {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	event, err := f.Perform(ctx, f.job(effect))
	must(f.t, err)
	result := event.(engine.RunEnded).RunResult
	if result.Status != want {
		f.t.Fatalf("the run is %s (%s), want %s\n%s", result.Status, result.Reason, want, f.sealed(result, evidence.Transcript))
	}
	f.task.Runs = append(f.task.Runs, engine.RunRecord{RunResult: result})
	f.record(event)
	return result
}

func (f *fixture) run(order engine.Run, want engine.RunStatus) engine.RunResult {
	f.t.Helper()
	return f.perform(engine.RunAgent{Run: order}, want)
}

// runUntil launches a run, and stops watching it once the agent is at a pause.
func (f *fixture) runUntil(order engine.Run, pause string) {
	f.t.Helper()
	ctx, cancel := context.WithCancel(f.t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	wg.Go(func() {
		if event, err := f.Perform(ctx, f.job(engine.RunAgent{Run: order})); err == nil {
			f.t.Errorf("the run ended early: %+v", event)
		}
	})
	backendtest.Eventually(f.t, "the agent is at "+pause, func() bool {
		screen, _ := f.Screen(ctx, order.ID)
		return strings.Contains(screen, "at "+pause)
	})
}

func (f *fixture) taskPath(names ...string) string {
	return filepath.Join(f.Home.Work(), "tasks", "7-1", filepath.Join(names...))
}

func (f *fixture) signal(order engine.Run, pause string) {
	must(f.t, os.WriteFile(f.taskPath("runs", order.ID, "files", pause), nil, 0o600))
}

// open gives the task a pull request with some changes.
func (f *fixture) open(changes files) string {
	f.task.PR = engine.PR{Number: 2, Head: f.Commit(f.task.Branch, changes, f.base)}
	return f.task.PR.Head
}

func (f *fixture) sealed(r engine.RunResult, name string) string {
	f.t.Helper()
	data, err := f.archive.Read(r.Run, r.Seal, name)
	must(f.t, err)
	return string(data)
}

// changes returns what a run's commit does to the commit that it started at.
func (f *fixture) changes(r engine.RunResult) files {
	f.t.Helper()
	m, all := f.Mirror(), files{}
	edits, err := m.Edits(f.t.Context(), r.Start, r.Commit)
	must(f.t, err)
	for _, e := range edits {
		all[e.Path] = mirrortest.Deleted
	}
	must(f.t, m.ReadEdits(f.t.Context(), edits, 1000, func(e mirror.Edit, _, after mirror.Blob) { all[e.Path] = string(after.Data) }))
	return all
}

func (f *fixture) inspect(commit string) mirror.Commit {
	f.t.Helper()
	c, err := f.Mirror().Inspect(f.t.Context(), commit)
	must(f.t, err)
	return c
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}
