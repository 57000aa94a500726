package host

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"drover/internal/agentcli"
	"drover/internal/files"
	"drover/internal/run"
	"drover/internal/text"
)

// Describe says how the contract would be launched, or why it cannot be.
func (h *Host) Describe(c run.Contract) (run.Launch, error) {
	j, err := h.job(c)
	if err != nil {
		return run.Launch{}, err
	}
	// Settings are written along with a command, and the real folder may be in use.
	home, err := os.MkdirTemp("", "drover-describe-")
	if err != nil {
		return run.Launch{}, err
	}
	defer os.RemoveAll(home)
	cmd, _, err := j.command(home)
	if err != nil {
		return run.Launch{}, err
	}
	portable := strings.NewReplacer(
		j.taskFile(), "$DROVER_TASK_FILE", j.dir(), "$RUN", j.checkout(agentCheckout).Dir(), "$CHECKOUT", home, "$HOME",
		j.cache(), "$CACHE", j.path(), "$TASK", h.opts.Bin, "$DROVER_BIN", string(h.cfg.Home), "$DROVER_HOME")
	launch := run.Launch{Masked: cmd.Masked}
	for _, arg := range cmd.Argv {
		launch.Argv = append(launch.Argv, portable.Replace(arg))
	}
	for _, entry := range cmd.Env {
		name, _, _ := strings.Cut(entry, "=")
		launch.Variables = append(launch.Variables, name)
	}
	slices.Sort(launch.Variables)
	launch.Variables = slices.Compact(launch.Variables)
	return launch, nil
}

// command writes the agent's settings into home, and returns the run's command
// with its whole environment.
func (j job) command(home string) (agentcli.Command, prepared, error) {
	if err := j.checkPolicy(); err != nil {
		return agentcli.Command{}, prepared{}, err
	}
	cmd, p := agentcli.Command{Argv: j.c.Command, Env: []string{"HOME=" + home}}, prepared{}
	if !j.isCommand() {
		agent, err := j.agent()
		if err != nil {
			return cmd, p, finalError{err}
		}
		p = prepared{Agent: j.agentLaunch(home), Kind: agent.Kind()}
		if cmd, err = agent.Prepare(p.Agent); err != nil {
			return cmd, p, finalError{err}
		}
		cmd.Env = append(j.agentEnv(), cmd.Env...)
		// As the script in [python3, /opt/agent.py].
		for _, arg := range j.cfg.Agents[j.c.Agent].Command {
			if info, err := os.Stat(arg); filepath.IsAbs(arg) && err == nil && info.Mode().IsRegular() {
				cmd.ReadOnly = append(cmd.ReadOnly, arg)
			}
		}
	}
	if !j.cfg.Sandbox {
		cmd.Masked = nil
	}
	cmd.Env = slices.Concat(j.repoEnv(), cmd.Env, j.runEnv())
	p.Secrets = j.Secrets(j.c)
	return cmd, p, nil
}

// agent finds the contract's agent among the host's, and checks that it can start.
func (j job) agent() (agentcli.Agent, error) {
	name := j.c.Agent
	settings := j.cfg.Agents[name]
	agent := agentcli.Find(name, settings.Command)
	if agent.Kind() == "" && len(settings.Command) == 0 {
		return agent, fmt.Errorf("this host has no agent %q: add it to `agents` in drover.yaml, or use one of %s",
			name, strings.Join(j.cfg.AgentNames(), ", "))
	}
	_, missing := agent.Program()
	return agent, cmp.Or(
		agentcli.CheckFlags(j.c.Flags, settings.Flags),
		missing,
		agent.CheckLogin(j.cfg.Home.Login(name), j.opts.Environ))
}

func (j job) agentLaunch(home string) agentcli.Launch {
	kickoff := fmt.Sprintf("Read %s and do what it says. End by running `%s`.", j.taskFile(), j.finishCommandLine())
	l := agentcli.Launch{
		Checkout: j.checkout(agentCheckout).Dir(), RunDir: j.filesDir(), Mailbox: j.mailbox().Requests(),
		ConfigDir: home, LoginDir: j.cfg.Home.Login(j.c.Agent), Writable: j.writable(),
		Interactive: j.backend().Interactive(), Sandboxed: j.cfg.Sandbox, RepoExtensions: j.cfg.Agents[j.c.Agent].RepoExtensions,
		Flags: j.c.Flags, AllowedTools: j.c.AllowedTools, Finish: j.finishCommandLine(), HostEnv: j.opts.Environ,
		// The repository's words must not read as a flag.
		Kickoff: strings.TrimLeft(text.Line(j.c.Kickoff)+" "+kickoff, "- "),
	}
	if j.c.Resume {
		l.Resume, _, _ = files.Get[string](j.sessionFile()) // without one, a new session starts
	}
	return l
}

var plainWord = regexp.MustCompile(`^[\w./+@-]+$`)

// shellWord quotes s only if a shell needs that, since agents' permission rules match the text.
func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
