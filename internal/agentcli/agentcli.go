// Package agentcli adapts coding agents' command-line programs to unattended
// runs: it writes their settings, builds their command lines and reads what
// they report about usage, limits and logins.
package agentcli

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"drover/internal/files"
)

// commandTimeout replaces the few minutes that agents give a shell command,
// since finishing waits for the repository's checks.
const commandTimeout = time.Hour

// Launch describes one run of an agent. Its paths are absolute.
type Launch struct {
	Checkout string `json:"checkout"`
	// RunDir holds the task file. The agent reads it and cannot write it.
	RunDir  string `json:"run_dir"`
	Mailbox string `json:"mailbox"`
	// ConfigDir belongs to one task and role, and is the agent's HOME. Prepare
	// removes everything from it but the agent's sessions.
	ConfigDir string `json:"config_dir"`
	// LoginDir is where Login keeps this agent's login.
	LoginDir string `json:"login_dir"`
	// Writable lists what else the agent's commands write, such as the
	// repository's cache, for agents that confine those commands themselves.
	Writable []string `json:"writable,omitempty"`

	Interactive bool `json:"interactive,omitempty"`
	// Sandboxed says that the command will run in Drover's sandbox.
	Sandboxed bool `json:"sandboxed,omitempty"`
	// RepoExtensions lets the repository's hooks, MCP servers and plugins run.
	RepoExtensions bool `json:"repo_extensions,omitempty"`
	// Flags have passed CheckFlags.
	Flags []string `json:"flags,omitempty"`
	// AllowedTools use Claude Code's names, as in Edit or Bash(git diff:*). None
	// means the shell, reading and editing.
	AllowedTools []string `json:"allowed_tools,omitempty"`
	// Finish is the command with which the agent ends its work, such as
	// "/usr/bin/drover agent finish". It is allowed whatever AllowedTools says.
	Finish  string `json:"finish"`
	Kickoff string `json:"kickoff"`
	// Resume is the Status.Session of an earlier run in the same ConfigDir.
	Resume string `json:"resume,omitempty"`
	// HostEnv is Drover's environment. Only the agent's own API keys and
	// endpoints are taken from it.
	HostEnv []string `json:"-"`
}

// Command is a prepared launch.
type Command struct {
	Argv []string
	// Env has HOME and the agent's variables, keys included: keep it out of
	// logs, and put it after the sandbox's own variables.
	Env []string
	// Masked, ReadOnly, Writable and NonRoot are what the sandbox needs beyond
	// the folders in the Launch. Masked is relative to the checkout.
	Masked   []string
	ReadOnly []string
	Writable []string
	NonRoot  bool
}

// Agent is one agent program.
type Agent struct {
	kind    string
	command []string
	adapter adapter
}

// adapter is what differs between agent programs.
type adapter interface {
	traits() traits
	// configure writes the settings and returns the command without its program.
	configure(l Launch, home *home) (Command, error)
	// sources names the files in which the agent reports on a launch, with
	// readers that may share state.
	sources() []source
}

// traits are the fixed facts about an agent program.
type traits struct {
	sessions  []string // what survives in the config folder between launches
	keys      []string // variables that each stand in for a login
	variables []string // other variables that pass from the host
	login     login
}

var builtin = map[string]adapter{"claude": claude{}, "codex": codex{}, "gemini": gemini{}, "opencode": opencode{}}

// Names lists the built-in agents.
func Names() []string { return slices.Sorted(maps.Keys(builtin)) }

// Builtin returns the built-in agent of that name, whose program is on PATH.
func Builtin(name string) (Agent, bool) {
	a, ok := builtin[name]
	return Agent{kind: name, command: []string{name}, adapter: a}, ok
}

// Custom returns an agent that runs command with the kickoff as its last
// argument. It reports nothing and has no sessions.
func Custom(command []string) Agent { return Agent{command: command, adapter: custom{}} }

// Find returns the agent that a host calls name: the built-in one, started with
// command if there is one, or else a custom one.
func Find(name string, command []string) Agent {
	agent, ok := Builtin(name)
	if !ok {
		return Custom(command)
	}
	if len(command) > 0 {
		agent.command = command
	}
	return agent
}

// Kind is a built-in agent's name, and empty for a custom one.
func (a Agent) Kind() string { return a.kind }

// Program finds the agent's executable on this process's PATH.
func (a Agent) Program() (string, error) {
	if len(a.command) == 0 {
		return "", errors.New("the agent has no command")
	}
	program, err := exec.LookPath(a.command[0])
	if err != nil {
		return "", fmt.Errorf("the agent is not installed: %w", err)
	}
	return filepath.Abs(program)
}

// sessionID is the form of every agent's session ids. They are read from files
// that the agent can write, and end up on a command line.
var sessionID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$`)

// Prepare writes the agent's settings afresh and returns its command, to be run
// in the checkout. Call it once for a launch, while no agent uses ConfigDir.
func (a Agent) Prepare(l Launch) (Command, error) {
	if l.Resume != "" && !sessionID.MatchString(l.Resume) {
		return Command{}, fmt.Errorf("%q is not a session id", l.Resume)
	}
	program, err := a.Program()
	if err != nil {
		return Command{}, err
	}
	t := a.adapter.traits()
	h, err := resetHome(l.ConfigDir, t.sessions)
	if err != nil {
		return Command{}, fmt.Errorf("reset the agent's config folder: %w", err)
	}
	defer h.root.Close()
	h.markStart(a.adapter.sources())
	cmd, err := a.adapter.configure(l, h)
	if err = errors.Join(err, h.err); err != nil {
		return Command{}, fmt.Errorf("configure %s: %w", a.command[0], err)
	}
	cmd.Argv = slices.Concat([]string{program}, a.command[1:], cmd.Argv)
	cmd.Env = slices.Concat([]string{"HOME=" + l.ConfigDir}, pick(l.HostEnv, t.keys), pick(l.HostEnv, t.variables), cmd.Env)
	cmd.ReadOnly = append(cmd.ReadOnly, program)
	if l.RepoExtensions {
		cmd.Masked = nil
	}
	for _, name := range cmd.Masked {
		if !l.Sandboxed && files.Exists(filepath.Join(l.Checkout, name)) {
			return Command{}, fmt.Errorf("only the sandbox keeps %s from running what is in the repository's %s: turn it on, or set repo_extensions for this agent", a.kind, name)
		}
	}
	return cmd, nil
}

// pick returns the entries of environ that give one of the names a value.
func pick(environ, names []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return value == "" || !slices.Contains(names, name)
	})
}

// custom runs a command of the host's choosing.
type custom struct{}

func (custom) traits() traits    { return traits{} }
func (custom) sources() []source { return nil }

func (custom) configure(l Launch, _ *home) (Command, error) {
	return Command{Argv: append(slices.Clone(l.Flags), l.Kickoff)}, nil
}

// lookup returns a variable's value in environ.
func lookup(environ []string, name string) string {
	for _, entry := range slices.Backward(environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
