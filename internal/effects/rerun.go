package effects

import (
	"context"

	"drover/engine"
	"drover/internal/github"
)

// rerun asks once for each workflow run, since GitHub refuses to rerun a job of
// a run that is already going again.
func (a *attempt) rerun(ctx context.Context, e engine.Rerun) error {
	attempts := map[int64]int{}
	if a.Repeat {
		runs, err := a.repo.WorkflowRuns(ctx, e.Commit)
		if err != nil {
			return err
		}
		for _, run := range runs {
			attempts[run.ID] = run.Attempt
		}
	}
	for _, check := range e.Jobs {
		job, err := a.repo.Job(ctx, check.ID)
		if err == nil && attempts[job.Run] <= job.Attempt {
			if err = a.repo.Post(ctx, a.repo.Path("/actions/runs/%d/rerun-failed-jobs", job.Run), nil, nil); err == nil {
				attempts[job.Run] = job.Attempt + 1
			}
		}
		if github.Refused(err) {
			err = a.Notify(engine.RerunRefused{Commit: e.Commit, Check: check.Name})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
