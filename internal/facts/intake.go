package facts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/engine/runner"
	"drover/engine/workflow"
	"drover/internal/github"
	"drover/internal/plan"
	"drover/internal/report"
	"drover/internal/routing"
	"drover/internal/yamldoc"
)

// issueText is an issue's title and body.
type issueText struct{ Title, Body string }

// Intake implements runner.Reader. Reading the policy fetches the default
// branch, so the mirror is warm by the time that the sender is authorized.
func (r *Reader) Intake(ctx context.Context, task engine.Task, event engine.Event) (*engine.Intake, error) {
	labeled, _ := event.(engine.Labeled)
	starts := func(label string) bool { return labeled.Label == "" || strings.EqualFold(labeled.Label, label) }
	// Most labels are not Drover's, and those cost no call.
	label, err := r.label(ctx, task.Repo, nil)
	if err == nil && !starts(label) {
		label, err = r.Label(ctx, task.Repo)
	}
	if err != nil {
		return nil, err
	} else if !starts(label) {
		return &engine.Intake{Label: label}, nil
	}

	var (
		in       engine.Intake
		policy   Policy
		issue    github.Issue
		approved issueText
		proven   bool
	)
	g, gctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		if policy, err = r.Policy(gctx, task.Repo, ""); err == nil {
			in.Label, err = r.label(gctx, task.Repo, policy.Workflow)
		}
		return err
	})
	g.Go(func() (err error) {
		in.ClaimedBy, err = r.claimant(gctx, task)
		return err
	})
	g.Go(func() (err error) {
		if issue, err = r.GitHub.Repo(task.Repo).Issue(gctx, task.Issue); github.Missing(err) {
			return nil // the task's first look says what became of it
		}
		return err
	})
	g.Go(func() (err error) {
		if approved, proven, err = r.approvedText(gctx, task, event, label); proven && err == nil {
			in.Approval.Body, err = r.Store.PutBlob(gctx, []byte(approved.Body))
		}
		in.Approval.Title, in.Unproven = approved.Title, !proven
		return err
	})
	if err := g.Wait(); err != nil {
		return nil, err
	}
	if in.Workflow = policy.Workflow; in.Workflow == nil {
		in.Problems = policy.Problems.Errors().String()
		return &in, nil
	}
	in.Commit = policy.commit
	if in.Digest, err = r.Store.PutWorkflow(ctx, in.Workflow); err != nil {
		return nil, err
	}
	if task.Workflow == "" && starts(in.Label) && proven && in.ClaimedBy == "" {
		subject := routing.Issue{Title: approved.Title, Body: approved.Body, Labels: issue.Labels.Names()}
		if in.Route, err = r.route(ctx, task.Repo, event, in.Workflow, subject); err != nil {
			return nil, err
		}
	}
	if c, ok := event.(engine.Command); ok && c.Verb == engine.Pack {
		if in.Pack, in.Problems, err = r.pack(ctx, task.Repo, policy, c.Text); err != nil {
			return nil, err
		}
	}
	return &in, nil
}

// route lets only a writer's word send an issue to a provider.
func (r *Reader) route(ctx context.Context, repo engine.Repo, event engine.Event, wf *workflow.Workflow, issue routing.Issue) (engine.Route, error) {
	sender := engine.Needs(&engine.Task{}, event).Writer
	if sender != "" && cmp.Or(wf.Routing.Mode, workflow.ModeDeterministic) != workflow.ModeDeterministic {
		if writer, err := r.Writer(ctx, repo, sender); err != nil || !writer {
			return engine.Route{}, err
		}
	}
	return r.Router.Route(ctx, wf, issue), ctx.Err()
}

// pack reads a pack at the commit that the policy is from, or says what is wrong with it.
func (r *Reader) pack(ctx context.Context, repo engine.Repo, policy Policy, dir string) (engine.Plan, string, error) {
	m, err := r.Mirrors.Open(ctx, repo)
	if err != nil {
		return engine.Plan{}, "", err
	}
	draft, err := plan.Pack(m.FS(ctx, policy.commit, yamldoc.MaxBytes), dir, policy.Workflow.Policies.Plans)
	if _, invalid := errors.AsType[*plan.Error](err); invalid || runner.IsFinal(err) {
		return engine.Plan{}, err.Error(), nil
	}
	for _, body := range draft.Bodies {
		if _, err := r.Store.PutBlob(ctx, []byte(body)); err != nil {
			return engine.Plan{}, "", err
		}
	}
	return draft.Plan, "", err
}

