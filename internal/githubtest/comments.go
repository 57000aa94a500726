package githubtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Comment is a comment on an issue or a pull request, or on a line of its diff.
type Comment struct {
	ID               int64
	By, Body         string
	Created, Updated time.Time
	Edits            int
	Reactions        []Reaction

	// These are set for a comment on the diff.
	Path    string
	Line    int
	Commit  string
	Review  int64
	ReplyTo int64 // the thread's first comment

	issue *Issue
}

// Reaction is a reaction, such as "eyes" or "+1".
type Reaction struct {
	ID          int64
	By, Content string
	At          time.Time
}

// Comment posts a comment, and returns its id.
func (i *Issue) Comment(by, body string) int64 {
	defer i.repo.s.change()()
	return i.comment(by, body).ID
}

// Comments returns the conversation, oldest first.
func (i *Issue) Comments() []Comment {
	defer i.repo.s.read()()
	return copies(i.comments)
}

// CommentsBy returns one author's part of the conversation.
func (i *Issue) CommentsBy(login string) []Comment {
	return filter(i.Comments(), func(c Comment) bool { return c.By == login })
}

// Reactions returns the reactions to the issue itself.
func (i *Issue) Reactions() []Reaction {
	defer i.repo.s.read()()
	return slices.Clone(i.reactions)
}

// EditComment changes anyone's comment.
func (i *Issue) EditComment(by string, id int64, body string) {
	defer i.repo.s.change()()
	must(i.repo.findComment(id, false)).edit(by, body)
}

// DeleteComment deletes anyone's comment.
func (i *Issue) DeleteComment(by string, id int64) {
	defer i.repo.s.change()()
	must(i.repo.findComment(id, false)).delete(by)
}

func (i *Issue) newComment(by, body string) *Comment {
	now := i.repo.s.now()
	c := &Comment{ID: i.repo.s.newID(), By: by, Body: body, Created: now, Updated: now, issue: i}
	i.repo.comments[c.ID] = c
	return c
}

func (i *Issue) comment(by, body string) *Comment {
	c := i.newComment(by, body)
	i.comments = append(i.comments, c)
	c.announce("created", by, nil)
	return c
}

func (r *Repo) findComment(id int64, onDiff bool) (*Comment, error) {
	if c := r.comments[id]; c != nil && c.issue.exists() && (c.Path != "") == onDiff {
		return c, nil
	}
	return nil, errNotFound
}

func (c *Comment) edit(by, body string) {
	old := c.Body
	c.Body, c.Updated = body, c.issue.repo.s.now()
	c.Edits++
	c.announce("edited", by, obj{"changes": obj{"body": obj{"from": old}}})
}

func (c *Comment) delete(by string) {
	delete(c.issue.repo.comments, c.ID)
	c.issue.comments = without(c.issue.comments, c)
	c.announce("deleted", by, nil)
}

func (c *Comment) announce(action, by string, fields obj) {
	r := c.issue.repo
	c.issue.updated = r.s.now()
	r.emit("issue_comment", action, by, obj{"issue": c.issue.json(), "comment": c.json()}.with(fields))
}

func (c *Comment) json() obj {
	r := c.issue.repo
	return obj{
		"id": c.ID, "node_id": nodeID("IC", c.ID), "body": c.Body, "user": r.s.user(c.By),
		"url": r.apiURL("issues/comments", c.ID), "issue_url": r.apiURL("issues", c.issue.Number),
		"html_url":   fmt.Sprintf("%s#issuecomment-%d", c.issue.webURL(), c.ID),
		"created_at": stamp(c.Created), "updated_at": stamp(c.Updated),
		"author_association": r.association(c.By), "performed_via_github_app": r.s.viaApp(c.By),
	}
}

var errLocked = refuse(http.StatusForbidden, "Unable to create comment because issue is locked.")

func checkComment(body string) error {
	if strings.TrimSpace(body) == "" {
		return invalid("IssueComment", "body", "Body cannot be blank")
	}
	return checkBody("IssueComment", body)
}

func (c *call) commentBody() (string, error) {
	var in struct{ Body string }
	if err := c.decode(&in); err != nil {
		return "", err
	}
	return in.Body, checkComment(in.Body)
}

// comment finds the comment in the path.
func (c *call) comment() (*Comment, error) {
	return c.repo.findComment(c.id("comment_id"), strings.Contains(c.record.Route, "/pulls/"))
}

func (c *call) listComments() (any, error) {
	comments := filter(c.issue.comments, func(comment *Comment) bool { return c.since(comment.Updated) })
	return each(page(c, comments, (*Comment).json), c.withHTML), nil
}

func (c *call) createComment() (any, error) {
	body, err := c.commentBody()
	if err != nil {
		return nil, err
	}
	if c.issue.state.Locked {
		return nil, errLocked
	}
	return c.issue.comment(c.actor(), body).json(), nil
}

func (c *call) getComment() (any, error) {
	comment, err := c.comment()
	if err != nil {
		return nil, err
	}
	return comment.json(), nil
}

func (c *call) updateComment() (any, error) {
	comment, err := c.comment()
	if err != nil {
		return nil, err
	}
	body, err := c.commentBody()
	if err != nil {
		return nil, err
	}
	comment.edit(c.actor(), body)
	return comment.json(), nil
}

func (c *call) deleteComment() (any, error) {
	comment, err := c.comment()
	if err == nil {
		comment.delete(c.actor())
	}
	return nil, err
}

func (s *Server) reactionJSON(r Reaction) obj {
	return obj{"id": r.ID, "node_id": nodeID("REA", r.ID), "user": s.user(r.By), "content": r.Content, "created_at": stamp(r.At)}
}

func (c *call) listReactions() (any, error) {
	comment, err := c.comment()
	if err != nil {
		return nil, err
	}
	return page(c, comment.Reactions, c.s.reactionJSON), nil
}

func (c *call) react() (any, error) {
	comment, err := c.comment()
	if err != nil {
		return nil, err
	}
	return c.addReaction(comment.issue, &comment.Reactions)
}

func (c *call) reactToIssue() (any, error) { return c.addReaction(c.issue, &c.issue.reactions) }

// addReaction answers 200 for one that is there already.
func (c *call) addReaction(issue *Issue, reactions *[]Reaction) (any, error) {
	var in struct{ Content string }
	switch err := c.decode(&in); {
	case err != nil:
		return nil, err
	case !slices.Contains([]string{"+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"}, in.Content):
		return nil, invalid("Reaction", "content", "%q is not a reaction", in.Content)
	case issue.state.Locked:
		return nil, errLocked
	}
	for _, r := range *reactions {
		if r.By == c.actor() && r.Content == in.Content {
			c.status = http.StatusOK
			return c.s.reactionJSON(r), nil
		}
	}
	r := Reaction{c.s.newID(), c.actor(), in.Content, c.s.now()}
	*reactions = append(slices.Clip(*reactions), r)
	return c.s.reactionJSON(r), nil
}
