package githubtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// PullState is a pull request at one moment.
type PullState struct {
	IssueState
	Branch, Head string
	Base         string
	Draft        bool
	Queued       bool
	Merged       bool
	MergedBy     string
	MergeCommit  string
	Reviewers    []string // whose review is requested
}

// Pull is a pull request. Its conversation, labels and closing are an issue's.
type Pull struct {
	*Issue

	id           int64 // not the issue's
	branch, head string
	base         string
	baseSHA      string // as of the last push to the pull request, like GitHub's
	draft        bool
	reviewers    []string
	reviews      []*Review
	diffComments []*Comment

	size        diffSize
	trial       trial
	queued      *queueEntry
	asyncMerges map[string]obj // results, by uuid

	mergedAt              time.Time
	mergedBy, mergeCommit string
}

type diffSize struct{ commits, files, additions, deletions int }

// trial is GitHub's test merge of one head into one base.
type trial struct {
	head, base string
	reads      int
	known      bool
	conflict   bool
}

// OpenPull opens a pull request from a branch into the default branch.
func (r *Repo) OpenPull(by, branch, title, body string) *Pull {
	defer r.s.change()()
	return must(r.openPull(by, branch, r.defaultBranch, title, body, false))
}

func (r *Repo) openPull(by, branch, base, title, body string, draft bool) (*Pull, error) {
	switch err := checkText("PullRequest", title, body); {
	case err != nil:
		return nil, err
	case r.head(branch) == "":
		return nil, invalid("PullRequest", "head", "head is invalid")
	case r.head(base) == "":
		return nil, invalid("PullRequest", "base", "base is invalid")
	case slices.ContainsFunc(r.pullsFrom[branch], func(p *Pull) bool { return p.state.Open && p.base == base }):
		return nil, invalid("PullRequest", "", "A pull request already exists for %s:%s.", r.owner(), branch)
	case len(r.objects.diverge(r.head(base), r.head(branch)).ahead) == 0:
		return nil, invalid("PullRequest", "", "No commits between %s and %s", base, branch)
	}
	p := &Pull{Issue: r.newIssue(by, title, body), id: r.s.newID(), branch: branch, base: base, draft: draft, asyncMerges: map[string]obj{}}
	p.pull = p
	r.pullsFrom[branch] = append(r.pullsFrom[branch], p)
	p.setHead(r.head(branch))
	p.open(by, nil, nil)
	return p, nil
}

// Pulls returns the pull requests, open and closed, oldest first.
func (r *Repo) Pulls() []*Pull {
	defer r.s.read()()
	return r.pulls()
}

func (r *Repo) pulls() []*Pull {
	return without(each(r.issues, func(i *Issue) *Pull { return i.pull }), nil)
}

// Pull returns the pull request with a number, or nil.
func (r *Repo) Pull(number int) *Pull {
	if i := r.Issue(number); i != nil {
		return i.pull
	}
	return nil
}

// PullFrom returns the newest pull request from a branch, or nil.
func (r *Repo) PullFrom(branch string) *Pull {
	defer r.s.read()()
	return cmp.Or(reversed(r.pullsFrom[branch])...)
}

// WaitPull waits until there is a pull request from a branch.
func (r *Repo) WaitPull(ctx context.Context, branch string) (*Pull, error) {
	err := r.s.Wait(ctx, func() bool { return r.PullFrom(branch) != nil })
	return r.PullFrom(branch), err
}

// State returns the pull request as it is now.
func (p *Pull) State() PullState {
	defer p.repo.s.read()()
	return p.snapshot()
}

func (p *Pull) snapshot() PullState {
	return PullState{
		IssueState: p.Issue.snapshot(), Branch: p.branch, Head: p.head, Base: p.base, Draft: p.draft,
		Queued: p.queued != nil, Merged: p.merged(), MergedBy: p.mergedBy, MergeCommit: p.mergeCommit,
		Reviewers: slices.Clone(p.reviewers),
	}
}

// Head returns the pull request's current commit.
func (p *Pull) Head() string { return p.State().Head }

// Push commits files on the pull request's branch, and returns the commit.
func (p *Pull) Push(by, message string, files Files) string {
	return p.repo.Push(by, p.branch, message, files)
}

// SetDraft converts the pull request to a draft, or marks it ready.
func (p *Pull) SetDraft(by string, draft bool) {
	defer p.repo.s.change()()
	p.draft = draft
	p.announce(map[bool]string{true: "converted_to_draft", false: "ready_for_review"}[draft], by, nil)
}

// SetBase points the pull request at another base branch.
func (p *Pull) SetBase(by, base string) {
	defer p.repo.s.change()()
	p.retarget(by, base)
}

// RequestReview asks someone for a review.
func (p *Pull) RequestReview(by, reviewer string) {
	defer p.repo.s.change()()
	p.requestReview(by, reviewer)
}

func (p *Pull) requestReview(by, reviewer string) {
	p.reviewers = append(without(p.reviewers, reviewer), reviewer)
	p.announce("review_requested", by, obj{"requested_reviewer": p.repo.s.user(reviewer)})
}

func (p *Pull) merged() bool { return p.mergeCommit != "" }

func (p *Pull) retarget(by, base string) {
	from := obj{"ref": obj{"from": p.base}, "sha": obj{"from": p.baseSHA}}
	p.dequeue(by, "MANUAL")
	p.base = base
	p.setHead(p.head)
	p.announce("edited", by, obj{"changes": obj{"base": from}})
}

