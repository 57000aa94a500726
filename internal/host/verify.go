package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"drover/internal/checkout"
	"drover/internal/files"
	"drover/internal/git"
	"drover/internal/launcher"
	"drover/internal/run"
	"drover/internal/sandbox"
)

// commandLimit bounds one setup, verify or service command.
const commandLimit = time.Hour

// Verify runs commands in turn, up to the first that fails, in the sandbox and
// in a checkout of their own that holds exactly commit. If the change breaks a
// setup command, the one receipt is that command's.
func (h *Host) Verify(ctx context.Context, c run.Contract, commit string, commands []string) ([]run.Receipt, error) {
	j, err := h.job(c)
	if err != nil || len(commands) == 0 {
		return nil, err
	}
	if err := j.ready(ctx); err != nil {
		return nil, err
	}
	ctx, release, err := h.turns.take(ctx, j.path(verifyCheckout))
	if err != nil {
		return nil, err
	}
	defer release()
	tree, err := git.Cmd{Dir: j.mirror()}.Run(ctx, "rev-parse", "--verify", "--end-of-options", commit+"^{tree}")
	if err != nil {
		return nil, err
	}
	co := j.checkout(verifyCheckout)
	if err := co.Reset(ctx, j.target(commit)); err != nil {
		return nil, fmt.Errorf("check out %s: %w", commit, err)
	}
	var receipts []run.Receipt
	failed, err := j.setup(ctx, co)
	if failed != nil {
		receipts = []run.Receipt{*failed}
	} else if err == nil {
		receipts, err = j.runAll(ctx, co, commands)
	}
	for i := range receipts {
		receipts[i].Tree = tree
	}
	return receipts, err
}

// setup runs the contract's setup commands if the checkout needs them, and
// returns the receipt of one that failed.
func (j job) setup(ctx context.Context, co checkout.Checkout) (failed *run.Receipt, err error) {
	if needed, err := co.NeedsSetup(ctx, j.c.Setup); !needed || err != nil {
		return nil, err
	}
	err = co.Setup(ctx, j.c.Setup, func() (bool, error) {
		receipts, err := j.runAll(ctx, co, j.c.Setup)
		if err == nil && receipts[len(receipts)-1].ExitCode != 0 {
			failed = &receipts[len(receipts)-1]
		}
		return failed == nil, err
	})
	return failed, err
}

// runAll runs a repository's shell commands up to the first that fails. They
// get none of an agent's keys, and a HOME that no agent can write.
func (j job) runAll(ctx context.Context, co checkout.Checkout, commands []string) (receipts []run.Receipt, err error) {
	home, log := co.Root+"/home", co.Root+"/output"
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	prefix, err := j.confineRepo(sandbox.Spec{Dir: co.Dir(), Writable: []string{home}})
	if err != nil {
		return nil, err
	}
	env := slices.Concat([]string{"CI=true"}, j.repoEnv(), []string{"HOME=" + home})
	for _, command := range commands {
		began := time.Now()
		code, err := shell{prefix: prefix, dir: co.Dir(), env: env, log: log}.run(ctx, command)
		if err != nil {
			return nil, err
		}
		took := time.Since(began)
		output, err := j.readLog(log, maxOutput)
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, run.Receipt{Command: command, ExitCode: code, Took: took, Output: output})
		if code != 0 {
			break
		}
	}
	return receipts, nil
}

// shell runs one command line to its end.
type shell struct {
	prefix []string
	dir    string
	env    []string
	// log is a file rather than a pipe, which a process left behind would hold open.
	log string
	// daemons lets such processes live on.
	daemons bool
}

func (s shell) run(ctx context.Context, command string) (exitCode int, err error) {
	if err := files.RemoveAll(s.log); err != nil {
		return 0, err
	}
	log, err := os.OpenFile(s.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	limited, cancel := context.WithTimeout(ctx, commandLimit)
	defer cancel()
	argv := append(slices.Clone(s.prefix), "/bin/sh", "-c", command)
	cmd := exec.CommandContext(limited, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, s.env, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	if pid := cmd.Process.Pid; pid > 1 && (!s.daemons || limited.Err() != nil) {
		_ = syscall.Kill(-pid, syscall.SIGKILL) // usually the group is empty
	}
	if errors.Is(limited.Err(), context.DeadlineExceeded) {
		_, err = fmt.Fprintf(log, "\nDrover stopped this command after %s.\n", commandLimit)
	}
	return launcher.ExitCode(cmd.ProcessState), errors.Join(err, ctx.Err())
}
