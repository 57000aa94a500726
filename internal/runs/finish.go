package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"drover/engine"
	"drover/internal/mirror"
	"drover/internal/plan"
	"drover/internal/run"
	"drover/internal/secrets"
	"drover/internal/taskfile"
	"drover/internal/text"
)

// Bounds on what a result keeps of a run's words. Every journal entry repeats them.
const (
	maxTitle   = 200
	maxSummary = 8 << 10
	maxRemark  = 1000 // a finding, a limitation or a piece of evidence
	maxRemarks = 50
	maxRepairs = 5
	maxOutput  = 4 << 10
)

// refusal is a reason to answer a request with something other than Accepted.
type refusal run.Reply

func (r refusal) Error() string { return r.Text }

func repairf(format string, args ...any) error {
	return refusal{Answer: run.Repair, Text: fmt.Sprintf(format, args...)}
}

// Finish implements run.Listener. A request is accepted whole or not at all, and
// the first that is accepted stands, whatever the agent does or sends afterwards.
func (s *session) Finish(ctx context.Context, req run.Request, bundle io.Reader) (run.Reply, error) {
	if s.ledger.Accepted != nil {
		return run.Reply{Answer: run.Accepted}, nil
	}
	began := time.Now()
	result, err := s.judge(ctx, req, bundle)
	s.ledger.HostTime += time.Since(began)
	if errors.Is(err, mirror.ErrBadBundle) {
		err = repairf("%s", s.cut(err.Error(), maxOutput))
	}
	if r, ok := errors.AsType[refusal](err); ok {
		if r.Answer == run.Repair && len(s.ledger.Repairs) < maxRepairs {
			s.ledger.Repairs = append(s.ledger.Repairs, s.cut(text.Line(taskfile.WithoutData(r.Text)), maxTitle))
		}
		return run.Reply(r), nil
	} else if err != nil {
		return run.Reply{}, err
	}
	s.ledger.Accepted = &result
	if err := s.saveLedger(ctx); err != nil {
		s.ledger.Accepted = nil
		return run.Reply{}, err
	}
	return run.Reply{Answer: run.Accepted}, nil
}

func (s *session) judge(ctx context.Context, req run.Request, bundle io.Reader) (result engine.RunResult, err error) {
	if len(s.c.Command) > 0 {
		return result, repairf("A command gives its verdict by its output or exit status, not by finish.")
	}
	// A request that follows a handover is the agent's answer to it.
	if err := s.handOver(ctx, slices.Concat(req.Acks, s.handed)); err != nil {
		return result, err
	}
	if ask := strings.TrimSpace(req.Ask); ask != "" {
		return engine.RunResult{Status: engine.RunAsked, Summary: s.cut(ask, maxSummary)}, nil
	}
	if result, err = s.words(req); err != nil {
		return result, err
	}
	switch {
	case req.Plan != "":
		result.Plan, err = s.plan(ctx, req.Plan)
	case !s.decides():
		result.Commit, result.Proof, err = s.work(ctx, req, bundle)
	}
	if err != nil || len(result.Proof.Commands) == 0 {
		return result, err
	}
	// Verifying takes long enough for more steering to have come.
	return result, s.handOver(ctx, nil)
}

// handOver records acknowledgements, and refuses to finish while there is
// steering without one. Steering that has not reached the agent cannot have one.
func (s *session) handOver(ctx context.Context, acks []int) error {
	task, err := s.opts.Store.Task(ctx, s.task.Key)
	if err != nil {
		return err
	}
	var (
		report engine.RunReport
		texts  []string
	)
	for _, st := range task.Unseen() {
		reached := !st.Delivered.IsZero() || slices.Contains(s.handed, st.ID)
		switch {
		case slices.Contains(s.ledger.Steered, st.ID):
		case reached && slices.Contains(acks, st.ID):
			report.Acknowledged = append(report.Acknowledged, st.ID)
		default:
			report.Delivered, texts = append(report.Delivered, st.ID), append(texts, taskfile.Steering(st))
		}
	}
	if len(report.Acknowledged)+len(report.Delivered) == 0 {
		return nil
	}
	if err := s.Report(ctx, report); err != nil {
		return err
	}
	s.ledger.Steered, s.handed = append(s.ledger.Steered, report.Acknowledged...), append(s.handed, report.Delivered...)
	if len(texts) > 0 {
		return refusal{Answer: run.Steer, Text: strings.Join(texts, "\n")}
	}
	return nil
}

// words checks what a request says, and returns it redacted and bounded.
func (s *session) words(req run.Request) (r engine.RunResult, err error) {
	note := text.Line(text.Visible(req.Note))
	switch {
	case s.decides() && !slices.Contains(s.c.Verdicts, req.Verdict):
		return r, repairf("Give --verdict with one of: %s.", strings.Join(s.c.Verdicts, ", "))
	case !s.decides() && req.Verdict != "":
		return r, repairf("This run gives no verdict: leave out --verdict.")
	case len(req.Findings) > maxRemarks, len(req.Limitations) > maxRemarks:
		return r, repairf("Give at most %d findings and %[1]d limitations.", maxRemarks)
	case len(note) > taskfile.MaxLesson:
		return r, repairf("Shorten --note to %d bytes.", taskfile.MaxLesson)
	case s.holdsSecret(note):
		return r, repairf("--note holds a secret: leave it out.")
	}
	r = engine.RunResult{
		Status: engine.RunFinished, Verdict: req.Verdict, Lesson: note,
		Title: s.cut(text.Line(req.Title), maxTitle), Summary: s.cut(strings.TrimSpace(req.Summary), maxSummary),
	}
	for _, f := range req.Findings {
		r.Findings = append(r.Findings, engine.Finding{Path: s.cut(f.Path, maxRemark), Line: max(f.Line, 0), Message: s.cut(f.Message, maxRemark)})
	}
	return r, nil
}

func (s *session) holdsSecret(raw string) bool {
	return raw != "" && len(secrets.Find(text.Terminal(raw), s.secrets()...)) > 0
}

// plan checks a split of the issue, and stores its items' texts.
func (s *session) plan(ctx context.Context, source string) (engine.Plan, error) {
	switch {
	case !s.c.MayPlan:
		return engine.Plan{}, repairf("This run cannot split the issue: leave out --plan.")
	case s.holdsSecret(source):
		return engine.Plan{}, repairf("The plan holds a secret: leave it out.")
	}
	draft, err := plan.Parse("the plan", []byte(source), s.workflow.Policies.Plans)
	if err != nil {
		return engine.Plan{}, repairf("%s", text.Cut(err.Error(), maxOutput))
	}
	for _, body := range draft.Bodies {
		if _, err := s.opts.Store.PutBlob(ctx, []byte(body)); err != nil {
			return engine.Plan{}, err
		}
	}
	return draft.Plan, nil
}

// message words the commit of a run.
func (s *session) message(title, summary string) mirror.Message {
	subject := cmp.Or(text.Title(s.cut(title, maxTitle)), text.Title(s.c.Title), fmt.Sprintf("Work on issue %d", s.task.Issue))
	return mirror.Message{
		Text: subject + "\n\n" + text.CommitBody(s.cut(summary, maxSummary)),
		By:   s.c.Author, At: s.c.Started, SignOff: s.c.SignOff,
	}
}
