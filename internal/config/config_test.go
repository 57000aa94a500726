package config_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"drover/engine/workflow"
	"drover/internal/config"
)

func newHome(t *testing.T, files map[string]string) config.Home {
	t.Helper()
	for _, name := range []string{"APP_ID", "PRIVATE_KEY", "WEBHOOK_SECRET", "REPOS", "API_URL"} {
		t.Setenv("DROVER_"+name, "")
	}
	home := config.Home(t.TempDir())
	for name, content := range files {
		if err := os.WriteFile(home.Path(name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return home
}

func load(t *testing.T, source string) config.Config {
	t.Helper()
	c, err := config.Load(newHome(t, map[string]string{"drover.yaml": source}))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want an error with %q, got %v", want, err)
	}
}

func TestFindHome(t *testing.T) {
	t.Setenv("HOME", "/u")
	cwd, _ := os.Getwd()
	for _, c := range []struct{ flag, variable, xdg, want string }{
		{"/flag", "/env", "/xdg", "/flag"},
		{"", "/env", "/xdg", "/env"},
		{"", "", "/xdg", "/xdg/drover"},
		{"", "", "relative", "/u/.local/share/drover"},
		{"~/d", "", "", "/u/d"},
		{"here", "", "", filepath.Join(cwd, "here")},
	} {
		t.Setenv("DROVER_HOME", c.variable)
		t.Setenv("XDG_DATA_HOME", c.xdg)
		if got, err := config.FindHome(c.flag); err != nil || string(got) != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestAFileChangesOnlyItsKeys(t *testing.T) {
	got := load(t, `
github: { app_id: 7 }
sandbox:
events: { via: poll }
retention: { evidence: 2d }
plugins: { mine: { kind: command, command: [bin/mine, a/b] } }
`)
	want := config.Defaults(got.Home)
	want.GitHub.AppID = 7
	want.Events = config.Events{Via: config.ViaPoll, Interval: workflow.Duration(10 * time.Second)}
	want.Retention.Evidence = workflow.Duration(48 * time.Hour)
	want.Plugins = map[string]config.Plugin{"mine": {
		Kind: config.CommandPlugin, Command: []string{got.Home.Path("bin/mine"), "a/b"}, Timeout: workflow.Duration(10 * time.Second),
	}}
	if diff := cmp.Diff(want, got); diff != "" || !got.Sandbox {
		t.Errorf("sandbox %v\n%s", got.Sandbox, diff)
	}
	wantError(t, got.CheckApp(), "say which repositories")
}

func TestBadFiles(t *testing.T) {
	for source, want := range map[string]string{
		"label: a\nsandbx: false":                     `drover.yaml:2: sandbx: unknown key; did you mean "sandbox"?`,
		"sandbox: off":                                "must be true or false",
		"max_agents: 0":                               "must be at least 1",
		"listen: 8080":                                "must be host:port",
		"listen: ':99999'":                            "a port up to 65535",
		"admin: 127.0.0.1:8080":                       "must differ from listen",
		"backend: locl":                               `did you mean "local"?`,
		"repos: [acme]":                               "must be owner/name",
		"repos: ['a/b, c/d']":                         "must be owner/name",
		"events: { via: smee }":                       "needs events.smee_url",
		"events: { interval: 0s }":                    "longer than zero",
		"watchdog: 20":                                "a whole number and a unit",
		"default_agent: cladue":                       `did you mean "claude"?`,
		"agents: { mine: {} }":                        "add a command",
		"agents: { ../x: { command: [x] } }":          "a name has only",
		"github: { api_url: example.com }":            "must be a URL",
		"repo_settings: { a/b: { env: { A=B: c } } }": "a variable's name",
	} {
		_, err := config.Load(newHome(t, map[string]string{"drover.yaml": source}))
		wantError(t, err, want)
		if errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q looks like a missing file", source)
		}
	}
}

func TestVariablesStandInForTheFile(t *testing.T) {
	home := newHome(t, nil)
	if _, err := config.Load(home); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("got %v", err)
	}
	t.Setenv("DROVER_APP_ID", "12")
	t.Setenv("DROVER_REPOS", "a/*, b/c")
	t.Setenv("DROVER_PRIVATE_KEY", `BEGIN\nEND`)
	c, err := config.Load(home)
	key, keyErr := c.PrivateKey()
	if err := errors.Join(err, keyErr, c.CheckApp()); err != nil || c.GitHub.AppID != 12 || !c.Serves("b/c") || string(key) != "BEGIN\nEND\n" {
		t.Errorf("got %+v, key %q, %v", c, key, err)
	}
	t.Setenv("DROVER_APP_ID", "Iv1.abc")
	_, err = config.Load(home)
	wantError(t, err, "DROVER_APP_ID")
}

func TestWebhookSecret(t *testing.T) {
	secret := func(content string) (string, error) {
		return config.Defaults(newHome(t, map[string]string{"webhook.secret": content})).WebhookSecret()
	}
	if got, err := secret("\ufeffs3cret\r\n"); err != nil || got != "s3cret" {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := secret(" \n")
	wantError(t, err, "the webhook secret is empty")
}

func TestServes(t *testing.T) {
	c := load(t, "repos: [Acme/*, other/one]")
	for repo, want := range map[string]bool{"acme/API": true, "other/one": true, "other/one2": false, "acme2/x": false, "": false} {
		if c.Serves(repo) != want {
			t.Errorf("Serves(%q) is %v", repo, !want)
		}
	}
}

func TestTheMoreSpecificSettingWins(t *testing.T) {
	t.Setenv("TOKEN", "t")
	c := load(t, `
repo_settings:
  acme/api: { env: { PORT: 5432, AUTH: "$$${TOKEN}" } }
  acme/*: { env: { PORT: 1, CI: true }, mounts: [{ path: data }] }
  other/*: { env: { LEAK: x } }
`)
	want := config.RepoSettings{
		Env:    map[string]string{"PORT": "5432", "AUTH": "$t", "CI": "true"},
		Mounts: []config.Mount{{Path: c.Home.Path("data")}},
	}
	if diff := cmp.Diff(want, c.SettingsFor("acme/api")); diff != "" {
		t.Error(diff)
	}
}

func TestAWorkflowCannotLoosenHostPolicy(t *testing.T) {
	c := load(t, "sandbox: false\nagents: { mine: { command: [x], flags: [--fast] } }")
	check := func(role workflow.Role) error {
		return c.CheckWorkflow(&workflow.Workflow{Roles: map[string]workflow.Role{"r": role}})
	}
	if err := errors.Join(check(workflow.Role{}), check(workflow.Role{Launch: []string{"mine", "--fast"}, Fallback: []string{"codex", "--model", "m"}})); err != nil {
		t.Error(err)
	}
	wantError(t, check(workflow.Role{Launch: []string{"/bin/sh"}}), `roles.r.launch: the host has no agent "/bin/sh"`)
	wantError(t, check(workflow.Role{Fallback: []string{"claude", "--fast"}}), "roles.r.fallback: the host does not allow the flag --fast")
	for _, e := range []workflow.Execution{{Sandbox: true}, {Backend: "container"}} {
		wantError(t, c.CheckWorkflow(&workflow.Workflow{Policies: workflow.Policies{Execution: e}}), "requires the sandbox")
	}
}
