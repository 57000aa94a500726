package doctor

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/herdr/herdrtest"
	"drover/internal/agentcmd"
	"drover/internal/config"
	"drover/internal/githubtest"
	"drover/internal/registration"
	"drover/internal/sandbox"
	"drover/workflows"
)

func TestMain(m *testing.M) {
	agentcmd.RunIfCalled()
	os.Exit(m.Run())
}

// scene is a host and a repository with nothing wrong.
type scene struct {
	t            *testing.T
	cfg          config.Config
	gh           *githubtest.Server
	app          *githubtest.App
	installation *githubtest.Installation
	repo         *githubtest.Repo
}

const verified = "extends: default\nverify: [make]\n"

func newScene(t *testing.T) *scene {
	s := &scene{t: t, cfg: config.Defaults(config.Home(t.TempDir())), gh: githubtest.New(t)}
	s.repo = s.gh.CreateRepo("acme/app", githubtest.RepoOptions{DefaultBranch: "trunk", Files: githubtest.Files{workflows.RepoFile: verified}})
	s.app = s.gh.CreateApp(githubtest.AppOptions{HookURL: registration.NowhereURL})
	s.installation = s.app.Install("acme")
	s.repo.OpenIssue("ada", "So that the label exists", "", s.cfg.Label)
	s.repo.Check(s.repo.Head("trunk"), "test", "success")
	s.cfg.GitHub.AppID, s.cfg.GitHub.APIURL, s.cfg.Repos, s.cfg.Events.Via = s.app.ID, s.gh.APIURL, []string{"acme/*"}, config.ViaPoll
	s.write("app.pem", string(s.app.PrivateKey))
	s.write("webhook.secret", s.app.WebhookSecret)
	return s
}

func (s *scene) write(name, content string) {
	if err := os.WriteFile(s.cfg.Home.Path(name), []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) workflow(content string) {
	s.repo.Check(s.repo.Push("ada", "trunk", "Change", githubtest.Files{workflows.RepoFile: content, "go.mod": "module app\n"}), "test", "success")
}

func printed(r Report) string {
	var b strings.Builder
	r.Print(&b)
	return b.String()
}

func TestGitHubChecks(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*scene)
		subject string
		status  Status
		says    string
	}{
		"healthy":         {func(*scene) {}, "merge", OK, "dry run"},
		"no repos":        {func(s *scene) { s.cfg.Repos = nil }, "config", Failure, "repos"},
		"not a key":       {func(s *scene) { s.write("app.pem", "x") }, "key", Failure, "generate a private key"},
		"another App":     {func(s *scene) { s.cfg.GitHub.AppID++ }, "key", Failure, "is the App's id"},
		"key for all":     {func(s *scene) { _ = os.Chmod(s.cfg.Home.Path("app.pem"), 0o644) }, "secret", Warning, "chmod 600"},
		"no secret":       {func(s *scene) { s.write("webhook.secret", "\n") }, "secret", Failure, "empty"},
		"wrong clock":     {func(s *scene) { s.gh.Advance(5 * time.Minute) }, "clock", Failure, "set-ntp"},
		"GitHub is down":  {func(s *scene) { s.gh.Inject(githubtest.Fault{Status: http.StatusBadGateway}) }, "key", Failure, "GitHub is up"},
		"not granted":     {func(s *scene) { s.installation.SetPermission("actions", "read") }, "installation", Failure, "write on actions"},
		"suspended":       {func(s *scene) { s.installation.Suspend() }, "installation", Failure, "unsuspend"},
		"not installed":   {func(s *scene) { s.installation.Uninstall() }, "repository", Failure, "/installations/new"},
		"not served":      {func(s *scene) { s.cfg.Repos = []string{"else/*"} }, "repository", Failure, "`repos`"},
		"hook is nowhere": {func(s *scene) { s.cfg.Events.Via = config.ViaWebhook }, "deliveries", Failure, "public address"},
		"empty log":       {func(s *scene) { _ = s.gh.Flush(s.t.Context()); s.app.ExpireDeliveries() }, "deliveries", Warning, "none lately"},
		"archived":        {func(s *scene) { s.repo.Archive("ada") }, "repository", Failure, "unarchive"},
		"no label":        {func(s *scene) { s.cfg.Label = "other label" }, "label", Warning, "other label"},
		"bad workflow":    {func(s *scene) { s.workflow(verified + "verfy: []\n") }, "workflow", Failure, "drover.yml:3"},
		"no verify":       {func(s *scene) { s.workflow(githubtest.Deleted) }, "verify", Warning, "go test ./..."},
		"no CI":           {func(s *scene) { s.repo.Push("ada", "trunk", "Change", githubtest.Files{"a": "b"}) }, "checks", Warning, "allow_no_checks"},
		"absent check":    {func(s *scene) { s.repo.Protect("trunk", githubtest.Rules{Checks: []string{"test", "e2e"}}) }, "checks", Warning, "e2e must pass"},
		"hidden rules":    {func(s *scene) { s.repo.Configure(func(r *githubtest.Settings) { r.RulesUnreadable = true }) }, "rules", Warning, "expect"},
		"old App": {func(s *scene) {
			old := s.gh.CreateApp(githubtest.AppOptions{Name: "old", Events: []string{"issues"}})
			s.cfg.GitHub.AppID = old.ID
			s.write("app.pem", string(old.PrivateKey))
		}, "permissions", Failure, "the push event"},
		"signature refused": {func(s *scene) {
			port := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) }))
			s.t.Cleanup(port.Close)
			s.cfg.Events.Via = config.ViaWebhook
			_ = s.gh.Flush(s.t.Context())
			s.app.SetHook(port.URL)
			s.repo.OpenIssue("ada", "Another", "")
		}, "deliveries", Failure, "same secret"},
		"live": {func(s *scene) {
			s.workflow(verified + "policies: {dry_run: false}\n")
			s.repo.AddRuleset("trunk", githubtest.Rules{Approvals: 2, Signed: true})
		}, "merge", OK, "can merge into trunk; that takes 2 approval(s) by people, signed commits"},
		"method not allowed": {func(s *scene) {
			s.workflow(verified + "policies: {merge_method: merge}\n")
			s.repo.AddRuleset("trunk", githubtest.Rules{Linear: true})
		}, "merge", Failure, "squash or rebase"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			c.change(s)
			if err := s.gh.Flush(t.Context()); err != nil {
				t.Fatal(err)
			}
			report := checkGitHub(t.Context(), s.cfg, "acme/app")
			if !slices.ContainsFunc(report, func(f Finding) bool {
				return f.Subject == c.subject && f.Status == c.status && strings.Contains(f.Detail+f.Fix, c.says)
			}) || report.Failed() != (c.status == Failure) {
				t.Errorf("want %s on %s with %q, got:\n%s", c.status, c.subject, c.says, printed(report))
			}
			for _, f := range report {
				if f.Status != OK && (f.Fix == "" || c.status == OK) {
					t.Errorf("unexpected, or with no fix: %+v", f)
				}
			}
			for _, call := range s.gh.Calls() {
				if call.Writes() && !strings.HasSuffix(call.Path, "/access_tokens") {
					t.Errorf("doctor wrote: %s", call)
				}
			}
		})
	}
}