// approvedText returns the text that the event's sender stands behind, and
// whether it is known to be that.
func (r *Reader) approvedText(ctx context.Context, task engine.Task, event engine.Event, label string) (issueText, bool, error) {
	switch e := event.(type) {
	case engine.Labeled:
		if e.Late {
			return r.provenText(ctx, task, e, label)
		}
		return issueText{e.Title, e.Body}, true, nil
	case engine.Command:
		if e.Verb == engine.Pack {
			return issueText{e.Title, e.Body}, true, nil
		}
	}
	// A retry approves nothing new, so no later edit can reach the agent.
	if task.Approval.Body == "" {
		return issueText{Title: task.Approval.Title}, false, nil
	}
	body, err := r.Store.Blob(ctx, task.Approval.Body)
	return issueText{task.Approval.Title, string(body)}, true, err
}

// provenText reads an issue whose label was found afterwards. GitHub's times
// are whole seconds, so an edit in the label's second counts as a later one.
func (r *Reader) provenText(ctx context.Context, task engine.Task, e engine.Labeled, label string) (issueText, bool, error) {
	const query = `query($owner: String!, $name: String!, $number: Int!) {
		repository(owner: $owner, name: $name) { issue(number: $number) { title body lastEditedAt } } }`
	var data struct {
		Repository struct {
			Issue struct {
				issueText
				LastEditedAt time.Time
			}
		}
	}
	repo := r.GitHub.Repo(task.Repo)
	if err := repo.Query(ctx, query, github.Object{"number": task.Issue}, &data); err != nil {
		return issueText{}, false, err
	}
	// The events are read second, so that they cover the title that was read.
	events, err := github.List[struct {
		Event string
		Actor github.User
		Label struct{ Name string }
		At    time.Time `json:"created_at"`
	}](ctx, repo.Client, repo.Path("/issues/%d/events", task.Issue))
	issue := data.Repository.Issue
	edited, labelled := issue.LastEditedAt, time.Time{}
	for _, event := range events {
		switch {
		case event.Event == "renamed" && event.At.After(edited):
			edited = event.At
		case event.Event == "labeled" && strings.EqualFold(event.Label.Name, label) && (e.Trusted || strings.EqualFold(event.Actor.Login, e.By)):
			labelled = event.At
		}
	}
	return issue.issueText, edited.Before(labelled), err
}

// claimant names the App whose status comment came first, unless that is this one.
func (r *Reader) claimant(ctx context.Context, task engine.Task) (string, error) {
	comments, err := r.GitHub.Repo(task.Repo).Comments(ctx, task.Issue)
	if github.Missing(err) {
		return "", nil
	}
	for _, c := range comments {
		// Workflows can be made to repeat anyone's words.
		if !c.User.IsBot() || c.User.Login == "github-actions[bot]" || !strings.HasPrefix(c.Body, report.Marker) {
			continue
		}
		if self, err := r.GitHub.Identity(ctx); err != nil || c.User.Login == self.Login() {
			return "", err
		}
		return c.User.Login, nil
	}
	return "", err
}

// Label returns the label that starts tasks in a repository.
func (r *Reader) Label(ctx context.Context, repo engine.Repo) (string, error) {
	policy, err := r.Policy(ctx, repo, "")
	if err != nil {
		return "", err
	}
	return r.label(ctx, repo, policy.Workflow)
}

// label returns a workflow's label, or with no workflow the last one known, so
// that people who apply it still hear from Drover once the file is broken.
func (r *Reader) label(ctx context.Context, repo engine.Repo, wf *workflow.Workflow) (string, error) {
	var last string
	memo := fmt.Sprintf("label:%d", repo.ID)
	err := r.Store.Memo(ctx, memo, &last)
	if err == nil && wf != nil && wf.Label() != last {
		last = wf.Label()
		err = r.Store.SetMemo(ctx, memo, last)
	}
	return cmp.Or(last, r.Config.Label), err
}
