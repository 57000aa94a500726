package effects

import (
	"context"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/github"
	"drover/internal/mirror"
	"drover/internal/report"
	"drover/internal/yamldoc"
	"drover/workflows"
)

func (a *attempt) showCheck(ctx context.Context, e engine.ShowCheck) error {
	switch {
	case e.Foreign:
		return a.writeCheck(ctx, e.Name, e.Commit, report.ForeignCheck())
	case e.Name == engine.TaskCheck:
		return a.writeCheck(ctx, e.Name, e.Commit, report.TaskCheck(a.Task, e.Passed))
	}
	record, err := a.record(e.Run)
	if err != nil {
		return err
	}
	render := report.ReviewCheck
	if e.Name == engine.VerifyCheck {
		render = report.VerifyCheck
	}
	return a.writeCheck(ctx, e.Name, e.Commit, render(record, e.Passed))
}

// writeCheck adds a check run, which replaces those of its name before it. An
// edit would keep their annotations.
func (a *attempt) writeCheck(ctx context.Context, name, commit string, check report.Check) error {
	id := strconv.FormatInt(a.ID, 10)
	if a.Repeat {
		runs, err := a.repo.CheckRuns(ctx, commit)
		if err != nil || slices.ContainsFunc(runs, func(c github.CheckRun) bool { return c.App.ID == a.GitHub.ID() && c.ExternalID == id }) {
			return err
		}
	}
	annotations, actions := []github.Object{}, []github.Object{}
	for _, note := range check.Annotations {
		annotations = append(annotations, github.Object{
			"path": note.Path, "start_line": note.Line, "end_line": note.Line, "annotation_level": note.Level, "message": note.Message,
		})
	}
	for _, button := range check.Buttons {
		actions = append(actions, github.Object{"label": button.Label, "description": button.Description, "identifier": button.Identifier})
	}
	return a.repo.Post(ctx, a.repo.Path("/check-runs"), github.Object{
		"name": name, "head_sha": commit, "external_id": id, "status": "completed", "conclusion": check.Conclusion,
		"output":  github.Object{"title": check.Title, "summary": check.Summary, "annotations": annotations},
		"actions": actions,
	}, nil)
}

func (a *attempt) checkWorkflow(ctx context.Context, e engine.CheckWorkflow) error {
	if changed, err := a.changesWorkflow(ctx, e.Number); err != nil || !changed {
		return unlessMissing(err)
	}
	proposed, err := a.Facts.Policy(ctx, a.Task.Repo, e.Commit)
	if errors.Is(err, mirror.ErrNotFound) { // pushed over, and the new head gets its own check
		return nil
	} else if err != nil {
		return err
	}
	var annotations []report.Annotation
	for _, p := range proposed.Problems {
		note := report.Annotation{Path: p.File, Line: p.Line, Level: report.Failure, Message: p.Message}
		if p.Kind == yamldoc.Warning {
			note.Level = report.Warning
		}
		if strings.HasPrefix(p.File, workflow.Shipped) {
			note.Path, note.Line, note.Message = workflows.RepoFile, 0, p.String()
		}
		annotations = append(annotations, note)
	}
	var graph string
	if proposed.Workflow != nil {
		graph = proposed.Workflow.Mermaid("")
	}
	return a.writeCheck(ctx, report.WorkflowCheckName, e.Commit, report.WorkflowCheck(annotations, graph))
}

// changesWorkflow asks GitHub, so that other pull requests are never fetched.
func (a *attempt) changesWorkflow(ctx context.Context, number int) (bool, error) {
	files, err := github.List[struct {
		Name   string `json:"filename"`
		Before string `json:"previous_filename"`
	}](github.WithPriority(ctx, github.Cosmetic), a.repo.Client, a.repo.Path("/pulls/%d/files", number))
	if err != nil {
		return false, err
	}
	changed := map[string]bool{}
	for _, file := range files {
		changed[file.Name], changed[file.Before] = true, true
	}
	if changed[workflows.RepoFile] {
		return true, nil
	}
	current, err := a.Facts.Policy(ctx, a.Task.Repo, "")
	if err != nil || current.Workflow == nil {
		return false, err
	}
	for prompt := range current.Workflow.Prompts {
		if changed[path.Join(path.Dir(workflows.RepoFile), prompt)] {
			return true, nil
		}
	}
	return false, nil
}
