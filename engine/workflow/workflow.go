// Package workflow reads and checks the state graphs that are Drover's policy.
package workflow

import "time"

// Workflow is a state graph with its defaults filled in and its prompts read.
// It survives a round trip through JSON, which is how a task keeps it.
type Workflow struct {
	Version    int                 `yaml:"version"`
	Name       string              `yaml:"name"`
	EntryState string              `yaml:"entry_state"`
	Policies   Policies            `yaml:"policies"`
	Sources    []Source            `yaml:"sources"`
	Setup      []string            `yaml:"setup"`
	Verify     []string            `yaml:"verify"`
	Criteria   []Criterion         `yaml:"criteria"`
	Scope      Scope               `yaml:"scope"`
	Routing    Routing             `yaml:"routing"`
	Roles      map[string]Role     `yaml:"roles"`
	Gates      map[string]Gate     `yaml:"gates"`
	Decisions  map[string]Decision `yaml:"decisions"`
	States     map[string]State    `yaml:"states"`

	// Prompts holds the text of every rubric and prompt, by the path that names it.
	Prompts map[string]string `yaml:"-"`
}

// Duration is a time.Duration written as a count of s, m or h.
type Duration time.Duration

// Policies are the settings that hold in every state.
type Policies struct {
	MaxConcurrentTasks int            `yaml:"max_concurrent_tasks"`
	MaxAgentRuns       int            `yaml:"max_agent_runs"`
	DryRun             bool           `yaml:"dry_run"`
	RetryCaps          map[string]int `yaml:"retry_caps"`
	BlockedTimeout     Duration       `yaml:"blocked_timeout"`
	CircuitBreaker     bool           `yaml:"circuit_breaker"`
	Execution          Execution      `yaml:"execution"`
	Budget             Budget         `yaml:"budget"`
	PriorityLabels     []string       `yaml:"priority_labels"` // most urgent first

	BranchPrefix      string   `yaml:"branch_prefix"` // "agent/" gives agent/issue-N
	SignOff           bool     `yaml:"sign_off"`
	MergeMethod       string   `yaml:"merge_method"` // empty: squash, merge or rebase, as the repo allows
	AllowNoChecks     bool     `yaml:"allow_no_checks"`
	HoldOnRedBase     bool     `yaml:"hold_on_red_base"`
	RequireAcceptance bool     `yaml:"require_acceptance"`
	ReviewBots        []string `yaml:"review_bots"` // logins whose feedback counts
	Risk              Risk     `yaml:"risk"`
	Plans             Plans    `yaml:"plans"`
}

// Execution narrows how the host runs agents. It cannot loosen host policy.
type Execution struct {
	Backend string `yaml:"backend"` // herdr, local or container
	RunAs   string `yaml:"run_as"`  // root or non_root
	Sandbox bool   `yaml:"sandbox"` // true: refuse to run without it
}

// Budget bounds what agents spend. Zero means no bound.
type Budget struct {
	Tokens int64    `yaml:"tokens"`
	Cost   float64  `yaml:"cost"` // US dollars
	Time   Duration `yaml:"time"`
}

// Risk says which changes need a person's approval before Drover merges them.
type Risk struct {
	HoldLabel       string   `yaml:"hold_label"`
	ProtectedPaths  []string `yaml:"protected_paths"`
	MaxChangedLines int      `yaml:"max_changed_lines"` // zero: no limit
	TestPaths       []string `yaml:"test_paths"`        // deleting one of these is a risk
}

// Plans limits how an issue may be split.
type Plans struct {
	MaxDepth    int `yaml:"max_depth"`
	MaxChildren int `yaml:"max_children"`
}

// Source says which issues a workflow takes.
type Source struct {
	ID      string `yaml:"id"`
	Type    string `yaml:"type"`
	Repo    string `yaml:"repo"`
	Select  Select `yaml:"select"`
	EmitsTo string `yaml:"emits_to"`
}

// Select picks issues.
type Select struct {
	Label string `yaml:"label"`
}

// Criterion is something that must be true of finished work. With a Command the
// host derives it; without one the agent is asked to judge it.
type Criterion struct {
	Text    string `yaml:"text"`
	Command string `yaml:"command"`
}

// Scope holds the globs of the paths that agents may and may not change. An
// empty Allow allows everything, and Deny wins.
type Scope struct {
	Allow []string `yaml:"allow"`
	Deny  []string `yaml:"deny"`
}

// Routing classifies an issue before its first run, and picks roles by the result.
type Routing struct {
	Mode      string  `yaml:"mode"`     // deterministic, typesafe or comparative
	Provider  string  `yaml:"provider"` // a host plugin that answers instead of TypeSafe
	Threshold float64 `yaml:"threshold"`
	Rules     []Rule  `yaml:"rules"`
	Routes    []Route `yaml:"routes"`
}

