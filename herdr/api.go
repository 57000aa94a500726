package herdr

import (
	"context"
	"fmt"
)

// MinProtocol is the protocol of herdr 0.8.2, the oldest that Drover was run with.
const MinProtocol = 20

// Version identifies a running server.
type Version struct {
	Release  string `json:"version"`
	Protocol int    `json:"protocol"`
}

// Check says what to do about a server that is too old.
func (v Version) Check() error {
	if v.Protocol < MinProtocol {
		return fmt.Errorf("herdr %s speaks protocol %d, and Drover needs %d or later: run `herdr update`",
			v.Release, v.Protocol, MinProtocol)
	}
	return nil
}

// Ping asks the server for its version.
func (c Client) Ping(ctx context.Context) (Version, error) {
	var version Version
	err := c.Call(ctx, "ping", nil, &version)
	return version, err
}

// Snapshot is what a server holds at one moment. Its ids are good for the next
// call only: herdr may give them out again after a restart.
type Snapshot struct {
	Workspaces []Workspace `json:"workspaces"`
	Panes      []Pane      `json:"panes"`
}

// Workspace is a row of herdr's sidebar.
type Workspace struct {
	ID     string            `json:"workspace_id"`
	Label  string            `json:"label"`
	Tokens map[string]string `json:"tokens,omitempty"`
}

// Pane is one terminal.
type Pane struct {
	ID          string `json:"pane_id"`
	WorkspaceID string `json:"workspace_id"`
	Label       string `json:"label,omitempty"`
	Focused     bool   `json:"focused"`
	AgentStatus string `json:"agent_status"`
}

// Snapshot lists every workspace and pane.
func (c Client) Snapshot(ctx context.Context) (Snapshot, error) {
	var result struct {
		Snapshot Snapshot `json:"snapshot"`
	}
	err := c.Call(ctx, "session.snapshot", nil, &result)
	return result.Snapshot, err
}

// foregroundArgv returns the arguments of the process that herdr started in a
// pane, or nil if that process does not have the keyboard.
func (c Client) foregroundArgv(ctx context.Context, paneID string) ([]string, error) {
	var result struct {
		Info struct {
			PID        int `json:"shell_pid"` // whether or not it is a shell
			Foreground []struct {
				PID  int      `json:"pid"`
				Argv []string `json:"argv"`
			} `json:"foreground_processes"`
		} `json:"process_info"`
	}
	if err := c.Call(ctx, "pane.process_info", map[string]any{"pane_id": paneID}, &result); err != nil {
		return nil, err
	}
	for _, process := range result.Info.Foreground {
		if process.PID == result.Info.PID {
			return process.Argv, nil
		}
	}
	return nil, nil
}
