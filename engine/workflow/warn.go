package workflow

import (
	"fmt"
	"slices"
	"strings"

	"drover/internal/text"
	"drover/internal/yamldoc"
)

// idle says why a transition can never fire, or returns "".
func (s State) idle(i int) string {
	when := s.Transitions[i].When
	_, timeout := s.Timeout()
	agent := s.Role() != ""
	switch e := when.Event; {
	case e != "" && s.On(e) != i:
		return "an earlier transition handles " + string(e)
	case e == Scheduled || e == RetryExhausted:
		return ""
	case s.On(Scheduled) >= 0:
		return "the scheduled transition leaves at once"
	case when.Timeout > 0 && timeout != i:
		return "only a state's first timeout counts"
	case !agent && (e == AgentDone || e == AgentNoChange || e == AgentBlocked):
		return "the state launches no agent"
	case agent && (e == StatusChanged || e == ChecksFailed || e == ChangesRequested || e == PRConflicted):
		return string(e) + " fires only in a state with no agent"
	case (e == AgentDone || e == StatusChanged || when.Decision != "" || len(when.Gate) > 0) && s.Main() != i:
		return "an earlier transition already says what follows this state"
	}
	return ""
}

var gateKeys = map[GateType][]string{
	GatePR:        {"type", "head"},
	GateChecks:    {"type", "expect", "all_passing"},
	GateReviews:   {"type", "min_approved"},
	GateMergeable: {"type", "require"},
}

var implKeys = map[string][]string{ImplLLM: {"type", "rubric"}, ImplExec: {"type", "command"}}

// warnOfIdleKeys names the keys that are accepted and do nothing.
func (c checker) warnOfIdleKeys() {
	// only warns of any value at path but the one that describes what happens anyway.
	only := func(path yamldoc.Path, value, why string) {
		if given := c.Text(path); given != "" && !strings.EqualFold(given, value) {
			c.Warnf(path, "has no effect: %s", why)
		}
	}
	if c.Text(at("entry_state")) == "" {
		c.Warnf(nil, "no entry_state, so tasks start at %q", c.EntryState)
	}
	only(at("policies", "execution", "sandbox"), "true", "only the host can turn the sandbox off")
	only(at("policies", "execution", "run_as"), "non_root", "agents never get more rights than Drover has")
	if c.Routing.Mode == ModeDeterministic {
		only(at("routing", "provider"), "", "the deterministic mode asks no provider")
		only(at("routing", "threshold"), "", "the deterministic mode asks no provider")
	}
	for i := range c.Sources {
		path := at("sources", i)
		c.warnOfOthers(path, "id", "type", "repo", "select", "emits_to")
		c.warnOfOthers(path.At("select"), "label")
		only(path.At("repo"), "", "a workflow applies to the repository that holds it")
		only(path.At("emits_to"), c.EntryState, "tasks start at entry_state")
		only(path.At("select", "label"), c.Label(), "only the first label starts tasks")
	}
	for _, name := range c.roles {
		only(at("roles", name, "task_delivery"), "context_file", "the task always comes in a file")
		only(at("roles", name, "workspace"), "per_task", "each task has its own checkout")
	}
	for _, name := range c.gates {
		path := at("gates", name)
		c.warnOfOthers(path, gateKeys[c.Gates[name].Type]...)
		only(path.At("head"), "{branch}", "the gate reads the task's own branch; see policies.branch_prefix")
		if gate := c.Gates[name]; gate.Require != "" && gate.Require != "clean" {
			c.Warnf(path.At("require"), "has no effect: the only value is clean")
			gate.Require = ""
			c.Gates[name] = gate
		}
		only(path.At("all_passing"), "true", "every check must pass")
	}
	for _, name := range c.decisions {
		c.warnOfOthers(at("decisions", name, "impl"), implKeys[c.Decisions[name].Impl.Type]...)
	}
	for _, name := range c.states {
		state, entry := c.States[name], at("states", name, "entry")
		only(entry.At("with"), "review_feedback", "only review_feedback can be handed over")
		if state.Entry.Spawn != "" {
			only(entry.At("resume"), "", "spawn comes first")
		}
		if state.Role() != "" {
			only(entry.At("action"), "", "a state that launches an agent does not merge")
		}
	}
}

// warnOfOthers warns of the keys of an open map that are not known.
func (c checker) warnOfOthers(path yamldoc.Path, known ...string) {
	for _, key := range c.Keys(path) {
		if slices.Contains(known, key) {
			continue
		}
		hint := ""
		if near := text.Nearest(key, known); near != "" {
			hint = fmt.Sprintf("; did you mean %q?", near)
		}
		c.Warnf(path.At(key), "has no effect here%s", hint)
	}
}

// warnOfIdleParts names the states, transitions and declarations that no task would use.
func (c checker) warnOfIdleParts() {
	reached := c.reachable()
	roles, gates, decisions := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, name := range c.states {
		state, path := c.States[name], at("states", name)
		if !reached[name] && reached[c.EntryState] {
			c.Warnf(path, "unreachable from %q", c.EntryState)
		}
		c.warnOfState(path, name, state)
		roles[state.Role()] = true
		for _, t := range state.Transitions {
			decisions[t.Decision()], roles[t.Decision()] = true, true
			for _, gate := range t.Gates() {
				gates[gate] = true
			}
		}
	}
	for _, route := range c.Routing.Routes {
		for _, role := range route.Roles {
			roles[role] = true
		}
	}
	for section, used := range map[string]map[string]bool{"roles": roles, "gates": gates, "decisions": decisions} {
		for _, name := range c.Keys(at(section)) {
			if !used[name] {
				c.Warnf(at(section, name), "has no effect: no state uses it")
			}
		}
	}
}

func (c checker) warnOfState(path yamldoc.Path, name string, s State) {
	if s.Terminal != "" {
		for _, key := range c.Keys(path) {
			if key != "terminal" && key != "alert" {
				c.Warnf(path.At(key), "has no effect: a terminal state ends the task")
			}
		}
		return
	}
	_, timeout := s.Timeout()
	switch {
	case s.On(Scheduled) >= 0 && s.Entry != (Entry{}):
		c.Warnf(path.At("entry"), "has no effect: the scheduled transition leaves at once")
	case timeout < 0 && s.Role() != "":
		c.Warnf(path, "the agent has no timeout, so the task goes to a person after 2h")
	case timeout >= 0 && s.Transitions[timeout].To == name:
		c.Warnf(path.At("transitions", timeout), "a timeout that leads to its own state ends no wait")
	}
	for i, t := range s.Transitions {
		why := s.idle(i)
		if t.When.Event == RetryExhausted && !c.capped(name) {
			why = "the state is not in policies.retry_caps"
		}
		if why != "" {
			c.Warnf(path.At("transitions", i), "has no effect: %s", why)
		}
	}
}
