package runs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"drover/engine"
	"drover/internal/mirror"
	"drover/internal/run"
	"drover/internal/scope"
)

// maxViolations bounds a reply about a change that breaks the rules everywhere.
const maxViolations = 20

// work turns a working tree into the run's commit, and checks and verifies
// exactly that commit. If nothing changed, there is neither commit nor proof.
func (s *session) work(ctx context.Context, req run.Request, bundle io.Reader) (commit string, proof engine.Proof, err error) {
	m, err := s.mirror(ctx)
	if err != nil {
		return "", proof, err
	}
	tree, edits, err := s.takeIn(ctx, m, bundle)
	if err != nil || tree == "" {
		return "", proof, err
	}
	if err := s.checkScope(ctx, m, tree, edits); err != nil {
		return "", proof, err
	}
	if proof, err = s.claims(req); err != nil {
		return "", proof, err
	}
	if commit, err = s.commit(ctx, m, tree, s.message(req.Title, req.Summary)); err != nil {
		return "", proof, err
	}
	proof.Commands, err = s.verify(ctx, commit, tree)
	return commit, proof, err
}

// takeIn imports a working tree, puts back the paths that the agent could not
// see, and returns it with its edits to Start. The tree is "" if there is nothing to commit.
func (s *session) takeIn(ctx context.Context, m *mirror.Mirror, bundle io.Reader) (tree string, edits []mirror.Edit, err error) {
	if bundle == nil && !s.c.MergesBase {
		return "", nil, nil
	} else if bundle == nil {
		start, err := m.Inspect(ctx, s.c.Start)
		return start.Tree, nil, err
	}
	if tree, err = m.Import(ctx, bundle); err != nil {
		return "", nil, err
	}
	given := cmp.Or(s.c.Overlay, s.c.Start)
	if edits, err = m.Edits(ctx, given, tree); err != nil {
		return "", nil, err
	}
	launch := s.c.Launch
	if len(launch.Argv) == 0 { // it was frozen before it had a worker
		if launch, err = s.opts.Host.Describe(s.c.Contract); err != nil {
			return "", nil, err
		}
	}
	masked := slices.DeleteFunc(slices.Clone(edits), func(e mirror.Edit) bool { return !masks(launch, e.Path) })
	if len(masked) > 0 {
		if tree, err = m.Undo(ctx, tree, masked); err != nil {
			return "", nil, err
		}
	}
	if len(masked) > 0 || given != s.c.Start {
		edits, err = m.Edits(ctx, s.c.Start, tree)
	}
	if len(edits) == 0 && !s.c.MergesBase {
		tree = ""
	}
	return tree, edits, err
}

func masks(launch run.Launch, path string) bool {
	return slices.ContainsFunc(launch.Masked, func(mask string) bool {
		return path == mask || strings.HasPrefix(path, mask+"/")
	})
}

// checkScope holds the agent to its own edits, and to any that it inherited
// unchecked, but not to what a merge of the base brought in.
func (s *session) checkScope(ctx context.Context, m *mirror.Mirror, tree string, edits []mirror.Edit) error {
	if s.c.MergesBase {
		merged, err := m.Merge(ctx, s.c.Start, s.c.BaseCommit)
		if err != nil {
			return err
		}
		if edits, err = m.Edits(ctx, merged.Tree, tree); err != nil {
			return err
		}
	}
	violations, err := scope.Check(ctx, m, edits, scope.Rules{Scopes: s.c.Scopes, Secrets: s.secrets()})
	if err != nil {
		return err
	}
	if s.c.Overlay != "" {
		unresolved, err := m.Unresolved(ctx, s.c.Start, tree)
		if err != nil {
			return err
		}
		for _, path := range unresolved {
			violations = append(violations, scope.Violation{Path: path, Problem: "still has conflict markers: resolve them"})
		}
	}
	if len(violations) == 0 {
		return nil
	}
	var list strings.Builder
	for _, v := range violations[:min(len(violations), maxViolations)] {
		fmt.Fprintf(&list, "\n- %s", v)
	}
	if more := len(violations) - maxViolations; more > 0 {
		fmt.Fprintf(&list, "\n- and %d more", more)
	}
	return repairf("This change cannot be pushed:%s", list.String())
}

// commit makes and pins the run's one commit. Nothing else of the agent's
// history is in it, so what was added and then removed is never pushed.
func (s *session) commit(ctx context.Context, m *mirror.Mirror, tree string, msg mirror.Message) (string, error) {
	parents := []string{s.c.Start}
	if s.c.MergesBase {
		parents = append(parents, s.c.BaseCommit)
	}
	commit, err := m.Commit(ctx, tree, msg, parents...)
	if err != nil {
		return "", err
	}
	return commit, m.Pin(ctx, s.task.Issue, commit)
}
