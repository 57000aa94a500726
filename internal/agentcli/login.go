package agentcli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"drover/internal/files"
)

const maxLogin = 1 << 20

// login is how an agent is logged in.
type login struct {
	// file holds the login. Its name is the same in the agent's home as in the
	// login folder.
	file string
	// args make the agent's program log in, and advice is what to do there.
	args   []string
	advice string
	// pasted says that the program prints a token instead of saving it.
	pasted bool
}

// read returns the login in dir, or "" if there is none.
func (l login) read(dir string) (string, error) {
	if dir == "" || l.file == "" {
		return "", nil
	}
	f, _, err := files.OpenPlain(filepath.Join(dir, l.file), maxLogin)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("read the login: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxLogin))
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")), err
}

// savedLogin returns the login in dir, unless a key in environ takes its place.
func (t traits) savedLogin(dir string, environ []string) (string, error) {
	if len(pick(environ, t.keys)) > 0 {
		return "", nil
	}
	return t.login.read(dir)
}

// share links the login into a home and returns what must be writable for it.
// It is for providers whose refresh tokens work once, so that a copy goes stale.
func (l login) share(dir string, h *home) (writable []string) {
	path := filepath.Join(dir, l.file)
	if dir == "" || !files.Exists(path) {
		return nil
	}
	h.link(l.file, path)
	return []string{path}
}

// CheckLogin reports whether the agent has a login in dir or a key in environ.
// It does not ask the provider whether that is still good.
func (a Agent) CheckLogin(dir string, environ []string) error {
	t := a.adapter.traits()
	if a.kind == "" || len(pick(environ, t.keys)) > 0 {
		return nil
	}
	if saved, err := t.login.read(dir); saved != "" || err != nil {
		return err
	}
	return fmt.Errorf("%s is not logged in: run `drover login %[1]s`, or set %s", a.kind, t.keys[0])
}

// LoggedIn returns when the login in dir was saved, or zero.
func (a Agent) LoggedIn(dir string) time.Time {
	info, err := os.Stat(filepath.Join(dir, a.adapter.traits().login.file))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// credential matches the tokens in a login file: its long words, but no URL.
var credential = regexp.MustCompile(`[A-Za-z0-9][A-Za-z0-9._~+/=-]{23,}`)

// Secrets returns the keys in environ and the tokens in dir that the agent gets.
func (a Agent) Secrets(dir string, environ []string) []string {
	t := a.adapter.traits()
	saved, _ := t.login.read(dir) // what cannot be read is given to no agent
	secrets := slices.DeleteFunc(credential.FindAllString(saved, -1), func(word string) bool {
		return strings.Contains(saved, "://"+word)
	})
	for _, entry := range pick(environ, t.keys) {
		_, value, _ := strings.Cut(entry, "=")
		secrets = append(secrets, value)
	}
	return secrets
}

// Terminal is where the operator logs in.
type Terminal struct {
	In  io.Reader
	Out io.Writer
	// Environ is the operator's environment.
	Environ []string
	// Args are added to the agent's login command, as --device-auth for Codex.
	Args []string
}

// Login runs the agent's own login in a home that is then thrown away, and
// keeps the result in dir. If it fails, the login that was there stays.
func (a Agent) Login(ctx context.Context, dir string, t Terminal) error {
	if a.kind == "" {
		return errors.New("a custom agent has no login: pass it its key with `env` in drover.yaml")
	}
	how := a.adapter.traits().login
	if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, how.file)), 0o700); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(dir, "new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	// A token can also be piped in, with nobody there to open a browser.
	if _, attended := terminalOf(t.In); attended || !how.pasted {
		if err := a.runLogin(ctx, scratch, t); err != nil {
			return err
		}
	}
	if how.pasted {
		token, err := readToken(t)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(scratch, how.file), []byte(token+"\n"), 0o600); err != nil {
			return err
		}
	}
	if saved, err := how.read(scratch); err != nil {
		return err
	} else if saved == "" {
		return fmt.Errorf("%s ended without saving a login", a.kind)
	}
	made := filepath.Join(scratch, how.file)
	if err := os.Chmod(made, 0o600); err != nil {
		return err
	}
	return os.Rename(made, filepath.Join(dir, how.file))
}

// elsewhere matches the variables that would lead a login out of its home.
var elsewhere = regexp.MustCompile(`^(XDG_[A-Z]+_HOME|CODEX_HOME|CLAUDE_CONFIG_DIR|GEMINI_CLI_HOME|OPENCODE_[A-Z_]+)=`)

func (a Agent) runLogin(ctx context.Context, home string, t Terminal) error {
	program, err := a.Program()
	if err != nil {
		return err
	}
	traits := a.adapter.traits()
	if traits.login.advice != "" {
		fmt.Fprintln(t.Out, traits.login.advice)
	}
	keys := pick(t.Environ, traits.keys)
	cmd := exec.CommandContext(ctx, program, slices.Concat(a.command[1:], traits.login.args, t.Args)...)
	cmd.Env = append(slices.DeleteFunc(slices.Clone(t.Environ), func(entry string) bool {
		return elsewhere.MatchString(entry) || slices.Contains(keys, entry)
	}), "HOME="+home)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = home, t.In, t.Out, t.Out
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s's login failed: %w", a.kind, err)
	}
	return nil
}

func terminalOf(r io.Reader) (fd int, ok bool) {
	f, isFile := r.(*os.File)
	if !isFile {
		return 0, false
	}
	return int(f.Fd()), term.IsTerminal(int(f.Fd()))
}

func readToken(t Terminal) (string, error) {
	var line []byte
	var err error
	if fd, ok := terminalOf(t.In); ok {
		fmt.Fprint(t.Out, "Paste the token (it is not shown): ")
		line, err = term.ReadPassword(fd)
		fmt.Fprintln(t.Out)
	} else {
		line, err = bufio.NewReader(io.LimitReader(t.In, maxLogin)).ReadBytes('\n')
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return "", fmt.Errorf("read the token: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(line), "\ufeff"))
	if token == "" || credential.FindString(token) != token {
		return "", errors.New("that is not a token: expected the one long word that `claude setup-token` prints")
	}
	return token, nil
}
