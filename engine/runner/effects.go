package runner

import (
	"context"
	"errors"
	"time"

	"drover/engine"
)

// troubleOver is how long an attempt must last to show that the trouble before it has passed.
const troubleOver = 30 * time.Second

// job is an effect on its way.
type job struct {
	engine.Pending
	repeat   bool
	replayed bool // it was pending when Drover started
	backoff  backoff
	told     bool               // the task shows its trouble
	cancel   context.CancelFunc // set while it is being performed
}

// taskLanes holds a task's effects. The first of each lane is being performed.
type taskLanes map[engine.Lane][]*job

// dispatch cuts short the effects that an epoch leaves behind, and starts the new ones.
func (r *Runner) dispatch(key engine.Key, epoch int, pending []engine.Pending) {
	for _, lane := range r.lanes[key] {
		if j := lane[0]; j.cancel != nil && j.stale(epoch) {
			j.cancel()
		}
	}
	for _, p := range pending {
		r.enqueue(&job{Pending: p})
	}
}

func (j *job) stale(epoch int) bool { return j.Epoch != epoch && !j.Effect.Traits().Lasting }

func (r *Runner) enqueue(j *job) {
	if r.lanes[j.Key] == nil {
		r.lanes[j.Key] = taskLanes{}
	}
	lanes, lane := r.lanes[j.Key], j.Effect.Traits().Lane
	if lanes[lane] = append(lanes[lane], j); len(lanes[lane]) == 1 {
		r.spawn(func() { r.drain(j.Key, lane) })
	}
}

// drain sees a lane's effects through, in turn.
func (r *Runner) drain(key engine.Key, lane engine.Lane) {
	r.mu.Lock()
	defer r.mu.Unlock()
	lanes := r.lanes[key]
	for len(lanes[lane]) > 0 && r.ctx.Err() == nil {
		j := lanes[lane][0]
		ctx, cancel := context.WithCancel(r.ctx)
		j.cancel = cancel
		r.mu.Unlock()
		r.complete(j, r.perform(ctx, j))
		cancel()
		r.mu.Lock()
		lanes[lane] = lanes[lane][1:]
	}
	if delete(lanes, lane); len(lanes) == 0 {
		delete(r.lanes, key)
	}
}

// perform tries an effect until it has worked, failed for good or gone stale,
// and returns what the task is to hear of it.
func (r *Runner) perform(ctx context.Context, j *job) engine.Event {
	traits := j.Effect.Traits()
	if traits.Once && j.replayed {
		return j.failure(errors.New("Drover was restarted")) //nolint:staticcheck // It starts with a name.
	}
	for {
		event, err := r.attempt(ctx, j)
		switch {
		case err == nil && event == nil && j.told:
			return engine.Troubled{Epoch: j.Epoch}
		case err == nil:
			return event
		case ctx.Err() != nil:
			return nil
		}
		r.warn(j.Key, traits.Doing, err)
		if traits.Once || IsFinal(err) {
			return j.failure(err)
		}
		j.repeat = true
		wait := j.backoff.fail(err)
		if j.vital() && j.backoff.loud() {
			j.told = r.notify(j.Key, engine.Troubled{Epoch: j.Epoch, Doing: traits.Doing, Err: err.Error()}) == nil
		}
		if !sleep(ctx, wait) {
			return nil
		}
	}
}

func (r *Runner) attempt(ctx context.Context, j *job) (event engine.Event, err error) {
	task, wf, err := r.load(j.Key)
	if err != nil || j.stale(task.Epoch) {
		return nil, err
	}
	if j.told {
		defer time.AfterFunc(troubleOver, func() { _ = r.notify(j.Key, engine.Troubled{Epoch: j.Epoch}) }).Stop()
	}
	err = r.contain(func() (err error) {
		event, err = r.Performer.Perform(ctx, Job{ID: j.ID, Effect: j.Effect, Task: task, Workflow: wf, Repeat: j.repeat,
			Notify: func(e engine.Event) error { return r.notify(j.Key, e) }})
		return err
	})
	return event, err
}

// vital reports whether the task cannot go on without the effect.
func (j *job) vital() bool {
	traits := j.Effect.Traits()
	return !traits.Lasting && traits.Lane != engine.LaneTalk
}

func (j *job) failure(err error) engine.Event {
	if stop, ok := j.Effect.(engine.StopAgent); ok { // the task waits for the run's end, whatever it is
		return engine.RunEnded{RunResult: engine.RunResult{Run: stop.Run.ID, Status: engine.RunLost, Reason: err.Error()}}
	}
	return engine.Troubled{Epoch: j.Epoch, Doing: j.Effect.Traits().Doing, Err: err.Error(), Final: true, Aside: !j.vital()}
}

func (r *Runner) notify(key engine.Key, e engine.Event) error {
	return r.Store.Accept(r.ctx, engine.Delivery{Repo: engine.Repo{ID: key.RepoID}, Issue: key.Issue, Event: e})
}

// complete stores an effect's end. If Drover stops first, the effect is repeated at the next start.
func (r *Runner) complete(j *job, result engine.Event) {
	for pace := (backoff{}); r.ctx.Err() == nil; {
		err := r.Store.Complete(r.ctx, j.Pending, result)
		if err == nil {
			return
		}
		r.warn(j.Key, "storing an effect's result", err)
		sleep(r.ctx, pace.fail(err))
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
