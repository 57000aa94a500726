package githubtest

import (
	"cmp"
	"slices"
	"time"
)

// IssueState is an issue, or the conversation of a pull request, at one moment.
type IssueState struct {
	Number      int
	Author      string
	Title, Body string
	Open        bool
	Reason      string // why it was closed: completed or not_planned
	Locked      bool
	Labels      []string
	Parent      int   // a number, or zero
	SubIssues   []int // numbers
	BlockedBy   []int // numbers
}

// Issue is an issue, or the conversation of a pull request.
type Issue struct {
	ID     int64
	Number int

	repo                     *Repo
	pull                     *Pull
	state                    IssueState // without the links; Labels is replaced, never changed
	created, updated, closed time.Time
	closedBy                 string
	edits                    []edit // of the body, oldest first, starting with the original once there is any
	events                   []event
	comments                 []*Comment
	reactions                []Reaction
	deleted                  bool
	movedTo                  *Issue

	parent                        *Issue
	subIssues, blockers, blocking []*Issue
}

type edit struct {
	by, body string
	at       time.Time
}

// event is an entry of an issue's history.
type event struct {
	id       int64
	kind, by string
	at       time.Time
	details  obj
}

// OpenIssue files an issue. Each label fires its own webhook after "opened".
func (r *Repo) OpenIssue(by, title, body string, labels ...string) *Issue {
	defer r.s.change()()
	return r.openIssue(by, title, body, labels)
}

func (r *Repo) openIssue(by, title, body string, labels []string) *Issue {
	i := r.newIssue(by, title, body)
	i.open(by, labels, nil)
	return i
}

func (r *Repo) newIssue(by, title, body string) *Issue {
	number, now := len(r.issues)+1, r.s.now()
	i := &Issue{
		ID: r.s.newID(), Number: number, repo: r, created: now, updated: now,
		state: IssueState{Number: number, Author: by, Title: title, Body: body, Open: true},
	}
	r.issues, r.s.issues[i.ID] = append(r.issues, i), i
	return i
}

// open announces a new issue. Every one of its webhooks already lists all the labels.
func (i *Issue) open(by string, names []string, fields obj) {
	labels := each(names, func(name string) *label { return i.repo.defineLabel(by, label{name: name}) })
	i.state.Labels = each(labels, func(l *label) string { return l.name })
	i.announce("opened", by, fields)
	for _, l := range labels {
		i.announceLabel(by, "labeled", l)
	}
}

// Issue returns the issue or pull request with a number, or nil.
func (r *Repo) Issue(number int) *Issue {
	defer r.s.read()()
	return r.issue(number)
}

func (r *Repo) issue(number int) *Issue {
	if number < 1 || number > len(r.issues) {
		return nil
	}
	return r.issues[number-1]
}

// Issues returns the issues, open and closed, oldest first. Pull requests are left out.
func (r *Repo) Issues() []*Issue {
	defer r.s.read()()
	return filter(r.issues, func(i *Issue) bool { return i.pull == nil && i.exists() })
}

func (i *Issue) exists() bool { return !i.deleted && i.movedTo == nil }

// State returns the issue as it is now.
func (i *Issue) State() IssueState {
	defer i.repo.s.read()()
	return i.snapshot()
}

func (i *Issue) snapshot() IssueState {
	state, number := i.state, func(i *Issue) int { return i.Number }
	state.Labels = slices.Clone(state.Labels)
	state.SubIssues, state.BlockedBy = each(i.subIssues, number), each(i.blockers, number)
	if i.parent != nil {
		state.Parent = i.parent.Number
	}
	return state
}

// Edit changes the title and the body. An empty one stays as it is.
func (i *Issue) Edit(by, title, body string) {
	defer i.repo.s.change()()
	i.edit(by, cmp.Or(title, i.state.Title), cmp.Or(body, i.state.Body))
}

// edit leaves a "renamed" event for a new title. A new body shows only in GraphQL.
func (i *Issue) edit(by, title, body string) {
	changes := obj{}
	if old := i.state.Title; title != old {
		changes["title"] = obj{"from": old}
		i.note(by, "renamed", obj{"rename": obj{"from": old, "to": title}})
	}
	if old := i.state.Body; body != old {
		changes["body"] = obj{"from": old}
		if i.edits == nil {
			i.edits = []edit{{i.state.Author, old, i.created}}
		}
		i.edits = append(i.edits, edit{by, body, i.repo.s.now()})
	}
	if len(changes) > 0 {
		i.state.Title, i.state.Body = title, body
		i.announce("edited", by, obj{"changes": changes})
	}
}

// Close closes the issue as completed, or the pull request without merging it.
func (i *Issue) Close(by string) {
	defer i.repo.s.change()()
	i.close(by, "completed")
}

// CloseAsNotPlanned closes the issue as not planned.
func (i *Issue) CloseAsNotPlanned(by string) {
	defer i.repo.s.change()()
	i.close(by, "not_planned")
}

func (i *Issue) close(by, reason string) {
	if !i.state.Open {
		return
	}
	if i.pull != nil {
		i.pull.dequeue(by, "MANUAL")
	}
	i.state.Open, i.state.Reason, i.closed, i.closedBy = false, reason, i.repo.s.now(), by
	i.note(by, "closed", obj{"state_reason": reason})
	i.announce("closed", by, nil)
}

// Reopen opens the issue or pull request again.
func (i *Issue) Reopen(by string) {
	defer i.repo.s.change()()
	check(i.reopen(by))
}

