// Package config reads the operator's drover.yaml and lays out Drover's home.
package config

import "drover/engine/workflow"

// Config is the host's policy. No repository can loosen it.
type Config struct {
	Home Home `yaml:"-"`

	Listen string   `yaml:"listen"`
	Admin  string   `yaml:"admin"`
	GitHub GitHub   `yaml:"github"`
	Events Events   `yaml:"events"`
	Repos  []string `yaml:"repos"` // globs of owner/name
	Label  string   `yaml:"label"` // for workflows that name none

	Backend      string           `yaml:"backend"`
	Sandbox      bool             `yaml:"sandbox"`
	MaxAgents    int              `yaml:"max_agents"`
	DefaultAgent string           `yaml:"default_agent"`
	Agents       map[string]Agent `yaml:"agents"`
	// Watchdog stops a run that shows no activity for this long.
	Watchdog     workflow.Duration       `yaml:"watchdog"`
	RepoSettings map[string]RepoSettings `yaml:"repo_settings"` // by glob of owner/name

	Budget    Budgets           `yaml:"budget"`
	Retention Retention         `yaml:"retention"`
	Notify    Notify            `yaml:"notify"`
	MCP       MCP               `yaml:"mcp"`
	Plugins   map[string]Plugin `yaml:"plugins"`
	TypeSafe  TypeSafe          `yaml:"typesafe"`

	Temporal Temporal `yaml:"temporal"`
	Fleet    Fleet    `yaml:"fleet"`
	Worker   Worker   `yaml:"worker"`
}

// GitHub identifies the App.
type GitHub struct {
	AppID             int64  `yaml:"app_id"`
	PrivateKeyFile    string `yaml:"private_key_file"`
	WebhookSecretFile string `yaml:"webhook_secret_file"`
	APIURL            string `yaml:"api_url"`
}

// The ways to receive events.
const (
	ViaWebhook = "webhook"
	ViaSmee    = "smee"
	ViaPoll    = "poll"
)

// Events says how GitHub's events reach Drover.
type Events struct {
	Via     string `yaml:"via"`
	SmeeURL string `yaml:"smee_url"`
	// Interval is how often the App's delivery log is read.
	Interval workflow.Duration `yaml:"interval"`
}

// Agent defines a custom agent, or adjusts a built-in one.
type Agent struct {
	Command []string `yaml:"command"`
	Flags   []string `yaml:"flags"` // those that a workflow may pass; default --model
	Env     []string `yaml:"env"`   // names of further host variables that it gets
	// RepoExtensions lets a repo's hooks, MCP servers and plugins run.
	RepoExtensions bool `yaml:"repo_extensions"`
}

// RepoSettings is what the host gives a repository's runs.
type RepoSettings struct {
	Env      map[string]string `yaml:"env"` // $NAME in a value is the host's variable
	Mounts   []Mount           `yaml:"mounts"`
	Services []Service         `yaml:"services"`
}

// Mount makes a host path visible in the sandbox.
type Mount struct {
	Path     string `yaml:"path"`
	Writable bool   `yaml:"writable"`
}

// Service is started for each task, outside the sandbox. NAME=value lines that
// Start prints become variables of the task's runs.
type Service struct {
	Start string `yaml:"start"`
	Stop  string `yaml:"stop"`
}

// Budgets bound what agents spend.
type Budgets struct {
	Task workflow.Budget `yaml:"task"`
	Day  workflow.Budget `yaml:"day"`
}

// Retention says how long things are kept.
type Retention struct {
	Checkouts  workflow.Duration `yaml:"checkouts"` // of a task that waits
	Evidence   workflow.Duration `yaml:"evidence"`  // of a task that ended
	Deliveries workflow.Duration `yaml:"deliveries"`
	MinFreeMB  int64             `yaml:"min_free_mb"` // below this, no run starts
}

// Notify says where alerts go.
type Notify struct {
	URL        string `yaml:"url"`
	Format     string `yaml:"format"` // json or slack
	SecretFile string `yaml:"secret_file"`
}

// MCP configures /mcp.
type MCP struct {
	ReadOnly bool `yaml:"read_only"`
}

// Plugin is an executable that the host trusts.
type Plugin struct {
	Command []string          `yaml:"command"`
	Kind    string            `yaml:"kind"` // decision or command
	Timeout workflow.Duration `yaml:"timeout"`
}

// TypeSafe configures routing through the TypeSafe API.
type TypeSafe struct {
	URL     string `yaml:"url"`
	KeyFile string `yaml:"key_file"` // default: the variable TYPESAFE_API_KEY
}
