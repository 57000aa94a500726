package githubtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Verdict is the state of a review.
type Verdict string

// The states of a review.
const (
	Approve        Verdict = "APPROVED"
	RequestChanges Verdict = "CHANGES_REQUESTED"
	Commented      Verdict = "COMMENTED"
	Dismissed      Verdict = "DISMISSED"
)

// Review is a review of a pull request.
type Review struct {
	ID     int64
	By     string
	State  Verdict
	Body   string
	At     time.Time
	Commit string // as the API says, which can move
	Saw    string // the commit that was really reviewed
	Writer bool   // its author has write access
}

// Inline is a comment on a line of the diff.
type Inline struct {
	Path string
	Line int
	Body string
}

// Review submits a review of the current head, and returns its id.
func (p *Pull) Review(by string, verdict Verdict, body string, comments ...Inline) int64 {
	defer p.repo.s.change()()
	return p.review(by, verdict, p.head, body, comments, 0).ID
}

// Reply answers in the thread of a comment on the diff, and returns the reply's id.
func (p *Pull) Reply(by string, comment int64, body string) int64 {
	defer p.repo.s.change()()
	return p.reply(by, must(p.repo.findComment(comment, true)), body).ID
}

// Dismiss dismisses a review.
func (p *Pull) Dismiss(by string, review int64) {
	defer p.repo.s.change()()
	p.dismiss(by, find(p.reviews, func(r *Review) bool { return r.ID == review }))
}

// Reviews returns the reviews, oldest first.
func (p *Pull) Reviews() []Review {
	defer p.repo.s.read()()
	return p.reviewsNow()
}

// ReviewComments returns the comments on the diff, oldest first.
func (p *Pull) ReviewComments() []Comment {
	defer p.repo.s.read()()
	return copies(p.diffComments)
}

func (p *Pull) reviewsNow() []Review {
	reviews := copies(p.reviews)
	for i := range reviews {
		reviews[i].Writer = p.repo.isWriter(reviews[i].By)
	}
	return reviews
}

func (p *Pull) review(by string, verdict Verdict, commit, body string, comments []Inline, replyTo int64) *Review {
	r := p.repo
	review := &Review{ID: r.s.newID(), By: by, State: verdict, Body: body, At: r.s.now(), Commit: commit, Saw: commit}
	p.reviews, p.reviewers, p.updated = append(p.reviews, review), without(p.reviewers, by), review.At
	p.announceReview("submitted", by, review)
	for _, inline := range comments {
		c := p.newComment(by, inline.Body)
		c.Path, c.Line, c.Commit, c.Review, c.ReplyTo = inline.Path, inline.Line, commit, review.ID, replyTo
		p.diffComments = append(p.diffComments, c)
		r.emit("pull_request_review_comment", "created", by, obj{"comment": c.diffJSON(), "pull_request": p.listJSON()})
	}
	return review
}

// reply also makes an empty review, as every lone comment on the diff does.
func (p *Pull) reply(by string, to *Comment, body string) *Comment {
	p.review(by, Commented, p.head, "", []Inline{{to.Path, to.Line, body}}, cmp.Or(to.ReplyTo, to.ID))
	return p.diffComments[len(p.diffComments)-1]
}

func (p *Pull) dismiss(by string, review *Review) {
	review.State = Dismissed
	p.announceReview("dismissed", by, review)
}

// announceReview has the state in lower case, unlike the API.
func (p *Pull) announceReview(action, by string, review *Review) {
	rendered := p.reviewJSON(review).with(obj{"state": strings.ToLower(string(review.State)), "body": orNull(review.Body)})
	p.repo.emit("pull_request_review", action, by, obj{"review": rendered, "pull_request": p.listJSON()})
}

// standingReviews counts each writer's last word.
func (p *Pull) standingReviews() map[Verdict]int {
	last, counts := map[string]Verdict{}, map[Verdict]int{}
	for _, review := range p.reviews {
		if review.State != Commented && p.repo.isWriter(review.By) {
			last[review.By] = review.State
		}
	}
	for _, verdict := range last {
		counts[verdict]++
	}
	return counts
}

