package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// ordinaryID is the user and group that root becomes under Spec.NonRoot.
const ordinaryID = "1000"

func bubblewrap(v view, nonRoot bool) ([]string, error) {
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, fmt.Errorf("%w: bwrap is not on PATH. Install the bubblewrap package (apt install bubblewrap, dnf install bubblewrap)", ErrUnavailable)
	}
	args := []string{
		program, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent",
		// Without a session of its own, the process could push keys into its
		// terminal for a shell outside to read, and signal its launcher.
		"--new-session",
		"--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--dir", "/var/tmp",
	}
	if nonRoot && os.Getuid() == 0 {
		args = append(args, "--uid", ordinaryID, "--gid", ordinaryID)
	}
	for _, r := range v.rules {
		switch {
		case r.access == writable:
			args = append(args, "--bind", r.path, r.path)
		case r.access == readOnly:
			args = append(args, "--ro-bind", r.path, r.path)
		case r.isDir:
			args = append(args, "--tmpfs", r.path)
		default:
			args = append(args, "--ro-bind", os.DevNull, r.path)
		}
	}
	for _, l := range v.links {
		args = append(args, "--symlink", l.target, l.name)
	}
	return append(args, "--chdir", v.dir, "--"), nil
}

// Signal sends sig to what runs in the sandbox that was started as p. A
// launcher uses it to pass on SIGWINCH, which the terminal does not deliver
// there, and for a SIGTERM that the program can handle: signalling p itself
// ends everything inside at once.
func Signal(p *os.Process, sig syscall.Signal) error {
	if !Nests() { // sandbox-exec has become the program
		return p.Signal(sig)
	}
	// bwrap's only child leads the sandbox's process group.
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", p.Pid))
	if err != nil {
		return fmt.Errorf("find the sandbox's processes: %w", err)
	}
	leader, err := strconv.Atoi(strings.TrimSpace(string(children)))
	if err != nil || leader < 2 {
		return fmt.Errorf("process %d holds no sandbox", p.Pid)
	}
	return syscall.Kill(-leader, sig)
}

const appArmorRemedy = `AppArmor restricts user namespaces here, as on Ubuntu 24.04. Put this in /etc/apparmor.d/bwrap:

  abi <abi/4.0>,
  profile bwrap %s flags=(unconfined) {
    userns,
  }

and load it with: sudo apparmor_parser -r /etc/apparmor.d/bwrap`

// remedy names the likely fix for a sandbox that did not start, given the
// kernel's settings.
func remedy(sysctl fs.FS, program string) string {
	is := func(name, value string) bool {
		data, err := fs.ReadFile(sysctl, name)
		return err == nil && strings.TrimSpace(string(data)) == value
	}
	switch {
	case is("kernel/apparmor_restrict_unprivileged_userns", "1"):
		return fmt.Sprintf(appArmorRemedy, program)
	case is("kernel/unprivileged_userns_clone", "0"):
		return "Allow user namespaces with: sudo sysctl kernel.unprivileged_userns_clone=1"
	case is("user/max_user_namespaces", "0"):
		return "Allow user namespaces with: sudo sysctl user.max_user_namespaces=15000"
	default:
		return "If Drover itself runs in a container or a sandbox, that must let it create another: see docs/sandbox.md"
	}
}
