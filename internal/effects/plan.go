package effects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/engine"
	"drover/internal/github"
	"drover/internal/report"
	"drover/store"
)

// child is a plan item's issue.
type child struct {
	ID     int64
	Number int
}

// createPlan makes every sub-issue before it starts any, so that each can find
// the siblings that it waits for.
func (a *attempt) createPlan(ctx context.Context, e engine.CreatePlan) (engine.Event, error) {
	items := a.Task.Plan.Items
	children, err := a.existingChildren(ctx)
	if err != nil {
		return nil, err
	}
	parent, err := a.repo.Issue(ctx, a.Task.Issue)
	if err != nil {
		return nil, err
	}
	labels := []string{a.Task.Label}
	for _, name := range parent.Labels.Names() {
		if strings.EqualFold(name, e.HoldLabel) {
			labels = append(labels, name)
		}
	}
	var starts []engine.Delivery
	created := engine.PlanCreated{Issues: map[string]int{}}
	for _, item := range items { // each comes after those that it depends on
		text, err := a.Store.Blob(ctx, item.Body)
		if err != nil {
			return nil, err
		}
		title, body := report.SubIssue(a.Task, item, string(text))
		if _, exists := children[item.ID]; !exists {
			if err := a.createChild(ctx, item, title, body, labels, children); err != nil {
				return nil, err
			}
		}
		if err := a.link(ctx, item, children); err != nil {
			return nil, err
		}
		created.Issues[item.ID] = children[item.ID].Number
		starts = append(starts, engine.Delivery{
			ID: "plan:" + a.itemKey(item), Repo: engine.Repo{ID: a.Task.RepoID}, Issue: children[item.ID].Number,
			// The agent gets the text that was accepted, not what was made safe for GitHub.
			Event: engine.Labeled{
				By: a.Task.Plan.AcceptedBy, At: time.Now(), Title: item.Title, Body: string(text),
				Trusted: true, Lineage: a.lineage(item, children),
			},
		})
	}
	return created, a.Store.Accept(ctx, starts...)
}

// itemKey is the same for an item in every job, also after a retry.
func (a *attempt) itemKey(item engine.PlanItem) string {
	return store.Digest(fmt.Appendln(nil, a.Task.Key, a.Task.Plan.Digest, item.ID))
}

func (a *attempt) childrenMemo() string {
	return store.TaskMemo("plan-"+a.Task.Plan.Digest, a.Task.Key)
}

// existingChildren asks both the store, which misses an issue whose answer was
// lost, and GitHub, whose lists can be late.
func (a *attempt) existingChildren(ctx context.Context) (map[string]child, error) {
	children := map[string]child{}
	if err := a.Store.Memo(ctx, a.childrenMemo(), &children); err != nil {
		return nil, err
	}
	self, err := a.GitHub.Identity(ctx)
	if err != nil {
		return nil, err
	}
	const clockError = time.Hour
	since := a.Task.Plan.Proposed.Add(-clockError).UTC().Format(time.RFC3339)
	issues, err := github.List[github.Issue](ctx, a.repo.Client, a.repo.Path("/issues?state=all&creator=%s&since=%s", self.Login(), since))
	for _, item := range a.Task.Plan.Items {
		marker := report.Mark(a.itemKey(item))
		for _, issue := range issues {
			if _, known := children[item.ID]; !known && issue.User.Login == self.Login() && strings.HasPrefix(issue.Body, marker) {
				children[item.ID] = child{issue.ID, issue.Number}
			}
		}
	}
	return children, err
}

func (a *attempt) createChild(ctx context.Context, item engine.PlanItem, title, body string, labels []string, children map[string]child) error {
	var issue child
	request := github.Object{"title": title, "body": report.Mark(a.itemKey(item)) + "\n" + body, "labels": labels}
	if err := a.repo.Post(ctx, a.repo.Path("/issues"), request, &issue); err != nil {
		return err
	}
	children[item.ID] = issue
	return a.Store.SetMemo(context.WithoutCancel(ctx), a.childrenMemo(), children)
}

// link shows the plan's shape on GitHub. It refuses a link that exists, and
// older servers refuse all, which is no loss: the lineage keeps the order.
func (a *attempt) link(ctx context.Context, item engine.PlanItem, children map[string]child) error {
	post := func(path string, request github.Object) error {
		if err := a.repo.Post(ctx, path, request, nil); !github.Refused(err) {
			return err
		}
		return nil
	}
	issue := children[item.ID]
	for _, id := range item.DependsOn {
		if err := post(a.repo.Path("/issues/%d/dependencies/blocked_by", issue.Number), github.Object{"issue_id": children[id].ID}); err != nil {
			return err
		}
	}
	return post(a.repo.Path("/issues/%d/sub_issues", a.Task.Issue), github.Object{"sub_issue_id": issue.ID})
}

// lineage passes on the parent's scopes, so that a child can only narrow them.
// Its verify commands go along too, but its criteria are about the whole.
func (a *attempt) lineage(item engine.PlanItem, children map[string]child) engine.Lineage {
	parent := a.Task.Lineage
	l := engine.Lineage{Parent: a.Task.Issue, Root: cmp.Or(parent.Root, a.Task.Issue), Depth: parent.Depth + 1, Terms: item.Terms}
	l.Priority = a.Task.Route.Priority
	l.Terms.Scopes = slices.Concat(parent.Terms.Scopes, item.Terms.Scopes)
	l.Terms.Verify = slices.Concat(parent.Terms.Verify, item.Terms.Verify)
	for _, id := range item.DependsOn {
		l.After = append(l.After, children[id].Number)
	}
	return l
}
