package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"drover/engine"
	"drover/internal/checkout"
	"drover/internal/files"
	"drover/internal/launcher"
	"drover/internal/mailbox"
	"drover/internal/run"
	"drover/internal/sandbox"
)

// Execute launches the run unless it was launched before, and watches it to its
// end. If ctx ends first, the run goes on and can be adopted.
func (h *Host) Execute(ctx context.Context, c run.Contract, given map[string][]byte, l run.Listener) (run.Remains, error) {
	j, err := h.job(c)
	if err != nil {
		return run.Remains{}, err
	}
	watching, release, err := h.turns.take(ctx, j.dir())
	if err != nil {
		return run.Remains{}, err
	}
	defer release()
	if !j.ending() {
		if err = j.launch(watching, given); err == nil && !j.ending() {
			err = j.watch(watching, l)
		}
	}
	// Stop interrupts whatever was going on, and that is no failure.
	if err != nil && (ctx.Err() != nil || !j.ending()) {
		return run.Remains{}, err
	}
	return j.collect(ctx)
}

// launch prepares the run and places its launcher, where that is still to do.
func (j job) launch(ctx context.Context, given map[string][]byte) error {
	if _, started, err := j.folder().Started(); started || err != nil {
		return err
	}
	// A launcher of a prepared run may be on its way, so its checkout is left alone.
	p, found, err := j.prepared()
	if err == nil && !found {
		p, err = j.prepare(ctx, given)
	}
	if err != nil || j.ending() {
		return err
	}
	placement := j.placement()
	placement.Kind = p.Kind
	return j.backend().Start(ctx, placement)
}

// prepare gets everything ready for the launcher, or ends the run if setup fails.
func (j job) prepare(ctx context.Context, given map[string][]byte) (prepared, error) {
	began := time.Now()
	if err := j.ready(ctx); err != nil {
		return prepared{}, err
	}
	ctx, release, err := j.turns.take(ctx, j.path(agentCheckout))
	if err != nil {
		return prepared{}, err
	}
	defer release()
	if err := errors.Join(j.evictTenant(ctx), j.writeFiles(given)); err != nil {
		return prepared{}, err
	}
	co := j.checkout(agentCheckout)
	dirty, err := j.setCheckout(ctx, co)
	if err != nil {
		return prepared{}, err
	}
	failed, err := j.setup(ctx, co)
	if err != nil {
		return prepared{}, err
	}
	var p prepared
	if failed == nil {
		p, err = j.writeSpec(ctx, co)
	} else {
		err = errors.Join(
			os.WriteFile(j.folder().Output(), []byte(failed.Output), 0o600),
			j.end(ending{Status: engine.RunFailed, Reason: fmt.Sprintf("the setup command %q exited with status %d", failed.Command, failed.ExitCode)}))
	}
	if err != nil {
		return p, err
	}
	p.Dirty, p.Took = dirty, time.Since(began)
	return p, files.Put(j.file(preparedFile), p)
}

// ready makes sure of what any command of the task needs.
func (j job) ready(ctx context.Context) error {
	if err := j.checkPolicy(); err != nil {
		return err
	}
	if err := j.checkSandbox(ctx); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(j.cache(), 0o700), os.MkdirAll(j.path("tmp"), 0o700)); err != nil {
		return err
	}
	return j.startServices(ctx)
}

// evictTenant makes sure that the checkout's last run is out of it.
func (j job) evictTenant(ctx context.Context) error {
	tenant, found, err := files.Get[string](j.tenantFile())
	if err != nil || !found {
		return err
	}
	if tenant != j.c.ID {
		if err := (job{j.task, run.Contract{ID: tenant}}).halt(ctx); err != nil {
			return err
		}
	}
	return os.Remove(j.tenantFile())
}

func (j job) writeFiles(given map[string][]byte) error {
	if err := errors.Join(os.MkdirAll(j.filesDir(), 0o700), os.MkdirAll(j.home(), 0o700)); err != nil {
		return err
	}
	for name, data := range given {
		if !filepath.IsLocal(name) {
			return finalf("%q cannot be the name of a run's file", name)
		}
		path := filepath.Join(j.filesDir(), name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
			return err
		}
	}
	return j.mailbox().Create(mailbox.Terms{
		Checkout: j.checkout(agentCheckout).Dir(), Mirror: j.mirror(), Start: j.c.Start, Verdicts: j.c.Verdicts, MayPlan: j.c.MayPlan,
	})
}

// setCheckout gives the checkout to this run, and says what had to be kept from it.
func (j job) setCheckout(ctx context.Context, co checkout.Checkout) (dirty string, err error) {
	supported := make(chan error, 1)
	go func() { supported <- co.Supports(ctx, j.c.Start) }()
	// An attempt that was cut short may have kept something, which must stay.
	earlier, _, err := files.Get[[]string](j.file(dirtyFile))
	if err != nil {
		return "", err
	}
	kept, err := co.Keep(ctx, j.kept())
	if err != nil {
		return "", err
	}
	if kept != "" {
		earlier = append(earlier, kept)
		if err := files.Put(j.file(dirtyFile), earlier); err != nil {
			return "", err
		}
	}
	target := j.target(j.c.Start)
	target.Overlay = j.c.Overlay
	if err := co.Set(ctx, target); err != nil {
		return "", fmt.Errorf("check out %s: %w", j.c.Start, err)
	}
	if err := <-supported; errors.Is(err, errors.ErrUnsupported) {
		return "", finalError{err}
	} else if err != nil {
		return "", err
	}
	return strings.Join(earlier, "; "), files.Put(j.tenantFile(), j.c.ID)
}

func (j job) target(head string) checkout.Target {
	return checkout.Target{Branch: j.c.Branch, Head: head, Base: j.c.Base, BaseCommit: j.c.BaseCommit}
}

// writeSpec leaves the launcher its command, confined to the checkout.
func (j job) writeSpec(ctx context.Context, co checkout.Checkout) (prepared, error) {
	cmd, p, err := j.command(j.home())
	if err != nil {
		return p, err
	}
	if err := co.Overlook(ctx, cmd.Masked); err != nil {
		return p, err
	}
	prefix, err := j.confineRepo(sandbox.Spec{
		Dir: co.Dir(), Masked: cmd.Masked, NonRoot: cmd.NonRoot,
		Writable: append(cmd.Writable, j.home(), j.mailbox().Requests()),
		ReadOnly: append(cmd.ReadOnly, j.opts.Bin, j.filesDir(), j.mailbox().Replies()),
	})
	if err != nil {
		return p, err
	}
	return p, j.folder().Prepare(launcher.Spec{
		Argv: slices.Concat(prefix, cmd.Argv), Env: cmd.Env, Dir: co.Dir(),
		Sandboxed: j.cfg.Sandbox, Terminal: j.backend().Interactive(), SplitErrors: j.isCommand(),
	})
}
