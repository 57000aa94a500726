package mirror

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"drover/engine/runner"
	"drover/internal/secrets"
)

// ErrMoved means that a branch has a commit which a push would have overwritten.
var ErrMoved = errors.New("the branch has moved")

var objectID = regexp.MustCompile(`^[0-9a-f]{40}$`)

// head is what the fetch with a number found.
type head struct {
	fetch  int64
	commit string
}

// maxHeads bounds the fetches that are remembered for those who queue behind them.
const maxHeads = 64

// Head fetches a branch, or with "" the default branch, and returns the commit
// at which it stood at some moment during the call. Calls that wait together
// share one fetch.
func (m *Mirror) Head(ctx context.Context, branch string) (string, error) {
	begun := m.fetches.Load()
	if err := m.fetching.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer m.fetching.Release(1)
	if h := m.heads[branch]; h.fetch > begun {
		return h.commit, nil
	}

	number, source := m.fetches.Add(1), "HEAD"
	if branch != "" {
		source = branchRef(branch)
	}
	if err := m.fetch(ctx, "+"+source+":"+trackingRef(source)); err != nil {
		return "", err
	}
	commit, err := m.git(ctx, "rev-parse", "--verify", trackingRef(source))
	if err != nil {
		return "", err
	}
	if len(m.heads) >= maxHeads {
		clear(m.heads)
	}
	m.heads[branch] = head{number, commit}
	return commit, nil
}

// Ensure fetches those of the commits that the mirror lacks.
func (m *Mirror) Ensure(ctx context.Context, commits ...string) error {
	missing, err := m.missing(ctx, commits)
	if err != nil || len(missing) == 0 {
		return err
	}
	if err := m.fetching.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.fetching.Release(1)
	if missing, err = m.missing(ctx, missing); err != nil || len(missing) == 0 {
		return err
	}
	// The ref lets the next fetch say what the mirror has.
	missing[0] = "+" + missing[0] + ":refs/drover/fetched"
	return m.fetch(ctx, missing...)
}

func (m *Mirror) missing(ctx context.Context, commits []string) ([]string, error) {
	if len(commits) == 0 {
		return nil, nil
	}
	for _, commit := range commits {
		if !objectID.MatchString(commit) {
			return nil, runner.Final(fmt.Errorf("%q is not a commit id", commit))
		}
	}
	out, err := m.run(ctx, lines(commits...), "cat-file", "--batch-check=%(objectname)")
	var missing []string
	for line := range strings.SplitSeq(out, "\n") {
		if commit, ok := strings.CutSuffix(line, " missing"); ok {
			missing = append(missing, commit)
		}
	}
	return missing, err
}

func (m *Mirror) fetch(ctx context.Context, refspecs ...string) error {
	_, err := m.online(ctx, []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-maintenance", "--no-recurse-submodules"}, refspecs...)
	if said(err, "couldn't find remote ref", "not our ref") {
		return fmt.Errorf("%w in %s: %w", ErrNotFound, m.repo.Name, err)
	}
	return err
}

// Push sets a branch, or a ref given in full, to commit. The branch must be at
// expected, or absent if that is "", or else at a commit that is safe to replace:
// one of own, or an ancestor of commit where no branch was expected. Otherwise
// the error is ErrMoved. Pushing what the branch already holds succeeds, also
// when others have built on it. A refusal by the repository's rules is final.
func (m *Mirror) Push(ctx context.Context, branch, commit, expected string, own ...string) error {
	err := m.swap(ctx, branch, commit, expected)
	if !errors.Is(err, ErrMoved) {
		return err
	}
	now, err := m.Head(ctx, branch)
	if errors.Is(err, ErrNotFound) {
		return ErrMoved
	} else if err != nil {
		return err
	}
	if pushed, err := m.Contains(ctx, now, commit); err != nil || pushed {
		return err
	}
	forward, err := m.Contains(ctx, commit, now)
	if err != nil {
		return err
	}
	if slices.Contains(own, now) || forward && expected == "" {
		return m.swap(ctx, branch, commit, now)
	}
	return ErrMoved
}

// DeleteRef removes a branch, or a ref given in full, if it is at expected.
func (m *Mirror) DeleteRef(ctx context.Context, branch, expected string) error {
	return m.swap(ctx, branch, "", expected)
}

// swap has the remote compare and set a ref.
func (m *Mirror) swap(ctx context.Context, branch, commit, expected string) error {
	ref := branchRef(branch)
	out, err := m.online(ctx, []string{"push", "--porcelain", "--force-with-lease=" + ref + ":" + expected}, commit+":"+ref)
	_, reason, rejected := strings.Cut(out, "[remote rejected] ")
	reason, _, _ = strings.Cut(reason, "\n")
	switch {
	case err == nil:
		return nil
	case strings.Contains(out, "(stale info)"), rejected && said(err, "but expected", "reference already exists"):
		return ErrMoved
	case strings.Contains(reason, "declined"), strings.Contains(reason, "refusing"):
		return runner.Final(fmt.Errorf("the push to %s was refused %s: %w", branch, secrets.Redact(reason), err))
	}
	return err
}

// online runs a command against the remote. The token is in that command's
// environment, and nowhere else.
func (m *Mirror) online(ctx context.Context, command []string, refspecs ...string) (string, error) {
	if m.access == nil {
		return "", fmt.Errorf("this mirror of %s has no remote", m.repo.Name)
	}
	remote, err := m.access(ctx, m.repo)
	if err != nil {
		return "", err
	}
	var c call
	if remote.Token != "" {
		basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + remote.Token))
		c.config = [][2]string{{"http.extraHeader", "Authorization: Basic " + basic}}
	}
	// A connection that has gone quiet would hold up every fetch behind it.
	c.env = []string{"GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=120"}
	return m.run(ctx, c, slices.Concat(command, []string{"--end-of-options", remote.URL}, refspecs)...)
}

func branchRef(branch string) string {
	if strings.HasPrefix(branch, "refs/") {
		return branch
	}
	return "refs/heads/" + branch
}

// trackingRef is flat, so that branch a/b can follow a deleted branch a.
func trackingRef(source string) string { return "refs/drover/remote/" + url.PathEscape(source) }
