package host_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"drover/engine"
	"drover/internal/run"
)

// BenchmarkRun times a sandboxed run in a warm checkout, by its stages.
func BenchmarkRun(b *testing.B) {
	f := newFixture(b, confined)
	f.finished(f.contract(`finish`))
	var prepare, request, end time.Duration
	for b.Loop() {
		began := time.Now()
		e := f.begin(f.contract(`echo a >a; finish`))
		heard := e.answer(run.Accepted, "")
		accepted := time.Now()
		remains := e.ends(engine.RunFinished)
		prepare, request, end = prepare+remains.HostTime, request+accepted.Sub(began)-remains.HostTime, end+time.Since(accepted)
		f.receive(heard.bundle)
	}
	for stage, took := range map[string]time.Duration{"prepare": prepare, "launch-to-request": request, "accept-to-end": end} {
		b.ReportMetric(took.Seconds()*1000/float64(b.N), stage+"-ms")
	}
}

// BenchmarkStop times Stop on a sandboxed agent that ignores SIGTERM.
func BenchmarkStop(b *testing.B) {
	f := newFixture(b, confined)
	for b.Loop() {
		b.StopTimer()
		c := f.contract(`trap '' TERM; echo up; sleep 600`)
		f.begin(c)
		f.awaitScreen(c, "up")
		b.StartTimer()
		_, err := f.Stop(b.Context(), c)
		must(b, err)
	}
}

// BenchmarkCheckout compares a task's first checkout of 50,000 files with git's own.
func BenchmarkCheckout(b *testing.B) {
	f := newFixture(b, confined)
	var files []string
	for i := range 50_000 {
		files = append(files, fmt.Sprintf("d%d/f%d", i/100, i), fmt.Sprintln("file", i))
	}
	f.start = f.commit("", files...)
	var ours, gits time.Duration
	for b.Loop() {
		c := f.contract("")
		c.Key.Issue = int(f.runs.Load())
		ours += f.begin(c).ends(engine.RunFailed).HostTime
		began := time.Now()
		f.git("worktree", "add", "--detach", filepath.Join(b.TempDir(), "tree"), f.start)
		gits += time.Since(began)
	}
	b.ReportMetric(ours.Seconds()*1000/float64(b.N), "prepare-ms")
	b.ReportMetric(gits.Seconds()*1000/float64(b.N), "worktree-add-ms")
}
