package catchup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"drover/engine"
	"drover/handlers"
	"drover/internal/github"
	"drover/internal/registration"
)

// bridgeGap makes up for the events between since and the start of the log, around
// the replay of the log itself. Comments from that time stay unread, since one
// could have been edited into a command.
func (r *Receiver) bridgeGap(ctx context.Context, since time.Time, listed []registration.Delivery, replay func() error) error {
	r.Log.Warn("the App's delivery log does not go back to when Drover last read it; reading tasks and labels again", "since", since)
	if since.IsZero() { // a new store owes nothing for the time before it
		return replay()
	}
	labels, err := r.lateLabels(ctx, since.Add(-overlap))
	if err != nil {
		return err
	}
	// Labels from before the log go ahead of its commands. Those that it may hold
	// go after it, because its payload has the text that was approved.
	split := 0
	for len(listed) > 0 && split < len(labels) && labelTime(labels[split]).Before(listed[0].At.Add(-overlap)) {
		split++
	}
	if err := r.Store.Accept(ctx, labels[:split]...); err != nil {
		return err
	}
	if err := replay(); err != nil {
		return err
	}
	known, err := r.Store.Repos(ctx)
	if err != nil {
		return err
	}
	rest := labels[split:]
	for _, repo := range known {
		rest = append(rest, handlers.HintAll(repo))
	}
	return r.Store.Accept(ctx, rest...)
}

func labelTime(d engine.Delivery) time.Time { return d.Event.(engine.Labeled).At }

// lateLabels finds the labels that were applied since a time and are still on open
// issues, oldest first. Which of them starts a task is the repository's choice.
func (r *Receiver) lateLabels(ctx context.Context, since time.Time) ([]engine.Delivery, error) {
	repos, err := registration.Repos(ctx, r.App, r.Handler.Serves)
	if err != nil {
		return nil, err
	}
	var labels []engine.Delivery
	for _, repo := range repos {
		if err := r.Store.SaveRepo(ctx, repo); err != nil { // it may have been renamed
			return nil, err
		}
		found, err := r.lateLabelsIn(ctx, repo, since)
		if github.Refused(err) {
			r.Log.Warn("cannot look for labelled issues", "repo", repo.Name, "err", err)
		} else if err != nil {
			return nil, err
		}
		labels = append(labels, found...)
	}
	slices.SortStableFunc(labels, func(a, b engine.Delivery) int { return labelTime(a).Compare(labelTime(b)) })
	return labels, nil
}

type listedIssue struct {
	github.Issue
	PullRequest *struct{} `json:"pull_request"`
}

type issueEvent struct {
	ID    int64
	Event string
	Actor github.User
	Label struct{ Name string }
	At    time.Time `json:"created_at"`
}

func (r *Receiver) lateLabelsIn(ctx context.Context, address engine.Repo, since time.Time) (labels []engine.Delivery, err error) {
	repo := r.App.Repo(address)
	issues, err := github.List[listedIssue](ctx, repo.Client, repo.Path("/issues?state=open&since=%s", since.UTC().Format(time.RFC3339)))
	if err != nil {
		return nil, err
	}
	for _, issue := range issues {
		if issue.PullRequest != nil || len(issue.Labels) == 0 {
			continue
		}
		events, err := github.List[issueEvent](ctx, repo.Client, repo.Path("/issues/%d/events", issue.Number))
		if err != nil && !github.Missing(err) {
			return labels, err
		}
		latest := map[string]issueEvent{}
		for _, e := range events {
			if e.Event == "labeled" {
				latest[e.Label.Name] = e
			}
		}
		for _, name := range issue.Labels.Names() {
			if e := latest[name]; e.At.After(since) {
				labels = append(labels, engine.Delivery{
					ID: fmt.Sprintf("issue-event-%d", e.ID), Repo: address, Issue: issue.Number,
					Event: engine.Labeled{Label: name, By: e.Actor.Login, At: e.At, Title: issue.Title, Body: issue.Body, Late: true},
				})
			}
		}
	}
	return labels, nil
}
