package host_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/config"
	"drover/internal/files"
	"drover/internal/run"
)

func (f *fixture) kept() []string {
	kept, err := filepath.Glob(filepath.Join(f.cfg.Home.Work(), "kept", "*", "*"))
	must(f.t, err)
	return kept
}

// refused checks that a contract fails for good, with no agent started.
func (f *fixture) refused(c run.Contract, wants ...string) {
	f.t.Helper()
	e := f.begin(c)
	<-e.done
	if !runner.IsFinal(e.err) {
		f.t.Fatalf("got %v (%s), want a final error", e.err, e.remains.Status)
	}
	contains(f.t, e.err.Error(), wants...)
	equal(f.t, "launched", files.Exists(f.taskPath("runs", c.ID, "start.json")), false)
}

func TestTheNextRunStartsAtItsCommitWithIgnoredFilesWarm(t *testing.T) {
	t.Parallel()
	f := newFixture(t, confined)
	request, _ := f.finished(f.contract(`mkdir build; echo warm >build/out; echo 1 >first; finish`))
	f.receive(request.bundle)

	c := f.contract(`git rev-parse HEAD; git status --short; cat build/out; ls; finish`)
	c.Start = f.commit(f.start, "second", "2\n")
	c.Overlay = f.commit(c.Start, "inherited", "3\n")
	request, remains := f.finished(c)
	contains(t, remains.Output, c.Start+"\nA  inherited\nwarm\nREADME\nbuild\ninherited\nsecond\n")
	equal(t, "dirty", remains.Dirty, "")
	equal(t, "changes", f.git("diff", "--name-only", c.Start, f.receive(request.bundle)), "inherited")
	packs, _ := filepath.Glob(f.taskPath("agent", "*", "objects", "pack", "*"))
	equal(t, "copies of the history", len(packs), 0)
}

func TestUnexpectedChangesAreKept(t *testing.T) {
	t.Parallel()
	f := newFixture(t, confined)
	first := f.contract(`finish`)
	f.finished(first)
	must(t, os.WriteFile(f.checkoutPath("notes"), []byte("by hand\n"), 0o600))

	_, remains := f.finished(f.contract(`[ ! -e notes ] && echo unsaved >later && finish`))
	patch := f.kept()[0]
	contains(t, remains.Dirty, "notes", patch)
	contains(t, read(t, patch), "+by hand")

	var bundle bytes.Buffer
	must(t, f.Salvage(t.Context(), first, &bundle))
	equal(t, "bytes salvaged from another run's tree", bundle.Len(), 0)

	must(t, f.Release(t.Context(), taskKey, taskName))
	equal(t, "the task's folder is left", files.Exists(f.taskPath()), false)
	contains(t, read(t, f.kept()[1]), "+unsaved")
}

func TestATreeThatGitCannotTakeInIsKeptWhole(t *testing.T) {
	t.Parallel()
	f := newFixture(t, confined)
	f.begin(f.contract(`git init -q nested; echo precious >nested/file`)).ends(engine.RunFailed)
	_, remains := f.finished(f.contract(`[ ! -e nested ] && finish`))
	contains(t, remains.Dirty, "the whole checkout")
	equal(t, "kept", read(t, filepath.Join(f.kept()[0], "nested", "file")), "precious\n")
}

func TestFinishNeedsNothingOfTheAgentsGitFolder(t *testing.T) {
	t.Parallel()
	f := newFixture(t, bare)
	request, _ := f.finished(f.contract(`echo a >a; git add a; rm -rf .git; cd /; finish`))
	equal(t, "changes", f.git("diff", "--name-status", f.start, f.receive(request.bundle)), "A\ta")
}

func TestSetupRunsOnlyWhenSomethingCallsForIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, confined)
	start := f.start
	for _, step := range []struct{ changed, runs string }{
		{"README", "x"}, {"main.go", "x"}, {"web/package.json", "xx"}, {"scripts/prepare", "xxx"},
	} {
		c := f.contract(`cat "$XDG_CACHE_HOME"; finish`)
		start = f.commit(start, step.changed, "changed\n")
		c.Start, c.Setup = start, []string{`printf x >>"$XDG_CACHE_HOME" # scripts/prepare`}
		_, remains := f.finished(c)
		equal(t, "runs of setup after "+step.changed, strings.Repeat("x", strings.Count(remains.Output, "x")), step.runs)
	}
}

