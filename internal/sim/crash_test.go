package sim

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// quickCrashes is how many of each story's crashes are played without -all.
const quickCrashes = 16

// TestCrashAtEveryStep plays each story once to learn its steps, and then again
// for each step and each fault.
func TestCrashAtEveryStep(t *testing.T) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			var steps []step
			synctest.Test(t, func(t *testing.T) { steps = s.play(t, 1, func(*world) {}) })
			if t.Failed() {
				return
			}
			cases := len(steps) * len(everyFault)
			pick := func(i int) int { return i }
			if !*allSteps {
				steps = slices.DeleteFunc(steps, step.reads)
				all := len(steps) * len(everyFault)
				cases, pick = quickCrashes, func(i int) int { return i*all/quickCrashes/len(everyFault)*len(everyFault) + i%len(everyFault) }
			}
			var reached atomic.Int64
			inParallel(t, cases, func(t *testing.T, i int) {
				target, f := steps[pick(i)/len(everyFault)], everyFault[pick(i)%len(everyFault)]
				t.Run(fmt.Sprintf("%s,%s", target, f), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						s.play(t, 1, func(w *world) {
							w.setFaults(func(at step) fault {
								if at != target {
									return ""
								}
								reached.Add(1)
								return f
							})
						})
					})
				})
			})
			// Goroutines can share a read or a commit in one history and not in the next.
			t.Logf("%d histories, of which %d reached their step", cases, reached.Load())
		})
	}
}

// TestCrashSeeds has several faults strike one history, so that they also
// strike the recovery from each other, and spoils its webhooks.
func TestCrashSeeds(t *testing.T) {
	var struck atomic.Int64
	played := eachSeed(t, 24, func(t *testing.T, seed uint64) {
		stories[seed%uint64(len(stories))].play(t, seed, func(w *world) {
			dice := w.dice("weather")
			rate := []float64{0.01, 0.03, 0.08}[dice.IntN(3)]
			w.spoilWebhooks([]float64{0, 0, 0.2}[dice.IntN(3)])
			const most = 12
			var faults atomic.Int64
			w.setFaults(func(at step) fault {
				dice, chance := w.dice(at), rate
				if at.reads() {
					chance /= 5
				}
				if dice.Float64() >= chance || faults.Add(1) > most {
					return ""
				}
				struck.Add(1)
				return everyFault[dice.IntN(len(everyFault))]
			})
		})
	})
	t.Logf("%d histories, with %d faults", played, struck.Load())
}

// TestQuickGitAgreesWithGit keeps the shortcut honest, on the story that uses most of git.
func TestQuickGitAgreesWithGit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		repair.play(t, 1, func(w *world) { w.git.compare = true })
	})
}

// play tells the story, lets things settle, and judges what is left. It returns the story's steps.
func (s story) play(t *testing.T, seed uint64, prepare func(*world)) []step {
	w := newWorld(t, seed, s.workflow)
	prepare(w)
	w.start()
	s.tell(w)
	time.Sleep(time.Minute)
	w.mu.Lock()
	steps := slices.Clone(w.steps)
	w.mu.Unlock()
	w.settle()
	w.judgeMerges(s.terms)
	w.judgeLeftovers()
	w.judgeWork(s.runs, s.pulls, s.merges)
	return steps
}
