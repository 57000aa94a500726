package runs

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"drover/engine"
	"drover/engine/runner"
	"drover/engine/workflow"
	"drover/internal/evidence"
	"drover/internal/mirror"
	"drover/internal/run"
	"drover/internal/secrets"
	"drover/internal/text"
	"drover/store"
)

// session is one attempt at running or stopping a run.
type session struct {
	*Supervisor
	task     engine.Task
	workflow *workflow.Workflow
	order    engine.Run
	notify   func(engine.Event) error

	c      contract // zero until it is frozen
	ledger ledger
	// handed is the steering that finish has answered with. It is forgotten in a
	// restart, since the answer may not have got out.
	handed []int
}

// ledger is what the controller has established about a run that is not yet
// sealed. It is in the store, out of the agent's reach.
type ledger struct {
	Accepted *engine.RunResult `json:",omitzero"`
	Receipts []run.Receipt     `json:",omitzero"`
	Steered  []int             `json:",omitzero"`
	Repairs  []string          `json:",omitzero"`
	HostTime time.Duration     `json:",omitzero"`
}

func (s *session) ledgerName() string { return "run/" + s.order.ID }

func (s *session) saveLedger(ctx context.Context) error {
	return s.opts.Store.SetMemo(ctx, s.ledgerName(), s.ledger)
}

// attend sees a run to its end, by letting it run or by stopping it. Every way
// in which a run can end comes through here, and a run has only one end.
func (s *Supervisor) attend(ctx context.Context, job runner.Job, order engine.Run, wait func(*session, context.Context) (run.Remains, error)) (engine.Event, error) {
	ss := &session{Supervisor: s, task: job.Task, workflow: job.Workflow, order: order, notify: job.Notify}
	result, err := s.opts.Evidence.Result(order.ID)
	if errors.Is(err, evidence.ErrExpired) {
		result, err = ss.toEnd(ctx, wait)
	}
	if errors.Is(err, evidence.ErrAltered) || errors.Is(err, evidence.ErrRemoved) {
		result, err = engine.RunResult{Run: order.ID, Status: engine.RunFailed, Reason: "its evidence is not as it was sealed: " + err.Error()}, nil
	}
	if err != nil {
		return nil, err
	}
	if err := s.opts.Store.SetMemo(ctx, ss.ledgerName(), nil); err != nil {
		return nil, err
	}
	return engine.RunEnded{RunResult: result}, nil
}

func (s *session) toEnd(ctx context.Context, wait func(*session, context.Context) (run.Remains, error)) (result engine.RunResult, err error) {
	if s.c, err = s.contract(ctx, s.order.ID); err != nil && !errors.Is(err, store.ErrNotFound) {
		return result, err
	}
	if err := s.opts.Store.Memo(ctx, s.ledgerName(), &s.ledger); err != nil {
		return result, err
	}
	remains, err := wait(s, ctx)
	if runner.IsFinal(err) {
		// What follows the first line is some command's output, which is not for public threads.
		reason, output, _ := strings.Cut(err.Error(), "\n")
		remains, err = s.stop(ctx)
		remains.Status, remains.Reason, remains.Output = engine.RunFailed, reason, cmp.Or(output, remains.Output)
	}
	if err != nil && !runner.IsFinal(err) {
		return result, err
	}
	return s.seal(ctx, remains)
}

// execute launches the run, or adopts it, and waits.
func (s *session) execute(ctx context.Context) (run.Remains, error) {
	load := s.storedFiles
	if !s.frozen() {
		load = s.freeze
	}
	files, err := load(ctx)
	if err != nil {
		return run.Remains{}, err
	}
	return s.opts.Host.Execute(ctx, s.c.Contract, files, s)
}

func (s *session) stop(ctx context.Context) (run.Remains, error) {
	if !s.frozen() { // so no host has heard of it
		return run.Remains{Status: engine.RunStopped}, nil
	}
	return s.opts.Host.Stop(ctx, s.c.Contract)
}

// Report implements run.Listener.
func (s *session) Report(_ context.Context, report engine.RunReport) error {
	report.Run, report.Dialog = s.order.ID, s.tail(report.Dialog, maxOutput)
	return s.notify(report)
}

func (s *session) frozen() bool  { return s.c.ID != "" }
func (s *session) decides() bool { return s.order.Decision != "" }

func (s *session) mirror(ctx context.Context) (*mirror.Mirror, error) {
	return s.opts.Mirrors.Open(ctx, s.task.Repo)
}

// secrets is asked for each time, since a service adds values when it starts.
func (s *session) secrets() []string {
	if !s.frozen() {
		return nil
	}
	return s.opts.Host.Secrets(s.c.Contract)
}

// redact makes a run's text fit to keep and show.
func (s *session) redact(raw string) string {
	if raw == "" {
		return ""
	}
	return secrets.Redact(text.Terminal(raw), s.secrets()...)
}

func (s *session) cut(raw string, limit int) string  { return text.Cut(s.redact(raw), limit) }
func (s *session) tail(raw string, limit int) string { return text.Tail(s.redact(raw), limit) }
