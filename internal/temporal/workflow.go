package temporal

import (
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"drover/engine"
	"drover/internal/fleet"
	"drover/internal/worker"
)

const (
	// preferTime is how long a run waits for the worker that has its checkout.
	preferTime = 2 * time.Second
	// forever stands for no limit. The engine has the timeouts.
	forever = 365 * 24 * time.Hour
	// releaseTime is how long a worker can be away and still hear that it may free a checkout.
	releaseTime = 30 * 24 * time.Hour
)

// outcome is how an Execute activity ends.
type outcome string

const (
	done     outcome = "done"     // the controller has the run's end, or refused the worker
	declined outcome = "declined" // the worker has no room
	detached outcome = "detached" // the worker has the run, but its activity was cut short
)

type runInput struct {
	fleet.Ticket
	Patience time.Duration
}

// run is the workflow of one run: it offers the run until a worker is done with it or lost.
//
// Missed heartbeats do not make a worker lost, since they may be Temporal's own
// absence. The run is then offered to the same worker again, which is lost if
// it does not take that.
func (q *Queue) run(ctx workflow.Context, in runInput) (string, error) {
	offer := worker.Offer{Run: in.Run, Key: in.Key, Pool: in.Pool}
	for prefer := in.Prefer; ; prefer = "" {
		var holder string
		local := workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: 5 * time.Second})
		if err := workflow.ExecuteLocalActivity(local, q.holder, in.Ticket).Get(ctx, &holder); err != nil {
			return "", err
		}
		options := workflow.ActivityOptions{
			TaskQueue: poolQueue(in.Pool), StartToCloseTimeout: forever, HeartbeatTimeout: in.Patience,
			RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}, DisableEagerExecution: true,
		}
		if holder != "" {
			options.TaskQueue, options.ScheduleToStartTimeout = workerQueue(holder), in.Patience
		} else if prefer != "" {
			options.TaskQueue, options.ScheduleToStartTimeout = workerQueue(prefer), preferTime
		}
		// By the clock, offers rise even if Temporal has forgotten the workflow and it starts again.
		offer.Offer, offer.Held = max(offer.Offer+1, workflow.Now(ctx).UnixMilli()), holder != ""
		var result outcome
		err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), executeActivity, offer).Get(ctx, &result)
		switch {
		case ctx.Err() != nil:
			return "", ctx.Err()
		case result == done:
			return "done", nil
		case offer.Held && untaken(err):
			return "lost", nil
		case err != nil && !temporal.IsTimeoutError(err): // a worker that fails at once must not spin
			if err := workflow.Sleep(ctx, time.Second); err != nil {
				return "", err
			}
		}
	}
}

func untaken(err error) bool {
	timeout, ok := errors.AsType[*temporal.TimeoutError](err)
	return ok && timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START
}

type releaseInput struct {
	Worker string
	Key    engine.Key
	Task   string
}

func release(ctx workflow.Context, in releaseInput) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: workerQueue(in.Worker), ScheduleToCloseTimeout: releaseTime, StartToCloseTimeout: 10 * time.Minute,
		RetryPolicy: &temporal.RetryPolicy{MaximumInterval: time.Hour},
	})
	return workflow.ExecuteActivity(ctx, releaseActivity, in).Get(ctx, nil)
}
