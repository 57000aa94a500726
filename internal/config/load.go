package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"drover/engine/workflow"
	"drover/internal/agentcli"
	"drover/internal/yamldoc"
	"drover/schema"
)

const (
	day           = workflow.Duration(24 * time.Hour)
	pollInterval  = workflow.Duration(10 * time.Second)
	minPatience   = workflow.Duration(time.Second)
	pluginTimeout = workflow.Duration(10 * time.Second)
)

// Defaults returns the configuration of a home whose drover.yaml is empty.
func Defaults(home Home) Config {
	backend := "local"
	if _, err := exec.LookPath("herdr"); err == nil {
		backend = "herdr"
	}
	return Config{
		Home:   home,
		Listen: "127.0.0.1:8080",
		Admin:  "127.0.0.1:7777",
		GitHub: GitHub{PrivateKeyFile: "app.pem", WebhookSecretFile: "webhook.secret", APIURL: "https://api.github.com"},
		Events: Events{Via: ViaWebhook, Interval: workflow.Duration(5 * time.Minute)},
		Label:  "agent-ready",

		Backend:      backend,
		Sandbox:      true,
		MaxAgents:    4,
		DefaultAgent: "claude",
		Watchdog:     workflow.Duration(20 * time.Minute),

		Retention: Retention{Checkouts: day, Evidence: 90 * day, Deliveries: 7 * day, MinFreeMB: 1024},
		Notify:    Notify{Format: "json"},
		TypeSafe:  TypeSafe{URL: "https://api.typesafe.ai"},

		Temporal: Temporal{Address: "127.0.0.1:7233", Namespace: "default"},
		Fleet:    Fleet{Listen: "127.0.0.1:7778", TokenFile: "worker.token", Patience: workflow.Duration(30 * time.Second)},
		Worker:   Worker{TokenFile: "worker.token", Pools: []string{DefaultPool}},
	}
}

var fileSchema = yamldoc.NewSchema(schema.Config)

// Load reads the home's drover.yaml, and then the variables that override it.
// The error is fs.ErrNotExist if there is no file and DROVER_APP_ID is not set.
func Load(home Home) (Config, error) {
	data, err := os.ReadFile(home.ConfigFile())
	if err != nil && (!errors.Is(err, fs.ErrNotExist) || os.Getenv("DROVER_APP_ID") == "") {
		return Config{}, err
	}
	c := Defaults(home)
	doc := yamldoc.Parse(home.ConfigFile(), data)
	if doc.Decode(fileSchema, &c) {
		c.complete(doc)
		c.check(doc)
		c.checkFleet(doc)
	}
	if err := cmp.Or(doc.Problems().Err(), c.readEnvironment()); err != nil {
		return Config{}, err
	}
	return c, nil
}

// complete fills in the defaults that depend on other keys, and resolves paths.
func (c *Config) complete(doc *yamldoc.Doc) {
	if c.Events.Via == ViaPoll && doc.Text(yamldoc.Path{"events", "interval"}) == "" {
		c.Events.Interval = pollInterval
	}
	for name, plugin := range c.Plugins {
		plugin.Timeout = cmp.Or(plugin.Timeout, pluginTimeout)
		c.resolveProgram(plugin.Command)
		c.Plugins[name] = plugin
	}
	for _, agent := range c.Agents {
		c.resolveProgram(agent.Command)
	}
	for _, settings := range c.RepoSettings {
		for i, mount := range settings.Mounts {
			settings.Mounts[i].Path = c.Home.Path(mount.Path)
		}
	}
}

// resolveProgram leaves a bare name to PATH.
func (c *Config) resolveProgram(command []string) {
	if len(command) > 0 && strings.Contains(command[0], "/") {
		command[0] = c.Home.Path(command[0])
	}
}

var (
	plainName    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	repoGlob     = regexp.MustCompile(`^[\w.*?^\[\]-]+/[\w.*?^\[\]-]+$`)
)

