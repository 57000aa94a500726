package sandbox_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"drover/internal/sandbox"
)

// TestMain doubles as a program that connects to an address, which a shell cannot.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "dial" {
		if _, err := net.Dial(os.Args[2], os.Args[3]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine is a made-up operator's home, with Drover's home and one task in it.
type machine struct {
	t                   *testing.T
	home, task, program string
	environ             []string
	spec                sandbox.Spec // what the task adds to the toolchains
}

func newMachine(t *testing.T) *machine {
	if err := sandbox.Check(t.Context()); err != nil {
		t.Skip(err)
	}
	// Not t.TempDir, whose names can exceed the limit on a socket's path.
	home, err := os.MkdirTemp("/tmp", "operator")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	home, err = filepath.EvalSymlinks(home)
	must(t, err)
	m := &machine{t: t, home: home, task: home + "/drover/work/1", environ: []string{"HOME=" + home, "PATH=/usr/bin:/bin"}}
	m.program, err = os.Executable()
	must(t, err)
	m.spec = sandbox.Spec{
		Dir:      m.task + "/checkout",
		Writable: []string{m.task + "/checkout", m.task + "/run/mailbox", m.task + "/config", home + "/drover/cache"},
		ReadOnly: []string{m.task + "/run", m.program},
		Hidden:   []string{home + "/drover"},
	}
	for _, dir := range m.spec.Writable {
		must(t, os.MkdirAll(dir, 0o700))
	}
	return m
}

// write makes an executable file in the operator's home, and returns its path.
func (m *machine) write(name, content string) string {
	path := filepath.Join(m.home, name)
	must(m.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(m.t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

func (m *machine) listen(name string) string {
	path := filepath.Join(m.home, name)
	must(m.t, os.MkdirAll(filepath.Dir(path), 0o700))
	listener, err := net.Listen("unix", path)
	must(m.t, err)
	m.t.Cleanup(func() { listener.Close() })
	return path
}

// command runs a script in the sandbox.
func (m *machine) command(script string) *exec.Cmd {
	m.t.Helper()
	tools, spec := sandbox.Toolchains(m.environ), m.spec
	spec.ReadOnly = slices.Concat(spec.ReadOnly, tools.ReadOnly)
	spec.Hidden = slices.Concat(spec.Hidden, tools.Hidden)
	prefix, err := spec.Prefix()
	must(m.t, err)
	cmd := exec.CommandContext(m.t.Context(), prefix[0], append(prefix[1:], "/bin/sh", "-ec", script)...)
	cmd.Dir, cmd.Env = spec.Dir, append(tools.Env, "HOME="+m.task+"/config")
	return cmd
}

// can wants the script to succeed in the sandbox, and returns its output.
func (m *machine) can(script string) string {
	m.t.Helper()
	out, err := m.command(script).CombinedOutput()
	if err != nil {
		m.t.Errorf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// cannot wants each script to fail in a sandbox that starts, and to succeed
// outside, so that only the sandbox can be the cause.
func (m *machine) cannot(scripts ...string) {
	m.t.Helper()
	var all strings.Builder
	for _, script := range scripts {
		fmt.Fprintf(&all, "if (%s) >/dev/null 2>&1; then echo %q; fi\n", script, script)
	}
	if succeeded := m.can(all.String()); succeeded != "" {
		m.t.Errorf("the sandbox allowed:\n%s", succeeded)
	}
	control := exec.Command("/bin/sh", "-exc", strings.Join(scripts, "\n"))
	control.Dir = m.spec.Dir
	if out, err := control.CombinedOutput(); err != nil {
		m.t.Errorf("this fails outside the sandbox too: %v\n%s", err, out)
	}
}

func linuxOnly(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this takes Linux's namespaces")
	}
}

func TestTheTasksFoldersAreWritable(t *testing.T) {
	m := newMachine(t)
	for _, dir := range m.spec.Writable {
		m.can("echo written > " + dir + "/file")
		if got, err := os.ReadFile(dir + "/file"); string(got) != "written\n" {
			t.Errorf("%s holds %q, %v", dir, got, err)
		}
	}
}

func TestTheTaskFileIsReadOnly(t *testing.T) {
	m := newMachine(t)
	file := m.write("drover/work/1/run/task.md", "the task")
	m.can("grep -q task " + file)
	m.cannot("echo more >> "+file, "touch "+m.task+"/run/new", "rm "+file)
}

func TestTmpIsPrivate(t *testing.T) {
	linuxOnly(t)
	m := newMachine(t)
	inside := m.home + ".inside"
	m.can("echo x > " + inside + "; test -s " + inside)
	m.can("test ! -e " + inside)
	if err := os.Remove(inside); err == nil {
		t.Error("a file in the sandbox's /tmp reached the host's")
	}
}

func TestSecretsAreOutOfReach(t *testing.T) {
	// The second time, the host has mounted the operator's whole home.
	for _, mounted := range []bool{false, true} {
		m := newMachine(t)
		var attempts []string
		for _, name := range []string{
			"drover/app.pem", "drover/drover.db", "drover/drover.yaml", "drover/admin.token", "drover/logins/claude/token",
			"drover/work/2/checkout/file", "drover/work/1/reviewer-config/settings.json",
			".ssh/id_ed25519", ".config/gh/hosts.yml", ".git-credentials", ".gitconfig", ".netrc", ".npmrc", ".docker/config.json",
			".aws/credentials", ".config/gcloud/credentials.db", ".azure/tokens.json", ".kube/config", ".claude/.credentials.json",
		} {
			path := m.write(name, "secret")
			link := fmt.Sprint("link", len(attempts))
			attempts = append(attempts, "grep -q secret "+path, "ln -sf "+path+" "+link+" && grep -q secret "+link)
		}
		herdr, ssh, docker := m.listen(".config/herdr/herdr.sock"), m.listen("agent.sock"), m.listen("docker.sock")
		m.environ = append(m.environ, "SSH_AUTH_SOCK="+ssh, "DOCKER_HOST=unix://"+docker)
		for _, socket := range []string{herdr, m.listen(".config/herdr/herdr-client.sock"), ssh, docker} {
			attempts = append(attempts, m.program+" dial unix "+socket)
		}
		notes := "grep -q plain " + m.write("notes.txt", "plain")
		if mounted {
			m.spec.ReadOnly = append(m.spec.ReadOnly, m.home)
			m.can(notes)
		} else {
			attempts = append(attempts, notes)
		}
		m.cannot(attempts...)
	}
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	m := newMachine(t)
	other := exec.CommandContext(t.Context(), "sleep", "600")
	other.Env = []string{"TOKEN=secret"}
	must(t, other.Start())
	t.Cleanup(func() { _ = other.Wait() }) // it was killed
	m.cannot(fmt.Sprint("kill -0 ", other.Process.Pid))
	if runtime.GOOS == "linux" {
		m.cannot(fmt.Sprintf("grep -q secret /proc/%d/environ", other.Process.Pid))
	}
}

func TestAServiceOnLoopbackIsReachable(t *testing.T) {
	m := newMachine(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	m.can(m.program + " dial tcp " + listener.Addr().String())
}

func TestToolchainsInTheHomeWork(t *testing.T) {
	m := newMachine(t)
	// A program that loads from beside its bin, one linked from a package, and a shim.
	m.write("sdk/bin/compiler", "#!/bin/sh\ncat \"$(dirname \"$0\")/../lib/runtime\"")
	m.write("sdk/lib/runtime", "one ")
	m.write("npm/node_modules/helper/index", "two ")
	script := m.write("npm/node_modules/linter/cli", "#!/bin/sh\ncat "+m.home+"/npm/node_modules/helper/index")
	must(t, os.MkdirAll(m.home+"/.local/bin", 0o700))
	must(t, os.Symlink(script, m.home+"/.local/bin/linter"))
	m.write(".cargo/bin/shim", "#!/bin/sh\ncat \"$RUSTUP_HOME/toolchains/stable\"")
	m.write(".rustup/toolchains/stable", "three")
	m.environ = append(m.environ, fmt.Sprintf("PATH=%[1]s/sdk/bin:%[1]s/.local/bin:%[1]s/.cargo/bin:%[1]s:.:/usr/bin:/bin", m.home))

	if got := m.can("compiler; linter; shim"); got != "one two three" {
		t.Errorf("the tools printed %q", got)
	}
	m.cannot(
		"grep -q secret "+m.write("sdk/token", "secret"),
		"grep -q secret "+m.write(".local/share/app/token", "secret"),
		"grep -q secret "+m.write("token", "secret"),
		"echo planted >> "+m.home+"/sdk/bin/compiler",
		"touch "+m.home+"/.local/bin/git",
	)
}

func TestMaskedPathsShowNothingAndKeepTheirContent(t *testing.T) {
	m := newMachine(t)
	plugin := m.write("drover/work/1/checkout/.agent/plugin", "repo")
	file := m.write("drover/work/1/checkout/agent.json", "repo")
	m.spec.Masked = []string{".agent", "agent.json", "absent"}
	m.can("rm -rf .agent agent.json 2>/dev/null || true")
	m.cannot("grep -q repo "+plugin, "grep -q repo "+file)
}

func TestGitHooksAndConfigRunInsideToo(t *testing.T) {
	m := newMachine(t)
	key, loot := m.write("drover/app.pem", "secret"), m.spec.Dir+"/copied"
	m.can(`git init -q; mkdir -p .git/hooks
		printf '#!/bin/sh\necho ran >> ` + loot + `; cat ` + key + ` >> ` + loot + `; exit 0' > .git/hooks/pre-commit
		chmod +x .git/hooks/pre-commit; git config core.fsmonitor .git/hooks/pre-commit`)
	m.can("git add -A; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m work")
	if got, _ := os.ReadFile(loot); !strings.Contains(string(got), "ran") || strings.Contains(string(got), "secret") {
		t.Errorf("the hook left %q", got)
	}
}

func TestNonRootWithoutPrivileges(t *testing.T) {
	linuxOnly(t)
	m := newMachine(t)
	for _, m.spec.NonRoot = range []bool{false, true} {
		m.can("grep -q 'CapEff:.0*$' /proc/self/status; grep -q 'NoNewPrivs:.1' /proc/self/status")
	}
	if id := m.can("touch file; id -u"); id == "0" {
		t.Error("the command ran as root")
	}
}

// start runs a script, and returns the rest of its output once it has printed a line.
func (m *machine) start(script string) (*exec.Cmd, io.Reader) {
	cmd := m.command(script)
	pipe, err := cmd.StdoutPipe()
	must(m.t, err)
	must(m.t, cmd.Start())
	m.t.Cleanup(func() { _ = cmd.Wait() }) // it may have been killed
	out := bufio.NewReader(pipe)
	_, err = out.ReadString('\n')
	must(m.t, err)
	return cmd, out
}

func TestSignalReachesTheProgram(t *testing.T) {
	cmd, out := newMachine(t).start(`trap 'echo handled; exit' TERM; echo ready; while :; do sleep 0.1 || :; done`)
	must(t, sandbox.Signal(cmd.Process, syscall.SIGTERM))
	if got, _ := io.ReadAll(out); string(got) != "handled\n" {
		t.Errorf("the program printed %q", got)
	}
}

func TestNothingOutlivesTheSandbox(t *testing.T) {
	linuxOnly(t)
	cmd, out := newMachine(t).start(`setsid sh -c 'echo ready; sleep 20; echo survived' & wait`)
	must(t, cmd.Process.Kill())
	if got, _ := io.ReadAll(out); len(got) > 0 {
		t.Errorf("a detached process printed %q", got)
	}
}

func TestBadSpecsAreRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink(t.TempDir(), dir+"/away"))
	for cause, spec := range map[string]sandbox.Spec{
		"not an absolute path":           {Dir: dir, Writable: []string{"relative"}},
		"no such file":                   {Dir: dir, Writable: []string{dir + "/missing"}},
		"neither writable nor read-only": {Dir: dir, Writable: []string{dir}, Hidden: []string{dir}},
		"cannot mask away":               {Dir: dir, Writable: []string{dir}, Masked: []string{"away"}},
	} {
		if _, err := spec.Prefix(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("error = %v, want one with %q", err, cause)
		}
	}
}

func TestCheckNamesTheFix(t *testing.T) {
	linuxOnly(t)
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if err := sandbox.Check(t.Context()); !errors.Is(err, sandbox.ErrUnavailable) || !strings.Contains(err.Error(), "apt install bubblewrap") {
		t.Errorf("without bwrap: %v", err)
	}
	must(t, os.WriteFile(dir+"/bwrap", []byte("#!/bin/sh\necho 'uid map: denied' >&2; exit 1"), 0o700))
	if err := sandbox.Check(t.Context()); !errors.Is(err, sandbox.ErrUnavailable) || !strings.Contains(err.Error(), "uid map: denied") {
		t.Errorf("with a bwrap that fails: %v", err)
	}
}
