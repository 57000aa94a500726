package agentcli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"drover/herdr"
	"drover/herdr/herdrtest"
	"drover/internal/agentcli"
	"drover/internal/agentcli/modeltest"
	"drover/internal/backend"
	"drover/internal/sandbox"
)

const patience = 2 * time.Minute

// bench runs one real agent program in the sandbox, against a scripted model.
type bench struct {
	t        *testing.T
	agent    agentcli.Agent
	launch   agentcli.Launch
	backend  backend.Backend
	job      backend.Job
	loggedIn bool
	runs     int
	exited   func() error // waits for a headless run

	mu       sync.Mutex
	requests []modeltest.Request
}

// eachReal runs test for each agent, headless and in the real herdr.
func eachReal(t *testing.T, test func(t *testing.T, b *bench)) {
	for _, name := range modeltest.Agents(t) {
		for _, mode := range []string{"headless", "pane"} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				test(t, newBench(t, name, mode == "pane"))
			})
		}
	}
}

func newBench(t *testing.T, name string, pane bool) *bench {
	b := &bench{t: t, agent: agentcli.Find(name, nil), launch: newLaunch(t), backend: backend.Local{}}
	if pane {
		if os.Getenv("HERDR_BIN") == "" {
			t.Skip("set HERDR_BIN to run real agents in a pane")
		}
		b.backend = herdr.NewBackend(herdr.Client{Socket: herdrtest.Start(t).Socket})
	}
	b.launch.Interactive = pane
	if out, err := exec.Command("git", "init", b.launch.Checkout).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	return b
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// start launches the agent, which is ended with the test.
func (b *bench) start(script modeltest.Script) {
	b.t.Helper()
	b.mu.Lock()
	b.requests = nil
	b.mu.Unlock()
	b.launch.HostEnv = modeltest.Start(b.t, func(r modeltest.Request) modeltest.Reply {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.requests = append(b.requests, r)
		return script(r)
	}).Env(b.agent.Kind())
	if b.loggedIn {
		b.launch.HostEnv = slices.DeleteFunc(b.launch.HostEnv, func(entry string) bool { return strings.Contains(entry, "_API_KEY=") })
	}
	cmd, err := b.agent.Prepare(b.launch)
	must(b.t, err)
	l, tools := b.launch, sandbox.Toolchains(os.Environ())
	prefix, err := sandbox.Spec{
		Dir: l.Checkout, Masked: cmd.Masked, NonRoot: cmd.NonRoot,
		Writable: append(cmd.Writable, l.Checkout, l.Mailbox, l.ConfigDir),
		ReadOnly: slices.Concat(tools.ReadOnly, cmd.ReadOnly, []string{l.RunDir}),
	}.Prefix()
	must(b.t, err)
	var line strings.Builder
	for _, word := range slices.Concat([]string{"env", "-i", "TERM=xterm-256color"}, tools.Env, cmd.Env, prefix, cmd.Argv) {
		line.WriteString(shellQuote(word) + " ")
	}
	b.runs++
	start := filepath.Join(b.t.TempDir(), "start")
	write(b.t, start, line.String()+"\nexit")
	b.job = backend.Job{Task: "acme/app#1", Run: fmt.Sprint("run", b.runs), Command: []string{"/bin/sh", start}, Dir: "/", Kind: b.agent.Kind()}
	if l.Interactive {
		must(b.t, b.backend.Start(b.t.Context(), b.job))
		return
	}
	log, err := os.Create(start + ".log")
	must(b.t, err)
	defer log.Close()
	process := exec.CommandContext(b.t.Context(), "/bin/sh", "-c", "exec "+line.String())
	process.Stdout, process.Stderr = log, log
	must(b.t, process.Start())
	b.exited = sync.OnceValue(process.Wait)
	b.t.Cleanup(func() { _ = b.exited() }) // it may have been killed
}

// run launches the agent and returns its status when its first turn has ended.
func (b *bench) run(script modeltest.Script) agentcli.Status {
	b.t.Helper()
	b.start(script)
	if !b.launch.Interactive {
		if err := b.exited(); err != nil {
			b.t.Fatalf("%v\n%s", err, b.output())
		}
	}
	return b.await("the turn's end", func(s agentcli.Status) bool { return s.TurnEnded })
}

// await polls, since an agent's reports come with no signal.
func (b *bench) await(what string, done func(agentcli.Status) bool) agentcli.Status {
	b.t.Helper()
	watcher := b.agent.Watch(b.launch)
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		status, err := watcher.Status()
		must(b.t, err)
		if done(status) {
			return status
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up on %s at %+v\n%s", what, status, b.output())
		}
	}
}

func (b *bench) output() string {
	screen, _ := b.backend.Screen(b.t.Context(), b.job)
	log, _ := os.ReadFile(b.job.Command[1] + ".log")
	return screen + string(log[max(0, len(log)-2000):])
}

func (b *bench) last() modeltest.Request {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.requests) == 0 {
		b.t.Fatalf("the model was never called\n%s", b.output())
	}
	return b.requests[len(b.requests)-1]
}

func (b *bench) path(name string) string { return filepath.Join(b.launch.Checkout, name) }
