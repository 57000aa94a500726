package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"drover/internal/git"
	"drover/internal/githubtest"
	"drover/internal/rig"
)

// scene is a running Drover on a repository whose base requires the check "test".
type scene struct {
	*rig.Rig
	*bench
}

// withScene runs f on a scene with the default workflow, live.
func (b *bench) withScene(o rig.Options, f func(scene) error) error {
	o.Workflow, o.Config = "extends: default\npolicies: { dry_run: false }\n", map[string]any{"sandbox": b.sandbox}
	return b.withRig(o, f)
}

func (b *bench) withRig(o rig.Options, f func(scene) error) error {
	o.Programs, o.GitHub = b.programs, githubtest.Options{RateLimit: -1, DropBodies: true}
	o.Repo.UnknownReads = -1
	r, err := rig.New(o)
	if err != nil {
		return err
	}
	r.Repo.AddRuleset("main", githubtest.Rules{Checks: []string{"test"}})
	if err = r.Start(b.ctx); err == nil {
		err = f(scene{r, b})
	}
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, r.Log())
	}
	return errors.Join(err, r.Close())
}

// words returns about so many bytes of text.
func (b *bench) words(size int) string {
	var text strings.Builder
	for text.Len() < size {
		for range 2 + b.random.IntN(8) {
			text.WriteByte(byte('a' + b.random.IntN(26)))
		}
		text.WriteByte(" \n"[b.random.IntN(12)/11])
	}
	return text.String()
}

// repository makes a git repository with so many files, and returns its folder.
func (b *bench) repository(files int) (string, error) {
	dir, err := os.MkdirTemp(b.dir, "repo")
	if err != nil {
		return "", err
	}
	var stream bytes.Buffer
	stream.WriteString("commit refs/heads/main\ncommitter Bench <bench@example.com> 0 +0000\ndata 5\nStart\n")
	for i := range files {
		content := b.words(200 + b.random.IntN(2000))
		fmt.Fprintf(&stream, "M 100644 inline d%d/d%d/f%d.txt\ndata %d\n%s\n", i/1000, i/25, i, len(content), content)
	}
	if _, err := (git.Cmd{Dir: dir}).Run(b.ctx, "init", "--bare", "--initial-branch=main"); err != nil {
		return "", err
	}
	_, err = git.Cmd{Dir: dir, Stdin: &stream}.Run(b.ctx, "fast-import", "--quiet")
	return dir, err
}

// waitingTasks takes so many issues to where they wait for CI. The rig's agents must oblige.
func (s scene) waitingTasks(n int) (pulls []*githubtest.Pull, err error) {
	var issues []*githubtest.Issue
	for range n {
		issues = append(issues, s.Repo.OpenIssue(rig.Writer, "Change something", s.words(500), rig.Label))
	}
	for _, issue := range issues {
		if err := s.shows(issue, "have not reported"); err != nil {
			return nil, err
		}
		pulls = append(pulls, s.pull(issue))
	}
	return pulls, s.GitHub.Flush(s.ctx)
}

func (s scene) pull(issue *githubtest.Issue) *githubtest.Pull {
	return s.Repo.PullFrom(fmt.Sprint("agent/issue-", issue.Number))
}

// shows waits until the task's comment has some text.
func (s scene) shows(issue *githubtest.Issue, text string) error {
	return s.GitHub.Wait(s.ctx, func() bool {
		comments := issue.CommentsBy(s.App.Login())
		return len(comments) > 0 && strings.Contains(comments[0].Body, text)
	})
}

// usage is what a process holds and has spent.
type usage struct {
	megabytes float64
	cpu       time.Duration
	children  time.Duration // the CPU of those that have ended
}

func (u usage) total() time.Duration { return u.cpu + u.children }

// usageOf reads Linux's /proc.
func usageOf(pid int) (usage, error) {
	stat, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "stat"))
	if err != nil {
		return usage{}, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	number := func(field int) int {
		n, _ := strconv.Atoi(fields[field-3])
		return n
	}
	const user, children, resident, tick = 14, 16, 24, 10 * time.Millisecond
	cpu := func(field int) time.Duration { return time.Duration(number(field)+number(field+1)) * tick } // system time follows
	return usage{float64(number(resident)*os.Getpagesize()) / 1e6, cpu(user), cpu(children)}, nil
}

// succeed runs a command, and quotes it if it fails.
func succeed(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
