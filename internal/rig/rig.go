// Package rig runs the real drover program against the GitHub stand-in, with
// agents that its user steers. The end-to-end tests and the benchmark share it.
package rig

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"gopkg.in/yaml.v3"

	"drover/internal/files"
	"drover/internal/githubtest"
)

// The names that every rig has.
const (
	RepoName = "acme/widgets"
	Label    = "agent-ready"
	Writer   = "maintainer"
)

// Options set the scene. Only Programs is required.
type Options struct {
	Programs Programs
	GitHub   githubtest.Options
	Repo     githubtest.RepoOptions
	// Workflow is the repo's .github/drover.yml, if it has one.
	Workflow string
	// Config replaces top-level keys of drover.yaml. The backend is local and the sandbox off.
	Config map[string]any
	// Empty leaves out the App and the home, for set-up to make.
	Empty bool
	// Aliases are further agents that the puppet plays, such as a built-in one.
	Aliases []string
	// Env is added to drover's environment, which has little else.
	Env []string
	// Fleet, if set, has workers run the agents.
	Fleet *FleetOptions
	// Agent is run for each launch, in a goroutine. Without it, use NextAgent.
	Agent func(*Agent)
}

// Rig is a stand-in with one repository, and a home for Drover.
type Rig struct {
	// Process is drover serve.
	*Process
	Fleet        *Fleet // nil on a single machine
	GitHub       *githubtest.Server
	Repo         *githubtest.Repo
	App          *githubtest.App
	Installation *githubtest.Installation
	Home         string
	// Listen and Admin are Drover's addresses, the same after a restart.
	Listen, Admin string

	opts     Options
	dir      string
	puppets  net.Listener
	launches chan *Agent

	mu     sync.Mutex
	agents []*Agent
}

// New sets the scene. Drover runs after Start.
func New(o Options) (r *Rig, err error) {
	r = &Rig{opts: o, launches: make(chan *Agent, 1024)}
	r.Process = &Process{ready: "msg=serving", command: func() *exec.Cmd { return r.Command(context.Background(), "serve") }}
	if r.dir, err = os.MkdirTemp("", "rig"); err != nil {
		return nil, err
	}
	r.Home = filepath.Join(r.dir, "drover")
	if r.GitHub, err = githubtest.Start(o.GitHub); err != nil {
		return nil, err
	}
	if r.puppets, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	go r.meetAgents()
	if r.Listen, err = FreeAddress(); err != nil {
		return nil, err
	}
	if r.Admin, err = FreeAddress(); err != nil {
		return nil, err
	}
	repo := o.Repo
	repo.Writers = append(slices.Clip(repo.Writers), Writer)
	if repo.Files == nil && repo.From == "" {
		repo.Files = githubtest.Files{"README.md": "# Widgets\n"}
	}
	r.Repo = r.GitHub.CreateRepo(RepoName, repo)
	if o.Workflow != "" {
		r.Repo.Push(Writer, r.Repo.DefaultBranch(), "Configure Drover", githubtest.Files{".github/drover.yml": o.Workflow})
	}
	if o.Empty {
		return r, os.Mkdir(filepath.Join(r.dir, "user"), 0o700)
	}
	r.App = r.GitHub.CreateApp(githubtest.AppOptions{HookURL: "http://" + r.Listen + "/webhook"})
	r.Installation = r.App.Install("acme")
	return r, r.writeHome()
}

func (r *Rig) writeHome() error {
	agents := map[string]any{}
	for _, name := range append([]string{"puppet"}, r.opts.Aliases...) {
		agents[name] = map[string]any{"command": r.PuppetCommand()}
	}
	settings := map[string]any{
		"listen": r.Listen, "admin": r.Admin, "repos": []string{"acme/*"}, "backend": "local", "sandbox": false,
		"github":        map[string]any{"app_id": r.App.ID, "private_key_file": "app.pem", "webhook_secret_file": "webhook.secret", "api_url": r.GitHub.APIURL},
		"default_agent": "puppet",
		"agents":        agents,
	}
	maps.Copy(settings, r.opts.Config)
	if r.opts.Fleet != nil {
		if err := r.setUpFleet(settings); err != nil {
			return err
		}
	}
	config, err := yaml.Marshal(settings)
	return errors.Join(err,
		os.MkdirAll(r.Home, 0o700),
		os.MkdirAll(filepath.Join(r.dir, "user"), 0o700),
		os.WriteFile(filepath.Join(r.Home, "drover.yaml"), config, 0o600),
		os.WriteFile(filepath.Join(r.Home, "app.pem"), r.App.PrivateKey, 0o600),
		os.WriteFile(filepath.Join(r.Home, "webhook.secret"), []byte(r.App.WebhookSecret), 0o600))
}

// PuppetCommand starts an agent that reports to this rig.
func (r *Rig) PuppetCommand() []string {
	return []string{r.opts.Programs.Puppet, r.puppets.Addr().String()}
}

func (r *Rig) meetAgents() {
	for {
		conn, err := r.puppets.Accept()
		if err != nil {
			return
		}
		go func() {
			agent, err := greet(conn)
			if err != nil {
				return
			}
			r.mu.Lock()
			r.agents = append(r.agents, agent)
			r.mu.Unlock()
			if r.opts.Agent != nil {
				r.opts.Agent(agent)
			} else {
				r.launches <- agent
			}
		}()
	}
}

// NextAgent waits for the next launch.
func (r *Rig) NextAgent(ctx context.Context) (*Agent, error) {
	select {
	case agent := <-r.launches:
		return agent, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("no agent was launched: %w", ctx.Err())
	}
}

// Agents returns every launch so far.
func (r *Rig) Agents() []*Agent {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.agents)
}

// Command returns a call of the CLI on the rig's home.
func (r *Rig) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.opts.Programs.Drover, args...)
	cmd.Dir = r.dir
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(r.dir, "user"), "DROVER_HOME=" + r.Home}, r.opts.Env...)
	return cmd
}

// Start runs drover serve, and returns once it serves. The first call also starts a fleet.
func (r *Rig) Start(ctx context.Context) error {
	if err := r.Process.Start(ctx); err != nil {
		return err
	}
	return r.startFleet(ctx)
}

// Close ends Drover, the agents and the stand-in, and removes the home.
func (r *Rig) Close() error {
	r.Stop(syscall.SIGKILL)
	r.Fleet.close()
	_ = r.puppets.Close()
	for _, agent := range r.Agents() {
		agent.Exit()
	}
	r.GitHub.Close()
	// A launcher may still be recording its agent's exit.
	var err error
	for range 100 {
		if err = files.RemoveAll(r.dir); err == nil {
			break
		}
	}
	return err
}
