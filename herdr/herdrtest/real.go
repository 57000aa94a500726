package herdrtest

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"drover/herdr"
	"drover/internal/backend"
)

const patience = 30 * time.Second

// realServer runs the herdr program.
type realServer struct {
	program, socket string
	env             []string
	// alive reaches its end when the server has exited. A pid would not do, as
	// a handoff passes the server's work, and this pipe, to another process.
	alive *os.File
}

func (r *realServer) client() herdr.Client { return herdr.Client{Socket: r.socket} }

func (r *realServer) start() error {
	alive, held, err := os.Pipe()
	if err != nil {
		return err
	}
	defer held.Close()
	cmd := exec.Command(r.program, "server")
	cmd.Env, cmd.Dir, cmd.ExtraFiles = r.env, "/", []*os.File{held}
	if _, err := backend.Detach(cmd); err != nil {
		return errors.Join(err, alive.Close())
	}
	r.alive = alive
	return r.client().Await(context.Background(), patience)
}

func (r *realServer) stop() error {
	alive := r.alive
	if alive == nil {
		return nil
	}
	r.alive = nil
	defer alive.Close()
	// The server may exit before it replies, so only its end is trusted.
	stopErr := r.client().Call(context.Background(), "server.stop", nil, nil)
	if err := alive.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, alive); err != nil {
		return errors.Join(stopErr, err)
	}
	return nil
}

func (r *realServer) handoff() error {
	if err := r.client().Call(context.Background(), "server.live_handoff", nil, nil); err != nil {
		return err
	}
	return r.client().Await(context.Background(), patience)
}
