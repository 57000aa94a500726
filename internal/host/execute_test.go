package host_test

import (
	"bytes"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"drover/engine"
	"drover/internal/backend/backendtest"
	"drover/internal/files"
	"drover/internal/launcher"
	"drover/internal/run"
)

func TestFinishIsRepairedAndThenAccepted(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		c := f.contract(`
echo "kickoff: $1"; cat "$DROVER_TASK_FILE"; git branch --show-current; git rev-parse origin/trunk; git status --short
mkdir build; echo junk >build/out; echo first >new; git add new; git commit -qm own
finish --title One || echo "status $?"
echo second >new; rm README; finish --title Two`)
		c.Kickoff = "Be\nbrief."
		e := f.begin(c)
		first := e.answer(run.Repair, "The tests fail.")
		second := e.answer(run.Accepted, "")
		remains := e.ends(engine.RunFinished)

		equal(t, "titles", first.Title+second.Title, "OneTwo")
		equal(t, "first tree", f.git("show", f.receive(first.bundle)+":new"), "first")
		commit := f.receive(second.bundle)
		equal(t, "changes", f.git("diff", "--name-status", f.start, commit), "D\tREADME\nA\tnew")
		equal(t, "parents", f.git("log", "-1", "--format=%P", commit), f.start)
		contains(t, string(remains.Transcript), "kickoff: Be brief. Read /", "Fix the bug.\nagent/issue-1\n"+f.start+"\ndrover: not finished", "The tests fail.\nstatus 1")

		again, err := f.Execute(t.Context(), c, nil, nil)
		must(t, err)
		if !reflect.DeepEqual(again, remains) {
			t.Errorf("a second Execute gave %+v, want %+v", again, remains)
		}
	})
}

func TestExitWithoutFinishFailsAndItsWorkIsSalvaged(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		c := f.contract(`echo half >work; echo "out of ideas" >&2; exit 3`)
		remains := f.begin(c).ends(engine.RunFailed)
		contains(t, remains.Reason+remains.Output, "status 3 without calling finish", "out of ideas")
		var bundle bytes.Buffer
		must(t, f.Salvage(t.Context(), c, &bundle))
		equal(t, "salvaged", f.git("show", f.receive(bundle.Bytes())+":work"), "half")
	})
}

// holder leaves processes that resist ending, and that hold the pipe `held`
// open for as long as any of them lives.
const holder = `trap '' TERM HUP; mkdir -p build; mkfifo build/held; exec 9<>build/held
(sleep 600 &); command -v setsid >/dev/null && (setsid sleep 600 &)
`

func (f *fixture) held() bool {
	pipe, err := os.OpenFile(f.checkoutPath("build/held"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		pipe.Close()
	}
	return err == nil
}

func TestStopEndsEveryProcess(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		c := f.contract(holder + `finish; sleep 600`)
		e := f.begin(c)
		next(e, e.requests)
		equal(t, "alive before", f.held(), true)
		remains, err := f.Stop(t.Context(), c)
		must(t, err)
		equal(t, "alive after", f.held(), false)
		equal(t, "status", remains.Status, engine.RunStopped)
		e.ends(engine.RunStopped)
	})
}

func TestAnAcceptedFinishEndsAnAgentThatLingers(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		c := f.contract(holder + `finish; sleep 600`)
		request, _ := f.finished(c)
		equal(t, "alive", f.held(), false)
		equal(t, "an unchanged tree has a bundle", request.bundle != nil, false)
		remains, err := f.Stop(t.Context(), c)
		must(t, err)
		equal(t, "status after a late stop", remains.Status, engine.RunFinished)
	})
}

func TestARunIsAdoptedAfterARestart(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		c := f.contract(`echo launched >>launches; finish --title Once`)
		before := f.begin(c)
		next(before, before.requests)
		before.abandon()
		f.restart()
		request, _ := f.finished(c)
		equal(t, "title", request.Title, "Once")
		equal(t, "launches", read(t, f.checkoutPath("launches")), "launched\n")
	})
}

func TestAStoppedRunNeverStarts(t *testing.T) {
	t.Parallel()
	f := newFixture(t, bare)
	c := f.contract(`touch ran`)
	_, err := f.Stop(t.Context(), c)
	must(t, err)
	f.begin(c).ends(engine.RunStopped)
	equal(t, "ran", files.Exists(f.checkoutPath("ran")), false)
}

func TestStopInterruptsSetup(t *testing.T) {
	t.Parallel()
	f := newFixture(t, bare)
	c := f.contract(`touch ran`)
	c.Setup = []string{"touch began; sleep 600"}
	e := f.begin(c)
	backendtest.Eventually(t, "setup runs", func() bool { return files.Exists(f.checkoutPath("began")) })
	_, err := f.Stop(t.Context(), c)
	must(t, err)
	e.ends(engine.RunStopped)
	equal(t, "ran", files.Exists(f.checkoutPath("ran")), false)
}

func TestAKilledLauncherLosesTheRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t, confined)
	c := f.contract(holder + `echo up; sleep 600`)
	e := f.begin(c)
	f.awaitScreen(c, "up")
	start, _, err := launcher.Folder(f.taskPath("runs", c.ID)).Started()
	if err != nil || start.PID < 2 {
		t.Fatal(start, err)
	}
	must(t, syscall.Kill(start.PID, syscall.SIGKILL))
	e.ends(engine.RunLost)
	backendtest.Eventually(t, "the sandbox is empty", func() bool { return !f.held() })
}

func TestAnInterruptedFinishJoinsItsRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t, bare)
	c := f.contract(`echo a >a; "$DROVER_BIN" agent finish & await heard; kill -9 $!; wait; echo again; finish; finish`)
	e := f.begin(c)
	next(e, e.requests)
	f.signal(c, "heard")
	f.awaitScreen(c, "again")
	e.replies <- run.Reply{Answer: run.Steer, Text: "Use tabs."}
	// That answer was seen, so the same words are now a new request.
	e.answer(run.Accepted, "")
	contains(t, e.ends(engine.RunFinished).Output, "Follow this", "Use tabs.")
}

func TestForgedMailGainsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, confined)
	must(t, os.WriteFile(f.cfg.Home.Path("private.json"), []byte(`{"Title":"private"}`), 0o600))
	c := f.contract(`cd "${DROVER_TASK_FILE%/*}/../mailbox"
for name in replies/1.json requests/1.reply ../ending.json; do echo '{"Answer":"accepted","Status":"finished"}' >$name; done
ln -s ` + f.cfg.Home.Path("private.json") + ` requests/1.json
until [ -e replies/1.json ]; do sleep 0.02; done; cat replies/1.json`)
	contains(t, f.begin(c).ends(engine.RunFailed).Output, `"Answer":"repair"`, "not a plain file")
}

func TestFinishCarriesItsFlags(t *testing.T) {
	t.Parallel()
	f := newFixture(t, bare)
	c := f.contract(`echo "$DROVER_ROLE $DROVER_VERDICTS"; printf '\357\273\277parts: []' >plan
finish; finish --verdict lgtm; finish --finding nowhere; finish --met x; finish --plan missing; finish stray
finish --verdict approve --title T --summary -S --ask Q --note N --finding 'a:b.go:3: see c.go:4:x' --met 2=a=b \
	--limitation 'one, two' --limitation three --plan plan --ack 1 --ack 2`)
	c.Role, c.Verdicts, c.MayPlan = "reviewer", []string{"approve", "escalate"}, true
	request, remains := f.finished(c)
	want := heard{Request: run.Request{
		Verdict: "approve", Title: "T", Summary: "-S", Ask: "Q", Note: "N", Plan: "parts: []", Acks: []int{1, 2},
		Findings: []engine.Finding{{Path: "a:b.go", Line: 3, Message: "see c.go:4:x"}},
		Evidence: map[int]string{2: "a=b"}, Limitations: []string{"one, two", "three"},
	}}
	if !reflect.DeepEqual(request, want) {
		t.Errorf("heard %+v, want %+v", request, want)
	}
	contains(t, remains.Output, "reviewer approve,escalate", "owes a verdict", `"lgtm" is not a verdict here: give --verdict with one of approve, escalate`,
		"give PATH:LINE:TEXT", "give the criterion's number", "open missing", `"stray"`)
}

func TestADecisionsCommandRunsHeadless(t *testing.T) {
	t.Parallel()
	f := newFixture(t, place{pane: true, sandbox: true})
	c := f.contract("")
	c.Agent, c.Command = "", []string{"sh", "-c", "[ -t 1 ] || echo accept; echo thinking >&2"}
	remains := f.begin(c).ends(engine.RunFinished)
	equal(t, "output", remains.Output, "accept\n")
	equal(t, "unpriced", remains.Usage.Unpriced, false)
	contains(t, string(remains.Transcript), "thinking")
}

func TestDescribeHasNoPathsOfTheHome(t *testing.T) {
	t.Parallel()
	f := newFixture(t, bare)
	launch, err := f.Describe(f.contract("true"))
	must(t, err)
	argv := strings.Join(launch.Argv, " ")
	contains(t, argv, "Read $DROVER_TASK_FILE", "$DROVER_BIN agent finish")
	equal(t, "names the home", strings.Contains(argv, string(f.cfg.Home)), false)
	equal(t, "has DROVER_ROLE", slices.Contains(launch.Variables, "DROVER_ROLE"), true)
	equal(t, "wrote something", files.Exists(f.taskPath()), false)
}
