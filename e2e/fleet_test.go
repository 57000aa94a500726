package e2e

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"drover/engine"
	"drover/herdr/herdrtest"
	"drover/internal/control"
	"drover/internal/githubtest"
	"drover/internal/rig"
	"drover/internal/sandbox"
)

// patient gives a world more time than one task needs.
func (w *world) patient(limit time.Duration) {
	ctx, cancel := context.WithTimeout(w.t.Context(), limit)
	w.t.Cleanup(func() {
		cancel()
		for _, worker := range w.Fleet.Workers {
			if log := worker.Log(); w.t.Failed() || strings.Contains(log, "DATA RACE") {
				w.t.Errorf("%s said:\n%s", worker.Name, log)
			}
		}
	})
	w.ctx = ctx
}

func onFleet(t *testing.T, o rig.Options) stage {
	t.Parallel()
	s := newStage(t, o)
	s.patient(5 * time.Minute)
	s.greenCI()
	return s
}

func (w *world) addWorker(keys map[string]any, env ...string) *rig.Worker {
	w.t.Helper()
	worker, err := w.AddWorker(w.ctx, keys, env...)
	must(w.t, err)
	return worker
}

func (w *world) workerOf(agent *rig.Agent) *rig.Worker {
	return w.Fleet.Workers[slices.IndexFunc(w.Fleet.Workers, func(worker *rig.Worker) bool { return worker.Runs(agent) })]
}

// history lists a task's runs as role:status@worker.
func (w *world) history(issue *githubtest.Issue) (runs []string) {
	w.t.Helper()
	var task control.Detail
	must(w.t, json.Unmarshal([]byte(w.cli("status", "--json", name(issue))), &task))
	for _, r := range task.Runs {
		runs = append(runs, fmt.Sprintf("%s:%s@%s", r.Role, r.Status, r.Host))
	}
	return runs
}

func (s story) ran(want ...string) {
	s.t.Helper()
	if got := s.history(s.issue); !slices.Equal(got, want) {
		s.t.Errorf("the runs were %v, want %v", got, want)
	}
}

