package launcher_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"drover/internal/agentcmd"
	"drover/internal/backend/backendtest"
	"drover/internal/launcher"
)

func TestMain(m *testing.M) {
	agentcmd.RunIfCalled()
	os.Exit(m.Run())
}

var must = backendtest.Must

func prepare(t *testing.T, argv ...string) launcher.Folder {
	f := launcher.Folder(t.TempDir())
	must(t, f.Prepare(launcher.Spec{Argv: argv, Dir: string(f)}))
	return f
}

func launch(t *testing.T, f launcher.Folder) *exec.Cmd {
	program, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), program, "agent", "exec", string(f))
	cmd.Env = []string{"INHERITED=yes", "GORACE=atexit_sleep_ms=0"}
	must(t, cmd.Start())
	return cmd
}

func output(f launcher.Folder) string {
	data, _ := os.ReadFile(f.Output())
	return string(data)
}

func TestOfManyLaunchersOneRunsAndTheRestExit(t *testing.T) {
	f := prepare(t, "/bin/sh", "-c", `echo "ran$INHERITED"; until [ -e go ]; do sleep 0.02; done; exit 7`)
	const launchers = 5
	ended := make(chan error)
	for range launchers {
		cmd := launch(t, f)
		go func() { ended <- cmd.Wait() }()
	}
	for range launchers - 1 {
		must(t, <-ended)
	}
	if alive, err := f.Alive(); !alive {
		t.Errorf("no launcher is alive: %v", err)
	}
	must(t, os.WriteFile(string(f)+"/go", nil, 0o600))
	must(t, <-ended)
	must(t, launch(t, f).Wait())
	alive, _ := f.Alive()
	if exit, _, err := f.Exited(); exit.Code != 7 || exit.Interrupted || alive || output(f) != "ran\n" {
		t.Errorf("exit %+v, %v; alive %t; output %q", exit, err, alive, output(f))
	}
}

func TestALauncherThatComesAfterStopRunsNothing(t *testing.T) {
	f := prepare(t, "/bin/sh", "-c", "echo ran")
	must(t, f.Stop(t.Context()))
	must(t, launch(t, f).Wait())
	if output(f) != "" {
		t.Error("the command ran")
	}
}

func TestACommandThatCannotStartIsRecorded(t *testing.T) {
	f := prepare(t, "/no/such/agent")
	if launch(t, f).Wait() == nil {
		t.Error("the launcher reported success")
	}
	if exit, _, err := f.Exited(); !strings.Contains(exit.Error, "/no/such/agent") {
		t.Errorf("exit %+v, %v", exit, err)
	}
}

func TestPauseFreezesAndStopStillEnds(t *testing.T) {
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		t.Skip("needs /proc")
	}
	f := prepare(t, "/bin/sh", "-c", "printf $$; exec sleep 600")
	cmd := launch(t, f)
	backendtest.Eventually(t, "the command runs", func() bool { return output(f) != "" })
	for _, paused := range []bool{true, false, true} {
		must(t, f.Pause(paused))
		backendtest.Eventually(t, "the process follows", func() bool {
			stat, err := os.ReadFile("/proc/" + output(f) + "/stat")
			return err == nil && strings.Contains(string(stat), ") T ") == paused
		})
	}
	must(t, f.Stop(t.Context()))
	must(t, cmd.Wait())
	if exit, _, err := f.Exited(); !exit.Interrupted || exit.Code < 128 {
		t.Errorf("exit %+v, %v", exit, err)
	}
}
