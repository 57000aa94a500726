package herdrtest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"drover/herdr"
)

const shell = "/bin/sh"

// standIn holds the session, which outlasts stop as herdr's saved one does.
type standIn struct {
	socket, home string
	env          []string
	running      sync.WaitGroup

	mu         sync.Mutex // held for a whole request: herdr handles one at a time
	listener   net.Listener
	workspaces []*herdr.Workspace
	panes      []*pane
	focused    *pane
	lastID     int
}

type pane struct {
	id, workspaceID, label, dir string
	*terminal
	handedOff bool
}

func (s *standIn) start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	listener, err := net.Listen("unix", s.socket)
	if err != nil {
		return err
	}
	s.listener = listener
	s.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.running.Go(func() { s.serve(conn) })
		}
	})
	s.forgetTokens()
	for _, p := range s.panes {
		if err := s.run(p, []string{shell}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *standIn) stop() error {
	defer s.running.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	listener := s.listener
	if listener == nil {
		return nil
	}
	s.listener = nil
	err := listener.Close()
	for _, p := range s.panes {
		p.hangUp()
	}
	return err
}

func (s *standIn) handoff() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetTokens()
	for _, p := range s.panes {
		p.handedOff = !slices.Equal(p.cmd.Args, []string{shell})
	}
	return nil
}

func (s *standIn) forgetTokens() {
	for _, workspace := range s.workspaces {
		workspace.Tokens = nil
	}
}

// serve answers the one request that a connection carries.
func (s *standIn) serve(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	line, err := bufio.NewReader(conn).ReadBytes('\n')
	if err != nil {
		return
	}
	_, _ = conn.Write(s.answer(line))
}

func (s *standIn) answer(line []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	var request struct {
		ID     string  `json:"id"`
		Method string  `json:"method"`
		Params *params `json:"params"`
	}
	reply := object{"id": ""}
	if err := json.Unmarshal(line, &request); err != nil || request.Params == nil || !request.Params.suit(request.Method) {
		reply["error"] = refuse("invalid_request", "invalid request")
	} else if result, refusal := s.handle(request.Method, *request.Params); refusal != nil {
		reply["id"], reply["error"] = request.ID, refusal
	} else {
		reply["id"], reply["result"] = request.ID, result
	}
	encoded, _ := json.Marshal(reply) // plain data, which cannot fail
	return append(encoded, '\n')
}

// run gives a pane a new process. The caller holds mu.
func (s *standIn) run(p *pane, argv []string, env map[string]string) error {
	if info, err := os.Stat(p.dir); err != nil || !info.IsDir() {
		p.dir = s.home // as herdr does, without a word
	}
	environ := slices.Concat(s.env, []string{
		"TERM=xterm-256color", "HERDR_ENV=1", "HERDR_WORKSPACE_ID=" + p.workspaceID, "HERDR_PANE_ID=" + p.id,
	})
	for name, value := range env {
		environ = append(environ, name+"="+value)
	}
	term, err := openTerminal(argv, p.dir, environ)
	if err != nil {
		return err
	}
	p.terminal, p.handedOff = term, false
	s.running.Go(func() {
		term.wait()
		s.exited(p)
	})
	return nil
}

func (s *standIn) exited(p *pane) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener == nil || !slices.Contains(s.panes, p) {
		return
	}
	if !p.handedOff || s.run(p, []string{shell}, nil) != nil {
		s.closePanes(func(other *pane) bool { return other == p })
	}
}

func (s *standIn) addPane(workspaceID string, spec paneSpec) (*pane, error) {
	s.lastID++
	p := &pane{id: fmt.Sprintf("%s:p%d", workspaceID, s.lastID), workspaceID: workspaceID, label: spec.Label, dir: spec.Cwd}
	if len(spec.Command) == 0 {
		spec.Command = []string{shell}
	}
	if err := s.run(p, spec.Command, spec.Env); err != nil {
		return nil, err
	}
	if len(s.panes) == 0 {
		s.focused = p
	}
	s.panes = append(s.panes, p)
	return p, nil
}

// closePanes also closes the workspaces that it leaves empty.
func (s *standIn) closePanes(chosen func(*pane) bool) {
	for _, p := range s.panes {
		if chosen(p) {
			p.hangUp()
		}
	}
	s.panes = slices.DeleteFunc(s.panes, chosen)
	s.workspaces = slices.DeleteFunc(s.workspaces, func(w *herdr.Workspace) bool {
		return !slices.ContainsFunc(s.panes, func(p *pane) bool { return p.workspaceID == w.ID })
	})
}