func (p *Pull) reviewJSON(review *Review) obj {
	r := p.repo
	web, pull := fmt.Sprintf("%s#pullrequestreview-%d", p.webURL(), review.ID), r.apiURL("pulls", p.Number)
	return obj{
		"id": review.ID, "node_id": nodeID("PRR", review.ID), "user": r.s.user(review.By), "body": review.Body,
		"state": review.State, "commit_id": review.Commit, "submitted_at": stamp(review.At),
		"author_association": r.association(review.By), "html_url": web, "pull_request_url": pull,
		"_links": hrefs(map[string]string{"html": web, "pull_request": pull}),
	}
}

func (c *Comment) diffJSON() obj {
	r := c.issue.repo
	url, pull := r.apiURL("pulls/comments", c.ID), r.apiURL("pulls", c.issue.Number)
	web := fmt.Sprintf("%s#discussion_r%d", c.issue.webURL(), c.ID)
	o := obj{
		"id": c.ID, "node_id": nodeID("PRRC", c.ID), "pull_request_review_id": c.Review, "body": c.Body, "user": r.s.user(c.By),
		"path": c.Path, "line": c.Line, "original_line": c.Line, "position": c.Line, "original_position": c.Line, "side": "RIGHT",
		"commit_id": c.Commit, "original_commit_id": c.Commit, "diff_hunk": fmt.Sprintf("@@ -%d +%[1]d @@", c.Line),
		"created_at": stamp(c.Created), "updated_at": stamp(c.Updated), "author_association": r.association(c.By),
		"url": url, "html_url": web, "pull_request_url": pull,
		"_links": hrefs(map[string]string{"self": url, "html": web, "pull_request": pull}),
	}
	if c.ReplyTo != 0 {
		o["in_reply_to_id"] = c.ReplyTo
	}
	return o
}

func (c *call) listReviews() (any, error) { return page(c, c.pull.reviews, c.pull.reviewJSON), nil }

func (c *call) listReviewComments() (any, error) {
	comments := filter(c.pull.diffComments, func(comment *Comment) bool {
		return cmp.Or(c.id("review_id"), comment.Review) == comment.Review && c.since(comment.Updated)
	})
	return page(c, comments, (*Comment).diffJSON), nil
}

func (p *Pull) checkInline(comments ...Inline) error {
	for _, inline := range comments {
		if !slices.ContainsFunc(p.changes(), func(change fileChange) bool { return change.path == inline.Path }) {
			return invalid("PullRequestReviewComment", "path", "path could not be resolved")
		}
		if err := checkComment(inline.Body); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) createReview() (any, error) {
	var in struct {
		Body, Event string
		Commit      string `json:"commit_id"`
		Comments    []Inline
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	p := c.pull
	verdict, known := map[string]Verdict{"APPROVE": Approve, "REQUEST_CHANGES": RequestChanges, "COMMENT": Commented}[in.Event]
	switch err := cmp.Or(checkBody("PullRequestReview", in.Body), p.checkInline(in.Comments...)); {
	case err != nil:
		return nil, err
	case !known:
		return nil, refuse(http.StatusUnprocessableEntity, "The stand-in has no pending reviews: name an event")
	case verdict == Approve && p.state.Author == c.actor():
		return nil, refuse(http.StatusUnprocessableEntity, "Can not approve your own pull request")
	case verdict == RequestChanges && p.state.Author == c.actor():
		return nil, refuse(http.StatusUnprocessableEntity, "Can not request changes on your own pull request")
	}
	return p.reviewJSON(p.review(c.actor(), verdict, cmp.Or(in.Commit, p.head), in.Body, in.Comments, 0)), nil
}

func (c *call) createReviewComment() (any, error) {
	var in struct {
		Inline
		Commit  string `json:"commit_id"`
		ReplyTo int64  `json:"in_reply_to"`
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	p := c.pull
	if p.state.Locked {
		return nil, errLocked
	}
	if id := cmp.Or(c.id("comment_id"), in.ReplyTo); id != 0 {
		to := find(p.diffComments, func(comment *Comment) bool { return comment.ID == id })
		if to == nil {
			return nil, errNotFound
		}
		if err := checkComment(in.Body); err != nil {
			return nil, err
		}
		return p.reply(c.actor(), to, in.Body).diffJSON(), nil
	}
	if err := p.checkInline(in.Inline); err != nil {
		return nil, err
	}
	p.review(c.actor(), Commented, cmp.Or(in.Commit, p.head), "", []Inline{in.Inline}, 0)
	return p.diffComments[len(p.diffComments)-1].diffJSON(), nil
}
