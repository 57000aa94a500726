package workflow

import (
	"regexp"
	"slices"

	"drover/internal/yamldoc"
)

// Events lists every event that a transition can wait for.
func Events() []Event {
	return []Event{
		Scheduled, AgentDone, AgentNoChange, AgentBlocked, StatusChanged, RetryExhausted, ChecksFailed,
		ChangesRequested, PRConflicted, PRPushed, PRMerged, HumanAccepted, HumanRejected,
	}
}

// refer reports a name that is given and is not among the sorted declared ones.
func (c checker) refer(path yamldoc.Path, what, name string, declared []string) {
	if _, ok := slices.BinarySearch(declared, name); !ok && name != "" {
		c.Errorf(path, "%s %q is not declared; %s", what, name, yamldoc.Choices(name, declared))
	}
}

// checkDeclarations covers everything outside the states.
func (c checker) checkDeclarations() {
	for _, section := range [][]string{c.states, c.roles, c.gates, c.decisions} {
		if slices.Contains(section, "") {
			c.Errorf(nil, "a state, role, gate or decision has an empty name")
		}
	}
	if _, ok := c.States[c.EntryState]; !ok && c.Text(at("entry_state")) == "" {
		c.Errorf(at("states"), "no state is named %q; say where tasks start with entry_state", c.EntryState)
	} else {
		c.refer(at("entry_state"), "state", c.EntryState, c.states)
	}
	if c.States[c.EntryState].Merges() {
		c.Errorf(at("entry_state"), "a task cannot start by merging; %s", mergeAdvice)
	}
	for name := range c.Policies.RetryCaps {
		c.refer(at("policies", "retry_caps", name), "state", name, c.states)
	}
	for i, source := range c.Sources {
		c.refer(at("sources", i, "emits_to"), "state", source.EmitsTo, c.states)
	}
	for _, name := range c.gates {
		if path := at("gates", name); c.Gates[name].Type == GateReviews && c.Text(path.At("min_approved")) == "" {
			c.Errorf(path, "github_reviews needs min_approved, as in min_approved: 1")
		}
	}
	for _, name := range c.decisions {
		if impl := c.Decisions[name].Impl; impl.Type == ImplExec && (len(impl.Command) == 0 || impl.Command[0] == "") {
			c.Errorf(at("decisions", name, "impl"), "exec needs a command, as in command: [make, lint]")
		}
	}
	for i, rule := range c.Routing.Rules {
		path := at("routing", "rules", i)
		if _, err := regexp.Compile(rule.Title); err != nil {
			c.Errorf(path.At("title"), "%v", err)
		}
		if len(rule.Labels) == 0 && rule.Title == "" {
			c.Errorf(path, "add the labels or the title that the rule matches")
		}
	}
	for i, route := range c.Routing.Routes {
		for from, to := range route.Roles {
			path := at("routing", "routes", i, "roles", from)
			c.refer(path, "role", from, c.roles)
			c.refer(path, "role", to, c.roles)
		}
	}
}

func (c checker) checkStates() {
	for _, name := range c.states {
		state, path := c.States[name], at("states", name)
		c.refer(path.At("entry", "spawn"), "role", state.Entry.Spawn, c.roles)
		c.refer(path.At("entry", "resume"), "role", state.Entry.Resume, c.roles)
		if state.Terminal != "" {
			continue
		}
		for i, t := range state.Transitions {
			path := path.At("transitions", i)
			c.checkTrigger(path, t)
			c.checkBranch(path, t)
			c.checkTargets(path, t)
		}
		c.checkExit(path, name, state)
	}
}

func (c checker) checkTrigger(path yamldoc.Path, t Transition) {
	if t.When.Event != "" {
		c.checkEvent(path.At("when", "event"), t.When.Event)
	}
	if t.When.Timeout == 0 && c.Text(path.At("when", "timeout")) != "" {
		c.Errorf(path.At("when", "timeout"), "must be longer than zero; to move at once, use event: scheduled")
	}
}

func (c checker) checkEvent(path yamldoc.Path, e Event) bool {
	known := slices.Contains(Events(), e)
	if !known {
		c.Errorf(path, "unknown event %q; %s", e, yamldoc.Choices(e, Events()))
	}
	return known
}

