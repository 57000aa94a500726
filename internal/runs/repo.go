package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/mirror"
	"drover/internal/taskfile"
)

const (
	recentTitles = 8
	maxTemplate  = 1 << 20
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
		o, err := m.Overlay(ctx, c.Start, s.order.Inherit, c.BaseCommit, s.order.Brief.Conflict && !s.decides())
		if err != nil {
			return err
		}
		c.Overlay, c.MergesBase, in.Conflicts = o.Commit, o.MergesBase, o.Conflicts
		return m.Pin(ctx, s.task.Issue, c.BaseCommit, c.Start, c.Overlay)
	})
	if !s.decides() {
		g.Go(func() error { return readConventions(ctx, m, in) })
	} else if c.Start != c.BaseCommit {
		g.Go(func() error { return s.readChange(ctx, m, in) })
	}
	return g.Wait()
}

// heads returns the head of the base, and the commit at which the run starts.
func (s *session) heads(ctx context.Context, m *mirror.Mirror) (base, start string, err error) {
	if commit := s.order.Base; commit != "" {
		return commit, commit, nil
	}
	if i := slices.IndexFunc(s.task.Runs, s.madeHead); i >= 0 && s.decides() {
		// The head holds nothing of the base that is newer than its run knew of.
		author, err := s.contract(ctx, s.task.Runs[i].Run)
		if err == nil {
			return author.BaseCommit, s.task.PR.Head, nil
		}
	}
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
		// A verdict counts only for the head that the task knows.
		return base, pr.Head, m.Ensure(ctx, pr.Head)
	}
	start, err = m.Head(ctx, s.task.Branch)
	return base, start, err
}

// madeHead reports whether a run's commit is the head of the task's open pull request.
func (s *session) madeHead(r engine.RunRecord) bool {
	return r.Commit != "" && r.Commit == s.task.PR.Head && !s.task.PR.Closed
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

// readConventions reads how the repository words its pull requests and commits.
func readConventions(ctx context.Context, m *mirror.Mirror, in *taskfile.Input) error {
	var templates []string
	for _, dir := range []string{".github/", "", "docs/"} {
		for _, name := range []string{"pull_request_template.md", "PULL_REQUEST_TEMPLATE.md", "PULL_REQUEST_TEMPLATE"} {
			templates = append(templates, dir+name)
		}
	}
	files, err := m.ReadFiles(ctx, in.Contract.BaseCommit, maxTemplate, templates...)
	if err != nil {
		return err
	}
	for _, name := range templates {
		in.Template = cmp.Or(in.Template, string(files[name].Data))
	}
	commits, err := m.Log(ctx, in.Contract.BaseCommit, recentTitles)
	for _, c := range commits {
		in.Titles = append(in.Titles, c.Subject())
	}
	return err
}