func TestFleet(t *testing.T) {
	const tasks, slots, text = 60, 4, "Words that only the issue has."
	// One implementer on each of the first two workers is held back, and so are their successors.
	var (
		mu       sync.Mutex
		victims  [2]*rig.Agent
		caught   = make(chan struct{}, 2)
		heirs    = make(chan *rig.Agent, 2)
		replaced = map[int]bool{}
	)
	direct := func(a *rig.Agent) {
		mu.Lock()
		for i, victim := range victims {
			switch {
			case a.Role != "implementer":
			case victim == nil && strings.Contains(a.TaskFile, fmt.Sprintf("/worker-%d/", i+1)):
				victims[i] = a
				caught <- struct{}{}
				mu.Unlock()
				return
			case victim != nil && victim.Issue == a.Issue && !replaced[a.Issue]:
				replaced[a.Issue] = true
				heirs <- a
				mu.Unlock()
				return
			}
		}
		mu.Unlock()
		rig.Oblige(a)
	}
	w := start(t, rig.Options{
		// A task that was charged for a lost run would not reach its third.
		Workflow: "extends: default\npolicies: { dry_run: false, max_concurrent_tasks: 100, max_agent_runs: 3 }\n",
		GitHub:   githubtest.Options{RateLimit: -1}, Config: map[string]any{"max_agents": 10}, Agent: direct,
		Fleet: &rig.FleetOptions{Workers: 3, Slots: slots, Port: map[string]any{"patience": "5s"}},
	})
	w.patient(15 * time.Minute)
	w.greenCI()
	var issues []*githubtest.Issue
	for i := range tasks {
		issues = append(issues, w.label(fmt.Sprint("Task ", i), text))
	}
	receive(w, caught)
	receive(w, caught)

	killed, frozen := w.Fleet.Workers[0], w.Fleet.Workers[1]
	killed.Stop(syscall.SIGKILL)
	frozen.Signal(syscall.SIGSTOP)
	for _, victim := range victims { // agents outlive their workers
		victim.Write("stale.txt", "stale\n")
		go victim.Finish("--title", "Stale work")
	}
	successors := []*rig.Agent{receive(w, heirs), receive(w, heirs)}
	for _, heir := range successors {
		if worker := w.workerOf(heir); worker != w.Fleet.Workers[2] {
			t.Errorf("a lost run started again on %s", worker.Name)
		}
	}
	// The thawed worker offers its agent's work while the task still wants some.
	frozen.Signal(syscall.SIGCONT)
	w.gone(victims[1])
	thawedAt := len(w.Agents())
	for _, heir := range successors {
		rig.Oblige(heir)
	}
	for _, issue := range issues {
		w.merged(issue)
	}

	if pulls, merges := len(w.Repo.Pulls()), len(w.GitHub.Merges()); pulls != tasks || merges != tasks {
		t.Errorf("%d pull requests and %d merges", pulls, merges)
	}
	if _, found := w.Repo.File(w.Repo.DefaultBranch(), "stale.txt"); found {
		t.Error("stale work was merged")
	}
	for _, issue := range issues {
		var last *rig.Agent
		for _, a := range w.Agents() {
			if a.Issue == issue.Number && a.Role == "implementer" {
				last = a
			}
		}
		got, _ := w.Repo.File(w.Repo.DefaultBranch(), fmt.Sprintf("issue-%d.txt", issue.Number))
		runs := strings.Join(w.history(issue), " ")
		if got != last.Run+"\n" || strings.Count(runs, ":finished@") != 3 {
			t.Errorf("%s merged the work of %q, want that of %s; its runs: %s", name(issue), got, last.Run, runs)
		}
		for i, victim := range victims {
			if victim.Issue == issue.Number {
				contains(t, "the runs", runs, fmt.Sprintf("implementer:%s@worker-%d", engine.RunLost, i+1))
			}
		}
	}
	if !slices.ContainsFunc(w.Agents()[thawedAt:], frozen.Runs) {
		t.Error("the thawed worker took no more runs")
	}
	contains(t, "the thawed worker's log", frozen.Log(), "giving the run up")

	must(t, killed.Start(w.ctx))
	w.gone(victims[0])

	for _, run := range []string{victims[1].Run, successors[0].Run} {
		payloads := w.payloads(run)
		contains(t, "Temporal's history", payloads, run)
		lacks(t, "Temporal's history", payloads, text, "Task ", "stale", w.App.WebhookSecret)
	}
}

func receive[T any](w *world, from <-chan T) (value T) {
	w.t.Helper()
	select {
	case value = <-from:
	case <-w.ctx.Done():
		w.t.Fatal(w.ctx.Err())
	}
	return value
}

// payloads returns all the data that a workflow's history holds.
func (w *world) payloads(run string) (all string) {
	w.t.Helper()
	history, err := w.Temporal(w.ctx, "workflow", "show", "--workflow-id", run, "--output", "json")
	must(w.t, err)
	for _, match := range regexp.MustCompile(`"data":\s*"([^"]*)"`).FindAllStringSubmatch(history, -1) {
		data, err := base64.StdEncoding.DecodeString(match[1])
		must(w.t, err)
		all += string(data) + "\n"
	}
	return all
}

func TestAgentsOutlastEveryOutage(t *testing.T) {
	const silence = 15 * time.Second // a restart takes less, even on a busy machine
	s := onFleet(t, rig.Options{
		Workflow: reviewed("dry_run: false") + "verify: [test -f a.txt]\n",
		Fleet:    &rig.FleetOptions{Workers: 1, Port: map[string]any{"patience": silence.String()}},
	}).begin()
	worker, implementer := s.Fleet.Workers[0], s.next("implementer")

	// Temporal comes back to find the heartbeats overdue.
	s.Fleet.Temporal.Stop(syscall.SIGKILL)
	overdue := time.After(silence)
	contains(t, "the status", s.cli("status"), "on worker-1", "Temporal at")
	<-overdue
	must(t, s.Fleet.Temporal.Start(s.ctx))
	s.eventually("the worker has the run again", func() bool {
		activities, _ := s.Temporal(s.ctx, "workflow", "describe", "--workflow-id", implementer.Run, "--output", "json")
		return strings.Contains(activities, "drover/worker/worker-1") && strings.Contains(activities, "STATE_STARTED")
	})

	worker.Stop(syscall.SIGKILL)
	must(t, worker.Start(s.ctx))
	contains(t, "finish", s.refused(implementer, "--title", "Nothing yet", "--verdict", "approve"), "no verdict")

	// The agent finishes while both the controller and Temporal are down.
	s.Fleet.Temporal.Stop(syscall.SIGKILL)
	s.Stop(syscall.SIGKILL)
	implementer.Write("a.txt", "a\n")
	go implementer.Finish("--title", "Add a")
	s.eventually("the worker misses the controller", func() bool { return strings.Contains(worker.Log(), "waiting for the controller") })
	must(t, s.Start(s.ctx))
	s.pull(s.issue)

	must(t, s.Fleet.Temporal.Start(s.ctx))
	rig.Oblige(s.next("reviewer"))
	s.merged(s.issue)
	s.ran("implementer:finished@worker-1", "reviewer:finished@worker-1")
}