// Rule classifies the issues that have one of its labels or whose title matches.
type Rule struct {
	Labels      []string `yaml:"labels"`
	Title       string   `yaml:"title"` // a regular expression
	Class       string   `yaml:"class"`
	Risk        string   `yaml:"risk"` // low, medium or high
	NeedsPerson bool     `yaml:"needs_person"`
}

// Route replaces roles for the issues of a class, a risk, or both.
type Route struct {
	Class string            `yaml:"class"`
	Risk  string            `yaml:"risk"`
	Roles map[string]string `yaml:"roles"`
}

// Role says how an agent is launched.
type Role struct {
	Launch       []string `yaml:"launch"`   // a host agent and its flags; empty: the default agent
	Fallback     []string `yaml:"fallback"` // the same, for when Launch is at its usage limit
	Prompt       string   `yaml:"prompt"`   // a key of Workflow.Prompts
	Kickoff      string   `yaml:"kickoff"`
	AllowedTools []string `yaml:"allowed_tools"`
	Planner      bool     `yaml:"planner"` // may propose sub-issues
	Pool         string   `yaml:"pool"`
}

// GateType names what a gate reads from GitHub.
type GateType string

// The gate types.
const (
	GatePR        GateType = "github_pr"
	GateChecks    GateType = "github_checks"
	GateReviews   GateType = "github_reviews"
	GateMergeable GateType = "github_mergeable"
)

// Gate is a condition on the pull request.
type Gate struct {
	Type        GateType `yaml:"type"`
	Expect      []string `yaml:"expect"`       // github_checks: names that must report
	MinApproved int      `yaml:"min_approved"` // github_reviews
	Require     string   `yaml:"require"`      // github_mergeable: "clean" or empty
}

// Decision is a question that is answered with one verdict of a closed set.
type Decision struct {
	Verdicts []string `yaml:"verdicts"`
	Impl     Impl     `yaml:"impl"`
}

// The ways to take a decision.
const (
	ImplLLM  = "llm"
	ImplExec = "exec"
)

// Impl says who answers a decision: an agent with a rubric, or a command.
type Impl struct {
	Type    string   `yaml:"type"`
	Rubric  string   `yaml:"rubric"` // a key of Workflow.Prompts
	Command []string `yaml:"command"`
}

// Terminal is the kind of a final state.
type Terminal string

// The kinds of final state.
const (
	Success    Terminal = "success"
	Rejected   Terminal = "rejected"
	NeedsHuman Terminal = "needs_human"
)

// State is a node of the graph.
type State struct {
	Entry       Entry        `yaml:"entry"`
	Transitions []Transition `yaml:"transitions"`
	Terminal    Terminal     `yaml:"terminal"`
	WaitFor     string       `yaml:"wait_for"`
	Alert       bool         `yaml:"alert"`
}

// Entry is what happens on entering a state: Spawn, else Resume, else Action.
type Entry struct {
	Spawn  string `yaml:"spawn"`
	Resume string `yaml:"resume"`
	With   string `yaml:"with"` // "review_feedback" hands over the last verdict's findings
	Action string `yaml:"action"`
}

// Event names something that a transition can wait for.
type Event string

// The events.
const (
	Scheduled        Event = "scheduled"
	AgentDone        Event = "agent.done"
	AgentNoChange    Event = "agent.no_change" // done, with nothing changed and no pull request
	AgentBlocked     Event = "agent.blocked"
	StatusChanged    Event = "status.changed"
	RetryExhausted   Event = "retry_exhausted"
	ChecksFailed     Event = "checks.failed"
	ChangesRequested Event = "review.changes_requested"
	PRConflicted     Event = "pr.conflicted"
	PRPushed         Event = "pr.pushed"
	PRMerged         Event = "pr.merged"
	HumanAccepted    Event = "human.accepted" // /drover accept
	HumanRejected    Event = "human.rejected" // /drover reject
)

// The keys of a gate's branch.
const (
	Pass = "pass"
	Fail = "fail"
)

// Transition is an edge: a trigger, perhaps an evaluation, and one of To,
// Branch and Action.
type Transition struct {
	When     When              `yaml:"when"`
	Evaluate Evaluate          `yaml:"evaluate"`
	To       string            `yaml:"to"`
	Branch   map[string]string `yaml:"branch"`
	Action   Action            `yaml:"action"`
}

// Names is one name or a list of them.
type Names []string

// When is a transition's trigger. Exactly one field is set.
type When struct {
	Event    Event    `yaml:"event"`
	Timeout  Duration `yaml:"timeout"`
	Decision string   `yaml:"decision"`
	Gate     Names    `yaml:"gate"`
}

// Evaluate is what picks a transition's branch.
type Evaluate struct {
	Decision string `yaml:"decision"`
	Gate     Names  `yaml:"gate"`
}

// Action is what a transition does instead of moving.
type Action struct {
	Alert string `yaml:"alert"`
}

// The modes of routing.
const (
	ModeDeterministic = "deterministic"
	ModeTypeSafe      = "typesafe"
	ModeComparative   = "comparative"
)
