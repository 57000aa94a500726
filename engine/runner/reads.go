package runner

import (
	"slices"
	"time"

	"drover/engine"
	"drover/engine/workflow"
)

// read is one read of GitHub's state for a task. It runs beside the task's
// steps, so that a slow GitHub never delays a cancel. The hints that it answers
// stay in the inbox until its result is stored, and cost nothing if it is no news.
type read struct {
	started, done bool
	stale         bool // the task has had news since it started

	hints    []engine.Mail
	snapshot *engine.Snapshot // nil if none was owed after all
	err      error
}

// withHints returns the task as it would be after the hints, which have no effects.
func withHints(wf *workflow.Workflow, task engine.Task, hints []engine.Mail, host engine.Host) engine.Task {
	for _, m := range hints {
		task, _ = engine.Step(wf, task, m.Event, engine.Facts{Host: host}, time.Now().UTC())
	}
	return task
}

// host is the policy, for a step that leaves the task's timers as they are.
func (r *Runner) host(t *engine.Task) engine.Host {
	host := r.Host
	host.Away = t.Clock.Away
	return host
}

// sortHints consumes the hints that ask for no read, and returns the others.
func (b *batch) sortHints(hints []engine.Mail) []engine.Mail {
	return slices.DeleteFunc(hints, func(m engine.Mail) bool {
		if slices.Contains(b.commit.Consumed, m.Seq) {
			return true
		}
		task := b.task
		task.Look = 0
		idle := !task.Acting && withHints(b.wf, task, []engine.Mail{m}, b.host(&task)).Look == 0
		if idle {
			b.commit.Consumed = append(b.commit.Consumed, m.Seq)
		}
		return idle
	})
}

// planRead starts a read if the task or a hint asks for one, now or when it is time.
func (b *batch) planRead(hints []engine.Mail) {
	if b.task.Acting || b.task.Look == 0 && len(hints) == 0 {
		b.note.github = backoff{}
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.note.read != nil || b.note.github.waiting() {
		return
	}
	if b.task.Look == 0 {
		if wait := b.note.burst.delay(&b.task, hints); wait > 0 {
			b.pokeAfter(b.task.Key, wait)
			return
		}
		b.pokeAfter(b.task.Key, burstMemory) // to forget the burst
	}
	b.note.read = &read{}
	b.reads.wake(b.task.Key)
}

func (r *Runner) read(key engine.Key) {
	r.mu.Lock()
	current := r.notes[key].read
	current.started = true
	r.mu.Unlock()

	var result read
	err := r.contain(func() error {
		mail, err := r.Store.Inbox(r.ctx, key)
		if err != nil {
			return err
		}
		task, wf, err := r.load(key)
		if err != nil {
			return err
		}
		result.hints = hintsOf(mail)
		if task = withHints(wf, task, result.hints, r.host(&task)); task.Owes() != 0 {
			result.snapshot, err = r.Reader.Snapshot(r.ctx, task, wf, task.Owes())
		}
		return err
	})

	r.mu.Lock()
	defer r.mu.Unlock()
	current.hints, current.snapshot, current.err, current.done = result.hints, result.snapshot, err, true
	r.pokeLocked(key)
}

// takeRead steps the result of the task's read, if it has one that still holds.
func (b *batch) takeRead() {
	b.mu.Lock()
	defer b.mu.Unlock()
	read := b.note.read
	if read == nil || !read.done {
		return
	}
	b.note.read = nil
	switch {
	case read.err != nil:
		b.readFailed(read)
	case read.stale || b.news || read.snapshot == nil:
	default:
		b.note.github = backoff{}
		b.consume(read.hints)
		b.stepLocked(withHints(b.wf, b.task, read.hints, b.host(&b.task)), engine.Observed{}, engine.Facts{GitHub: read.snapshot})
	}
}

// readFailed keeps trying for an open task, whatever the error: permissions come back.
func (b *batch) readFailed(read *read) {
	const doing = "reading GitHub"
	b.warn(b.task.Key, doing, read.err)
	giveUp := !b.task.Open() && IsFinal(read.err)
	if giveUp {
		b.consume(read.hints)
	} else {
		b.pokeAfter(b.task.Key, b.note.github.fail(read.err))
	}
	if giveUp || b.task.Open() && b.note.github.loud() {
		b.stepLocked(b.task, engine.Troubled{Epoch: b.task.Epoch, Doing: doing, Err: read.err.Error()}, engine.Facts{})
	}
}

func (b *batch) consume(mail []engine.Mail) {
	for _, m := range mail {
		b.commit.Consumed = append(b.commit.Consumed, m.Seq)
	}
}
