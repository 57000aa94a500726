package runner

import (
	"time"

	"drover/engine"
)

const (
	uptimeMemo = "uptime"
	heartbeat  = time.Minute
	// slack is how far the clock may stray before that counts as sleep or a jump.
	slack = 5 * time.Second
)

// uptime adds up the time that Drover was down or asleep, which timeouts do not count.
type uptime struct {
	Away time.Duration
	Seen time.Time // when Drover was last known to run

	ticked time.Time // the same moment, on the monotonic clock
}

func (u *uptime) resume(now time.Time) {
	if !u.Seen.IsZero() {
		u.Away += now.Sub(u.Seen)
	}
	u.Seen, u.ticked = now, time.Now()
}

// tick returns by how much the wall clock has run ahead of Drover since the last
// tick. Sleep and a clock that is set stop or skip the monotonic clock; a frozen
// process misses its heartbeat.
func (u *uptime) tick(now time.Time) time.Duration {
	lived := time.Since(u.ticked)
	if lived > 2*heartbeat {
		lived = heartbeat
	}
	gap := now.Round(0).Sub(u.Seen.Round(0)) - lived
	u.Seen, u.ticked = now, time.Now()
	if gap.Abs() < slack {
		return 0
	}
	u.Away += gap
	return gap
}

// now is the time for a step. Any gap is accounted for first, so that no timer fires for it.
func (r *Runner) now() time.Time {
	now := r.Clock()
	if gap := r.uptime.tick(now); gap != 0 {
		r.Log.Info("the host slept or its clock was set", "gap", gap.Round(time.Second))
		r.setBack = r.setBack || gap < 0
		if r.Woke != nil {
			r.CaughtUp = r.Woke()
		}
		r.ring()
	}
	return now.UTC()
}

func (r *Runner) caughtUp() bool {
	select {
	case <-r.CaughtUp:
		return true
	default:
		return r.CaughtUp == nil
	}
}

// observeHost returns when the board next needs the time, or a zero time.
func (r *Runner) observeHost() time.Time {
	if r.LoggedIn != nil {
		r.board.ObserveLogins(r.LoggedIn)
	}
	return r.board.Observe(r.now(), r.DiskFull != nil && r.DiskFull())
}

// ring has the timer loop look again.
func (r *Runner) ring() {
	select {
	case r.alarm <- struct{}{}:
	default:
	}
}

// keepTime wakes the tasks whose timers are due, until the runner stops.
func (r *Runner) keepTime() {
	var saved time.Time
	for r.ctx.Err() == nil {
		r.mu.Lock()
		now, horizon, boardNext := r.now(), time.Duration(0), r.observeHost()
		r.nextAlarm = now.Add(heartbeat) // until it is known, any sooner timer rings
		if r.setBack {
			r.setBack, horizon = false, 100*365*24*time.Hour // every deadline has to follow the clock
		}
		var catchingUp <-chan struct{}
		if !r.caughtUp() {
			catchingUp = r.CaughtUp
		}
		uptime, keys := r.uptime, r.board.Due(0)
		r.mu.Unlock()

		due, timerNext, err := r.Store.Due(r.ctx, now.Add(horizon))
		if err == nil && time.Since(saved) >= heartbeat/2 {
			saved, err = time.Now(), r.Store.SetMemo(r.ctx, uptimeMemo, uptime)
		}
		if err != nil {
			r.warn(engine.Key{}, "keeping time", err)
			timerNext = now.Add(slack)
		}
		for _, key := range append(keys, due...) {
			r.poke(key)
		}
		wait := heartbeat
		for _, next := range []time.Time{boardNext, timerNext} {
			if !next.IsZero() {
				wait = min(wait, next.Sub(now))
			}
		}
		select {
		case <-r.ctx.Done():
		case <-r.alarm:
		case <-catchingUp:
		case <-time.After(wait):
		}
	}
}