func TestAgentsAreJudgedByWhetherTheyAreUsed(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	t.Setenv("OPENAI_API_KEY", "")
	t.Setenv("CODEX_API_KEY", "")
	if err := os.WriteFile(filepath.Join(bin, "codex"), []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	report := checkAgents(config.Defaults(config.Home(t.TempDir())))
	if len(report) != 2 || report[0].Status != Failure || report[1].Status != Warning || !strings.Contains(report[1].Fix, "drover login codex") {
		t.Errorf("want a missing claude and a codex with no login, got:\n%s", printed(report))
	}
}

func scripted(t *testing.T, script string) config.Config {
	cfg := config.Defaults(config.Home(t.TempDir()))
	cfg.Backend, cfg.DefaultAgent, cfg.Sandbox = "local", "script", sandbox.Check(t.Context()) == nil
	cfg.Agents = map[string]config.Agent{"script": {Command: []string{"sh", "-c", script}}}
	return cfg
}

const finishes = `"$DROVER_BIN" agent finish --verdict "$DROVER_VERDICTS"`

func TestProveNeedsAFinish(t *testing.T) {
	for script, want := range map[string]Finding{
		finishes:                     {Status: OK, Detail: "script finished"},
		`echo "Please log in"; true`: {Status: Failure, Detail: "Please log in", Fix: "agents.script.env"},
	} {
		cfg := scripted(t, script)
		if got := Prove(t.Context(), cfg); got.Status != want.Status || !strings.Contains(got.Detail, want.Detail) || !strings.Contains(got.Fix, want.Fix) {
			t.Errorf("%s: %+v", script, got)
		}
		for _, dir := range []string{"mirrors", "work/tasks"} {
			if left, _ := os.ReadDir(cfg.Home.Path(dir)); len(left) > 0 {
				t.Errorf("%s: left %v in %s", script, left, dir)
			}
		}
	}
}

func TestProveInHerdr(t *testing.T) {
	t.Setenv("HERDR_SOCKET_PATH", herdrtest.Start(t).Socket)
	cfg := scripted(t, finishes)
	cfg.Backend = "herdr"
	if report := (Report{checkBackend(t.Context(), cfg), Prove(t.Context(), cfg)}); report.Failed() {
		t.Error(printed(report))
	}
}

func TestPrintKeepsOthersTextAsText(t *testing.T) {
	got := printed(Report{Pass("a", "fine"), Fail("long", "one\x1b[2J\ntwo", "do this")})
	if want := "ok    a     fine\nFAIL  long  one\n            two\n            Fix: do this\n"; got != want {
		t.Errorf("got\n%s", got)
	}
}
