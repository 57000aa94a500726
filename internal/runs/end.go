package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/evidence"
	"drover/internal/mirror"
	"drover/internal/run"
	"drover/internal/secrets"
)

// maxSealedDiff bounds the patch in a run's evidence. The result names the commit itself.
const maxSealedDiff = 8 << 20

// seal derives how the run ended, keeps any unfinished work, and seals the evidence.
func (s *session) seal(ctx context.Context, remains run.Remains) (engine.RunResult, error) {
	began := time.Now()
	result := s.derive(remains)
	if s.frozen() && !s.decides() && result.Status != engine.RunFinished {
		var err error
		result.Commit, err = s.salvage(ctx)
		if runner.IsFinal(err) || errors.Is(err, mirror.ErrBadBundle) {
			result.Reason = strings.TrimPrefix(result.Reason+"; its work is only in its checkout: "+err.Error(), "; ")
		} else if err != nil {
			return result, fmt.Errorf("keeping the run's work: %w", err)
		}
	}
	files, err := s.collect(ctx, result.Commit, remains)
	if err != nil {
		return result, err
	}
	result.Run, result.Start, result.Steered, result.Repairs = s.order.ID, s.c.Start, s.ledger.Steered, s.ledger.Repairs
	result.Reason, result.Usage = s.cut(result.Reason, maxRemark), remains.Usage
	result.HostTime = remains.HostTime + s.ledger.HostTime + time.Since(began)
	return s.opts.Evidence.Seal(s.task, result, files)
}

// derive says how the run ended. An agent has finished only if a request is in
// the ledger, whatever its exit status, its mailbox or its host may say.
func (s *session) derive(remains run.Remains) engine.RunResult {
	switch {
	case s.ledger.Accepted != nil:
		return *s.ledger.Accepted
	case remains.Status != engine.RunFinished && remains.Status != engine.RunAsked:
	case len(s.c.Command) == 0:
		remains.Status, remains.Reason = engine.RunFailed, "it ended without a finish that was accepted"
	default:
		if verdict := verdictOf(remains, s.c.Verdicts); verdict != "" {
			return engine.RunResult{Status: engine.RunFinished, Verdict: verdict, Summary: s.tail(strings.TrimSpace(remains.Output), maxOutput)}
		}
		remains.Status, remains.Reason = engine.RunFailed, fmt.Sprintf("its command exited with status %d, and the decision has no second verdict", remains.ExitCode)
	}
	result := engine.RunResult{Status: cmp.Or(remains.Status, engine.RunFailed), Reason: remains.Reason, Until: remains.Until}
	if result.Status == engine.RunFailed {
		result.Output = s.tail(remains.Output, maxOutput)
	}
	return result
}

// verdictOf returns a command's verdict: its last line if that is one, else the
// first verdict if it succeeded, and the second if it failed.
func verdictOf(remains run.Remains, verdicts []string) string {
	output := strings.TrimSpace(remains.Output)
	last := strings.TrimSpace(output[strings.LastIndexByte(output, '\n')+1:])
	switch {
	case slices.Contains(verdicts, last):
		return last
	case remains.ExitCode == 0 && len(verdicts) > 0:
		return verdicts[0]
	case len(verdicts) > 1:
		return verdicts[1]
	}
	return ""
}

// salvage makes a pinned commit of what an unfinished run left in its checkout.
// The commit is unchecked: it is never pushed, and only starts the next run's tree.
func (s *session) salvage(ctx context.Context) (commit string, err error) {
	m, err := s.mirror(ctx)
	if err != nil {
		return "", err
	}
	// A file rather than a pipe, so that a host's failure is not taken for a bad bundle.
	bundle, err := os.CreateTemp("", "drover-salvage-")
	if err != nil {
		return "", err
	}
	defer bundle.Close()
	if err := errors.Join(os.Remove(bundle.Name()), s.opts.Host.Salvage(ctx, s.c.Contract, bundle)); err != nil {
		return "", err
	}
	size, err := bundle.Seek(0, io.SeekEnd)
	if err != nil || size == 0 {
		return "", err
	}
	tree, _, err := s.takeIn(ctx, m, io.NewSectionReader(bundle, 0, size))
	if err != nil || tree == "" {
		return "", err
	}
	return s.commit(ctx, m, tree, s.message("Unfinished work of run "+s.order.ID, ""))
}

// collect returns the files of the run's evidence, without secrets.
func (s *session) collect(ctx context.Context, commit string, remains run.Remains) (map[string][]byte, error) {
	if !s.frozen() {
		return nil, nil
	}
	var (
		g                        errgroup.Group
		contract, task, receipts []byte
		diff                     string
	)
	g.Go(func() (err error) {
		contract, err = s.opts.Store.Contract(ctx, s.c.ID)
		return err
	})
	g.Go(func() (err error) {
		task, err = s.opts.Store.File(ctx, s.task.Key, s.c.Files[run.TaskFile])
		return err
	})
	g.Go(func() (err error) {
		diff, err = s.diff(ctx, commit)
		return err
	})
	g.Go(func() (err error) {
		if len(s.ledger.Receipts) > 0 {
			receipts, err = json.MarshalIndent(s.ledger.Receipts, "", "  ")
		}
		return err
	})
	transcript := secrets.Redact(string(remains.Transcript), s.secrets()...)
	err := g.Wait()
	return map[string][]byte{
		evidence.Contract: contract, evidence.Task: task, evidence.Diff: []byte(diff), evidence.Receipts: receipts,
		evidence.Transcript: []byte(transcript), evidence.Dirty: []byte(s.redact(remains.Dirty)),
	}, err
}

func (s *session) diff(ctx context.Context, commit string) (string, error) {
	if commit == "" {
		return "", nil
	}
	m, err := s.mirror(ctx)
	if err != nil {
		return "", err
	}
	patch, more, err := m.Diff(ctx, s.c.Start, commit, maxSealedDiff)
	if more { // at a line's end, so that no secret is cut in two
		patch = patch[:strings.LastIndexByte(patch, '\n')+1] + "(cut here)\n"
	}
	return secrets.Redact(patch, s.secrets()...), err
}
