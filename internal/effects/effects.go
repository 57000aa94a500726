// Package effects does what the engine decided, on GitHub and through the
// mirrors. Every effect is safe to repeat: either GitHub refuses or ignores a
// second try, or the effect looks for its own work before it acts.
package effects

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	lru "github.com/hashicorp/golang-lru/v2"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/config"
	"drover/internal/facts"
	"drover/internal/github"
	"drover/internal/mirror"
	"drover/store"
)

// Agents performs the effects that concern runs and their checkouts.
type Agents interface {
	Perform(ctx context.Context, job runner.Job) (engine.Event, error)
}

// Sidebar shows a task's state beside its terminals.
type Sidebar interface {
	Show(ctx context.Context, task, state string) error
}

// Notifier tells the operator that a person must act. It must not block.
type Notifier interface {
	Notify(task engine.Task, alert engine.Alert)
}

// Options are what a Performer acts on. The last three may be nil.
type Options struct {
	GitHub  *github.App
	Store   *store.Store
	Mirrors *mirror.Set
	Config  config.Config
	Facts   *facts.Reader
	Agents  Agents

	Sidebar  Sidebar
	Notifier Notifier
	Log      *slog.Logger
}

// Performer performs effects. It is safe for concurrent use.
type Performer struct {
	Options
	// signatures says, by run, whether its base demanded signed commits.
	signatures *lru.Cache[string, bool]
}

var _ runner.Performer = (*Performer)(nil)

// New returns a Performer.
func New(o Options) *Performer {
	const liveRuns = 4096
	o.Log = cmp.Or(o.Log, slog.Default())
	signatures, _ := lru.New[string, bool](liveRuns)
	return &Performer{Options: o, signatures: signatures}
}

// attempt is one try at a job.
type attempt struct {
	*Performer
	runner.Job
	repo github.Repo
}

// Perform implements runner.Performer.
func (p *Performer) Perform(ctx context.Context, job runner.Job) (engine.Event, error) {
	result, err := (&attempt{p, job, p.GitHub.Repo(job.Task.Repo)}).perform(ctx)
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (a *attempt) perform(ctx context.Context) (engine.Event, error) {
	switch e := a.Effect.(type) {
	case engine.RunAgent:
		return a.runAgent(ctx, e)
	case engine.StopAgent, engine.Release, engine.SteerAgent, engine.AnswerAgent, engine.PauseAgent:
		return a.Agents.Perform(ctx, a.Job)
	case engine.Publish:
		return a.publish(ctx, e)
	case engine.Merge:
		return a.merge(ctx, e), nil
	case engine.Dequeue:
		return nil, a.dequeue(ctx)
	case engine.UpdateBranch:
		return a.updateBranch(ctx, e)
	case engine.Rerun:
		return nil, a.rerun(ctx, e)
	case engine.CreatePlan:
		return a.createPlan(ctx, e)
	case engine.OpenRevert:
		return a.openRevert(ctx, e)
	case engine.Conclude:
		return nil, a.conclude(ctx)
	case engine.ShowCheck:
		return nil, a.showCheck(ctx, e)
	case engine.CheckWorkflow:
		return nil, a.checkWorkflow(ctx, e)
	case engine.React:
		return nil, a.react(ctx, e)
	case engine.Reply:
		return nil, a.reply(ctx, e)
	case engine.AnswerFeedback:
		return nil, a.answerFeedback(ctx, e)
	case engine.Alert:
		return nil, a.alert(ctx, e)
	case engine.RestoreLabel:
		return a.restoreLabel(ctx)
	}
	return nil, runner.Final(fmt.Errorf("there is no way to perform %T", a.Effect))
}

func (a *attempt) record(run string) (engine.RunRecord, error) {
	record, known := a.Task.Record(run)
	if !known {
		return record, runner.Final(fmt.Errorf("%s has no run %q", a.Task.Name(), run))
	}
	return record, nil
}

// remember returns what create made for the same input before, and otherwise
// stores its result before anyone acts on it. A task keeps one value for each name.
func remember[T any](ctx context.Context, a *attempt, name, input string, create func() (T, error)) (T, error) {
	var last struct {
		Input string
		Value T
	}
	memo := store.TaskMemo(name, a.Task.Key)
	err := a.Store.Memo(ctx, memo, &last)
	if err != nil || last.Input == input {
		return last.Value, err
	}
	if last.Value, err = create(); err != nil {
		return last.Value, err
	}
	last.Input = input
	return last.Value, a.Store.SetMemo(context.WithoutCancel(ctx), memo, last)
}
