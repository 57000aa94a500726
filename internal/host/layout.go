package host

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"drover/engine"
	"drover/internal/agentcli"
	"drover/internal/backend"
	"drover/internal/checkout"
	"drover/internal/files"
	"drover/internal/launcher"
	"drover/internal/mailbox"
	"drover/internal/run"
	"drover/internal/sandbox"
)

// task is a task's place under the home's work folder:
//
//	tasks/REPO-ISSUE/
//	  agent/, verify/    the two checkouts
//	  homes/             a config folder for each role and agent
//	  runs/ID/           the launcher's records and the host's
//	    files/, mailbox/ all that the agent sees of its run
//	cache/REPO/          package caches, shared by a repository's tasks
//	kept/REPO-ISSUE/     work that was found in a checkout and nowhere else
type task struct {
	*Host
	key  engine.Key
	name string // owner/repo#N
}

func (t task) id() string { return fmt.Sprintf("%d-%d", t.key.RepoID, t.key.Issue) }

func (t task) path(names ...string) string {
	return filepath.Join(t.cfg.Home.Work(), "tasks", t.id(), filepath.Join(names...))
}

func (t task) cache() string {
	return filepath.Join(t.cfg.Home.Work(), "cache", strconv.FormatInt(t.key.RepoID, 10))
}

// kept returns a new name for work that is set aside.
func (t task) kept() string {
	return filepath.Join(t.cfg.Home.Kept(), t.id(), time.Now().UTC().Format("20060102-150405.000"))
}

func (t task) mirror() string { return t.cfg.Home.Mirror(t.key.RepoID) }

// tenantFile names the run that the agents' checkout was last prepared for.
func (t task) tenantFile() string { return t.path("tenant.json") }

const (
	agentCheckout  = "agent"
	verifyCheckout = "verify"
)

func (t task) checkout(name string) checkout.Checkout {
	co := checkout.Checkout{Root: t.path(name), Mirror: t.mirror()}
	co.Confine = sync.OnceValues(func() ([]string, error) {
		return t.confine(sandbox.Spec{Dir: co.Dir(), Writable: []string{co.Dir(), co.GitDir()}}, gitTools())
	})
	return co
}

// job is one run on this host.
type job struct {
	task
	c run.Contract
}

// job refuses a contract whose id would lead out of the task's folder.
func (h *Host) job(c run.Contract) (job, error) {
	if !isFileName(c.ID) {
		return job{}, finalf("%q cannot be the id of a run", c.ID)
	}
	return job{task{h, c.Key, c.Task}, c}, nil
}

func isFileName(name string) bool {
	return filepath.IsLocal(name) && name == filepath.Base(name) && name != "."
}

func (j job) dir() string               { return j.path("runs", j.c.ID) }
func (j job) file(name string) string   { return filepath.Join(j.dir(), name) }
func (j job) folder() launcher.Folder   { return launcher.Folder(j.dir()) }
func (j job) filesDir() string          { return j.file("files") }
func (j job) taskFile() string          { return filepath.Join(j.filesDir(), run.TaskFile) }
func (j job) mailbox() mailbox.Box      { return mailbox.Beside(j.taskFile()) }
func (j job) isCommand() bool           { return len(j.c.Command) > 0 }
func (j job) finishCommandLine() string { return shellWord(j.opts.Bin) + " agent finish" }

// home is the config folder of the run's role and agent, whose names may be any text.
func (j job) home() string {
	sum := sha256.Sum256([]byte(j.c.Role + "\x00" + j.c.Agent))
	return j.path("homes", fmt.Sprintf("%x", sum[:6]))
}

// sessionFile holds the id of the last session in home.
func (j job) sessionFile() string { return j.home() + ".json" }

// The host's records in a run's folder.
const (
	preparedFile = "prepared.json" // a prepared
	endingFile   = "ending.json"   // an ending; the first one counts
	remainsFile  = "remains.json"  // run.Remains, less the output
	dirtyFile    = "dirty.json"    // what was kept from the checkout
	dialogFile   = "dialog.json"   // the dialog that was last reported
	inputFile    = "input.json"    // when something was last typed
	pausedFile   = "paused.json"   // a pause
	untoldDir    = "untold"        // steering that waits for the agent
	remindedFile = "reminded.json"
)

// prepared is written when a run is ready for its launcher.
type prepared struct {
	Agent   agentcli.Launch
	Kind    string   // of a built-in agent
	Secrets []string // as they were at the launch
	Dirty   string
	Took    time.Duration
}

func (j job) prepared() (prepared, bool, error) { return files.Get[prepared](j.file(preparedFile)) }

// watcher follows what the run's agent reports, which is nothing for a custom one.
func (p prepared) watcher() *agentcli.Watcher { return agentcli.Find(p.Kind, nil).Watch(p.Agent) }

// backend is where the run's launcher goes. A workflow can ask for no terminal, but not for one.
func (j job) backend() backend.Backend {
	if wanted := j.c.Execution.Backend; j.isCommand() || wanted == "local" || wanted == "container" {
		return backend.Local{}
	}
	return j.opts.Backend
}

func (j job) placement() backend.Job {
	return backend.Job{Task: j.name, Run: j.c.ID, Command: []string{j.opts.Bin, "agent", "exec", j.dir()}, Dir: j.dir()}
}