func (i *Issue) reopen(by string) error {
	if i.state.Open {
		return nil
	}
	if p := i.pull; p != nil {
		if p.merged() || i.repo.head(p.branch) == "" {
			return invalid("PullRequest", "state", "state cannot be changed. The pull request is merged or its branch is gone.")
		}
		p.setHead(i.repo.head(p.branch))
	}
	i.state.Open, i.state.Reason, i.closed, i.closedBy = true, "reopened", time.Time{}, ""
	i.note(by, "reopened", nil)
	i.announce("reopened", by, nil)
	return nil
}

// Lock locks the conversation, after which Apps cannot comment or react.
func (i *Issue) Lock(by string) { i.setLocked(by, true, "locked") }

// Unlock undoes Lock.
func (i *Issue) Unlock(by string) { i.setLocked(by, false, "unlocked") }

func (i *Issue) setLocked(by string, locked bool, action string) {
	defer i.repo.s.change()()
	i.state.Locked = locked
	i.note(by, action, obj{"lock_reason": nil})
	i.announce(action, by, nil)
}

// Delete deletes the issue.
func (i *Issue) Delete(by string) {
	defer i.repo.s.change()()
	i.announce("deleted", by, nil)
	i.deleted = true
	i.unlink(by)
}

// Transfer moves the issue to another repository, and returns it there. Its
// comments go along, and the labels that the other repository defines.
func (i *Issue) Transfer(by string, to *Repo) *Issue {
	defer i.repo.s.change()()
	moved := to.newIssue(i.state.Author, i.state.Title, i.state.Body)
	moved.created, moved.edits = i.created, slices.Clone(i.edits)
	for _, name := range i.state.Labels {
		if l := to.findLabel(name); l != nil {
			moved.state.Labels = append(moved.state.Labels, l.name)
		}
	}
	for _, old := range i.comments {
		moved.comments = append(moved.comments, moved.newComment(old.By, old.Body))
	}
	moved.note(by, "transferred", nil)
	i.announce("transferred", by, obj{"changes": obj{"new_issue": moved.json(), "new_repository": to.json()}})
	moved.announce("opened", by, obj{"changes": obj{"old_issue": i.json(), "old_repository": i.repo.json()}})
	i.movedTo = moved
	i.unlink(by)
	return moved
}

// note adds an event to the history.
func (i *Issue) note(by, kind string, details obj) {
	s := i.repo.s
	i.events = append(i.events, event{s.newID(), kind, by, s.now(), details})
}

// announce sends the webhook for a change to the issue or pull request.
func (i *Issue) announce(action, by string, fields obj) {
	i.updated = i.repo.s.now()
	if i.pull != nil {
		i.repo.emit("pull_request", action, by, obj{"number": i.Number, "pull_request": i.pull.json()}.with(fields))
	} else {
		i.repo.emit("issues", action, by, obj{"issue": i.json()}.with(fields))
	}
}

func (i *Issue) stateName() string {
	if i.state.Open {
		return "open"
	}
	return "closed"
}

func (i *Issue) webURL() string {
	if i.pull != nil {
		return i.repo.webURL("pull", i.Number)
	}
	return i.repo.webURL("issues", i.Number)
}

// sharedJSON has the fields that issues and pull requests have in common.
func (i *Issue) sharedJSON() obj {
	r := i.repo
	return obj{
		"number": i.Number, "title": i.state.Title, "body": orNull(i.state.Body), "user": r.s.user(i.state.Author),
		"state": i.stateName(), "locked": i.state.Locked, "labels": each(i.state.Labels, r.labelJSON),
		"assignee": nil, "assignees": []obj{}, "milestone": nil, "comments": len(i.comments),
		"author_association": r.association(i.state.Author), "html_url": i.webURL(),
		"created_at": stamp(i.created), "updated_at": stamp(i.updated), "closed_at": stamp(i.closed),
		"comments_url": r.apiURL("issues", i.Number, "comments"),
	}
}

func (i *Issue) json() obj {
	r, url := i.repo, i.repo.apiURL("issues", i.Number)
	isOpen := func(i *Issue) bool { return i.state.Open }
	completed := len(i.subIssues) - len(filter(i.subIssues, isOpen))
	o := i.sharedJSON().with(obj{
		"id": i.ID, "node_id": nodeID("I", i.ID), "url": url, "repository_url": r.apiURL(),
		"state_reason": orNull(i.state.Reason), "closed_by": r.s.user(i.closedBy),
		"performed_via_github_app": r.s.viaApp(i.state.Author),
		"sub_issues_summary": obj{
			"total": len(i.subIssues), "completed": completed, "percent_completed": 100 * completed / max(1, len(i.subIssues)),
		},
		"issue_dependencies_summary": obj{
			"blocked_by": len(filter(i.blockers, isOpen)), "total_blocked_by": len(i.blockers),
			"blocking": len(filter(i.blocking, isOpen)), "total_blocking": len(i.blocking),
		},
	}).withURLs(url, "events", "labels", "timeline")
	if i.parent != nil {
		o["parent_issue_url"] = i.parent.repo.apiURL("issues", i.parent.Number)
	}
	if p := i.pull; p != nil {
		o["node_id"] = nodeID("PR", i.ID)
		o["pull_request"] = obj{
			"url": r.apiURL("pulls", i.Number), "html_url": i.webURL(), "merged_at": stamp(p.mergedAt),
			"diff_url": i.webURL() + ".diff", "patch_url": i.webURL() + ".patch",
		}
	}
	return o
}
