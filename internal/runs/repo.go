package runs

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"

	"drover/engine/runner"
	"drover/internal/mirror"
	"drover/internal/taskfile"
)

const (
	recentTitles = 8
	maxRepoFile  = 1 << 20
)

// readRepo fixes the commits that the run works with, and reads what the task
// file says of the repository.
func (s *session) readRepo(ctx context.Context, in *taskfile.Input) error {
	m, err := s.mirror(ctx)
	if err != nil {
		return err
	}
	c := &in.Contract
	if c.BaseCommit, c.Start, err = s.heads(ctx, m); err != nil {
		return err
	}
	var g errgroup.Group
	g.Go(func() error {
		found, err := s.survey(ctx, m, c.BaseCommit)
		in.Template, in.Titles = found.template, found.titles
		return err
	})
	g.Go(func() error {
		o, err := m.Overlay(ctx, c.Start, s.order.Inherit, c.BaseCommit, s.order.Brief.Conflict && !s.decides())
		if err != nil {
			return err
		}
		c.Overlay, c.MergesBase, in.Conflicts = o.Commit, o.MergesBase, o.Conflicts
		return m.Pin(ctx, s.task.Issue, c.BaseCommit, c.Start, c.Overlay)
	})
	if s.decides() && c.Start != c.BaseCommit {
		g.Go(func() error { return s.readChange(ctx, m, in) })
	}
	return g.Wait()
}

// heads returns the head of the base, and the commit at which the run starts.
func (s *session) heads(ctx context.Context, m *mirror.Mirror) (base, start string, err error) {
	base, err = m.Head(ctx, s.task.Base)
	if errors.Is(err, mirror.ErrNotFound) { // it was renamed
		base, err = m.Head(ctx, "")
	}
	if errors.Is(err, mirror.ErrNotFound) {
		return "", "", runner.Final(errors.New("the repository has no commits to start from"))
	}
	pr := s.task.PR
	switch {
	case err != nil || pr.Number == 0 || pr.Closed:
		return base, base, err
	case s.decides():
		// A verdict counts only for the head that the task knows, which is
		// usually the commit just pushed from this mirror.
		return base, pr.Head, m.Ensure(ctx, pr.Head)
	}
	start, err = m.Head(ctx, s.task.Branch)
	return base, start, err
}

// readChange reads the change that a decision is about.
func (s *session) readChange(ctx context.Context, m *mirror.Mirror, in *taskfile.Input) error {
	diff, more, err := m.Proposed(ctx, in.Contract.BaseCommit, in.Contract.Start, taskfile.MaxDiff)
	if in.Diff = diff; more {
		in.Diff += "\n(cut here: git diff in the checkout shows the rest)"
	}
	reviewed := s.order.Brief.Reviewed
	if err != nil || reviewed == "" {
		return err
	}
	if err := m.Ensure(ctx, reviewed); errors.Is(err, mirror.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	// A delta that is longer than the change, as after a merge of the base, is no help.
	delta, more, err := m.Diff(ctx, reviewed, in.Contract.Start, len(diff))
	if !more {
		in.Delta = delta
	}
	return err
}

// survey is what is worth knowing of a commit of the base.
type survey struct {
	commit   string
	template string
	titles   []string
}

var (
	prTemplate = regexp.MustCompile(`(?i)^(\.github/|docs/)?pull_request_template(\.md|\.txt)?$`)
	usesLFS    = regexp.MustCompile(`(?m)^[ \t]*[^#\s].*\sfilter=lfs\b`)
)

// survey refuses a repository that a checkout would hold only part of. It lists
// every file, so its answer is kept until the base moves.
func (s *session) survey(ctx context.Context, m *mirror.Mirror, commit string) (survey, error) {
	if kept, ok := s.surveys.Load(s.task.RepoID); ok && kept.(survey).commit == commit {
		return kept.(survey), nil
	}
	found := survey{commit: commit}
	entries, err := m.List(ctx, commit)
	if err != nil {
		return found, err
	}
	var wanted []string
	for _, e := range entries {
		switch name := path.Base(e.Path); {
		case e.Mode == mirror.Submodule:
			return found, unsupported("git submodules", e.Path)
		case name == ".gitattributes", strings.HasPrefix(strings.ToLower(name), "pull_request") && prTemplate.MatchString(e.Path):
			wanted = append(wanted, e.Path)
		}
	}
	files, err := m.ReadFiles(ctx, commit, maxRepoFile, wanted...)
	if err != nil {
		return found, err
	}
	for _, name := range wanted {
		switch data := files[name].Data; {
		case path.Base(name) == ".gitattributes" && usesLFS.Match(data):
			return found, unsupported("Git LFS", name)
		case found.template == "" && prTemplate.MatchString(name):
			found.template = string(data)
		}
	}
	commits, err := m.Log(ctx, commit, recentTitles)
	if err != nil {
		return found, err
	}
	for _, c := range commits {
		found.titles = append(found.titles, c.Subject())
	}
	s.surveys.Store(s.task.RepoID, found)
	return found, nil
}

func unsupported(feature, where string) error {
	return runner.Final(fmt.Errorf("the repository uses %s (%s), which Drover does not support", feature, where))
}
