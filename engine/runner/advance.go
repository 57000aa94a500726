package runner

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/engine/workflow"
)

const ledgerMemo = "admission"

var errStillStuck = errors.New("the next attempt is already planned")

// advance steps a task as far as it can go without a read of GitHub's state.
func (r *Runner) advance(key engine.Key) {
	r.mu.Lock()
	n := r.noteOf(key)
	poked, reading := n.poked, n.read != nil
	n.poked = false
	r.mu.Unlock()
	defer r.forget(key, n)

	err := r.contain(func() error {
		mail, err := r.Store.Inbox(r.ctx, key)
		if err != nil {
			return err
		}
		// Tasks whose steps fail give up their places, and would wake each other without end.
		if fresh := n.burst.notice(mail); !fresh && n.stuck.waiting() {
			return errStillStuck
		}
		// Hints can wait for the read that is under way or planned.
		if !poked && !slices.ContainsFunc(mail, isNews) && (len(mail) == 0 || reading || n.burst.planned() || n.github.waiting()) {
			return nil
		}
		return r.work(key, n, mail)
	})
	r.mu.Lock()
	reading = n.read != nil
	r.mu.Unlock()
	if err == nil && !reading { // starting a read does not show that its result can be stored
		n.stuck = backoff{}
	} else if err != nil && r.ctx.Err() == nil && !errors.Is(err, errStillStuck) {
		r.warn(key, "stepping a task", err)
		r.pokeAfter(key, n.stuck.fail(err))
	}
}

func isNews(m engine.Mail) bool {
	_, hint := m.Event.(engine.Hint)
	return !hint
}

func hintsOf(mail []engine.Mail) []engine.Mail { return slices.DeleteFunc(slices.Clone(mail), isNews) }

// batch is the steps of one task that are stored together.
type batch struct {
	*Runner
	note   *note
	stored engine.Task
	task   engine.Task
	wf     *workflow.Workflow
	commit engine.Commit
	// news says that something happened which a read under way has not seen.
	news bool
	// unheard says that an order is waiting for its facts. It may be a cancel.
	unheard bool
}

func (r *Runner) work(key engine.Key, n *note, mail []engine.Mail) (err error) {
	b := &batch{Runner: r, note: n, commit: engine.Commit{Key: key}}
	if b.stored, b.wf, err = r.load(key); err != nil {
		r.place(&engine.Task{Key: key}) // so that it holds nobody up
		return err
	}
	b.task = b.stored
	defer func() { r.place(&b.stored) }() // what could not be stored did not happen

	for _, m := range mail {
		if isNews(m) {
			if err := b.deliver(m); err != nil {
				return err
			}
		}
	}
	if !b.unheard {
		n.facts = backoff{}
	}
	b.fireTimers()
	b.takeRead()
	b.admit()
	hints := b.sortHints(hintsOf(mail))
	if err := b.store(); err != nil {
		return err
	}
	b.planRead(hints)
	return nil
}

// deliver steps a piece of mail. One whose facts cannot be read stays in the
// inbox, with those behind it that need facts, and the others go ahead.
func (b *batch) deliver(m engine.Mail) error {
	var facts engine.Facts
	if need := engine.Needs(&b.task, m.Event); need != (engine.Need{}) {
		if b.unheard || b.note.facts.waiting() {
			b.unheard = true
			return nil
		}
		if err := b.store(); err != nil { // what is decided does not wait for GitHub
			return err
		}
		var err error
		if facts, err = b.readFacts(need, m.Event); err != nil {
			b.warn(b.task.Key, "reading the facts for "+engine.Kind(m.Event), err)
			if b.unheard = !IsFinal(err); b.unheard {
				b.pokeAfter(b.task.Key, b.note.facts.fail(err))
			} else {
				b.commit.Consumed = append(b.commit.Consumed, m.Seq)
			}
			return nil
		}
	}
	b.commit.Consumed = append(b.commit.Consumed, m.Seq)
	b.step(m.Event, facts)
	return nil
}

func (b *batch) readFacts(need engine.Need, event engine.Event) (facts engine.Facts, err error) {
	group, ctx := errgroup.WithContext(b.ctx)
	read := func(needed bool, f func() error) {
		if needed {
			group.Go(func() error { return b.contain(f) })
		}
	}
	read(need.Writer != "", func() (err error) {
		facts.Writer, err = b.Reader.Writer(ctx, b.task.Repo, need.Writer)
		return err
	})
	read(need.Intake, func() (err error) {
		facts.Intake, err = b.Reader.Intake(ctx, b.task, event)
		return err
	})
	read(need.OwnCheck != "", func() (err error) {
		facts.OwnCheckRequired, err = b.Reader.OwnCheckRequired(ctx, b.task.Repo, need.OwnCheck)
		return err
	})
	err = group.Wait()
	return facts, err
}