func TestSetupWhoseOutputIsNotIgnoredRunsAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, bare)
	for range 2 {
		c := f.contract(`[ -e generated ] && finish --verdict ok`)
		c.Setup, c.Verdicts = []string{"touch generated"}, []string{"ok"}
		_, remains := f.finished(c)
		equal(t, "dirty", remains.Dirty, "")
	}
}

func TestAFailedSetupStartsNoAgent(t *testing.T) {
	t.Parallel()
	f := newFixture(t, bare)
	c := f.contract(`touch ran`)
	c.Setup = []string{"echo no such package; exit 4", "touch ran"}
	remains := f.begin(c).ends(engine.RunFailed)
	contains(t, remains.Reason+remains.Output, "setup command", "status 4", "no such package\n")
	equal(t, "ran", files.Exists(f.checkoutPath("ran")), false)
}

func TestVerifyHasAWarmCheckoutOfExactlyTheCommit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, confined)
	c := f.contract("")
	c.Setup = []string{"mkdir -p build; echo setup >>build/log"}
	commit := f.commit(f.start, "new", "1\n")
	receipts, err := f.Verify(t.Context(), c, commit, []string{"cat new; echo x >stray; echo howdy >README", "echo broken; exit 2", "echo never"})
	must(t, err)
	equal(t, "receipts", len(receipts), 2)
	receipts[1].Took = 0
	equal(t, "failure", receipts[1], run.Receipt{Command: "echo broken; exit 2", Tree: f.git("rev-parse", commit+"^{tree}"), ExitCode: 2, Output: "broken\n"})

	receipts, err = f.Verify(t.Context(), c, f.commit(commit, "new", "2\n"), []string{"cat new README build/log; ls"})
	must(t, err)
	equal(t, "output", receipts[0].Output, "2\nhello\nsetup\nREADME\nbuild\nnew\n")
}

func TestServicesLastAsLongAsTheTask(t *testing.T) {
	t.Parallel()
	f := newFixture(t, confined)
	f.cfg.RepoSettings = map[string]config.RepoSettings{"acme/*": {Services: []config.Service{{
		Start: `echo "start $DROVER_TASK" >>log; echo starting; echo DB_URL=postgres://app:hunter2hunter2@db/test`,
		Stop:  `echo "stop $DB_URL" >>log`,
	}}}}
	c := f.contract(`echo "$DB_URL"; finish`)
	_, remains := f.finished(c)
	contains(t, remains.Output, "postgres://app:[redacted]@db/test")
	f.restart()
	receipts, err := f.Verify(t.Context(), c, f.start, []string{`[ -n "$DB_URL" ]`})
	must(t, err)
	equal(t, "exit status", receipts[0].ExitCode, 0)
	must(t, f.Release(t.Context(), taskKey, taskName))
	equal(t, "log", read(t, f.cfg.Home.Path("log")), "start acme/app#1\nstop postgres://app:hunter2hunter2@db/test\n")
}

func TestWhatCannotRunIsRefusedByName(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*fixture, *run.Contract){
		"submodules": func(f *fixture, c *run.Contract) { c.Start = f.commit(f.start, ".gitmodules", "[submodule \"lib\"]\n") },
		"LFS (see art/.gitattributes)": func(f *fixture, c *run.Contract) {
			c.Start = f.commit(f.start, "art/.gitattributes", "*.png filter=lfs\n")
		},
		"sandbox: true":           func(_ *fixture, c *run.Contract) { c.Execution.Backend = "container" },
		`no agent "ghost"`:        func(_ *fixture, c *run.Contract) { c.Agent = "ghost" },
		"does not allow the flag": func(_ *fixture, c *run.Contract) { c.Flags = []string{"--settings=x"} },
		"cannot be the id":        func(_ *fixture, c *run.Contract) { c.ID = "../elsewhere" },
		"status 9\nno database": func(f *fixture, _ *run.Contract) {
			f.cfg.RepoSettings = map[string]config.RepoSettings{"*/*": {Services: []config.Service{{Start: "echo no database; exit 9"}}}}
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, bare)
			c := f.contract("true")
			change(f, &c)
			f.refused(c, want)
		})
	}
}
