package runner

import (
	"time"

	"drover/engine"
)

// showDelay gathers the steps that follow each other quickly into one edit of the comment.
const showDelay = 500 * time.Millisecond

// showSoon brings a task's views up to date, unless that is already planned.
func (r *Runner) showSoon(key engine.Key) {
	r.showAfter(key, &backoff{}, showDelay)
}

func (r *Runner) showAfter(key engine.Key, pace *backoff, delay time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unshown[key] == nil {
		r.unshown[key] = pace
		time.AfterFunc(delay, func() { r.shows.wake(key) })
	}
}

func (r *Runner) show(key engine.Key) {
	r.mu.Lock()
	pace := r.unshown[key]
	delete(r.unshown, key)
	r.mu.Unlock()

	err := r.Store.Show(r.ctx, key, func(task engine.Task) error {
		wf, err := r.workflow(&task)
		if err != nil {
			return err
		}
		err = r.contain(func() error { return r.Performer.Show(r.ctx, task, wf) })
		if IsFinal(err) { // the next change tries again
			r.warn(key, "writing the comment", err)
			return nil
		}
		return err
	})
	if err != nil && r.ctx.Err() == nil && pace != nil {
		r.warn(key, "writing the comment", err)
		r.showAfter(key, pace, pace.fail(err))
	}
}