func TestPoolsCheckoutsAndDraining(t *testing.T) {
	s := onFleet(t, rig.Options{
		Workflow: "extends: default\npolicies: { dry_run: false }\nroles: { reviewer: { pool: review } }\n",
		Config:   map[string]any{"max_agents": 2}, Fleet: &rig.FleetOptions{Workers: 3},
	}).begin()
	triager := s.next("triager")
	first := s.workerOf(triager)
	rig.Oblige(triager)
	implementer := s.next("implementer")
	if !first.Runs(implementer) {
		t.Fatalf("the checkout is on %s, and the next run on %s", first.Name, s.workerOf(implementer).Name)
	}

	first.Signal(syscall.SIGTERM)
	s.eventually("the worker drains", func() bool { return strings.Contains(first.Log(), "draining") })
	queued, other := s.begin(), s.begin()
	running := queued.next("triager")
	s.says(other.issue, "queued") // max_agents caps the fleet, though it has six slots
	contains(t, "the status", s.cli("status"), "on "+first.Name, "worker-1", "worker-2", "worker-3", "1 of 2")
	contains(t, "the dashboard", s.dashboard(), `id="workers"`, "worker-3", "1 of 2")
	if first.Runs(running) {
		t.Error("a draining worker took a run")
	}
	other.order("cancel")
	queued.order("cancel")
	s.gone(running)

	rig.Oblige(implementer)
	if status := first.Wait(); status != 0 {
		t.Errorf("the drained worker exited with %d", status)
	}
	s.eventually("the review is queued", func() bool { return strings.Contains(s.cli("status"), "Queued for the pool review: 1") })
	findings, _ := s.Command(s.ctx, "doctor").CombinedOutput()
	contains(t, "doctor", string(findings), "worker worker-", "no worker serves it", "max_agents allows the whole fleet 2")

	reviews := s.addWorker(map[string]any{"pools": []string{"review"}})
	rig.Oblige(s.next("reviewer"))
	s.merged(s.issue)
	s.ran("triager:finished@"+first.Name, "implementer:finished@"+first.Name, "reviewer:finished@"+reviews.Name)
	contains(t, "the worker's doctor", s.cli("doctor", "--home", reviews.Home), "takes the token")

	// A worker that was away hears later that the task is over.
	must(t, first.Start(s.ctx))
	s.eventually("the checkouts are freed", func() bool {
		left, _ := filepath.Glob(filepath.Join(first.Home, "..", "worker-*", "work", "tasks", fmt.Sprint("*-", s.issue.Number)))
		return len(left) == 0
	})
}