// check reports what the schema cannot.
func (c *Config) check(doc *yamldoc.Doc) {
	at := yamldoc.Path{}.At
	for key, address := range map[string]string{"listen": c.Listen, "admin": c.Admin} {
		_, port, _ := net.SplitHostPort(address)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			doc.Errorf(at(key), "must be host:port with a port up to 65535, as in 127.0.0.1:8080")
		}
	}
	if c.Listen == c.Admin && !strings.HasSuffix(c.Admin, ":0") {
		doc.Errorf(at("admin"), "must differ from listen, which is exposed to GitHub")
	}
	if c.GitHub.APIURL == "" {
		doc.Errorf(at("github", "api_url"), "must not be empty")
	}
	if c.Events.Via == ViaSmee && c.Events.SmeeURL == "" {
		doc.Errorf(at("events", "via"), "smee needs events.smee_url")
	}
	if c.Events.Interval == 0 {
		doc.Errorf(at("events", "interval"), "must be longer than zero")
	}
	for i, glob := range c.Repos {
		if err := checkRepoGlob(glob); err != nil {
			doc.Errorf(at("repos", i), "%v", err)
		}
	}
	for glob, settings := range c.RepoSettings {
		if err := checkRepoGlob(glob); err != nil {
			doc.Errorf(at("repo_settings", glob), "%v", err)
		}
		for name := range settings.Env {
			if !variableName.MatchString(name) {
				doc.Errorf(at("repo_settings", glob, "env", name), "a variable's name has only letters, digits and _")
			}
		}
	}
	for name, agent := range c.Agents {
		if _, builtin := agentcli.Builtin(name); !builtin && len(agent.Command) == 0 {
			doc.Errorf(at("agents", name), "add a command, or name a built-in agent: %s", yamldoc.Choices(name, agentcli.Names()))
		}
	}
	for _, section := range []string{"agents", "plugins"} {
		for _, name := range doc.Keys(at(section)) {
			if !plainName.MatchString(name) {
				doc.Errorf(at(section, name), "a name has only letters, digits, -, _ and .")
			}
		}
	}
	if err := c.checkLaunch([]string{c.DefaultAgent}); err != nil {
		doc.Errorf(at("default_agent"), "%v", err)
	}
}

func checkRepoGlob(glob string) error {
	if _, err := path.Match(glob, ""); err != nil || !repoGlob.MatchString(glob) {
		return fmt.Errorf("%q must be owner/name or a glob of it, as in acme/* or */*", glob)
	}
	return nil
}

func (c *Config) readEnvironment() error {
	if value := os.Getenv("DROVER_APP_ID"); value != "" {
		id, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		if err != nil || id < 1 {
			return fmt.Errorf("DROVER_APP_ID: %q is not an App's id, which is a number", value)
		}
		c.GitHub.AppID = id
	}
	c.GitHub.APIURL = cmp.Or(os.Getenv("DROVER_API_URL"), c.GitHub.APIURL)
	if value := os.Getenv("DROVER_REPOS"); value != "" {
		c.Repos = strings.Fields(strings.ReplaceAll(value, ",", " "))
	}
	for _, glob := range c.Repos {
		if err := checkRepoGlob(glob); err != nil {
			return fmt.Errorf("DROVER_REPOS: %w", err)
		}
	}
	return nil
}

// CheckApp reports what serving needs and other commands do not: an App, and
// the repositories to serve.
func (c Config) CheckApp() error {
	var errs []error
	if c.GitHub.AppID == 0 {
		errs = append(errs, fmt.Errorf("%s: set github.app_id, or DROVER_APP_ID", c.Home.ConfigFile()))
	}
	if len(c.Repos) == 0 {
		errs = append(errs, fmt.Errorf(`%s: say which repositories to serve with repos: ["acme/*"], or DROVER_REPOS`, c.Home.ConfigFile()))
	}
	return errors.Join(errs...)
}
