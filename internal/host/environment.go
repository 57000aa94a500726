package host

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"drover/internal/agentcli"
	"drover/internal/config"
	"drover/internal/files"
	"drover/internal/run"
	"drover/internal/sandbox"
)

func (j job) settings() config.RepoSettings { return j.cfg.SettingsFor(j.c.Repo) }

func (h *Host) getenv(name string) string {
	for _, entry := range slices.Backward(h.opts.Environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// repoEnv is the environment of all that runs in a repository's checkouts, less HOME.
func (j job) repoEnv() []string {
	env := slices.Concat(j.tools().Env, sandbox.CacheEnv(j.cache()), []string{"GIT_TERMINAL_PROMPT=0"})
	if !sandbox.Nests() { // macOS has no private /tmp
		env = append(env, "TMPDIR="+j.path("tmp"))
	}
	given := j.settings().Env
	for _, name := range slices.Sorted(maps.Keys(given)) {
		env = append(env, name+"="+given[name])
	}
	return append(env, j.serviceEnv()...)
}

// agentEnv has the host's variables that drover.yaml passes to the run's agent.
func (j job) agentEnv() (env []string) {
	for _, name := range j.cfg.Agents[j.c.Agent].Env {
		if value := j.getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (j job) runEnv() []string {
	env := []string{"DROVER_BIN=" + j.opts.Bin, "DROVER_TASK_FILE=" + j.taskFile(), "DROVER_ROLE=" + j.c.Role}
	if len(j.c.Verdicts) > 0 {
		env = append(env, "DROVER_VERDICTS="+strings.Join(j.c.Verdicts, ","))
	}
	if j.backend().Interactive() {
		env = append(env, "TERM=xterm-256color", "COLORTERM=truecolor")
	}
	return env
}

// Secrets returns the values that the host gives the run, which must not leave
// it: those taken from the host's own variables, those whose names say so, and
// passwords in URLs. A plain setting such as NODE_ENV is free to appear in code.
func (h *Host) Secrets(c run.Contract) []string {
	j, err := h.job(c)
	if err != nil {
		return nil
	}
	p, _, _ := j.prepared() // a run that was not prepared was given nothing more
	values := slices.Concat(p.Secrets, secretsIn(j.repoEnv()),
		agentcli.Find(c.Agent, nil).Secrets(h.cfg.Home.Login(c.Agent), h.opts.Environ))
	for _, settings := range h.cfg.RepoSettings {
		for _, template := range settings.Env {
			os.Expand(template, func(name string) string {
				values = append(values, os.Getenv(name))
				return ""
			})
		}
	}
	for _, name := range h.cfg.Agents[c.Agent].Env {
		values = append(values, h.getenv(name))
	}
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(value string) bool {
		return value == "" || filepath.IsAbs(value) && files.Exists(value) // a file's name, such as $HOME
	})
}

var secretName = regexp.MustCompile(`(?i)key|token|secret|pass|credential|auth($|_)`)

func secretsIn(env []string) (values []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if secretName.MatchString(name) {
			values = append(values, value)
		} else if address, err := url.Parse(value); err == nil {
			if password, has := address.User.Password(); has {
				values = append(values, password)
			}
		}
	}
	return values
}
