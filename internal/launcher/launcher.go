package launcher

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"drover/internal/files"
	"drover/internal/sandbox"
)

const (
	pauseSignal   = syscall.SIGUSR1
	resumeSignal  = syscall.SIGUSR2
	dismissSignal = syscall.SIGALRM

	// How long a command has to end by itself when it is told to.
	stopGrace    = 300 * time.Millisecond
	dismissGrace = 2 * time.Second
)

// Run is the launcher's whole life, and needs a process to itself: it ends all
// of that process's descendants. It returns at once if the run has had its launch.
func Run(f Folder) error {
	// Before the marker tells anyone the pid.
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGWINCH, pauseSignal, resumeSignal, dismissSignal)
	defer signal.Stop(signals)

	lock := f.lock()
	defer lock.Close()
	// Someone who only asks whether a launcher is alive holds the lock for a moment.
	for !files.Exists(f.startFile()) {
		if locked, err := lock.TryLock(); err != nil {
			return fmt.Errorf("lock the run: %w", err)
		} else if locked {
			break
		}
		time.Sleep(lockRetry)
	}
	if first, err := files.PutOnce(f.startFile(), Start{PID: os.Getpid(), At: time.Now()}); !first {
		return err
	}
	exit, err := f.execute(signals)
	if err != nil {
		exit = Exit{Code: 127, Error: err.Error()}
	}
	exit.At = time.Now()
	return errors.Join(err, files.Put(f.exitFile(), exit))
}

func (f Folder) execute(signals <-chan os.Signal) (Exit, error) {
	spec, _, err := files.Get[Spec](f.specFile())
	if err = errors.Join(err, os.Remove(f.specFile()), adoptOrphans()); err != nil {
		return Exit{}, err
	}
	if len(spec.Argv) == 0 {
		return Exit{}, errors.New("the run has no command")
	}
	// The command shares the launcher's process group: a terminal looks only at
	// its foreground group to recognise an agent.
	cmd := exec.Command(spec.Argv[0], spec.Argv[1:]...)
	cmd.Dir, cmd.Env = spec.Dir, append([]string{}, spec.Env...) // nil would inherit ours
	cmd.SysProcAttr = dieWithParent()
	streams, err := f.connect(cmd, spec)
	if err != nil {
		return Exit{}, err
	}
	defer streams.close()
	if err := cmd.Start(); err != nil {
		return Exit{}, err
	}
	interrupted := supervise(cmd, spec, streams, signals)
	if err := endDescendants(); err != nil {
		return Exit{}, err
	}
	// A hangup reaches the command too, which may be the first to notice.
	code := ExitCode(cmd.ProcessState)
	return Exit{Code: code, Interrupted: interrupted || code == 128+int(syscall.SIGHUP) || streams.hungUp()}, nil
}

// supervise waits for the command to end, and reports whether it was made to.
// It ignores failures to signal, which mean that the command has ended.
func supervise(cmd *exec.Cmd, spec Spec, s *streams, signals <-chan os.Signal) (interrupted bool) {
	send := func(sig syscall.Signal) {
		if spec.Sandboxed {
			_ = sandbox.Signal(cmd.Process, sig)
		} else {
			signalDescendants(sig)
		}
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case <-exited:
			return interrupted
		case sig := <-signals:
			switch sig {
			case syscall.SIGTERM, syscall.SIGHUP, dismissSignal:
				grace := stopGrace
				if sig == dismissSignal {
					grace = dismissGrace
				}
				time.AfterFunc(grace, func() { _ = cmd.Process.Kill() })
				if !interrupted {
					interrupted = true
					send(syscall.SIGTERM)
					signalDescendants(syscall.SIGCONT)
				}
			case syscall.SIGWINCH:
				s.resize()
				send(syscall.SIGWINCH)
			case pauseSignal:
				signalDescendants(syscall.SIGSTOP)
			case resumeSignal:
				signalDescendants(syscall.SIGCONT)
			} // the terminal sends SIGINT to the command itself
		}
	}
}

// ExitCode is a process's exit status as a shell gives it.
func ExitCode(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// signalDescendants signals every process below this one, and reports whether there was any.
func signalDescendants(sig syscall.Signal) bool {
	pids := slices.DeleteFunc(descendants(), func(pid int) bool { return pid < 2 })
	for _, pid := range pids {
		_ = syscall.Kill(pid, sig) // it may have ended since it was listed
	}
	return len(pids) > 0
}

// endDescendants kills and reaps until no process is left below this one.
func endDescendants() error {
	for {
		options := syscall.WNOHANG
		if signalDescendants(syscall.SIGKILL) {
			options = 0
		}
		if _, err := syscall.Wait4(-1, nil, options, nil); errors.Is(err, syscall.ECHILD) {
			return nil
		} else if err != nil && !errors.Is(err, syscall.EINTR) {
			return fmt.Errorf("wait for the run's processes: %w", err)
		}
	}
}
