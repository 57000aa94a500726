package effects

import (
	"context"
	"fmt"
	"net/http"
	"regexp"

	"drover/engine"
	"drover/internal/github"
	"drover/internal/report"
)

// merge never fails: whatever went wrong, the engine reads the pull request and decides again.
func (a *attempt) merge(ctx context.Context, e engine.Merge) engine.Event {
	land := a.mergeNow
	if e.Queue {
		land = a.enqueue
	}
	result, err := land(github.WithPriority(ctx, github.Urgent), e)
	if err == nil {
		return result
	}
	reason, refused := github.Refusal(err)
	if !refused {
		return engine.MergeRefused{Epoch: a.Task.Epoch, Reason: err.Error()}
	}
	rule := !github.Refused(err, http.StatusConflict) && !overtaken.MatchString(reason)
	return engine.MergeRefused{Epoch: a.Task.Epoch, Reason: reason, Rule: rule}
}

// overtaken matches the refusals that only mean that something changed since
// the last read. GitHub gives them the same status as a rule's.
var overtaken = regexp.MustCompile(`(?i)was modified|not mergeable|merge conflict|in progress|(is|are) (expected|pending|queued)|` +
	`out of date|not up to date|expected head|no new commits|already (merged|in the|queued)`)

func (a *attempt) mergeNow(ctx context.Context, e engine.Merge) (engine.Event, error) {
	subject, body := report.MergeMessage(a.Task)
	if a.Workflow.Policies.SignOff {
		bot, err := a.GitHub.Bot(ctx, a.Task.Repo)
		if err != nil {
			return nil, err
		}
		body += fmt.Sprintf("\nSigned-off-by: %s <%s>", bot.Login, bot.Email)
	}
	request := github.Object{"sha": e.Commit, "merge_method": e.Method, "commit_title": subject, "commit_message": body}
	var answer struct {
		SHA, Message string
		Merged       bool
	}
	if err := a.repo.Do(ctx, http.MethodPut, a.repo.Path("/pulls/%d/merge", a.Task.PR.Number), request, &answer); err != nil {
		return nil, err
	}
	if !answer.Merged {
		return nil, fmt.Errorf("GitHub did not confirm the merge: %s", answer.Message)
	}
	return engine.Merged{Commit: answer.SHA}, nil
}

func (a *attempt) enqueue(ctx context.Context, e engine.Merge) (engine.Event, error) {
	const mutation = `mutation($id: ID!, $head: GitObjectID!) {
		enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }`
	entry, err := a.repo.QueueEntry(ctx, a.Task.PR.Number)
	if err == nil && !entry.Queued {
		err = a.repo.GraphQL(ctx, mutation, github.Object{"id": entry.ID, "head": e.Commit}, nil)
	}
	return engine.Enqueued{Epoch: a.Task.Epoch}, err
}

func (a *attempt) dequeue(ctx context.Context) error {
	const mutation = `mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }`
	ctx = github.WithPriority(ctx, github.Urgent)
	entry, err := a.repo.QueueEntry(ctx, a.Task.PR.Number)
	if err != nil || !entry.Queued {
		return err
	}
	return a.repo.GraphQL(ctx, mutation, github.Object{"id": entry.ID}, nil)
}

// updateBranch names the head, so GitHub refuses to do it twice.
func (a *attempt) updateBranch(ctx context.Context, e engine.UpdateBranch) (engine.Event, error) {
	path := a.repo.Path("/pulls/%d/update-branch", a.Task.PR.Number)
	err := a.repo.Do(ctx, http.MethodPut, path, github.Object{"expected_head_sha": e.Commit}, nil)
	switch reason, refused := github.Refusal(err); {
	case !refused:
		return nil, err
	case overtaken.MatchString(reason):
		return engine.Hint{About: engine.AboutPR}, nil
	default:
		return engine.UpdateRefused{Epoch: a.Task.Epoch, Reason: reason}, nil
	}
}
