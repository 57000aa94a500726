// Package mirror keeps a private bare copy of each repository. It is the only
// place where git runs with a token, and where agents' work becomes commits.
//
// Checkouts borrow a mirror's objects, so a task pins those that it uses, and
// only Prune deletes any.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"drover/engine"
	"drover/internal/config"
	"drover/internal/git"
)

// ErrNotFound means that there is no such branch, commit or file.
var ErrNotFound = errors.New("not found")

// Remote is where a repository is cloned from, and a token that is good now.
type Remote struct{ URL, Token string }

// Access returns a repository's remote. It is called before each fetch and push.
type Access func(ctx context.Context, repo engine.Repo) (Remote, error)

// Set is the mirrors of one home. It is safe for concurrent use.
type Set struct {
	// Git, if set before the first Open, answers instead of the git on the PATH.
	Git git.Program

	home   config.Home
	access Access
	shared sync.Map // *shared by repository id
}

// NewSet returns the mirrors of a home. With a nil access they cannot fetch or push.
func NewSet(home config.Home, access Access) *Set { return &Set{home: home, access: access} }

// Mirror is one repository's mirror. It is safe for concurrent use.
type Mirror struct {
	*shared
	dir     string
	repo    engine.Repo
	access  Access
	program git.Program
}

// shared is what all users of one mirror have in common.
type shared struct {
	opening sync.Mutex
	opened  bool
	suspect atomic.Bool // git has complained of damage
	tidying sync.Mutex

	fetching *semaphore.Weighted // guards heads
	fetches  atomic.Int64        // counts the fetches of heads that have begun
	heads    map[string]head
}

// Open returns a repository's mirror, which it creates empty if need be. It is
// cheap: call it for each piece of work, since this is where a mirror that has
// shown damage is rebuilt.
func (s *Set) Open(ctx context.Context, repo engine.Repo) (*Mirror, error) {
	state, _ := s.shared.LoadOrStore(repo.ID, &shared{fetching: semaphore.NewWeighted(1), heads: map[string]head{}})
	m := &Mirror{shared: state.(*shared), dir: s.home.Mirror(repo.ID), repo: repo, access: s.access, program: s.Git}

	m.opening.Lock()
	defer m.opening.Unlock()
	if !m.opened {
		if err := m.create(ctx); err != nil {
			return nil, err
		}
		_, err := os.Stat(m.damaged())
		m.suspect.Store(err == nil) // a repair was cut short
		m.opened = true
	}
	if m.suspect.Load() {
		if err := m.repair(ctx); err != nil {
			return nil, fmt.Errorf("repairing the mirror of %s: %w", repo.Name, err)
		}
		m.suspect.Store(false)
	}
	return m, nil
}

// create makes the repository, or completes one that a crash left behind.
func (m *Mirror) create(ctx context.Context) error {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return err
	}
	// git init writes HEAD and config afresh, and a lock is a killed git's.
	stale := []string{"HEAD", "config", "HEAD.lock", "config.lock", "packed-refs.lock"}
	if _, err := m.git(ctx, "rev-parse", "--git-dir"); err == nil {
		stale = stale[2:]
	}
	_ = fs.WalkDir(os.DirFS(m.dir), "refs", func(name string, _ fs.DirEntry, _ error) error { // never fails
		if strings.HasSuffix(name, ".lock") {
			stale = append(stale, name)
		}
		return nil
	})
	for _, name := range stale {
		if err := os.RemoveAll(filepath.Join(m.dir, name)); err != nil {
			return err
		}
	}
	_, err := m.git(ctx, "init", "--quiet", "--bare", "--template=")
	return err
}

// call is one git command's input.
type call struct {
	stdin  io.Reader
	env    []string
	config [][2]string
}

func (m *Mirror) git(ctx context.Context, args ...string) (string, error) {
	return m.run(ctx, call{}, args...)
}

func (m *Mirror) run(ctx context.Context, c call, args ...string) (string, error) {
	out, err := m.command(c).Run(ctx, args...)
	return out, m.notice(err)
}

func (m *Mirror) stream(ctx context.Context, c call, w io.Writer, args ...string) error {
	return m.notice(m.command(c).Stream(ctx, w, args...))
}

func (m *Mirror) command(c call) git.Cmd {
	settings := append(c.config,
		// A commit that the store names must survive a power cut.
		[2]string{"core.fsync", "committed,reference"},
		// A pack arrives whole, so a commit that is present has its history.
		[2]string{"fetch.unpackLimit", "1"},
		[2]string{"core.quotePath", "false"},
	)
	env := append(c.env, "GIT_DIR="+m.dir, "GIT_LITERAL_PATHSPECS=1", "GIT_CONFIG_COUNT="+strconv.Itoa(len(settings)))
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s[1]))
	}
	return git.Cmd{Env: env, Stdin: c.stdin, Program: m.program}
}

// lines returns standard input with one value a line.
func lines(values ...string) call {
	return call{stdin: strings.NewReader(strings.Join(values, "\n") + "\n")}
}

// fields splits output in which each field ends with a zero byte.
func fields(out string) []string {
	all := strings.Split(out, "\x00")
	return all[:len(all)-1]
}

// said reports whether git failed with one of the phrases.
func said(err error, phrases ...string) bool {
	if e, ok := errors.AsType[*git.Error](err); ok {
		for _, phrase := range phrases {
			if strings.Contains(e.Stderr, phrase) {
				return true
			}
		}
	}
	return false
}

// answeredNo reports whether git exited with 1, which for a question is not a failure.
func answeredNo(err error) bool {
	e, ok := errors.AsType[interface {
		error
		ExitCode() int
	}](err)
	return ok && e.ExitCode() == 1
}

// errFull stops a command whose output has reached its bound.
var errFull = errors.New("too much output")

// bounded keeps the first limit bytes written to it.
type bounded struct {
	data  []byte
	limit int
	full  bool
}

func (b *bounded) Write(p []byte) (int, error) {
	n := min(len(p), b.limit-len(b.data))
	b.data = append(b.data, p[:n]...)
	if n < len(p) {
		b.full = true
		return n, errFull
	}
	return n, nil
}

// first returns up to limit bytes of a command's output, and whether there was more.
func (m *Mirror) first(ctx context.Context, limit int, args ...string) (out string, more bool, err error) {
	b := bounded{limit: limit}
	if err := m.stream(ctx, call{}, &b, args...); err != nil && !b.full {
		return "", false, err
	}
	return string(b.data), b.full, nil
}
