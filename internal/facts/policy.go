package facts

import (
	"context"
	"errors"
	"strings"

	"drover/engine"
	"drover/engine/runner"
	"drover/engine/workflow"
	"drover/internal/mirror"
	"drover/internal/yamldoc"
	"drover/workflows"
)

const cachedPolicies = 128

// Policy is a repository's workflow at one commit, as this host judges it. It
// is shared, and must not be changed.
type Policy struct {
	Workflow *workflow.Workflow // nil if any of Problems is an error
	Problems workflow.Problems

	commit string
}

type revision struct {
	repo   int64
	commit string
}

// Policy reads the workflow at a commit, or with "" at the default branch's head.
func (r *Reader) Policy(ctx context.Context, repo engine.Repo, commit string) (Policy, error) {
	if policy, ok := r.policies.Get(revision{repo.ID, commit}); ok {
		return policy, nil
	}
	m, err := r.Mirrors.Open(ctx, repo)
	if err != nil {
		return Policy{}, err
	}
	if commit == "" {
		if commit, err = m.Head(ctx, ""); errors.Is(err, mirror.ErrNotFound) {
			return Policy{Problems: workflow.Problems{{File: repo.Name, Message: "the repository has no commits"}}}, nil
		} else if err != nil {
			return Policy{}, err
		}
		if policy, ok := r.policies.Get(revision{repo.ID, commit}); ok {
			return policy, nil
		}
	} else if err := m.Ensure(ctx, commit); err != nil {
		return Policy{}, err
	}

	wf, problems, err := workflows.FromRepo(m.FS(ctx, commit, yamldoc.MaxBytes))
	if err != nil && !runner.IsFinal(err) { // a final one is a file that is too large
		return Policy{}, err
	}
	if wf != nil {
		err = errors.Join(r.Config.CheckWorkflow(wf), r.Router.Check(wf))
	}
	policy := Policy{wf, problems, commit}
	if err != nil {
		policy.Workflow = nil
		for line := range strings.SplitSeq(err.Error(), "\n") {
			policy.Problems = append(policy.Problems, workflow.Problem{File: workflows.RepoFile, Message: line})
		}
	}
	r.policies.Add(revision{repo.ID, commit}, policy)
	return policy, nil
}
