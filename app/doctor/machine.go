package doctor

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"drover/herdr"
	"drover/internal/agentcli"
	"drover/internal/config"
	"drover/internal/git"
	"drover/internal/sandbox"
)

const herdrFix = "install or upgrade herdr, or run agents headless with `backend: local` in drover.yaml"

func checkGit(ctx context.Context) Report {
	version, err := git.Cmd{}.Run(ctx, "version")
	if err != nil {
		return Report{Fail("git", err.Error(), "install git")}
	}
	return Report{Pass("git", "%s", version)}
}

func checkBackend(ctx context.Context, cfg config.Config) Finding {
	if cfg.Backend != "herdr" {
		return Pass("backend", "%s", cfg.Backend)
	}
	version, err := herdr.Client{Socket: herdr.SocketPath()}.Ping(ctx)
	if errors.Is(err, herdr.ErrNotRunning) {
		if _, err = exec.LookPath("herdr"); err == nil {
			return Pass("backend", "herdr is installed, and `drover serve` will start it")
		}
	} else if err == nil {
		err = version.Check()
	}
	if err != nil {
		return Fail("backend", err.Error(), herdrFix)
	}
	return Pass("backend", "herdr %s", version.Release)
}

// Sandbox checks that a sandbox starts.
func Sandbox(ctx context.Context, cfg config.Config) Finding {
	if !cfg.Sandbox {
		return Warn("sandbox", "it is off, so agents can read the App's key and all your files", "remove `sandbox: false` from drover.yaml")
	}
	if err := sandbox.Check(ctx); err != nil {
		return Fail("sandbox", "it cannot start, so no agent will", err.Error())
	}
	return Pass("sandbox", "it starts")
}

// checkAgents passes over the built-in agents that are neither installed nor configured.
func checkAgents(cfg config.Config) (report Report) {
	for _, name := range cfg.AgentNames() {
		_, configured := cfg.Agents[name]
		finding := Agent(cfg, name)
		if name != cfg.DefaultAgent && finding.Status == Failure {
			if !configured && !Installed(cfg, name) {
				continue
			}
			finding.Status = Warning // until a workflow names it
		}
		report = append(report, finding)
	}
	return report
}

// Installed reports whether an agent's program is there.
func Installed(cfg config.Config, name string) bool {
	_, err := agentcli.Find(name, cfg.Agents[name].Command).Program()
	return err == nil
}

// Agent checks that an agent is installed and has a login. Only Prove shows that the login is good.
func Agent(cfg config.Config, name string) Finding {
	subject, agent := "agent "+name, agentcli.Find(name, cfg.Agents[name].Command)
	program, err := agent.Program()
	if err != nil {
		return Fail(subject, err.Error(), "install it on the PATH that Drover runs with, or choose another agent")
	}
	if err := agent.CheckLogin(cfg.Home.Login(name), os.Environ()); err != nil {
		return Fail(subject, "it has no login", err.Error())
	}
	if agent.Kind() == "" {
		return Pass(subject, "%s", program)
	}
	return Pass(subject, "%s, with a login", program)
}
