package runner

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"drover/engine"
	"drover/engine/admission"
	"drover/engine/workflow"
)

// Store keeps what the runner must not lose.
type Store interface {
	OnArrival(func(engine.Key))
	Backlog(ctx context.Context) (engine.Backlog, error)
	Accept(ctx context.Context, deliveries ...engine.Delivery) error
	Inbox(ctx context.Context, key engine.Key) ([]engine.Mail, error)
	Task(ctx context.Context, key engine.Key) (engine.Task, error)
	Workflow(ctx context.Context, digest string) (*workflow.Workflow, error)
	Commit(ctx context.Context, c engine.Commit) ([]engine.Pending, error)
	Complete(ctx context.Context, p engine.Pending, result engine.Event) error
	Show(ctx context.Context, key engine.Key, show func(engine.Task) error) error
	Due(ctx context.Context, now time.Time) (due []engine.Key, next time.Time, err error)
	Memo(ctx context.Context, name string, v any) error
	SetMemo(ctx context.Context, name string, v any) error
}

// Options are a runner's parts. Those from CaughtUp on are optional.
type Options struct {
	Store     Store
	Reader    Reader
	Performer Performer
	Host      engine.Host // the operator's policy; the runner fills in the rest
	Limits    admission.Limits
	Log       *slog.Logger

	// CaughtUp is closed once the events missed while Drover was down are in the
	// inbox. Nothing merges before that, since one of them may be a cancel.
	CaughtUp <-chan struct{}
	// Clock reads the wall clock. The default is time.Now.
	Clock func() time.Time
	// DiskFull reports whether the disk is too full to start a run.
	DiskFull func() bool
	// LoggedIn returns when an agent's login was last saved.
	LoggedIn func(agent string) time.Time
	// Woke is called when the host has been asleep. The channel that it returns replaces CaughtUp.
	Woke func() <-chan struct{}
	// Stepped hears of each step that changed a task, once it is stored.
	Stepped func(before engine.Task, entry engine.Entry)
}

// How many tasks may be stepped, read and shown at once.
const (
	maxSteps = 64
	maxReads = 16
	maxShows = 4
)

// Runner moves all tasks. Nothing that it holds in memory is needed after a restart.
type Runner struct {
	Options
	ctx                 context.Context // of Run, for the goroutines that it starts
	steps, reads, shows *queue
	alarm               chan struct{} // tells the timer loop to look again

	life    sync.Mutex
	stopped bool
	workers sync.WaitGroup

	// mu also makes a step and its place on the board one act.
	mu        sync.Mutex
	board     *admission.Board
	uptime    uptime
	nextAlarm time.Time // the timer loop looks again no later than this
	setBack   bool      // the clock was set back, and the timers do not know yet
	notes     map[engine.Key]*note
	lanes     map[engine.Key]taskLanes
	unshown   map[engine.Key]*backoff
}

// New returns a runner that does nothing until Run.
func New(o Options) *Runner {
	r := &Runner{Options: o, alarm: make(chan struct{}, 1),
		notes: map[engine.Key]*note{}, lanes: map[engine.Key]taskLanes{}, unshown: map[engine.Key]*backoff{}}
	if r.Clock == nil {
		r.Clock = time.Now
	}
	r.steps = newQueue(maxSteps, r.spawn, r.advance)
	r.reads = newQueue(maxReads, r.spawn, r.read)
	r.shows = newQueue(maxShows, r.spawn, r.show)
	return r
}

// Run takes up what the store holds and then follows the inbox, until ctx ends.
// Agents are left running.
func (r *Runner) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	r.ctx = ctx
	defer r.stop(cancel)
	if err := r.recover(); err != nil {
		return fmt.Errorf("taking up the stored tasks: %w", err)
	}
	r.keepTime()
	return nil
}

func (r *Runner) recover() error {
	var ledger admission.Ledger
	if err := r.Store.Memo(r.ctx, ledgerMemo, &ledger); err != nil {
		return err
	}
	if err := r.Store.Memo(r.ctx, uptimeMemo, &r.uptime); err != nil {
		return err
	}
	// Events may already be arriving. Their steps wait for the lock.
	r.mu.Lock()
	r.board = admission.New(r.Limits, ledger)
	r.uptime.resume(r.Clock())
	backlog, err := r.loadBacklog()
	r.mu.Unlock()
	if err != nil {
		return err
	}
	for _, key := range backlog.Busy {
		r.poke(key)
	}
	for _, key := range backlog.Unshown {
		r.showSoon(key)
	}
	return nil
}

func (r *Runner) loadBacklog() (engine.Backlog, error) {
	r.Store.OnArrival(r.steps.wake)
	backlog, err := r.Store.Backlog(r.ctx)
	for _, err := range backlog.Unreadable {
		r.Log.Error("the store has a damaged row, and its task cannot go on", "error", err)
	}
	for i := range backlog.Contenders {
		r.board.Update(&backlog.Contenders[i])
	}
	for _, p := range backlog.Effects {
		r.enqueue(&job{Pending: p, repeat: true, replayed: true})
	}
	return backlog, err
}

func (r *Runner) stop(cancel context.CancelFunc) {
	cancel()
	r.life.Lock()
	r.stopped = true
	r.life.Unlock()
	r.workers.Wait()
}

// spawn starts a goroutine that Run waits for, unless Run has ended.
func (r *Runner) spawn(f func()) {
	r.life.Lock()
	defer r.life.Unlock()
	if !r.stopped {
		r.workers.Go(f)
	}
}

// load returns a task with its workflow.
func (r *Runner) load(key engine.Key) (engine.Task, *workflow.Workflow, error) {
	task, err := r.Store.Task(r.ctx, key)
	if err != nil {
		return task, nil, err
	}
	wf, err := r.workflow(&task)
	return task, wf, err
}

func (r *Runner) workflow(t *engine.Task) (*workflow.Workflow, error) {
	if t.Workflow == "" {
		return nil, nil
	}
	return r.Store.Workflow(r.ctx, t.Workflow)
}

func (r *Runner) warn(key engine.Key, doing string, err error) {
	if r.ctx.Err() == nil {
		r.Log.Warn("failed at "+doing, "repo", key.RepoID, "issue", key.Issue, "error", err)
	}
}

// contain turns a panic into a final error, so that one task cannot stop the others.
func (r *Runner) contain(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			r.Log.Error("internal error", "panic", p, "stack", string(debug.Stack()))
			err = Final(fmt.Errorf("internal error: %v", p))
		}
	}()
	return f()
}

// backoff paces the attempts at something that fails.
type backoff struct {
	failures int
	until    time.Time
}

// quietFailures is how often something may fail before people are told.
const quietFailures = 2

// fail returns how long to wait before the next attempt.
func (b *backoff) fail(err error) time.Duration {
	const first, longest = 200 * time.Millisecond, 5 * time.Minute
	wait := max(min(first<<min(b.failures, 16), longest), retryAfter(err))
	b.failures++
	b.until = time.Now().Add(wait)
	return wait
}

func (b *backoff) waiting() bool { return time.Now().Before(b.until) }

// loud reports whether the trouble is worth telling people about.
func (b *backoff) loud() bool {
	return b.failures > quietFailures || time.Until(b.until) > 10*time.Second
}
