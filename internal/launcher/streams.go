package launcher

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// streams connects a command to its output files and to the launcher's terminal.
type streams struct {
	files []*os.File
	// With a terminal, the command reads the keyboard directly, but prints to a
	// pty from which the launcher copies to both the screen and the output file.
	// A pane takes its screen with it when it closes.
	reader, writer *os.File
	copied         chan struct{}
}

func (f Folder) connect(cmd *exec.Cmd, spec Spec) (*streams, error) {
	s := &streams{}
	output, err := s.create(f.Output())
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = output, output
	switch {
	case spec.SplitErrors:
		cmd.Stderr, err = s.create(f.Errors())
	case spec.Terminal:
		err = s.relay(output)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, s.writer, s.writer
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *streams) create(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		s.files = append(s.files, file)
	}
	return file, err
}

func (s *streams) relay(output io.Writer) (err error) {
	if s.reader, s.writer, err = pty.Open(); err != nil {
		return err
	}
	s.copied = make(chan struct{})
	go func() {
		defer close(s.copied)
		// A pty ends with an error, and so does a terminal that has hung up.
		_, _ = io.Copy(io.MultiWriter(output, os.Stdout), s.reader)
	}()
	// Raw, so that only the real terminal's modes apply.
	_, err = term.MakeRaw(int(s.writer.Fd()))
	return errors.Join(err, pty.InheritSize(os.Stdin, s.reader))
}

func (s *streams) resize() {
	if s.reader != nil {
		_ = pty.InheritSize(os.Stdin, s.reader) // fails only once the terminal is gone
	}
}

// hungUp reports whether there was a terminal, and it is gone.
func (s *streams) hungUp() bool { return s.reader != nil && !term.IsTerminal(int(os.Stdin.Fd())) }

func (s *streams) close() {
	if s.reader != nil {
		s.writer.Close()
		select {
		case <-s.copied:
		case <-time.After(stopGrace): // the terminal takes no more output
		}
		s.reader.Close()
	}
	for _, file := range s.files {
		file.Close()
	}
}