func (w *world) dashboard() string {
	w.t.Helper()
	req, err := http.NewRequestWithContext(w.ctx, http.MethodGet, "http://"+w.Admin, nil)
	must(w.t, err)
	req.Header.Set("Authorization", "Bearer "+w.token())
	resp, err := http.DefaultClient.Do(req)
	must(w.t, err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	must(w.t, err)
	return string(page)
}

func TestCommandsReachARemotePaneOverTLS(t *testing.T) {
	cert, key := loopbackCertificate(t)
	s := onFleet(t, rig.Options{
		Workflow: unreviewed(""), Aliases: []string{"claude"},
		Config: map[string]any{"backend": "herdr", "default_agent": "claude"},
		Fleet:  &rig.FleetOptions{Port: map[string]any{"cert_file": cert, "key_file": key}},
	})
	env := []string{"HERDR_SOCKET_PATH=" + herdrtest.Start(t).Socket, "ANTHROPIC_API_KEY=dummy-key-value"}
	if _, err := s.AddWorker(s.ctx, nil, env...); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("a worker that does not know the certificate: %v", err)
	}
	s.addWorker(map[string]any{"ca_file": cert}, env...)

	story := s.begin()
	agent := story.next("implementer")
	agent.Print(herdrtest.BlockedScreen)
	s.says(story.issue, "waiting at a dialog")
	story.order("answer yes please")
	contains(t, "the terminal's input", typed(agent), "yes please")
	beginSession(agent)
	agent.Print(herdrtest.IdleScreen)
	s.says(story.issue, "is at work")

	story.order("steer Use tabs")
	contains(t, "the steering", agent.Sh(`cat "$1"`, regexp.MustCompile(`/\S+\.md`).FindString(typed(agent))).Output, "Use tabs")
	story.order("pause")
	s.says(story.issue, "paused the task")
	story.order("resume")
	contains(t, "the terminal's input", typed(agent), "Carry on")
	story.order("cancel")
	s.gone(agent)
}

// loopbackCertificate writes net/http's test certificate and its key.
func loopbackCertificate(t *testing.T) (certFile, keyFile string) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certFile, keyFile
}

func TestAWorkersSecretsStayOutOfReachAndOffGitHub(t *testing.T) {
	if err := sandbox.Check(t.Context()); err != nil {
		t.Skip(err)
	}
	const secret = "known-only-to-the-worker"
	shared := t.TempDir()
	s := onFleet(t, rig.Options{
		Workflow: unreviewed(""), Fleet: &rig.FleetOptions{},
		Config: map[string]any{"sandbox": true, "repo_settings": map[string]any{"acme/*": map[string]any{
			"env": map[string]string{"NPM_TOKEN": "${WORKERS_OWN}"}, "mounts": []any{map[string]any{"path": shared}},
		}}},
		Env: []string{"WORKERS_OWN=unused-here"},
	})
	token, err := os.ReadFile(filepath.Join(s.Home, "worker.token"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(shared, "token"), token, 0o600))
	must(t, os.WriteFile(filepath.Join(shared, "plain"), []byte("visible"), 0o600))
	worker := s.addWorker(map[string]any{"token_file": filepath.Join(shared, "token")}, "WORKERS_OWN="+secret)

	story := s.begin()
	agent := story.next("implementer")
	seen := agent.Sh(`cat "$1"/* "$2"/worker.token; env`, shared, worker.Home).Output
	contains(t, "what the agent sees", seen, "visible", secret)
	lacks(t, "what the agent sees", seen, strings.TrimSpace(string(token)))
	agent.Write("config.txt", secret+"\n")
	contains(t, "finish", story.refused(agent, "--title", "Configure"), "config.txt", "remove it")

	// Unfinished work goes to the next run, unless it holds the secret.
	agent.Exit()
	s.says(story.issue, "holds a secret of its worker")
	story.order("retry")
	agent = story.next("implementer")
	lacks(t, "the next tree", agent.Sh("ls").Output, "config.txt")
	agent.Write("draft.txt", "draft\n")
	agent.Finish("--ask", "Shall I go on?")
	s.says(story.issue, "Shall I go on?")
	story.order("answer Yes.")
	agent = story.next("implementer")
	agent.Print(secret)
	story.change(agent, "a.txt", "a\n", "--summary", "It uses "+secret)
	merge := s.merged(story.issue)
	if got, _ := s.Repo.File(s.Repo.DefaultBranch(), "draft.txt"); got != "draft\n" {
		t.Errorf("the inherited file holds %q", got)
	}
	lacks(t, "what people see", fmt.Sprint(merge, s.statusComments(story.issue), s.cli("log", "-t", name(story.issue))), secret)
	must(t, filepath.WalkDir(s.Home, func(path string, _ os.DirEntry, _ error) error {
		data, _ := os.ReadFile(path) // folders and files that have just gone hold nothing
		if strings.Contains(string(data), secret) {
			t.Errorf("the controller keeps the secret in %s", path)
		}
		return nil
	}))
}
