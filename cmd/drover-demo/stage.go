package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"drover/app"
	"drover/internal/config"
	"drover/internal/files"
	"drover/internal/git"
	"drover/internal/githubtest"
)

const (
	repoName   = "acme/clock"
	maintainer = "maintainer"
	label      = "agent-ready"
)

//go:embed sample
var samples embed.FS

func sample(name string) string {
	data, err := samples.ReadFile("sample/" + name)
	if err != nil {
		panic(err) // it is embedded
	}
	return string(data)
}

// stage is Drover, the stand-in and a sample repository.
type stage struct {
	*narrator
	github  *githubtest.Server
	repo    *githubtest.Repo
	app     *githubtest.App
	drover  *app.App
	dir     string
	cleanup []func()
}

func (s *stage) close() {
	for _, f := range slices.Backward(s.cleanup) {
		f()
	}
}

func (s *stage) onClose(f func()) { s.cleanup = append(s.cleanup, f) }

func newStage(ctx context.Context, out io.Writer) (s *stage, err error) {
	s = &stage{narrator: newNarrator(out)}
	if s.dir, err = os.MkdirTemp("", "drover-demo"); err != nil {
		return s, err
	}
	s.onClose(func() { _ = files.RemoveAll(s.dir) })
	if s.github, err = githubtest.Start(githubtest.Options{}); err != nil {
		return s, err
	}
	s.onClose(s.github.Close)
	s.repo = s.github.CreateRepo(repoName, githubtest.RepoOptions{
		Writers: []string{maintainer}, Settings: githubtest.Settings{Private: true},
		Files: githubtest.Files{"clock.sh": sample("clock.sh"), "test.sh": sample("test.sh"), ".github/drover.yml": sample("drover.yml")},
	})
	s.repo.AddRuleset("main", githubtest.Rules{Checks: []string{"test"}})
	s.repo.OnCommit(func(branch, sha string) { s.runCI(ctx, branch, sha) })
	return s, s.startDrover(ctx)
}

func (s *stage) startDrover(ctx context.Context) error {
	webhook, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	admin, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.app = s.github.CreateApp(githubtest.AppOptions{HookURL: "http://" + webhook.Addr().String() + "/webhook"})
	s.app.Install("acme")
	cfg, err := s.configure(admin.Addr().String())
	if err != nil {
		return err
	}
	s.drover, err = app.Open(ctx, app.Options{Config: cfg, Version: "demo", Webhook: webhook, Admin: admin,
		Log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))})
	if err != nil {
		return err
	}
	s.control = s.drover.Control
	ctx, stop := context.WithCancel(ctx)
	served := make(chan error)
	go s.follow(ctx)
	go func() { served <- s.drover.Serve(ctx) }()
	s.onClose(func() {
		stop()
		if err := errors.Join(<-served, s.drover.Close()); err != nil {
			fmt.Fprintln(os.Stderr, "drover-demo:", err)
		}
	})
	return nil
}

func (s *stage) configure(admin string) (config.Config, error) {
	self, err := os.Executable()
	if err != nil {
		return config.Config{}, err
	}
	asides := httptest.NewServer(s.narrator)
	s.onClose(asides.Close)
	home := config.Home(filepath.Join(s.dir, "home"))
	settings := fmt.Sprintf(`admin: %s
github: { app_id: %d, private_key_file: app.pem, webhook_secret_file: webhook.secret, api_url: %q }
repos: [%s]
backend: local
sandbox: false
default_agent: script
agents:
  script: { command: [%q, %s, %q] }
`, admin, s.app.ID, s.github.APIURL, repoName, self, scriptedAgentArg, asides.URL)
	if err := errors.Join(
		os.Mkdir(string(home), 0o700),
		os.WriteFile(home.ConfigFile(), []byte(settings), 0o600),
		os.WriteFile(home.Path("app.pem"), s.app.PrivateKey, 0o600),
		os.WriteFile(home.Path("webhook.secret"), []byte(s.app.WebhookSecret), 0o600),
	); err != nil {
		return config.Config{}, err
	}
	return config.Load(home)
}

// runCI really runs the sample's tests on a commit.
func (s *stage) runCI(ctx context.Context, branch, sha string) {
	dir, err := os.MkdirTemp(s.dir, "ci")
	if err == nil {
		checkout := git.Cmd{Dir: dir, Env: []string{"GIT_DIR=" + s.repo.Dir, "GIT_WORK_TREE=" + dir, "GIT_INDEX_FILE=" + dir + ".index"}}
		_, err = checkout.Run(ctx, "read-tree", "--reset", "-u", sha)
	}
	if err == nil {
		test := exec.CommandContext(ctx, "sh", "test.sh")
		test.Dir = dir
		err = test.Run()
	}
	conclusion := "success"
	if err != nil {
		conclusion = "failure"
	}
	if branch != "main" {
		s.say("CI", fmt.Sprintf("test on %.7s: %s", sha, conclusion))
	}
	s.repo.Check(sha, "test", conclusion)
}