func (b *batch) fireTimers() {
	for range b.task.Timers { // each at most once
		b.mu.Lock()
		now, away := b.now(), b.uptime.Away
		b.mu.Unlock()
		name, due := b.task.NextTimer()
		if due.IsZero() || due.After(now) && b.task.Clock.Away <= away {
			return
		}
		b.step(engine.TimerFired{Timer: name}, engine.Facts{})
	}
}

// admit takes the board's news in the same commit as what led to it.
func (b *batch) admit() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.task.WantsSlot() {
		b.observeHost()
	}
	b.board.Update(&b.task)
	if event := b.board.Admit(&b.task); event != nil {
		b.stepLocked(b.task, event, engine.Facts{})
	}
	if b.task.WantsTurn() && b.task.Look == 0 && (b.mergeTurn() || b.task.Landing.Behind != b.behind()) {
		b.stepLocked(b.task, engine.Hint{About: engine.AboutAll}, engine.Facts{})
	}
}

func (b *batch) step(event engine.Event, facts engine.Facts) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stepLocked(b.task, event, facts)
}

// stepLocked steps from, which is the task or the task with hints applied.
func (b *batch) stepLocked(from engine.Task, event engine.Event, facts engine.Facts) {
	now := b.now()
	facts.Host = b.hostFacts()
	var (
		next    engine.Task
		effects []engine.Effect
	)
	run := func() error {
		next, effects = engine.Step(b.wf, from, event, facts, now)
		return nil
	}
	if err := b.contain(run); err != nil {
		event = engine.Troubled{Epoch: from.Epoch, Doing: "handling " + engine.Kind(event), Err: err.Error(), Final: true}
		_ = run()
	}
	if b.wf == nil && next.Workflow != "" {
		b.wf = facts.Intake.Workflow
	}
	for _, effect := range effects {
		b.commit.Effects = append(b.commit.Effects, engine.Pending{Key: next.Key, Epoch: next.Epoch, Effect: effect})
	}
	switch event.(type) {
	case engine.Observed, engine.RunReport, engine.Deferred, engine.Troubled:
	default:
		b.news = true
	}
	command, isCommand := event.(engine.Command)
	obeyed := isCommand && (command.Trusted || facts.Writer)
	if (obeyed || !isCommand) && b.board.Record(&b.task, &next, event, now) {
		b.commit.Memos = map[string]any{ledgerMemo: b.board.Ledger()}
		b.ring()
	}
	if !next.Exists() || !obeyed && same(b.task, next) {
		return
	}
	next.Updated = now
	b.commit.Entries = append(b.commit.Entries, engine.Entry{At: now, Event: event, Task: next})
	b.task = next
	b.board.Update(&next)
}

// same reports whether a step changed nothing that is worth a line in the journal.
func same(before, after engine.Task) bool {
	before.Hops, before.Clock.Away = after.Hops, after.Clock.Away
	return reflect.DeepEqual(before, after)
}

func (b *batch) hostFacts() engine.Host {
	host := b.Host
	host.Away, host.MergeTurn, host.Behind = b.uptime.Away, b.mergeTurn(), b.behind()
	return host
}

func (b *batch) behind() bool { return b.unheard || !b.caughtUp() }

func (b *batch) mergeTurn() bool { return !b.behind() && b.board.MergeTurn(b.task.Key) }

// store commits the batch, and only then lets anything follow from it.
func (b *batch) store() error {
	c := b.commit
	if len(c.Consumed)+len(c.Entries)+len(c.Effects)+len(c.Memos) == 0 {
		return nil
	}
	c.Deliveries = engine.Announcements(&b.stored, &b.task)
	pending, err := b.Store.Commit(b.ctx, c)
	if err != nil {
		return err
	}
	before := b.stored
	b.stored, b.commit = b.task, engine.Commit{Key: c.Key}

	b.mu.Lock()
	if read := b.note.read; read != nil && b.news {
		read.stale = read.started
	}
	b.dispatch(c.Key, b.task.Epoch, pending)
	if _, due := b.task.NextTimer(); !due.IsZero() && due.Before(b.nextAlarm) {
		b.ring()
	}
	b.mu.Unlock()

	for _, entry := range c.Entries {
		b.report(before, entry)
		before = entry.Task
	}
	if len(c.Entries) > 0 {
		b.showSoon(c.Key)
	}
	return nil
}

func (r *Runner) report(before engine.Task, entry engine.Entry) {
	if t := &entry.Task; t.State != before.State || t.Phase != before.Phase {
		r.Log.Info("task moved", "task", t.Name(), "state", t.State, "phase", cmp.Or(string(t.Outcome), string(t.Phase)), "on", engine.Kind(entry.Event))
	}
	if r.Stepped != nil {
		r.Stepped(before, entry)
	}
}

// place puts a task on the board as it is stored, and wakes those who gain by that.
func (r *Runner) place(t *engine.Task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.board.Update(t)
	for _, key := range r.board.Due(t.RepoID) {
		if key != t.Key {
			r.pokeLocked(key)
		}
	}
}
