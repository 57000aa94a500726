package runs_test

import (
	"context"
	"path/filepath"
	"testing"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/evidence"
	"drover/internal/mirror/mirrortest"
)

func TestAStoppedRunsWorkIsInherited(t *testing.T) {
	f := newFixture(t)
	order := f.order(`echo half >draft; echo x >.github/ci.yml; pause work`)
	f.runUntil(order, "work")
	f.restart()
	stopped := f.perform(engine.StopAgent{Run: order}, engine.RunStopped)
	equal(t, "kept", f.changes(stopped), files{"draft": "half\n", ".github/ci.yml": "x\n"})
	equal(t, "stopping again", f.perform(engine.StopAgent{Run: order}, engine.RunStopped), stopped)
	equal(t, "running again", f.run(order, engine.RunStopped), stopped)

	f.Commit("trunk", files{"later": "x"}, f.base)
	retry := f.order(`echo rest >>draft; finish; rm .github/ci.yml; finish`)
	retry.Inherit, retry.RetryOf = stopped.Commit, order.ID
	r := f.run(retry, engine.RunFinished)
	equal(t, "changes", f.changes(r), files{"draft": "half\nrest\n"})
	contains(t, f.sealed(r, evidence.Task), "unpushed work")
	contains(t, f.sealed(r, evidence.Transcript), `".github/ci.yml" may not`)

	pins := func() int {
		refs, err := filepath.Glob(filepath.Join(f.Home.Mirror(7), "refs/drover/tasks/1", stopped.Commit))
		must(t, err)
		return len(refs)
	}
	for forget, want := range []int{1, 0} {
		_, err := f.Perform(t.Context(), f.job(engine.Release{Forget: forget == 1}))
		equal(t, "pins after a release", []any{pins(), err}, []any{want, nil})
	}
}

func TestARunThatWasStoppedFirstNeverStarts(t *testing.T) {
	f := newFixture(t)
	order := f.order(`finish`)
	_, err := f.Perform(t.Context(), f.job(engine.SteerAgent{Run: order.ID}))
	equal(t, "early steering is tried again", err != nil && !runner.IsFinal(err), true)
	stopped := f.perform(engine.StopAgent{Run: order}, engine.RunStopped)
	equal(t, "running it afterwards", f.run(order, engine.RunStopped), stopped)
}

func TestAQuestionKeepsTheWorkUnchecked(t *testing.T) {
	f := newFixture(t)
	f.wf.Verify = []string{"false"}
	r := f.run(f.order(`touch draft; finish --ask "Which one?"`), engine.RunAsked)
	equal(t, "result", []any{r.Summary, f.changes(r)}, []any{"Which one?", files{"draft": ""}})
}

func TestARestartDuringVerificationLosesNothing(t *testing.T) {
	f := newFixture(t)
	f.wf.Verify = []string{"test -e fix"}
	order := f.order(`echo launched >>fix; finish`)
	ctx, crash := context.WithCancel(t.Context())
	f.host.onVerify = crash
	if event, err := f.Perform(ctx, f.job(engine.RunAgent{Run: order})); err == nil {
		t.Fatalf("the run ended: %+v", event)
	}
	f.restart()
	f.Commit("trunk", files{"later": "x"}, f.base)
	f.wf.Verify = []string{"false"} // the contract was frozen
	r := f.run(order, engine.RunFinished)
	equal(t, "result", []any{r.Start, f.changes(r)}, []any{f.base, files{"fix": "launched\n"}})
}

func TestAnAgentOutlivesARestartAndGetsSteeringThatCouldNotBeTold(t *testing.T) {
	f := newFixture(t)
	order := f.order(`echo launched >>fix; pause work; finish || finish`)
	f.runUntil(order, "work")
	f.restart()

	steering := engine.Steering{ID: 1, Remark: engine.Remark{By: "ann", Text: "Use tabs."}}
	f.task.Steering = append(f.task.Steering, steering)
	f.record(engine.Command{Verb: engine.Steer})
	event, err := f.Perform(t.Context(), f.job(engine.SteerAgent{Run: order.ID, Steering: steering}))
	equal(t, "telling a headless agent", []any{event, err}, []any{nil, nil})

	f.signal(order, "work")
	r := f.run(order, engine.RunFinished)
	equal(t, "result", []any{r.Steered, f.changes(r)}, []any{[]int{1}, files{"fix": "launched\n"}})
	contains(t, f.sealed(r, evidence.Transcript), "Use tabs.")
}

func TestWhatCannotRunIsRefusedByName(t *testing.T) {
	f := newFixture(t)
	for want, added := range map[string]files{
		"submodules": {"lib": mirrortest.Submodule, ".gitmodules": "[submodule \"lib\"]\n"},
		"Git LFS":    {"art/.gitattributes": "*.psd filter=lfs diff=lfs\r\n"},
	} {
		f.Commit("trunk", added, f.base)
		contains(t, f.run(f.order(`finish`), engine.RunFailed).Reason, want)
	}
	f.Commit("trunk", files{".gitattributes": "# *.psd filter=lfs\n"}, f.base)
	order := f.order("")
	order.Agent = "nobody"
	contains(t, f.run(order, engine.RunFailed).Reason, "nobody")
}
