package routing

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"drover/internal/config"
)

const protocolVersion = 1

func (r *Router) askPlugin(ctx context.Context, plugin config.Plugin, issue Issue, classes map[string]string) (answer, error) {
	request, err := json.Marshal(map[string]any{"version": protocolVersion, "issue": issue, "classes": classes})
	if err != nil {
		return answer{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(plugin.Timeout), fmt.Errorf("no answer within %s", plugin.Timeout))
	defer cancel()

	var output bounded
	cmd := exec.CommandContext(ctx, plugin.Command[0], plugin.Command[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout = string(r.host.Home), bytes.NewReader(request), &output
	// The deadline ends the plugin's children too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error {
		if cmd.Process.Pid < 2 {
			return errors.New("the plugin has no process group")
		}
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	cmd.WaitDelay = time.Second
	switch err := cmd.Run(); {
	case output.overflowed:
		return answer{}, errTooLong
	case err != nil && ctx.Err() != nil:
		return answer{}, context.Cause(ctx)
	case err != nil:
		return answer{}, err
	}

	var reply struct {
		Version     int     `json:"version"`
		Class       string  `json:"class"`
		Risk        string  `json:"risk"`
		NeedsPerson bool    `json:"needs_person"`
		Confidence  float64 `json:"confidence"`
	}
	if err := json.Unmarshal(output.data, &reply); err != nil {
		return answer{}, fmt.Errorf("read the reply: %w", err)
	}
	if reply.Version != protocolVersion {
		return answer{}, fmt.Errorf("it speaks version %d, and Drover speaks %d", reply.Version, protocolVersion)
	}
	return answer{
		class:       guess[string]{reply.Class, reply.Confidence},
		risk:        guess[string]{reply.Risk, reply.Confidence},
		needsPerson: guess[bool]{reply.NeedsPerson, reply.Confidence},
	}, nil
}

var errTooLong = fmt.Errorf("the reply is longer than %d bytes", maxReply)

// bounded keeps a reply, and refuses one that is too long.
type bounded struct {
	data       []byte
	overflowed bool
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.overflowed = len(b.data)+len(p) > maxReply; b.overflowed {
		return 0, errTooLong
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
