package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"drover/internal/config"
	"drover/internal/files"
	"drover/internal/text"
)

const servicesFile = "services.json"

// services records a task's services from just before each starts, so that a
// crash leaves none that will not be stopped.
type services struct {
	Started []config.Service
	Env     []string // what they printed
	Up      bool
	Boot    string // services do not outlive the machine
}

var variableLine = regexp.MustCompile(`(?m)^[A-Za-z_]\w*=[^\r\n\x00]*`)

func (t task) serviceEnv() []string {
	s, _, _ := files.Get[services](t.path(servicesFile)) // startServices reports a record that cannot be read
	return s.Env
}

// startServices starts the services that the host gives the repository, unless the task has them.
func (j job) startServices(ctx context.Context) error {
	wanted, record := j.settings().Services, j.path(servicesFile)
	if len(wanted) == 0 {
		return nil
	}
	ctx, release, err := j.turns.take(ctx, record)
	if err != nil {
		return err
	}
	defer release()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // macOS has none
	s, _, err := files.Get[services](record)
	if err != nil || s.Up && s.Boot == string(boot) && slices.Equal(s.Started, wanted) {
		return err
	}
	if err := j.stopServices(ctx); err != nil {
		return err
	}
	s = services{Boot: string(boot)}
	for _, service := range wanted {
		s.Started = append(s.Started, service)
		if err := files.Put(record, s); err != nil {
			return err
		}
		code, output, err := j.runService(ctx, service.Start, s.Env)
		if err != nil {
			return err
		}
		s.Env = append(s.Env, variableLine.FindAllString(output, -1)...)
		if code != 0 {
			// The command and its variables are the operator's, and stay out of the message.
			output = strings.TrimSpace(text.Tail(j.redact(variableLine.ReplaceAllString(output, "")), 500))
			failure := finalf("service %d of this repository in drover.yaml exited with status %d\n%s", len(s.Started), code, output)
			return errors.Join(failure, files.Put(record, s))
		}
	}
	s.Up = true
	return files.Put(record, s)
}

// stopServices stops what was started, last first. A command that fails is
// taken to mean that there was nothing to stop.
func (t task) stopServices(ctx context.Context) error {
	s, _, err := files.Get[services](t.path(servicesFile))
	if err != nil {
		return err
	}
	for _, service := range slices.Backward(s.Started) {
		if _, _, err := t.runService(ctx, service.Stop, s.Env); err != nil {
			return fmt.Errorf("stop a service: %w", err)
		}
	}
	return os.RemoveAll(t.path(servicesFile))
}

// runService runs an operator's command, outside the sandbox and away from any checkout.
func (t task) runService(ctx context.Context, command string, env []string) (exitCode int, output string, err error) {
	s := shell{
		dir: string(t.cfg.Home), log: t.path("service.log"), daemons: true,
		env: slices.Concat(t.opts.Environ, env, []string{"DROVER_TASK=" + t.name, "DROVER_TASK_ID=" + t.id()}),
	}
	if exitCode, err = s.run(ctx, command); err != nil {
		return 0, "", err
	}
	data, err := readEnd(s.log, maxTranscript)
	return exitCode, string(data), err
}
