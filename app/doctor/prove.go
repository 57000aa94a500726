package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"drover/engine"
	"drover/herdr"
	"drover/internal/agentcli"
	"drover/internal/backend"
	"drover/internal/config"
	"drover/internal/git"
	"drover/internal/host"
	"drover/internal/run"
	"drover/internal/text"
)

const (
	trialTime    = 3 * time.Minute
	cleanupTime  = 30 * time.Second
	trialVerdict = "ready"
	trialTask    = "This run only checks that you can work here. Change nothing, and end it at once:\n" +
		"run the finish command that you were given, with `--verdict " + trialVerdict + "`.\n"
)

// trialKey belongs to no repository, since GitHub's ids start at 1.
var trialKey = engine.Key{RepoID: 0, Issue: 1}

// Prove runs the default agent once, as a task would, on an empty repository.
// Unlike the checks it starts herdr if need be, and spends a few tokens.
func Prove(ctx context.Context, cfg config.Config) Finding {
	const subject = "trial run"
	var place backend.Backend = backend.Local{}
	if cfg.Backend == "herdr" {
		client, err := herdr.EnsureServer(ctx)
		if err != nil {
			return Fail(subject, err.Error(), herdrFix)
		}
		place = herdr.NewBackend(client)
	}
	began := time.Now()
	if err := trial(ctx, cfg, place); err != nil {
		login := "name the variable that holds its key in agents." + cfg.DefaultAgent + ".env"
		if _, builtin := agentcli.Builtin(cfg.DefaultAgent); builtin {
			login = "run `drover login " + cfg.DefaultAgent + "`"
		}
		return Fail(subject, err.Error(), "correct what it reports; if that is the login, "+login)
	}
	return Pass(subject, "%s finished one in %s", cfg.DefaultAgent, time.Since(began).Round(100*time.Millisecond))
}

func trial(ctx context.Context, cfg config.Config, place backend.Backend) (err error) {
	h, err := host.New(host.Options{Config: &cfg, Backend: place})
	if err != nil {
		return err
	}
	c := run.Contract{
		ID: "trial-" + strings.ToLower(rand.Text()[:8]), Key: trialKey, Task: "drover/trial#1", Repo: "drover/trial",
		Role: "trial", Agent: cfg.DefaultAgent, Verdicts: []string{trialVerdict}, Branch: "trial", Base: "main",
	}
	mirror := cfg.Home.Mirror(trialKey.RepoID)
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
		defer cancel()
		err = errors.Join(err, h.Release(ctx, c.Key, c.Task), os.RemoveAll(mirror))
	}()
	if c.Start, err = emptyRepository(ctx, mirror); err != nil {
		return err
	}
	c.BaseCommit = c.Start
	if c.Launch, err = h.Describe(c); err != nil {
		return err
	}

	running, stop := context.WithTimeoutCause(ctx, trialTime, fmt.Errorf("%s did not finish in %s", c.Agent, trialTime))
	defer stop()
	running, abandon := context.WithCancelCause(running)
	defer abandon(nil)
	listener := &trialListener{abandon: abandon}
	remains, err := h.Execute(running, c, map[string][]byte{run.TaskFile: []byte(trialTask)}, listener)
	if err != nil && running.Err() != nil {
		return context.Cause(running)
	} else if err != nil || listener.finished.Load() {
		return err
	}
	return fmt.Errorf("%s did not finish: %s\n%s", c.Agent, remains.Reason, text.Tail(strings.TrimSpace(remains.Output), 1500))
}

// emptyRepository returns the one commit of a new bare repository, which is the same each time.
func emptyRepository(ctx context.Context, dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	repo := git.Cmd{Dir: dir}
	if _, err := repo.Run(ctx, "init", "--bare", "--quiet", "--template="); err != nil {
		return "", err
	}
	commit := git.Cmd{Dir: dir, Stdin: strings.NewReader("commit refs/heads/main\ncommitter Drover <drover@localhost> 1 +0000\ndata 6\nEmpty\n")}
	if _, err := commit.Run(ctx, "fast-import", "--force", "--quiet"); err != nil {
		return "", err
	}
	return repo.Run(ctx, "rev-parse", "main")
}

type trialListener struct {
	abandon  context.CancelCauseFunc
	finished atomic.Bool
}

func (l *trialListener) Finish(context.Context, run.Request, io.Reader) (run.Reply, error) {
	l.finished.Store(true)
	return run.Reply{Answer: run.Accepted}, nil
}

func (l *trialListener) Report(_ context.Context, report engine.RunReport) error {
	if report.Dialog != "" {
		l.abandon(fmt.Errorf("the agent stopped at a dialog:\n%s", report.Dialog))
	}
	return nil
}
