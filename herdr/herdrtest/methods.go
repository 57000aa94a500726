package herdrtest

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"drover/herdr"
)

type object = map[string]any

// params is the union of the parameters of every method.
type params struct {
	paneSpec
	WorkspaceID string            `json:"workspace_id"`
	PaneID      string            `json:"pane_id"`
	Root        paneSpec          `json:"root"`
	Tokens      map[string]string `json:"tokens"`
	Source      string            `json:"source"`
	Text        string            `json:"text"`
	Keys        []string          `json:"keys"`
}

// suit reports whether the parameters have what herdr insists on for a method.
func (p params) suit(method string) bool {
	switch method {
	case "pane.read", "workspace.report_metadata":
		return p.Source != ""
	case "pane.send_keys":
		return p.Keys != nil
	}
	return true
}

type paneSpec struct {
	Label   string            `json:"label"`
	Cwd     string            `json:"cwd"`
	Command []string          `json:"command"`
	Env     map[string]string `json:"env"`
}

const maxTokenLength = 80

var (
	done      = object{"type": "ok"}
	namedKeys = map[string]string{
		"enter": "\r", "esc": "\x1b", "tab": "\t", "space": " ", "backspace": "\x7f", "ctrl+c": "\x03", "ctrl+d": "\x04",
		"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D",
	}
)

func refuse(code, format string, args ...any) *herdr.Error {
	return &herdr.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (s *standIn) handle(method string, args params) (object, *herdr.Error) {
	if s.listener == nil {
		return nil, refuse("server_unavailable", "server is shutting down")
	}
	switch method {
	case "ping":
		return object{"type": "pong", "version": "0.8.2", "protocol": herdr.MinProtocol}, nil
	case "session.snapshot":
		return s.snapshot(), nil
	case "workspace.list":
		return object{"type": "workspace_list", "workspaces": s.workspaces}, nil
	case "workspace.create":
		return s.createWorkspace(args)
	case "workspace.rename", "workspace.report_metadata", "workspace.close", "layout.apply":
		i := slices.IndexFunc(s.workspaces, func(w *herdr.Workspace) bool { return w.ID == args.WorkspaceID })
		if i < 0 {
			return nil, refuse("workspace_not_found", "workspace %s not found", args.WorkspaceID)
		}
		return s.handleWorkspace(method, s.workspaces[i], args)
	case "pane.process_info", "pane.read", "pane.send_input", "pane.send_keys", "pane.focus", "pane.close":
		i := slices.IndexFunc(s.panes, func(p *pane) bool { return p.id == args.PaneID })
		if i < 0 {
			return nil, refuse("pane_not_found", "pane %s not found", args.PaneID)
		}
		return s.handlePane(method, s.panes[i], args)
	}
	return nil, refuse("invalid_request", "the stand-in has no method %s", method)
}

func (s *standIn) snapshot() object {
	panes := make([]herdr.Pane, len(s.panes))
	for i, p := range s.panes {
		panes[i] = s.describe(p)
	}
	return object{"type": "session_snapshot", "snapshot": object{"workspaces": s.workspaces, "panes": panes}}
}

func (s *standIn) describe(p *pane) herdr.Pane {
	return herdr.Pane{ID: p.id, WorkspaceID: p.workspaceID, Label: p.label, Focused: p == s.focused, AgentStatus: p.status()}
}

func (s *standIn) createWorkspace(args params) (object, *herdr.Error) {
	s.lastID++
	workspace := &herdr.Workspace{ID: fmt.Sprintf("w%d", s.lastID), Label: args.Label}
	root, err := s.addPane(workspace.ID, paneSpec{Cwd: args.Cwd, Env: args.Env})
	if err != nil {
		return nil, refuse("workspace_create_failed", "%v", err)
	}
	s.workspaces = append(s.workspaces, workspace)
	return object{"type": "workspace_created", "workspace": workspace, "root_pane": s.describe(root)}, nil
}

func (s *standIn) handleWorkspace(method string, workspace *herdr.Workspace, args params) (object, *herdr.Error) {
	switch method {
	case "workspace.rename":
		workspace.Label = args.Label
		return object{"type": "workspace_info", "workspace": workspace}, nil
	case "workspace.report_metadata":
		setTokens(workspace, args.Tokens)
	case "workspace.close":
		s.closePanes(func(p *pane) bool { return p.workspaceID == workspace.ID })
	case "layout.apply":
		p, err := s.addPane(workspace.ID, args.Root)
		if err != nil {
			return nil, refuse("layout_apply_failed", "%v", err)
		}
		return object{"type": "layout_apply", "layout": object{"workspace_id": workspace.ID, "focused_pane_id": p.id}}, nil
	}
	return done, nil
}

func setTokens(workspace *herdr.Workspace, tokens map[string]string) {
	if workspace.Tokens == nil {
		workspace.Tokens = map[string]string{}
	}
	for name, value := range tokens {
		runes := []rune(strings.TrimSpace(value))
		workspace.Tokens[name] = string(runes[:min(len(runes), maxTokenLength)])
		if len(runes) == 0 {
			delete(workspace.Tokens, name)
		}
	}
}

func (s *standIn) handlePane(method string, p *pane, args params) (object, *herdr.Error) {
	switch method {
	case "pane.process_info":
		info := object{"pane_id": p.id, "shell_pid": p.cmd.Process.Pid}
		if p.inForeground() {
			info["foreground_processes"] = []object{{"pid": p.cmd.Process.Pid, "argv": p.argv()}}
		}
		return object{"type": "pane_process_info", "process_info": info}, nil
	case "pane.read":
		return object{"type": "pane_read", "read": object{"pane_id": p.id, "text": p.screen()}}, nil
	case "pane.send_input", "pane.send_keys":
		return done, p.send(args.Text, args.Keys)
	case "pane.focus":
		s.focused = p
		return object{"type": "pane_info", "pane": s.describe(p)}, nil
	case "pane.close":
		s.closePanes(func(other *pane) bool { return other == p })
	}
	return done, nil
}

func (p *pane) send(text string, keys []string) *herdr.Error {
	for _, key := range keys {
		if sequence, named := namedKeys[strings.ToLower(key)]; named {
			key = sequence
		} else if utf8.RuneCountInString(key) != 1 {
			return refuse("invalid_key", "unsupported key %s", key)
		}
		text += key
	}
	if _, err := p.pty.WriteString(text); err != nil {
		return refuse("pane_send_failed", "%v", err)
	}
	return nil
}
