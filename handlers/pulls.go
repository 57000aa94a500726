package handlers

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"drover/engine"
)

func pullChanged(p *payload) []engine.Delivery {
	return list(p.toPull(p.PullRequest.Number, engine.Hint{About: engine.AboutPR}))
}

// pullClosed also tells the issues that depend on the pull request.
func pullClosed(p *payload) []engine.Delivery {
	return append(pullChanged(p), p.toDependants(p.PullRequest.Number))
}

// pullOpened goes by the commit, because GitHub can announce a task's own pull
// request before the task knows its number.
func pullOpened(p *payload) []engine.Delivery {
	return list(p.foreignHead(engine.CommitTopic(p.Repository.ID, p.PullRequest.Head.SHA)))
}

func pullMoved(p *payload) []engine.Delivery {
	return append(pullChanged(p), p.foreignHead(engine.ThreadTopic(p.Repository.ID, p.PullRequest.Number)))
}

func pullEdited(p *payload) []engine.Delivery {
	if p.Changes.Base == nil {
		return nil
	}
	return pullMoved(p)
}

// foreignHead announces the pull request's head under its number, unless a task
// claims it by listening to the topic.
func (p *payload) foreignHead(own engine.Topic) engine.Delivery {
	pull := p.PullRequest
	return orTo(pull.Number, p.toTopic(own, engine.ForeignHead{Commit: pull.Head.SHA, Base: pull.Base.Name, Number: pull.Number}))
}

// queueRef is the only place where a merge group names its pull request.
var queueRef = regexp.MustCompile(`/pr-(\d{1,9})-[^/]*$`)

func mergeGroupFormed(p *payload) []engine.Delivery {
	group := p.MergeGroup
	match := queueRef.FindStringSubmatch(group.HeadRef)
	if match == nil {
		return nil
	}
	number, _ := strconv.Atoi(match[1]) // nine digits at most
	base := strings.TrimPrefix(group.BaseRef, branchPrefix)
	return list(p.toIssue(number, engine.ForeignHead{Commit: group.HeadSHA, Base: base, Group: true}))
}

func reviewSubmitted(p *payload) []engine.Delivery {
	review, pull := p.Review, p.PullRequest
	reviewed := p.toPull(pull.Number, engine.Reviewed{ID: review.ID, Commit: cmp.Or(review.Commit, pull.Head.SHA)})
	// A review takes no reactions, so the source names no comment.
	body := comment{Body: review.Body, User: review.User, Created: review.Submitted}
	// The command comes first, so that a cancel is not preceded by a fix round or a merge.
	return append(p.commandOnPull(body, engine.Source{Thread: pull.Number}), reviewed)
}

func inlineCommented(p *payload) []engine.Delivery {
	source := engine.Source{Thread: p.PullRequest.Number, Comment: p.Comment.ID, Inline: true}
	return append(p.commandOnPull(p.Comment, source), pullChanged(p)...)
}
