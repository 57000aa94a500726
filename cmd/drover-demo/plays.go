package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"drover/app/api"
	"drover/engine"
	"drover/internal/control"
	"drover/internal/githubtest"
	"drover/internal/report"
)

const (
	bugTitle  = "to_minutes fails at 08:09"
	epicTitle = "Write a manual"
)

func (s *stage) fixBug(ctx context.Context) error {
	issue := s.file(bugTitle, "`to_minutes 08:09` stops with an arithmetic error. It should print 489.")
	if err := s.finish(ctx, issue); err != nil {
		return err
	}
	fixed, _ := s.repo.File("main", "clock.sh")
	s.show("clock.sh on main", fixed)
	return nil
}

func (s *stage) runEpic(ctx context.Context) error {
	issue := s.file(epicTitle, "It needs an outline, two chapters and an index.")
	task, err := s.await(ctx, issue, func(t *engine.Task) bool { return len(t.Plan.Items) > 0 || !t.Open() })
	if err != nil {
		return err
	}
	// GitHub's times are whole seconds, and an accept counts only if it is surely later than the plan.
	time.Sleep(time.Until(task.Plan.Proposed.Truncate(time.Second).Add(time.Second)))
	s.say(maintainer, "comments /drover accept")
	issue.Comment(maintainer, "/drover accept")
	return s.finish(ctx, issue)
}

func (s *stage) file(title, body string) *githubtest.Issue {
	issue := s.repo.OpenIssue("reporter", title, body)
	s.say("reporter", fmt.Sprintf("opens #%d: %s", issue.Number, title))
	s.say(maintainer, "labels it "+label)
	issue.Label(maintainer, label)
	return issue
}

// await returns the issue's task once something holds for it.
func (s *stage) await(ctx context.Context, issue *githubtest.Issue, done func(*engine.Task) bool) (engine.Task, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for changes := s.control.Watch(ctx); ; {
		if d, err := s.control.Get(ctx, control.Ref{Repo: repoName, Issue: issue.Number}); err == nil && d.Task.Exists() && done(&d.Task) {
			return d.Task, nil
		}
		select {
		case <-changes:
		case <-ctx.Done():
			return engine.Task{}, ctx.Err()
		}
	}
}

// finish waits for the task's end, and shows its last comment.
func (s *stage) finish(ctx context.Context, issue *githubtest.Issue) error {
	task, err := s.await(ctx, issue, func(t *engine.Task) bool { return !t.Open() })
	if err != nil {
		return err
	}
	if !task.Outcome.Done() {
		return fmt.Errorf("the task ended as %s: %s\n%s", task.Outcome, task.Reason, task.Detail)
	}
	var comment string
	if err := s.github.Wait(ctx, func() bool {
		comment = ""
		for _, c := range issue.CommentsBy(s.app.Login()) {
			if body, ours := strings.CutPrefix(c.Body, report.Marker); ours {
				comment = body
			}
		}
		return strings.Contains(comment, "✅ "+report.Headline(task))
	}); err != nil {
		return err
	}
	s.show(fmt.Sprintf("Drover's comment on #%d", issue.Number), comment)
	return nil
}

// linger leaves everything running until ctx ends.
func (s *stage) linger(ctx context.Context) error {
	home := s.drover.Config.Home
	client, err := api.NewClient(home)
	if err != nil {
		return err
	}
	link, err := client.LoginLink(ctx)
	if err != nil {
		return err
	}
	s.show("Still running, until Ctrl-C", fmt.Sprintf(`The dashboard: %s

In another terminal:
  export DROVER_HOME=%s
  go run ./cmd/drover status
  go run ./cmd/drover log '%s#1'
  go run ./cmd/drover verify '%[3]s#1'
  echo 'Take your time over a changelog' > issue.md && go run ./cmd/drover run %[3]s --prompt issue.md

The agent spends a minute on an issue that says "%s", which leaves time to steer or cancel it.`, link, home, repoName, slowWords))
	<-ctx.Done()
	return nil
}
