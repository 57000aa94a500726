package githubtest

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var mergeMethods = []string{"merge", "squash", "rebase"}

// mergeRequest is a wish to merge a pull request.
type mergeRequest struct {
	SHA     string
	Method  string  `json:"merge_method"`
	Action  string  `json:"merge_action"`
	Title   string  `json:"commit_title"`
	Message *string `json:"commit_message"`

	by    string
	token *token // nil for a person
}

// Merge merges as a person: with "merge", "squash" or "rebase". It returns the
// new commit, or GitHub's refusal. An admin bypasses the branch's rules.
func (p *Pull) Merge(by, method string) (string, error) {
	defer p.repo.s.change()()
	if !p.repo.isWriter(by) {
		return "", fmt.Errorf("%s has no write access", by)
	}
	return p.merge(mergeRequest{by: by, Method: method})
}

func (c *call) mergeRequest() (mergeRequest, error) {
	request := mergeRequest{by: c.actor(), token: c.token}
	if err := c.decode(&request); err != nil {
		return request, err
	}
	if request.Method != "" && !slices.Contains(mergeMethods, request.Method) {
		return request, invalid("PullRequest", "merge_method", "%q is not a merge method", request.Method)
	}
	return request, nil
}

func (c *call) mergePull() (any, error) {
	request, err := c.mergeRequest()
	if err != nil {
		return nil, err
	}
	sha, err := c.pull.merge(request)
	return obj{"sha": sha, "merged": true, "message": "Pull Request successfully merged"}, err
}

