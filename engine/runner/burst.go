package runner

import (
	"slices"
	"time"

	"drover/engine"
)

const (
	// burstMemory is the silence after which hints are no longer a burst.
	burstMemory = 5 * time.Second
	// longestDelay bounds how long hints that never stop can put a read off.
	longestDelay = 10 * time.Second
)

// lulls is the silence that a read waits for, by the reads that the burst has had.
var lulls = []time.Duration{0, 20 * time.Millisecond, 300 * time.Millisecond, time.Second}

// burst paces the reads that check events cause: the first is at once, and
// later ones wait for ever longer lulls.
type burst struct {
	epoch     int
	reads     int
	lastSeq   int64
	lastHint  time.Time
	lastRead  time.Time
	waitUntil time.Time
}

// notice notes when the newest mail came, and reports whether that is now.
func (b *burst) notice(mail []engine.Mail) (fresh bool) {
	if fresh = len(mail) > 0 && mail[len(mail)-1].Seq > b.lastSeq; fresh {
		b.lastSeq, b.lastHint = mail[len(mail)-1].Seq, time.Now()
	}
	return fresh
}

// delay returns how long to put off the read for some hints. If that is zero, it counts the read.
func (b *burst) delay(t *engine.Task, hints []engine.Mail) time.Duration {
	if !slices.ContainsFunc(hints, func(m engine.Mail) bool { return m.Event == engine.Hint{About: engine.AboutChecks} }) {
		return 0
	}
	if t.Epoch != b.epoch || time.Since(b.lastRead) >= burstMemory && !b.planned() && b.waitUntil.Before(b.lastRead) {
		b.epoch, b.reads = t.Epoch, 0
	}
	lull := lulls[min(b.reads, len(lulls)-1)]
	if wait := min(time.Until(b.lastHint.Add(lull)), time.Until(b.lastRead.Add(longestDelay))); wait > 0 {
		b.waitUntil = time.Now().Add(wait)
		return wait
	}
	b.reads, b.lastRead, b.waitUntil = b.reads+1, time.Now(), time.Time{}
	return 0
}

// planned reports whether a read has been put off.
func (b *burst) planned() bool { return time.Now().Before(b.waitUntil) }

func (b *burst) live() bool { return b.planned() || time.Since(b.lastRead) < burstMemory }
