package rig

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"sync"
	"syscall"
)

// Process is a server that can be stopped and started again.
type Process struct {
	command func() *exec.Cmd
	ready   string // what it prints once it serves

	cmd    *exec.Cmd
	exited chan struct{}

	mu      sync.Mutex
	log     bytes.Buffer
	serving chan struct{}
}

// Start runs the process, and returns once it serves.
func (p *Process) Start(ctx context.Context) error {
	cmd, exited, serving := p.command(), make(chan struct{}), make(chan struct{})
	p.mu.Lock()
	p.serving = serving
	p.mu.Unlock()
	cmd.Stdout, cmd.Stderr = output{p}, output{p}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Stop reports how it ended
		close(exited)
	}()
	select {
	case <-serving:
		return nil
	case <-exited:
		return fmt.Errorf("%s ended: %s", cmd, p.Log())
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Pid is the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal signals the process, unless it has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Wait returns the exit status once the process has ended.
func (p *Process) Wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Stop signals the process, and returns its exit status once it has ended.
func (p *Process) Stop(signal syscall.Signal) int {
	if p.cmd == nil {
		return 0
	}
	p.Signal(signal)
	return p.Wait()
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// output collects what a process prints, and signals when it serves.
type output struct{ *Process }

func (o output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.serving != nil && bytes.Contains(data, []byte(o.ready)) {
		close(o.serving)
		o.serving = nil
	}
	return o.log.Write(data)
}
