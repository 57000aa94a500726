package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"drover/engine/workflow"
	"drover/internal/agentcli"
	"drover/internal/yamldoc"
)

// The kinds of plugin.
const (
	DecisionPlugin = "decision"
	CommandPlugin  = "command"
)

// Serves reports whether the host works for a repository, given as owner/name.
func (c Config) Serves(repo string) bool {
	return slices.ContainsFunc(c.Repos, func(glob string) bool { return matches(glob, repo) })
}

// matches ignores case, as GitHub does.
func matches(glob, repo string) bool {
	ok, _ := path.Match(strings.ToLower(glob), strings.ToLower(repo))
	return ok
}

// SettingsFor combines the settings of every glob that matches a repository.
// Where two set a variable, the more specific wins. Values have $NAME replaced
// by the host's variable, and $$ by $.
func (c Config) SettingsFor(repo string) RepoSettings {
	literals := func(glob string) int { return len(glob) - strings.Count(glob, "*") - strings.Count(glob, "?") }
	globs := slices.SortedFunc(maps.Keys(c.RepoSettings), func(a, b string) int {
		return cmp.Or(cmp.Compare(literals(a), literals(b)), cmp.Compare(len(b), len(a)), cmp.Compare(a, b))
	})
	all := RepoSettings{Env: map[string]string{}}
	for _, glob := range globs {
		if !matches(glob, repo) {
			continue
		}
		settings := c.RepoSettings[glob]
		for name, value := range settings.Env {
			all.Env[name] = os.Expand(value, hostVariable)
		}
		all.Mounts = append(all.Mounts, settings.Mounts...)
		all.Services = append(all.Services, settings.Services...)
	}
	return all
}

func hostVariable(name string) string {
	if name == "$" {
		return "$"
	}
	return os.Getenv(name)
}

// AgentNames lists the built-in agents and the host's own.
func (c Config) AgentNames() []string {
	names := slices.AppendSeq(agentcli.Names(), maps.Keys(c.Agents))
	slices.Sort(names)
	return slices.Compact(names)
}

// CheckWorkflow reports, a line each, what a workflow asks for that this host
// does not allow or have.
func (c Config) CheckWorkflow(w *workflow.Workflow) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(w.Roles)) {
		if err := c.checkLaunch(w.Roles[name].Launch); err != nil {
			errs = append(errs, fmt.Errorf("roles.%s.launch: %w", name, err))
		}
		if err := c.checkLaunch(w.Roles[name].Fallback); err != nil {
			errs = append(errs, fmt.Errorf("roles.%s.fallback: %w", name, err))
		}
	}
	if e := w.Policies.Execution; !c.Sandbox && (e.Sandbox || e.Backend == "container") {
		errs = append(errs, errors.New("policies.execution: the workflow requires the sandbox, which this host has turned off"))
	} else if !c.Sandbox && e.RunAs == "non_root" && os.Geteuid() == 0 {
		errs = append(errs, errors.New("policies.execution.run_as: this host runs as root with the sandbox off"))
	}
	return errors.Join(errs...)
}

func (c Config) checkLaunch(launch []string) error {
	if len(launch) == 0 {
		return nil
	}
	if names := c.AgentNames(); !slices.Contains(names, launch[0]) {
		return fmt.Errorf("the host has no agent %q; %s", launch[0], yamldoc.Choices(launch[0], names))
	}
	return agentcli.CheckFlags(launch[1:], c.Agents[launch[0]].Flags)
}
