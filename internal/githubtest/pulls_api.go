package githubtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

func (c *call) listPulls() (any, error) {
	var pulls []*Pull
	// GitHub ignores a head that does not name its owner.
	if owner, branch, ok := strings.Cut(c.query.Get("head"), ":"); !ok {
		pulls = c.repo.pulls()
	} else if strings.EqualFold(owner, c.repo.owner()) {
		pulls = c.repo.pullsFrom[branch]
	}
	pulls = filter(pulls, func(p *Pull) bool { return c.wants("base", p.base) })
	issues := c.listed(each(pulls, func(p *Pull) *Issue { return p.Issue }))
	return page(c, issues, func(i *Issue) obj { return i.pull.listJSON() }), nil
}

func (c *call) listCommitPulls() (any, error) {
	sha := c.param("commit_sha")
	pulls := filter(c.repo.pulls(), func(p *Pull) bool {
		return p.mergeCommit == sha || (p.state.Open || p.merged()) && slices.Contains(p.commits(), c.repo.objects.commit(sha))
	})
	return page(c, pulls, (*Pull).listJSON), nil
}

func (c *call) createPull() (any, error) {
	var in struct {
		Title, Body, Head, Base string
		Draft                   bool
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	p, err := c.repo.openPull(c.actor(), strings.TrimPrefix(in.Head, c.repo.owner()+":"), in.Base, in.Title, in.Body, in.Draft)
	if err != nil {
		return nil, err
	}
	return p.json(), nil
}

func (c *call) getPull() (any, error) {
	err := c.pull.tryMerge()
	return c.pull.json(), err
}

func (c *call) updatePull() (any, error) {
	in := struct{ Base string }{c.pull.base}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	if in.Base != c.pull.base && c.repo.head(in.Base) == "" {
		return nil, invalid("PullRequest", "base", "Proposed base branch '%s' was not found", in.Base)
	}
	if _, err := c.updateIssue(); err != nil {
		return nil, err
	}
	if in.Base != c.pull.base {
		c.pull.retarget(c.actor(), in.Base)
	}
	return c.pull.json(), nil
}

func (c *call) listPullFiles() (any, error) {
	return page(c, c.pull.changes(), c.repo.changeJSON(c.pull.head)), nil
}

func (c *call) listPullCommits() (any, error) {
	return page(c, c.pull.commits(), c.repo.commitJSON), nil
}

func (c *call) requestReviewers() (any, error) {
	var in struct{ Reviewers []string }
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	for _, login := range in.Reviewers {
		if c.repo.role(login) == "" {
			return nil, refuse(http.StatusUnprocessableEntity, "Reviews may only be requested from collaborators.")
		}
	}
	for _, login := range in.Reviewers {
		c.pull.requestReview(c.actor(), login)
	}
	return c.pull.listJSON(), nil
}

// UpdateBranch merges the base into the pull request, as the button does.
func (p *Pull) UpdateBranch(by string) error {
	defer p.repo.s.change()()
	apply, err := p.planUpdate(by, nil)
	if err == nil {
		apply()
	}
	return err
}

// planUpdate makes the merge of the base, and returns the function that pushes
// it unless the head has moved by then.
func (p *Pull) planUpdate(by string, t *token) (apply func(), err error) {
	r, head, base := p.repo, p.head, p.repo.head(p.base)
	if !p.state.Open || !p.behind() {
		return nil, refuse(http.StatusUnprocessableEntity, "There are no new commits on the base branch.")
	}
	tree, err := r.mergeTree(base, head)
	if err != nil {
		return nil, err
	}
	if tree == "" {
		return nil, refuse(http.StatusUnprocessableEntity, "merge conflict between base and head")
	}
	merge := r.signedCommit(by, tree, fmt.Sprintf("Merge branch '%s' into %s", p.base, p.branch), head, base)
	return func() {
		defer r.lockRefs(branchPrefix + p.branch)()
		if r.head(p.branch) != head {
			return
		}
		check(r.moveRef(by, branchPrefix+p.branch, merge))
		for _, review := range p.reviews {
			if r.settings.MoveApprovals && review.State == Approve {
				review.Commit = merge
			}
		}
	}, r.admitWorkflows(t, head, merge)
}

// updateBranch answers before the branch moves.
func (c *call) updateBranch() (any, error) {
	in := struct {
		Expected string `json:"expected_head_sha"`
	}{c.pull.head}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	if in.Expected != c.pull.head {
		return nil, refuse(http.StatusUnprocessableEntity, "expected head sha didn't match current head ref.")
	}
	if err := c.require("contents"); err != nil {
		return nil, err
	}
	apply, err := c.pull.planUpdate(c.actor(), c.token)
	if err != nil {
		return nil, err
	}
	c.s.background(apply)
	return obj{"message": "Updating pull request branch.", "url": c.pull.webURL()}, nil
}
