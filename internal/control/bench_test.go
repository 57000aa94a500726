package control_test

import (
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/internal/control"
	"drover/internal/control/controltest"
)

// BenchmarkLargeStore reads from 10,000 waiting and 100,000 finished tasks.
func BenchmarkLargeStore(b *testing.B) {
	d := controltest.New(b)
	address := must(d.Issues.Repo(b.Context(), repo))
	if err := d.Store.SaveRepo(b.Context(), address); err != nil {
		b.Fatal(err)
	}
	var writers errgroup.Group
	writers.SetLimit(512) // concurrent commits share a sync
	for i := range 110_000 {
		task := engine.Task{Key: engine.Key{RepoID: address.ID, Issue: i + 1}, Repo: address, Phase: engine.PhaseEnded, Updated: time.Now().Add(-time.Duration(i) * time.Hour / 10)}
		if i%11 == 0 {
			task.Phase = engine.PhaseWaiting
		}
		writers.Go(func() error { put(b, d.Store, task); return nil })
	}
	_ = writers.Wait()
	for name, read := range map[string]func() error{
		"list":       func() error { return errOf(d.List(b.Context(), control.Query{})) },
		"list repo":  func() error { return errOf(d.List(b.Context(), control.Query{Repo: repo})) },
		"list done":  func() error { return errOf(d.List(b.Context(), control.Query{Repo: repo, Group: "done"})) },
		"get number": func() error { return errOf(d.Get(b.Context(), control.Ref{Issue: 7})) },
	} {
		b.Run(name, func(b *testing.B) {
			before := cpuTime()
			for b.Loop() {
				if err := read(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric((cpuTime()-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}

// cpuTime, unlike the clock, holds on a busy machine.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
