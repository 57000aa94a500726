package runner_test

import (
	"context"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"drover/engine"
	"drover/engine/runner"
)

func TestABurstOfHintsCostsFewReadsAndLosesNone(t *testing.T) {
	play(t, func(t *testing.T, f *fixture) {
		f.start(nil)
		f.label(1)
		before := f.count("read")
		for range 50 {
			f.checksChanged(1)
			time.Sleep(10 * time.Millisecond)
		}
		f.green.Store(true)
		f.checksChanged(1)
		time.Sleep(2 * time.Second)
		f.expect(1, "merged")
		if reads := f.count("read") - before; reads > 4 {
			t.Errorf("51 hints cost %d reads", reads)
		}
	})
}

func TestHintsThatNeverStopStillGetARead(t *testing.T) {
	play(t, func(_ *testing.T, f *fixture) {
		f.start(nil)
		f.label(1)
		for i := range 40 {
			f.green.Store(i > 10)
			f.checksChanged(1)
			time.Sleep(500 * time.Millisecond)
		}
		f.expect(1, "merged")
	})
}

// hangReads makes reads wait, once hang is set, until the channel is closed.
func hangReads(f *fixture, hang *atomic.Bool) chan struct{} {
	release := make(chan struct{})
	f.reading = func(ctx context.Context, _ engine.Task) {
		if hang.Load() {
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
	}
	return release
}

func TestAHintDuringAReadCausesAnother(t *testing.T) {
	play(t, func(_ *testing.T, f *fixture) {
		var hang atomic.Bool
		release := hangReads(f, &hang)
		f.start(nil)
		f.label(1)
		hang.Store(true)
		f.checksChanged(1)
		f.green.Store(true)
		f.checksChanged(1)
		close(release)
		time.Sleep(time.Second)
		f.expect(1, "merged")
	})
}

func TestACancelOvertakesAHungRead(t *testing.T) {
	play(t, func(t *testing.T, f *fixture) {
		var hang atomic.Bool
		release := hangReads(f, &hang)
		f.start(nil)
		f.label(1)
		hang.Store(true)
		f.green.Store(true)
		f.checksChanged(1)
		f.send(1, engine.Command{Verb: engine.Cancel, By: "alice", At: time.Now()})
		f.expect(1, "cancelled")
		close(release)
		time.Sleep(time.Hour)
		if f.expect(1, "cancelled"); f.count("merge") != 0 {
			t.Error("the green read led to a merge after the cancel")
		}
	})
}

func TestAPanicStaysInItsTask(t *testing.T) {
	play(t, func(_ *testing.T, f *fixture) {
		f.performing = func(job runner.Job) {
			if job.Task.Issue == 1 {
				panic("in an effect")
			}
		}
		var poisoned atomic.Bool
		f.reading = func(_ context.Context, task engine.Task) {
			if task.Issue == 2 && poisoned.Load() {
				panic("in a read")
			}
		}
		poisoned.Store(true)
		f.green.Store(true)
		f.start(nil)
		for issue := range 3 {
			f.label(issue + 1)
		}
		f.expect(1, "needs_human")
		f.expect(2, "implement")
		f.expect(3, "merged")
		poisoned.Store(false)
		time.Sleep(time.Minute)
		f.expect(2, "merged")
	})
}

func TestNothingFollowsFromACommitThatFailed(t *testing.T) {
	play(t, func(t *testing.T, f *fixture) {
		f.start(nil)
		f.label(1)
		f.failWrites.Store(true)
		f.green.Store(true)
		f.checksChanged(1)
		f.label(2)
		time.Sleep(10 * time.Minute)
		if f.expect(1, "await"); f.count("merge") != 0 || f.count("run") != 1 {
			t.Fatalf("effects were performed that are not stored: %v", f.counts)
		}
		if reads := f.count("read"); reads > 50 {
			t.Errorf("it read GitHub %d times for results that it could not store", reads)
		}
		f.failWrites.Store(false)
		time.Sleep(10 * time.Minute)
		f.expect(1, "merged")
		if f.expect(2, "merged"); f.count("merge") != 2 || f.count("run") != 2 {
			t.Errorf("want two runs and two merges: %v", f.counts)
		}
	})
}

func TestTimeDownDoesNotCountAgainstATimeout(t *testing.T) {
	play(t, func(t *testing.T, f *fixture) {
		f.start(nil)
		f.label(1)
		time.Sleep(30 * time.Minute)
		f.stop()
		time.Sleep(2 * time.Hour)
		f.start(nil)
		time.Sleep(28 * time.Minute)
		f.expect(1, "await")
		before := f.count("read")
		time.Sleep(4 * time.Minute)
		if f.expect(1, "needs_human"); f.count("read") == before {
			t.Error("it timed out without reading GitHub first")
		}
	})
}

// To Drover, a host that slept looks like a wall clock that was set forward.
func TestSleepAndClockJumpsLeaveTimeoutsAlone(t *testing.T) {
	for _, jump := range []time.Duration{2 * time.Hour, -2 * time.Hour} {
		t.Run(jump.String(), func(t *testing.T) {
			play(t, func(_ *testing.T, f *fixture) {
				f.start(nil)
				f.label(1)
				time.Sleep(30 * time.Minute)
				f.skew.Store(int64(jump))
				time.Sleep(28 * time.Minute)
				f.expect(1, "await")
				time.Sleep(4 * time.Minute)
				f.expect(1, "needs_human")
			})
		})
	}
}

func TestNothingMergesAfterSleepUntilCaughtUp(t *testing.T) {
	play(t, func(_ *testing.T, f *fixture) {
		f.afterSleep = make(chan struct{})
		f.start(nil)
		f.label(1)
		f.skew.Store(int64(2 * time.Hour))
		f.green.Store(true)
		f.checksChanged(1)
		time.Sleep(10 * time.Minute)
		f.expect(1, "await")
		close(f.afterSleep)
		f.expect(1, "merged")
	})
}

func TestNothingMergesUntilCaughtUp(t *testing.T) {
	play(t, func(_ *testing.T, f *fixture) {
		caughtUp := make(chan struct{})
		f.green.Store(true)
		f.start(caughtUp)
		f.label(1)
		f.label(2)
		time.Sleep(2 * time.Hour)
		f.expect(1, "await")
		f.send(1, engine.Command{Verb: engine.Cancel, By: "alice", At: time.Now()})
		close(caughtUp)
		f.expect(1, "cancelled")
		f.expect(2, "merged")
	})
}

func TestATurnThatCannotBeUsedDoesNotSpin(t *testing.T) {
	play(t, func(t *testing.T, f *fixture) {
		f.reading = func(ctx context.Context, _ engine.Task) {
			if f.count("read") == 100 {
				t.Error("it reads GitHub without end")
				<-ctx.Done()
			}
		}
		caughtUp := make(chan struct{})
		f.start(caughtUp)
		f.label(1)
		f.pushed.Store(true)
		f.green.Store(true)
		f.checksChanged(1)
		f.pushed.Store(false) // for a minute, the head before looks like a stale read
		close(caughtUp)
		f.expect(1, "await")
		time.Sleep(3 * time.Minute)
		f.expect(1, "merged")
	})
}

func TestAWaitingTaskHoldsNoGoroutineAndReadsNothing(t *testing.T) {
	play(t, func(t *testing.T, f *fixture) {
		f.start(nil)
		for issue := range 20 {
			f.label(issue + 1)
		}
		before := f.count("read")
		time.Sleep(50 * time.Minute)
		synctest.Wait()
		f.expect(20, "await")
		stacks := make([]byte, 1<<20)
		stacks = stacks[:runtime.Stack(stacks, true)]
		var held int
		for stack := range strings.SplitSeq(string(stacks), "\n\n") {
			if strings.Contains(stack, "drover/engine/runner.") {
				held++
			}
		}
		if reads := f.count("read") - before; held != 1 || reads != 0 {
			t.Errorf("20 waiting tasks made %d reads, and the runner has %d goroutines; want only its timer loop", reads, held)
		}
	})
}