var (
	errNotMergeable = refuse(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	errHeadMoved    = refuse(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
)

func (p *Pull) merge(request mergeRequest) (string, error) {
	r, base := p.repo, p.base
	request.Method = cmp.Or(request.Method, "merge")
	defer r.lockRefs(branchPrefix+base, branchPrefix+p.branch)()
	commit, err := p.build(request, r.head(base))
	if err != nil {
		return "", err
	}
	// The lock may have been released until here, so the checks come last.
	rules := r.rules(base)
	switch err := p.admitMerge(request, rules); {
	case err != nil:
		return "", err
	case p.base != base:
		return "", refuse(http.StatusMethodNotAllowed, "Base branch was modified. Review and try the merge again.")
	case commit == "":
		return "", errNotMergeable
	case !r.allowsMethod(request.Method):
		kind := map[string]string{"merge": "Merge commits", "squash": "Squash merges", "rebase": "Rebase merges"}[request.Method]
		return "", refuse(http.StatusMethodNotAllowed, "%s are not allowed on this repository.", kind)
	case r.role(request.by) == "admin":
	case rules.Queue:
		return "", rules.refuse("Changes must be made through the merge queue")
	case !slices.Contains(rules.Methods, request.Method), rules.Signed && request.Method == "rebase":
		return "", rules.refuse(fmt.Sprintf("The %s method is not allowed on this branch.", request.Method))
	}
	if err := r.admitWorkflows(request.token, r.head(base), commit); err != nil {
		return "", err
	}
	p.land(request, commit)
	return commit, nil
}

// admitMerge applies the conditions that a merge and the merge queue share.
func (p *Pull) admitMerge(request mergeRequest, rules demands) error {
	switch {
	case !p.state.Open:
		return errNotMergeable
	case request.SHA != "" && request.SHA != p.head:
		return errHeadMoved
	case p.draft:
		return refuse(http.StatusMethodNotAllowed, "Pull Request is still a draft")
	}
	if violation := p.violation(rules); violation != "" && p.repo.role(request.by) != "admin" {
		return rules.refuse(violation)
	}
	return nil
}

// build returns the commit that merging onto base gives, or "" for a conflict. It may release the lock.
func (p *Pull) build(request mergeRequest, base string) (string, error) {
	r, head := p.repo, p.head
	tree, err := r.mergeTree(base, head)
	if tree == "" {
		return "", err
	}
	commits := filter(r.objects.diverge(base, head).ahead, func(c *Commit) bool { return len(c.Parents) == 1 })
	message := func(title, body string) string {
		return strings.TrimSpace(cmp.Or(request.Title, title) + "\n\n" + *cmp.Or(request.Message, &body))
	}
	switch request.Method {
	case "merge":
		title := fmt.Sprintf("Merge pull request #%d from %s/%s", p.Number, r.owner(), p.branch)
		return r.signedCommit(request.by, tree, message(title, p.state.Title), base, head), nil
	case "squash":
		body := strings.Join(each(commits, func(c *Commit) string { return "* " + c.Message }), "\n\n")
		return r.signedCommit(p.state.Author, tree, message(fmt.Sprintf("%s (#%d)", p.state.Title, p.Number), body), base), nil
	}
	for _, c := range commits {
		if tree = c.Tree; r.objects.treeOf(base) != r.objects.treeOf(c.Parents[0]) {
			if tree, err = r.replay(base, c.Parents[0], c.SHA); tree == "" {
				return "", err
			}
		}
		base = r.objects.writeCommit(Commit{
			Tree: tree, Parents: []string{base}, Author: c.Author, Committer: r.identity(request.by), Message: c.Message,
		})
	}
	return base, nil
}

// land records the merge and carries it out. The caller has locked both branches.
func (p *Pull) land(request mergeRequest, commit string) {
	r, by := p.repo, request.by
	before, results := r.head(p.base), r.resultsOn(p.head)
	messages := each(r.objects.diverge(before, commit).ahead, func(c *Commit) string { return c.Message })
	closes := r.closedBy(strings.Join(append(messages, p.state.Body), "\n"))
	r.s.merges = append(r.s.merges, Merge{
		Repo: r.name, By: by, At: r.s.now(), Method: request.Method, Queued: p.queued != nil, Pinned: request.SHA, Commit: commit,
		Pull: p.snapshot(), BaseHead: before, DefaultBranch: r.defaultBranch,
		Checks: copies(results.latestChecks()), Statuses: results.latestStatuses(),
		Workflows: each(results.workflows, (*Workflow).snapshot),
		Reviews:   p.reviewsNow(), Issues: each(closes, (*Issue).snapshot),
	})

	p.dequeue(by, "MERGE")
	p.mergedAt, p.mergedBy, p.mergeCommit = r.s.now(), by, commit
	check(r.moveRef(by, branchPrefix+p.base, commit))
	p.note(by, "merged", obj{"commit_id": commit})
	p.close(by, "completed")
	if p.base == r.defaultBranch {
		for _, issue := range closes {
			issue.close(by, "completed")
		}
	}
	if r.settings.DeleteBranchOnMerge {
		check(r.moveRef(by, branchPrefix+p.branch, ""))
	}
}

var closingKeyword = regexp.MustCompile(
	`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:([\w.-]+/[\w.-]+)?#|GH-|https?://[^/\s]+/([\w.-]+/[\w.-]+)/issues/)(\d+)\b`)

// closedBy returns the issues that a text's closing keywords name.
func (r *Repo) closedBy(text string) []*Issue {
	var issues []*Issue
	for _, match := range closingKeyword.FindAllStringSubmatch(text, -1) {
		repo := r.s.names[strings.ToLower(cmp.Or(match[1], match[2], r.name))]
		number, err := strconv.Atoi(match[3])
		if repo == nil || err != nil {
			continue
		}
		if i := repo.issue(number); i != nil && i.pull == nil && i.exists() && !slices.Contains(issues, i) {
			issues = append(issues, i)
		}
	}
	return issues
}

// revert opens a pull request that undoes this one.
func (p *Pull) revert(by string, t *token, title, body string) (*Pull, error) {
	r := p.repo
	i := slices.IndexFunc(r.s.merges, func(m Merge) bool { return m.Commit == p.mergeCommit })
	if i < 0 {
		return nil, refuse(http.StatusUnprocessableEntity, "Pull request is not merged")
	}
	branch := fmt.Sprintf("revert-%d-%s", p.Number, p.branch)
	defer r.lockRefs(branchPrefix + branch)()
	base := r.head(p.base)
	tree, err := r.replay(base, p.mergeCommit, r.s.merges[i].BaseHead)
	if err != nil {
		return nil, err
	}
	if tree == "" || r.head(branch) != "" {
		return nil, refuse(http.StatusUnprocessableEntity, "This pull request could not be reverted automatically")
	}
	title = cmp.Or(title, fmt.Sprintf("Revert %q", p.state.Title))
	commit := r.signedCommit(by, tree, title, base)
	if err := r.admitWorkflows(t, base, commit); err != nil {
		return nil, err
	}
	check(r.moveRef(by, branchPrefix+branch, commit))
	return r.openPull(by, branch, p.base, title, cmp.Or(body, fmt.Sprintf("Reverts %s#%d", r.name, p.Number)), false)
}
