package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"drover/engine"
	"drover/internal/githubtest"
	"drover/internal/run"
	"drover/workflows"
)

// The files by which agents, CI and people tell each other apart.
const (
	workflowFile = workflows.RepoFile
	bug          = "bug"    // CI fails on it
	smell        = "smell"  // reviewers object to it
	shared       = "shared" // the issue's own file, with which a push to the base conflicts
)

// wish is a word that a person writes for an agent. An agent that is shown it adds a file of that name.
var wish = regexp.MustCompile(`wish-\d+`)

// agents is the record of every run, which goes on while Drover is down.
type agents struct {
	w *world
	// flaws are the files that a task's first implementer leaves.
	flaws []string
	// slow makes a task's first implementer work until it is stopped.
	slow bool

	mu    sync.Mutex
	runs  map[string]*agentRun
	order []*agentRun
}

// agentRun is a launched run. An agent knows only what it was shown.
type agentRun struct {
	run.Contract
	shown   string // its task file, and the answers to its requests
	nth     int    // of its role in its task
	due     time.Time
	verdict string
	remains *run.Remains // once it has ended
}

func (a *agents) all() (all []agentRun) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.order {
		all = append(all, *r)
	}
	return all
}

func (a *agents) launch(c run.Contract, task string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.runs[c.ID] != nil { // as a second launcher exits
		return
	}
	r := &agentRun{Contract: c, shown: task, nth: 1}
	for _, other := range a.order {
		if other.Key == c.Key && other.remains == nil {
			a.w.t.Errorf("run %s was launched while %s is alive", c.ID, other.ID)
		}
		if other.Key == c.Key && other.Role == c.Role {
			r.nth++
		}
	}
	r.due = time.Now().Add(between(a.w.dice(c.Task, c.Role, r.nth), 10*time.Second, 40*time.Second))
	if a.slow && r.nth == 1 && len(c.Verdicts) == 0 {
		r.due = r.due.Add(24 * time.Hour)
	}
	a.runs[c.ID], a.order = r, append(a.order, r)
	a.w.logf("%s %d of %s starts on %.7s", c.Role, r.nth, c.Task, c.Start)
}

func (a *agents) get(id string) agentRun {
	a.mu.Lock()
	defer a.mu.Unlock()
	return *a.runs[id]
}

func (a *agents) update(id string, change func(*agentRun)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.runs[id] == nil { // it was stopped before its launch, and now never starts
		a.runs[id] = &agentRun{}
	}
	change(a.runs[id])
}

// end gives a run its one end.
func (a *agents) end(id, verdict string, status engine.RunStatus) {
	a.update(id, func(r *agentRun) {
		if r.remains == nil {
			r.verdict, r.remains = verdict, &run.Remains{Status: status, Output: verdict}
		}
	})
}

const twoSteps = `summary: Two steps.
tasks:
  - { id: first, title: First, body: The first step. }
  - { id: second, title: Second, body: The second step., depends_on: [first] }`

// request returns what an agent has come to.
func (a *agents) request(r agentRun) (run.Request, io.Reader) {
	switch {
	case r.MayPlan && strings.Contains(r.shown, "Split it"):
		return run.Request{Summary: "A plan.", Plan: twoSteps}, nil
	case len(r.Verdicts) == 0:
		return run.Request{Title: "Do it", Summary: "Done."}, a.bundle(r)
	case a.w.has(r.Start, smell):
		return run.Request{Verdict: r.Verdicts[1], Summary: "It smells."}, nil
	}
	return run.Request{Verdict: r.Verdicts[0], Summary: "Fine."}, nil
}

// bundle returns an implementer's working tree. It needs no pack, since the objects are shared.
func (a *agents) bundle(r agentRun) io.Reader {
	repo, given := a.w.repo, cmp.Or(r.Overlay, r.Start)
	files := githubtest.Files{r.mark(): r.ID + "\n", fmt.Sprint(shared, r.Key.Issue): "the agent's\n"}
	for _, word := range wish.FindAllString(r.shown, -1) {
		files[word] = word + "\n"
	}
	for path, blob := range repo.Blobs(given) {
		if strings.Contains(repo.Blob(blob), "<<<<<<<") {
			files[path] = "resolved\n"
		}
	}
	if r.nth == 1 {
		for _, flaw := range a.flaws {
			files[flaw] = flaw + "\n"
		}
	}
	if strings.Contains(r.shown, "It smells.") {
		files[smell] = githubtest.Deleted
	}
	if strings.Contains(r.shown, "It has a bug.") {
		files[bug] = githubtest.Deleted
	}
	snapshot := repo.WriteCommit(githubtest.Commit{Tree: repo.WriteTree(given, files), Parents: []string{r.Start}, Message: "Snapshot"})
	return strings.NewReader("# v2 git bundle\n" + snapshot + " " + run.SnapshotRef + "\n\n")
}

