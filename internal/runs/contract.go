package runs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/engine/runner"
	"drover/engine/workflow"
	"drover/internal/mirror"
	"drover/internal/plan"
	"drover/internal/run"
	"drover/internal/taskfile"
	"drover/store"
)

// contract is what is frozen before a launch: the host's part, and what the
// controller needs to make the run's commit without asking GitHub.
type contract struct {
	run.Contract
	Author  mirror.Identity
	Title   string // for a commit that the agent does not name
	Started time.Time
	SignOff bool `json:",omitzero"`
}

// freeze stores the run's contract and files, and returns the files.
func (s *session) freeze(ctx context.Context) (map[string][]byte, error) {
	began := time.Now()
	if s.workflow == nil {
		return nil, runner.Final(errors.New("the task has no workflow"))
	}
	body, err := s.opts.Store.Blob(ctx, s.task.Approval.Body)
	if err != nil && s.task.Approval.Body != "" {
		return nil, fmt.Errorf("the approved text: %w", err)
	}
	in := s.terms(string(body))
	c := contract{Title: s.cut(s.task.Approval.Title, maxTitle), Started: s.order.Started, SignOff: s.workflow.Policies.SignOff}

	g, reading := errgroup.WithContext(ctx)
	g.Go(func() error { return s.readRepo(reading, &in) })
	g.Go(func() (err error) {
		if !s.decides() {
			c.Author, err = s.opts.GitHub.Author(reading, s.task.Repo)
		}
		return err
	})
	g.Go(func() (err error) {
		in.Thread, err = s.opts.GitHub.Thread(reading, s.task)
		return err
	})
	g.Go(func() (err error) {
		if failures := s.order.Brief.Failures; len(failures) > 0 {
			in.Logs, err = s.opts.GitHub.Logs(reading, s.task, failures)
		}
		return err
	})
	g.Go(func() error {
		lessons, err := s.opts.Store.Lessons(reading, s.task.RepoID)
		for _, l := range lessons {
			in.Lessons = append(in.Lessons, taskfile.Lesson{Issue: l.Task.Issue, Text: l.Text})
		}
		return err
	})
	if err := g.Wait(); err != nil {
		return nil, err
	}

	c.Contract = in.Contract
	if c.Launch, err = s.opts.Host.Describe(c.Contract); err != nil {
		return nil, err
	}
	in.Secrets = s.opts.Host.Secrets(c.Contract)
	files := taskfile.Build(in)
	if err := s.put(ctx, c, files); err != nil {
		return nil, err
	}
	s.ledger.HostTime += time.Since(began)
	// The first contract stays, and it may be another attempt's.
	if s.c, err = s.contract(ctx, s.order.ID); err != nil {
		return nil, err
	}
	return s.storedFiles(ctx)
}

// put stores a contract after its files, which share one write to disk.
func (s *session) put(ctx context.Context, c contract, files map[string][]byte) error {
	byDigest := map[string][]byte{}
	c.Files = map[string]string{}
	for name, data := range files {
		c.Files[name] = store.Digest(data)
		byDigest[c.Files[name]] = data
	}
	data, err := json.MarshalIndent(c, "", "  ")
	if err = errors.Join(err, s.opts.Store.PutFiles(ctx, s.task.Key, byDigest)); err != nil {
		return err
	}
	return s.opts.Store.PutContract(ctx, c.ID, data)
}

func (s *session) storedFiles(ctx context.Context) (files map[string][]byte, err error) {
	files = map[string][]byte{}
	for name, digest := range s.c.Files {
		if files[name], err = s.opts.Store.File(ctx, s.task.Key, digest); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// terms returns what the order, the workflow and the task say about the run.
func (s *session) terms(issue string) taskfile.Input {
	wf, order, inherited := s.workflow, s.order, s.task.Lineage.Terms
	role, decision := wf.Roles[order.Role], wf.Decisions[order.Decision]
	in := taskfile.Input{
		Contract: run.Contract{
			ID: order.ID, Key: s.task.Key, Task: s.task.Name(), Repo: s.task.Repo.Name, Role: order.Role, RetryOf: order.RetryOf,
			Agent: order.Agent, Flags: order.Flags, AllowedTools: role.AllowedTools, Resume: order.Resume, MayPlan: order.MayPlan,
			Verdicts: decision.Verdicts, Execution: wf.Policies.Execution, Pool: role.Pool,
			Branch: s.task.Branch, Base: s.task.Base, Setup: wf.Setup,
		},
		Prompt:     strings.TrimSpace(wf.Prompts[role.Prompt]) + "\n\n" + wf.Prompts[decision.Impl.Rubric],
		PlanFormat: plan.Format,
		Title:      s.task.Approval.Title, Body: issue,
		Steering: s.task.Steering, Runs: s.task.Runs,
		Brief: order.Brief, Inherited: order.Inherit != "",
	}
	for _, r := range s.task.Runs {
		if slices.Contains(order.Brief.Verdicts, r.Run) {
			in.Verdicts = append(in.Verdicts, r.RunResult)
		}
	}

	criteria := slices.Concat(wf.Criteria, inherited.Criteria)
	commands := slices.Concat(wf.Verify, inherited.Verify)
	for _, c := range criteria {
		commands = append(commands, c.Command)
	}
	for _, command := range commands {
		if command != "" && !slices.Contains(in.Commands, command) {
			in.Commands = append(in.Commands, command)
		}
	}
	in.Criteria = taskfile.Criteria(criteria, issue, in.Commands)

	switch c := &in.Contract; {
	case decision.Impl.Type == workflow.ImplExec:
		c.Command = decision.Impl.Command
	case !s.decides():
		c.Verify, c.Criteria = in.Commands, in.Criteria
		c.Scopes = append([]workflow.Scope{wf.Scope}, inherited.Scopes...)
		if !order.Resume {
			c.Kickoff = role.Kickoff
		}
	}
	return in
}
