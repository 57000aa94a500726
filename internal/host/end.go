package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"drover/engine"
	"drover/internal/agentcli"
	"drover/internal/files"
	"drover/internal/launcher"
	"drover/internal/run"
	"drover/internal/text"
)

// ending is why a run is over. It is recorded before the run is stopped.
type ending struct {
	Status engine.RunStatus
	Reason string    `json:",omitzero"`
	Until  time.Time `json:",omitzero"`
}

// end records the run's ending, unless it has one.
func (j job) end(e ending) error {
	_, err := files.PutOnce(j.file(endingFile), e)
	return err
}

func (j job) ending() bool { return files.Exists(j.file(endingFile)) }

// Stop ends the run, and makes sure that it never starts if it has not. A run
// that had ended keeps its end.
func (h *Host) Stop(ctx context.Context, c run.Contract) (run.Remains, error) {
	j, err := h.job(c)
	if err != nil {
		return run.Remains{}, err
	}
	if err := j.halt(ctx); err != nil {
		return run.Remains{}, err
	}
	// Whoever was executing it may still be ending a setup or verify command.
	_, release, err := h.turns.take(ctx, j.dir())
	if err != nil {
		return run.Remains{}, err
	}
	defer release()
	return j.collect(ctx)
}

// halt stops the run's launcher, and interrupts whoever is executing the run.
func (j job) halt(ctx context.Context) error {
	if files.Exists(j.file(remainsFile)) {
		return nil
	}
	if err := errors.Join(os.MkdirAll(j.dir(), 0o700), j.end(ending{Status: engine.RunStopped})); err != nil {
		return err
	}
	j.turns.interrupt(j.dir())
	return j.folder().Stop(ctx)
}

// collect is the one way out for a run that has an ending, whatever that is.
func (j job) collect(ctx context.Context) (run.Remains, error) {
	remains, found, err := files.Get[run.Remains](j.file(remainsFile))
	if err == nil && !found {
		remains, err = j.settle(ctx)
	}
	if err != nil {
		return run.Remains{}, err
	}
	output, outputErr := j.readLog(j.folder().Output(), maxTranscript)
	stderr, stderrErr := j.readLog(j.folder().Errors(), maxTranscript)
	remains.Transcript = []byte(output + stderr)
	if remains.ExitCode != 0 {
		output += stderr
	}
	remains.Output = text.Tail(output, maxOutput)
	return remains, errors.Join(outputErr, stderrErr)
}

// settle stops the run and records its remains, before the next run of its
// role overwrites the agent's reports.
func (j job) settle(ctx context.Context) (run.Remains, error) {
	e, _, endingErr := files.Get[ending](j.file(endingFile))
	p, _, preparedErr := j.prepared()
	stop := j.folder().Stop
	if p.Kind != "" && e.Status != engine.RunStopped {
		stop = j.folder().Dismiss // built-in agents write what they cost as they leave
	}
	stopErr := stop(ctx)
	start, _, startErr := j.folder().Started()
	exit, exited, exitErr := j.folder().Exited()
	if err := errors.Join(endingErr, preparedErr, stopErr, startErr, exitErr); err != nil {
		return run.Remains{}, err
	}
	remains := run.Remains{Status: e.Status, Reason: e.Reason, Until: e.Until, ExitCode: exit.Code, HostTime: p.Took, Dirty: p.Dirty}
	if e.Status == engine.RunFinished && exit.Interrupted {
		remains.ExitCode = 0 // the signal was ours
	}
	if start.PID != 0 {
		status, _ := p.watcher().Status() // reports that cannot be read leave the usage unknown
		if !exited {
			exit.At = j.lastOutput()
		}
		remains.Usage = j.usage(status, exit.At.Sub(start.At))
		if status.Session != "" {
			if err := files.Put(j.sessionFile(), status.Session); err != nil {
				return run.Remains{}, err
			}
		}
	}
	if e.Status == engine.RunLost {
		// herdr leaves a shell in its place. If herdr is out of reach, Release closes that.
		_ = j.backend().Remove(ctx, j.placement())
	}
	return remains, files.Put(j.file(remainsFile), remains)
}

func (j job) usage(status agentcli.Status, took time.Duration) engine.Usage {
	return engine.Usage{
		Tokens: status.Usage.Tokens(), Cost: status.Usage.CostUSD, Time: max(took, 0),
		Unpriced: !status.Usage.CostKnown && !j.isCommand(),
	}
}

// endingOf says what it means that a run's command ended with no finish accepted.
func (j job) endingOf(exit launcher.Exit, status agentcli.Status) ending {
	if exit.Error != "" {
		return ending{Status: engine.RunFailed, Reason: "the command could not start: " + exit.Error}
	}
	if refusal, refused := j.refusal(status); refused {
		return refusal
	}
	switch {
	case exit.Interrupted:
		return ending{Status: engine.RunLost, Reason: "its terminal closed, or its launcher was told to stop by someone else"}
	case j.isCommand():
		return ending{Status: engine.RunFinished}
	}
	return ending{Status: engine.RunFailed, Reason: fmt.Sprintf("the agent exited with status %d without calling finish", exit.Code)}
}

// refusal is the ending of a run whose provider will not serve it.
func (j job) refusal(status agentcli.Status) (ending, bool) {
	if status.LoginExpired {
		return ending{Status: engine.RunLoggedOut, Reason: fmt.Sprintf("%s is logged out: run `drover login %[1]s`", j.c.Agent)}, true
	}
	return ending{Status: engine.RunLimited, Reason: j.c.Agent + " has reached its usage limit", Until: status.LimitResets}, status.Limited
}

// Salvage writes a bundle of an ended run's working tree, or nothing if it is
// Start's or the checkout has since gone to another run.
func (h *Host) Salvage(ctx context.Context, c run.Contract, w io.Writer) error {
	j, err := h.job(c)
	if err != nil {
		return err
	}
	ctx, release, err := h.turns.take(ctx, j.path(agentCheckout))
	if err != nil {
		return err
	}
	defer release()
	if tenant, _, err := files.Get[string](j.tenantFile()); err != nil || tenant != c.ID {
		return err
	}
	if !j.ending() {
		return fmt.Errorf("run %s has not ended", c.ID)
	}
	if err := j.checkout(agentCheckout).Salvage(ctx, c.Start, w); err != nil {
		// The work stays where it is, and is kept when the checkout is next used.
		return finalf("salvage run %s: %w", c.ID, err)
	}
	return nil
}

// Release frees a task's checkouts, panes, services and run folders. Work that
// is in the checkout and nowhere else goes to the kept folder first.
func (h *Host) Release(ctx context.Context, key engine.Key, name string) error {
	t := task{h, key, name}
	runs, err := os.ReadDir(t.path("runs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range runs {
		if err := (job{t, run.Contract{ID: entry.Name()}}).halt(ctx); err != nil {
			return err
		}
	}
	for _, place := range []string{agentCheckout, verifyCheckout, servicesFile} {
		_, release, err := h.turns.take(ctx, t.path(place))
		if err != nil {
			return err
		}
		defer release()
	}
	_, err = t.checkout(agentCheckout).Keep(ctx, t.kept())
	if err := errors.Join(err, t.stopServices(ctx), h.opts.Backend.Release(ctx, name)); err != nil {
		return err
	}
	return files.RemoveAll(t.path())
}