// mark is the file that shows where an implementer's work has got to.
func (r agentRun) mark() string { return fmt.Sprintf("work-%d-%d", r.Key.Issue, r.nth) }

// host is the agents' run.Host, as one process reaches it.
type host struct {
	*agents
	p *process
}

func (h host) Execute(ctx context.Context, c run.Contract, files map[string][]byte, l run.Listener) (run.Remains, error) {
	launch := func() error {
		h.launch(c, string(files[run.TaskFile]))
		return nil
	}
	if err := h.p.step("agent.launch", launch); err != nil {
		return run.Remains{}, err
	}
	for {
		r := h.get(c.ID)
		if r.remains != nil {
			return *r.remains, nil
		}
		if !sleep(ctx, time.Until(r.due)) {
			return run.Remains{}, ctx.Err()
		}
		request, bundle := h.request(r)
		reply, err := run.Reply{Answer: run.Accepted}, error(nil)
		if len(c.Command) == 0 {
			reply, err = l.Finish(ctx, request, bundle)
		}
		if err != nil {
			return run.Remains{}, err
		}
		if err := h.p.step("agent.answer", func() error {
			h.hear(r, request, reply)
			return nil
		}); err != nil {
			return run.Remains{}, err
		}
	}
}

func (a *agents) hear(r agentRun, request run.Request, reply run.Reply) {
	switch reply.Answer {
	case run.Accepted:
		a.end(r.ID, request.Verdict, engine.RunFinished)
		return
	case run.Repair:
		a.w.t.Errorf("%s was sent back: %s", r.Role, reply.Text)
	case run.Steer:
	}
	a.update(r.ID, func(r *agentRun) { r.shown, r.due = r.shown+reply.Text, time.Now().Add(5*time.Second) })
}

func (h host) Stop(_ context.Context, c run.Contract) (run.Remains, error) {
	if err := h.p.step("agent.stop", func() error {
		// A verdict that Drover has accepted stands, also if the answer never came.
		verdict := ""
		if r := h.launched(c.ID); r != nil && !time.Now().Before(r.due) && len(r.Verdicts) > 0 {
			request, _ := h.request(*r)
			verdict = request.Verdict
		}
		h.end(c.ID, verdict, engine.RunStopped)
		return nil
	}); err != nil {
		return run.Remains{}, err
	}
	return *h.get(c.ID).remains, nil
}

func (a *agents) launched(id string) *agentRun {
	all := a.all()
	if i := slices.IndexFunc(all, func(r agentRun) bool { return r.ID == id }); i >= 0 {
		return &all[i]
	}
	return nil
}

func (h host) Salvage(_ context.Context, c run.Contract, w io.Writer) error {
	return h.p.step("agent.salvage", func() (err error) {
		if r := h.launched(c.ID); r != nil {
			_, err = io.Copy(w, h.bundle(*r))
		}
		return err
	})
}

func (h host) Verify(_ context.Context, _ run.Contract, commit string, commands []string) (receipts []run.Receipt, _ error) {
	err := h.p.step("agent.verify", func() error {
		for _, command := range commands {
			receipts = append(receipts, run.Receipt{Command: command, Tree: h.w.repo.Commit(commit).Tree})
		}
		return nil
	})
	return receipts, err
}

func (h host) Release(context.Context, engine.Key, string) error {
	return h.p.step("agent.release", func() error { return nil })
}

func (host) Describe(c run.Contract) (run.Launch, error) {
	return run.Launch{Argv: []string{c.Agent}}, nil
}
func (host) Secrets(run.Contract) []string                                     { return nil }
func (host) Tell(context.Context, run.Contract, engine.Steering) (bool, error) { return false, nil }
func (host) Pause(context.Context, run.Contract, bool) error                   { return nil }
func (host) Screen(context.Context, run.Contract) (string, error)              { return "", nil }
func (host) Answer(context.Context, run.Contract, string, string) error        { return errors.ErrUnsupported }
