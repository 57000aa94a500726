package githubtest

import (
	"cmp"
	"net/http"
	"slices"
)

// AddSubIssue makes child a sub-issue.
func (i *Issue) AddSubIssue(by string, child *Issue) {
	defer i.repo.s.change()()
	check(i.addSubIssue(by, child))
}

// AddBlocker marks the issue as blocked by another.
func (i *Issue) AddBlocker(by string, blocker *Issue) {
	defer i.repo.s.change()()
	check(i.addBlocker(by, blocker))
}

// RemoveBlocker undoes AddBlocker.
func (i *Issue) RemoveBlocker(by string, blocker *Issue) {
	defer i.repo.s.change()()
	i.removeBlocker(by, blocker)
}

func (i *Issue) addSubIssue(by string, child *Issue) error {
	if child.parent != nil {
		return invalid("Issue", "sub_issue_id", "Issue may not contain duplicate sub-issues and Sub issue may only have one parent")
	}
	if len(i.subIssues) >= 100 {
		return invalid("Issue", "sub_issue_id", "Parent cannot have more than 100 sub-issues")
	}
	for ancestor := i; ancestor != nil; ancestor = ancestor.parent {
		if ancestor == child {
			return invalid("Issue", "sub_issue_id", "Sub issue may not create a circular dependency")
		}
	}
	i.subIssues, child.parent = append(i.subIssues, child), i
	announceLink("sub_issues", "added", by, linkEnd{i, "parent_issue", "sub_issue"}, linkEnd{child, "sub_issue", "parent_issue"})
	return nil
}

func (i *Issue) removeSubIssue(by string, child *Issue) {
	i.subIssues, child.parent = without(i.subIssues, child), nil
	announceLink("sub_issues", "removed", by, linkEnd{i, "parent_issue", "sub_issue"}, linkEnd{child, "sub_issue", "parent_issue"})
}

// addBlocker refuses only the shortest cycles.
func (i *Issue) addBlocker(by string, blocker *Issue) error {
	if slices.Contains(i.blockers, blocker) {
		return invalid("Issue", "issue_id", "Target issue has already been taken")
	}
	if blocker == i || slices.Contains(blocker.blockers, i) {
		return invalid("Issue", "issue_id", "this dependency would create a cycle")
	}
	i.blockers, blocker.blocking = append(i.blockers, blocker), append(blocker.blocking, i)
	announceLink("issue_dependencies", "added", by, linkEnd{i, "blocked_issue", "blocked_by"}, linkEnd{blocker, "blocking_issue", "blocking"})
	return nil
}

func (i *Issue) removeBlocker(by string, blocker *Issue) {
	i.blockers, blocker.blocking = without(i.blockers, blocker), without(blocker.blocking, i)
	announceLink("issue_dependencies", "removed", by, linkEnd{i, "blocked_issue", "blocked_by"}, linkEnd{blocker, "blocking_issue", "blocking"})
}

// unlink removes every link of an issue that is going away.
func (i *Issue) unlink(by string) {
	if i.parent != nil {
		i.parent.removeSubIssue(by, i)
	}
	for _, child := range i.subIssues {
		i.removeSubIssue(by, child)
	}
	for _, blocker := range i.blockers {
		i.removeBlocker(by, blocker)
	}
	for _, blocked := range i.blocking {
		blocked.removeBlocker(by, i)
	}
}

// linkEnd is one of two linked issues, with its name in payloads and the start of its action.
type linkEnd struct {
	issue         *Issue
	field, action string
}

// announceLink sends a webhook for each end. It names the other end's repository.
func announceLink(event, change, by string, a, b linkEnd) {
	for _, ends := range [][2]linkEnd{{a, b}, {b, a}} {
		this, other := ends[0], ends[1]
		this.issue.repo.emit(event, this.action+"_"+change, by, obj{
			this.field: this.issue.json(), this.field + "_id": this.issue.ID,
			other.field: other.issue.json(), other.field + "_id": other.issue.ID,
			other.field + "_repo": other.issue.repo.json(),
		})
	}
}

// linked finds the issue whose id, not number, the request names.
func (c *call) linked() (*Issue, error) {
	var in struct {
		SubIssue int64 `json:"sub_issue_id"`
		Issue    int64 `json:"issue_id"`
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	i := c.s.issues[cmp.Or(in.SubIssue, in.Issue, c.id("issue_id"))]
	if i == nil || !i.exists() || i.pull != nil || !c.token.reaches(i.repo) {
		return nil, errNotFound
	}
	return i, nil
}

func (c *call) listLinked(issues []*Issue) (any, error) {
	visible := filter(issues, func(i *Issue) bool { return c.token.reaches(i.repo) })
	return page(c, visible, func(i *Issue) obj { return i.json().with(obj{"repository": i.repo.json()}) }), nil
}

func (c *call) listSubIssues() (any, error) { return c.listLinked(c.issue.subIssues) }
func (c *call) listBlockers() (any, error)  { return c.listLinked(c.issue.blockers) }
func (c *call) listBlocked() (any, error)   { return c.listLinked(c.issue.blocking) }

func (c *call) getParent() (any, error) {
	if parent := c.issue.parent; parent != nil && c.token.reaches(parent.repo) {
		return parent.json(), nil
	}
	return nil, refuse(http.StatusNotFound, "No parent issue found")
}

// changeLink applies a change to the link between the call's issue and the one that it names.
func (c *call) changeLink(change func(by string, other *Issue) error) (any, error) {
	other, err := c.linked()
	if err == nil {
		err = change(c.actor(), other)
	}
	return c.issue.json(), err
}

func (c *call) addSubIssue() (any, error) { return c.changeLink(c.issue.addSubIssue) }
func (c *call) addBlocker() (any, error)  { return c.changeLink(c.issue.addBlocker) }

func (c *call) removeSubIssue() (any, error) {
	return c.changeLink(func(by string, child *Issue) error {
		if child.parent != c.issue {
			return errNotFound
		}
		c.issue.removeSubIssue(by, child)
		return nil
	})
}

func (c *call) removeBlocker() (any, error) {
	return c.changeLink(func(by string, blocker *Issue) error {
		if !slices.Contains(c.issue.blockers, blocker) {
			return errNotFound
		}
		c.issue.removeBlocker(by, blocker)
		return nil
	})
}
