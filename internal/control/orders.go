package control

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"drover/engine"
	"drover/internal/report"
)

// MaxText bounds a command's text and an issue's body, as GitHub bounds a comment.
const MaxText = 65536

// patience is how long an order's caller waits to see it handled.
const patience = 10 * time.Second

// Do gives a task a command as the operator, and returns the task once the
// engine has handled it. If that takes long, the result is Pending: the
// command is stored, and will be handled.
func (c *Control) Do(ctx context.Context, ref Ref, verb engine.Verb, text string) (Detail, error) {
	switch {
	case verb == engine.ShowStatus || verb == engine.Help || verb == engine.Pack:
		return Detail{}, Errorf(ErrInvalid, "%s works only as a comment", verb)
	case report.Describe(verb) == "":
		return Detail{}, Errorf(ErrInvalid, "there is no command %q", verb)
	case len(text) > MaxText:
		return Detail{}, Errorf(ErrInvalid, "the text is over %d bytes", MaxText)
	}
	task, err := c.task(ctx, ref)
	if err != nil {
		return Detail{}, err
	}
	command := engine.Command{Verb: verb, Text: strings.TrimSpace(text), By: report.Operator, At: time.Now().UTC(), Trusted: true}
	if why := engine.Refusal(task, command); why != "" {
		return Detail{}, Errorf(ErrRefused, "%s: %s", task.Name(), why)
	}
	return c.deliver(ctx, task.Repo, task.Issue, command)
}

// deliver stores an event, and waits a while for the engine to handle it.
func (c *Control) deliver(ctx context.Context, repo engine.Repo, issue int, event engine.Event) (Detail, error) {
	waiting, stop := context.WithTimeout(ctx, patience)
	defer stop()
	changes := c.Watch(waiting)
	// Only the id is given, since the address that was read may be stale by now.
	if err := c.Store.Accept(ctx, engine.Delivery{Repo: engine.Repo{ID: repo.ID}, Issue: issue, Event: event}); err != nil {
		return Detail{}, err
	}
	for {
		detail, err := c.Get(ctx, Ref{repo.Name, issue})
		if err != nil || !detail.Pending || waiting.Err() != nil {
			return detail, err
		}
		select {
		case <-changes:
		case <-waiting.Done():
		}
	}
}

// Issues is what starting a task takes from GitHub.
type Issues interface {
	// Repo finds a repository that this Drover serves.
	Repo(ctx context.Context, name string) (engine.Repo, error)
	// File opens an issue and returns its number.
	File(ctx context.Context, repo engine.Repo, title, body string) (int, error)
	// Label gives an open issue the label that starts tasks, and returns that
	// label with the issue's title and body.
	Label(ctx context.Context, repo engine.Repo, issue int) (engine.Labeled, error)
}

// Request asks for a task: on an issue, or on one to be filed with Title and Body.
type Request struct {
	Repo  string `json:"repo,omitzero"` // may be empty if Drover knows only one
	Issue int    `json:"issue,omitzero"`
	Title string `json:"title,omitzero"`
	Body  string `json:"body,omitzero"`
}

// Enqueue starts a task as labelling its issue would, and so restarts one that
// has stopped. One that is under way is left as it is.
func (c *Control) Enqueue(ctx context.Context, r Request) (Detail, error) {
	switch {
	case r.Issue < 0, (r.Issue == 0) == (strings.TrimSpace(r.Title) == ""), r.Issue != 0 && r.Body != "":
		return Detail{}, Errorf(ErrInvalid, "give either an issue's number, or the title of one to file")
	case len(r.Body) > MaxText:
		return Detail{}, Errorf(ErrInvalid, "the issue's body is over %d bytes", MaxText)
	}
	repo, err := c.reach(ctx, r.Repo)
	if err != nil {
		return Detail{}, err
	}
	filed := r.Issue == 0
	if filed {
		if r.Issue, err = c.Issues.File(ctx, repo, r.Title, r.Body); err != nil {
			return Detail{}, err
		}
	}
	ref := Ref{repo.Name, r.Issue}
	task, err := c.Store.Task(ctx, engine.Key{RepoID: repo.ID, Issue: r.Issue})
	switch {
	case err != nil:
		return Detail{}, err
	case task.Open():
		return c.Get(ctx, ref)
	case task.Outcome.Done():
		return Detail{}, Errorf(ErrRefused, "%s is done already", ref)
	}
	labeled, err := c.Issues.Label(ctx, repo, r.Issue)
	if err != nil {
		return Detail{}, fmt.Errorf("label %s: %w", ref, err)
	}
	if filed { // what the operator wrote is what they approved
		labeled.Title, labeled.Body = r.Title, r.Body
	}
	labeled.By, labeled.At, labeled.Trusted = report.Operator, time.Now().UTC(), true
	detail, err := c.deliver(ctx, repo, r.Issue, labeled)
	if errors.Is(err, ErrNotFound) {
		err = Errorf(ErrRefused, "%s was labelled, but no task started: another Drover may have claimed it", ref)
	}
	return detail, err
}

// reach finds a repository on GitHub and records its address.
func (c *Control) reach(ctx context.Context, name string) (engine.Repo, error) {
	if name == "" {
		known, err := c.Store.Repos(ctx)
		if err != nil {
			return engine.Repo{}, err
		}
		if len(known) != 1 {
			return engine.Repo{}, Errorf(ErrInvalid, "Drover knows %d repositories: name one", len(known))
		}
		name = known[0].Name
	}
	if err := CheckRepo(name); err != nil {
		return engine.Repo{}, err
	}
	repo, err := c.Issues.Repo(ctx, name)
	if err != nil {
		return repo, err
	}
	return repo, c.Store.SaveRepo(ctx, repo)
}
