package githubtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// queueEntry is a pull request's place in the merge queue, which builds one
// group at a time and squashes.
type queueEntry struct {
	request mergeRequest
	// The merge group, once the entry is first in line.
	branch, base, commit string
}

// MergeGroup returns the commit on which the merge queue awaits checks, or "".
func (p *Pull) MergeGroup() string {
	defer p.repo.s.read()()
	return cmp.Or(p.queued, &queueEntry{}).commit
}

// Enqueue adds the pull request to the merge queue, or returns GitHub's refusal.
func (p *Pull) Enqueue(by string) error {
	defer p.repo.s.change()()
	return p.enqueue(mergeRequest{by: by})
}

// Dequeue takes the pull request out of the merge queue.
func (p *Pull) Dequeue(by string) {
	defer p.repo.s.change()()
	p.dequeue(by, "MANUAL")
}

func (p *Pull) enqueue(request mergeRequest) error {
	r := p.repo
	rules := r.rules(p.base)
	switch err := p.admitMerge(request, rules); {
	case err != nil:
		return err
	case !rules.Queue:
		return refuse(http.StatusUnprocessableEntity, "No merge queue found for branch '%s'", p.base)
	case p.queued != nil:
		return refuse(http.StatusUnprocessableEntity, "Pull request is already in the queue")
	}
	request.Method, request.Title, request.Message = "squash", "", nil
	p.queued, r.queue = &queueEntry{request: request}, append(r.queue, p)
	p.announce("enqueued", request.by, nil)
	r.queueChanged()
	return nil
}

func (p *Pull) dequeue(by, reason string) {
	if p.queued == nil {
		return
	}
	p.destroyGroup(map[bool]string{true: "merged", false: "dequeued"}[reason == "MERGE"])
	p.queued, p.repo.queue = nil, without(p.repo.queue, p)
	p.announce("dequeued", by, obj{"reason": reason})
	p.repo.queueChanged()
}

const queueBot = "github-merge-queue[bot]"

func (p *Pull) destroyGroup(reason string) {
	if e := p.queued; e.commit != "" {
		p.announceGroup("destroyed", obj{"reason": reason})
		check(p.repo.moveRef(queueBot, branchPrefix+e.branch, ""))
		e.commit = ""
	}
}

func (p *Pull) announceGroup(action string, fields obj) {
	e := p.queued
	p.repo.emit("merge_group", action, queueBot, obj{"merge_group": obj{
		"head_sha": e.commit, "head_ref": branchPrefix + e.branch, "base_sha": e.base, "base_ref": branchPrefix + p.base,
		"head_commit": p.repo.objects.commit(e.commit).briefJSON(),
	}}.with(fields))
}

// queueChanged lets the queue move on, if it can.
func (r *Repo) queueChanged() {
	if len(r.queue) == 0 || r.advancing {
		return
	}
	r.advancing = true
	r.s.background(func() {
		for again := true; again && len(r.queue) > 0; {
			again = r.queue[0].advance()
		}
		r.advancing = false
	})
}

// advance takes the first entry one step on, and says whether to look again.
func (p *Pull) advance() bool {
	r, e := p.repo, p.queued
	defer r.lockRefs(branchPrefix+p.base, branchPrefix+p.branch)()
	if p.queued != e {
		return true
	}
	if base := r.head(p.base); e.commit == "" || e.base != base {
		p.destroyGroup("invalidated")
		commit, err := p.build(e.request, base)
		switch {
		case p.queued != e:
		case err != nil || commit == "":
			p.dequeue(queueBot, "MERGE_CONFLICT")
		default:
			e.branch, e.base, e.commit = fmt.Sprintf("gh-readonly-queue/%s/pr-%d-%s", p.base, p.Number, base), base, commit
			check(r.moveRef(queueBot, branchPrefix+e.branch, commit))
			p.announceGroup("checks_requested", nil)
		}
		return true
	}
	verdicts := each(r.rules(p.base).checks, r.resultsOn(e.commit).judge)
	switch {
	case slices.Contains(verdicts, failing):
		p.dequeue(queueBot, "CI_FAILURE")
	case len(without(verdicts, passing)) > 0 || r.settings.QueuePaused:
		return false
	default:
		p.land(e.request, e.commit)
	}
	return true
}

func asyncResult(status, message string) obj {
	return obj{"status": status, "details": obj{"message": message}}
}

func (p *Pull) asyncOutcome() obj {
	if p.merged() {
		return obj{"status": "merged", "details": obj{"message": "Pull request was merged.", "sha": p.mergeCommit}}
	}
	return asyncResult("enqueued", "Pull request is in the merge queue.")
}

// mergeAsync answers first, and applies the rules afterwards.
func (c *call) mergeAsync() (any, error) {
	p := c.pull
	request, err := c.mergeRequest()
	switch {
	case err != nil:
		return nil, err
	case p.merged() || p.queued != nil:
		c.status = http.StatusOK
		return p.asyncOutcome(), nil
	case !p.state.Open || p.draft:
		c.status = http.StatusBadRequest
		return asyncResult("failed", "Pull request is closed or still a draft."), nil
	}
	for _, result := range p.asyncMerges {
		if result["status"] == "pending" {
			c.status = http.StatusConflict
			return result, nil
		}
	}
	id, head := uuid.NewString(), p.head
	p.asyncMerges[id] = obj{"status": "pending", "details": obj{
		"message": "Merge request enqueued.", "uuid": id, "expected_head_sha": cmp.Or(request.SHA, head),
		"merge_method": cmp.Or(request.Method, "default"), "merge_action": cmp.Or(request.Action, "default"),
	}}
	c.s.background(func() {
		var err error
		switch {
		case p.head != head:
			err = errHeadMoved
		case request.Action == "merge_queue", request.Action != "direct_merge" && p.repo.rules(p.base).Queue:
			err = p.enqueue(request)
		default:
			_, err = p.merge(request)
		}
		if p.asyncMerges[id] = p.asyncOutcome(); err != nil {
			p.asyncMerges[id] = asyncResult("failed", strings.TrimSpace(err.Error()))
		}
	})
	return p.asyncMerges[id], nil
}

func (c *call) getAsyncMerge() (any, error) {
	if result, ok := c.pull.asyncMerges[c.param("uuid")]; ok {
		return result, nil
	}
	return nil, errNotFound
}