func (p *Pull) setHead(sha string) {
	r := p.repo
	p.head, p.baseSHA = sha, cmp.Or(r.head(p.base), p.baseSHA)
	if !slices.Contains(r.pullsAt[sha], p) {
		r.pullsAt[sha] = append(r.pullsAt[sha], p)
	}
	check(r.writeRef(fmt.Sprintf("refs/pull/%d/head", p.Number), sha))
	p.size = diffSize{commits: len(p.commits())}
	for _, change := range p.changes() {
		additions, deletions := r.objects.countLines(change)
		p.size.files++
		p.size.additions += additions
		p.size.deletions += deletions
	}
}

func (p *Pull) commits() []*Commit { return p.repo.objects.diverge(p.baseSHA, p.head).ahead }

func (p *Pull) changes() []fileChange {
	o := p.repo.objects
	return o.diff(o.diverge(p.baseSHA, p.head).mergeBase, p.head)
}

// follow takes note of a push to the pull request's branch. Deleting the branch closes it.
func (p *Pull) follow(by, sha string) {
	if !p.state.Open {
		return
	}
	if sha == "" {
		p.close(by, "completed")
		return
	}
	before := p.head
	p.dequeue(by, "MANUAL")
	p.setHead(sha)
	p.announce("synchronize", by, obj{"before": before, "after": sha})
	if p.repo.rules(p.base).DismissStale {
		for _, review := range p.reviews {
			if review.State == Approve {
				p.dismiss(by, review)
			}
		}
	}
}

// tryMerge counts a read of the pull request, and works out whether it
// conflicts once it has been read often enough. It may release the lock.
func (p *Pull) tryMerge() error {
	head, base := p.head, p.repo.head(p.base)
	if p.trial.head != head || p.trial.base != base {
		p.trial = trial{head: head, base: base}
	}
	if p.trial.reads++; p.trial.known || !p.state.Open || p.trial.reads <= cmp.Or(p.repo.settings.UnknownReads, 1) {
		return nil
	}
	tree, err := p.repo.mergeTree(base, head)
	if err == nil && p.trial.head == head && p.trial.base == base {
		p.trial.known, p.trial.conflict = true, tree == ""
	}
	return err
}

func (p *Pull) behind() bool {
	return len(p.repo.objects.diverge(p.repo.head(p.base), p.head).behind) > 0
}

// mergeability returns the fields mergeable and mergeable_state.
func (p *Pull) mergeability() (mergeable any, state string) {
	r := p.repo
	rules := r.rules(p.base)
	switch {
	case !p.state.Open || !p.trial.known || p.trial.head != p.head || p.trial.base != r.head(p.base):
		return nil, "unknown"
	case p.trial.conflict:
		return false, "dirty"
	case p.draft:
		return true, "draft"
	case rules.UpToDate && p.behind():
		return true, "behind"
	case p.violation(rules) != "":
		return true, "blocked"
	case !r.resultsOn(p.head).allPass():
		return true, "unstable"
	}
	return true, "clean"
}

// listJSON is a pull request as lists and review webhooks have it, without mergeability.
func (p *Pull) listJSON() obj {
	r := p.repo
	url, issueURL, statuses := r.apiURL("pulls", p.Number), r.apiURL("issues", p.Number), r.apiURL("statuses", p.head)
	side := func(branch, sha string) obj {
		return obj{"label": r.owner() + ":" + branch, "ref": branch, "sha": sha, "user": r.s.user(r.owner()), "repo": r.json()}
	}
	return p.sharedJSON().with(obj{
		"id": p.id, "node_id": nodeID("PR", p.ID), "url": url, "issue_url": issueURL, "statuses_url": statuses,
		"diff_url": p.webURL() + ".diff", "patch_url": p.webURL() + ".patch", "review_comment_url": r.apiURL("pulls/comments"),
		"head": side(p.branch, p.head), "base": side(p.base, p.baseSHA), "draft": p.draft, "auto_merge": nil,
		"merged_at": stamp(p.mergedAt), "merge_commit_sha": orNull(p.mergeCommit),
		"requested_reviewers": each(p.reviewers, r.s.user), "requested_teams": []obj{},
		"_links": hrefs(map[string]string{
			"self": url, "html": p.webURL(), "issue": issueURL, "comments": issueURL + "/comments", "commits": url + "/commits",
			"review_comments": url + "/comments", "review_comment": r.apiURL("pulls/comments"), "statuses": statuses,
		}),
	}).withURLs(url, "commits", "review_comments=comments")
}

func (p *Pull) json() obj {
	mergeable, state := p.mergeability()
	return p.listJSON().with(obj{
		"mergeable": mergeable, "rebaseable": mergeable, "mergeable_state": state,
		"merged": p.merged(), "merged_by": p.repo.s.user(p.mergedBy), "maintainer_can_modify": false,
		"review_comments": len(p.diffComments), "commits": p.size.commits, "changed_files": p.size.files,
		"additions": p.size.additions, "deletions": p.size.deletions,
	})
}

// openPullsJSON is the pull_requests field of checks and runs.
func (r *Repo) openPullsJSON(sha string) []obj {
	open := filter(r.pullsAt[sha], func(p *Pull) bool { return p.state.Open && p.head == sha })
	return each(open, func(p *Pull) obj {
		repo := obj{"id": r.ID, "url": r.apiURL(), "name": r.shortName()}
		return obj{
			"id": p.id, "number": p.Number, "url": r.apiURL("pulls", p.Number),
			"head": obj{"ref": p.branch, "sha": p.head, "repo": repo},
			"base": obj{"ref": p.base, "sha": p.baseSHA, "repo": repo},
		}
	})
}