// checkBranch holds a branch's keys to the answers of what picks it.
func (c checker) checkBranch(path yamldoc.Path, t Transition) {
	section := "evaluate"
	if t.When.Decision != "" || len(t.When.Gate) > 0 {
		section = "when"
		if t.Evaluate.Decision != "" || len(t.Evaluate.Gate) > 0 {
			c.Errorf(path.At("evaluate"), "when already names a gate or decision; remove evaluate, or wait for an event")
			return
		}
	}
	c.refer(path.At(section, "decision"), "decision", t.Decision(), c.decisions)
	for _, gate := range t.Gates() {
		c.refer(path.At(section, "gate"), "gate", gate, c.gates)
	}

	answers, what := c.Decisions[t.Decision()].Verdicts, "a verdict of "+t.Decision()
	if len(t.Gates()) > 0 {
		answers, what = []string{Pass, Fail}, "a gate's result"
	}
	evaluates := t.Decision() != "" || len(t.Gates()) > 0
	switch {
	case evaluates && t.To != "":
		c.Errorf(path.At("to"), "a gate or decision picks among several states; use branch instead of to")
	case !evaluates && t.Branch != nil:
		c.Errorf(path.At("branch"), "nothing picks the branch; add evaluate with a gate or decision, or use to")
	case t.Branch != nil && answers != nil:
		for _, answer := range answers {
			if t.Branch[answer] == "" {
				c.Errorf(path.At("branch"), "%q is %s and leads nowhere; add it", answer, what)
			}
		}
		for _, key := range names(t.Branch) {
			if !slices.Contains(answers, key) {
				c.Errorf(path.At("branch", key), "%q is not %s; %s", key, what, yamldoc.Choices(key, answers))
			}
		}
	}
}

const mergeAdvice = "enter a merge state only by the pass branch of gates that include one of type github_checks"

func (c checker) checkTargets(path yamldoc.Path, t Transition) {
	checked := slices.ContainsFunc(t.Gates(), func(gate string) bool { return c.Gates[gate].Type == GateChecks })
	for key, target := range t.targets() {
		path := path.At("branch", key)
		if t.To != "" {
			path = path[:len(path)-2].At("to")
		}
		c.refer(path, "state", target, c.states)
		if c.States[target].Merges() && (key != Pass || !checked) {
			c.Errorf(path, "this would merge unchecked; %s", mergeAdvice)
		}
	}
}

// checkExit makes sure that a task can leave a state that is not terminal.
func (c checker) checkExit(path yamldoc.Path, name string, s State) {
	if e := Event(s.WaitFor); e != "" && c.checkEvent(path.At("wait_for"), e) {
		if byMain := (e == StatusChanged || e == AgentDone) && s.Main() >= 0; s.On(e) < 0 && !byMain {
			c.Errorf(path.At("wait_for"), "no transition handles %s; add one with when: { event: %[1]s }", e)
		}
	}
	if s.Merges() {
		return
	}
	if s.Role() != "" && s.Main() < 0 && s.On(Scheduled) < 0 {
		c.Errorf(path, "nothing follows the agent; add a transition with when: { event: agent.done }")
		return
	}
	for i, t := range s.Transitions {
		for _, target := range t.targets() {
			if target != name && t.When.Event != RetryExhausted && s.idle(i) == "" {
				return
			}
		}
	}
	c.Errorf(path, "a task could never leave this state; add a transition to another state, or make it terminal")
}

func (c checker) capped(state string) bool {
	_, ok := c.Policies.RetryCaps[state]
	return ok
}

// checkCycles demands a bound on every cycle. A cap cuts all cycles through its
// state but those that leave by retry_exhausted, so what remains once those
// edges are gone is uncapped.
func (c checker) checkCycles() {
	uncapped, unbounded := map[string][]string{}, map[string][]string{}
	for _, e := range c.Edges() {
		state := c.States[e.From]
		exhausted := state.Transitions[e.Transition].When.Event == RetryExhausted
		if c.capped(e.From) != exhausted || state.idle(e.Transition) != "" {
			continue
		}
		if e.From != e.To {
			uncapped[e.From] = append(uncapped[e.From], e.To)
		}
		if _, timeout := state.Timeout(); exhausted || timeout < 0 || state.idle(timeout) != "" {
			unbounded[e.From] = append(unbounded[e.From], e.To)
		}
	}
	cycles := Cycles(unbounded)
	for _, cycle := range cycles {
		fix := "add one of its states to policies.retry_caps, or give one a timeout"
		if slices.ContainsFunc(cycle, c.capped) {
			fix = "let retry_exhausted lead out of it"
		}
		c.Errorf(at("states", cycle[0]), "the cycle %s has no cap or timeout; %s", braces(cycle), fix)
	}
	if len(cycles) > 0 {
		return
	}
	for _, cycle := range Cycles(uncapped) {
		c.Warnf(at("states", cycle[0]), "the timeouts of the cycle %s restart on each lap, so only max_agent_runs or the 100th timeout ends it; add one of its states to policies.retry_caps", braces(cycle))
	}
}
