package temporal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	sdk "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"drover/engine"
	"drover/internal/config"
	"drover/internal/fleet"
)

// seenTime is a little longer than one poll of a task queue lasts.
const seenTime = 75 * time.Second

// Queue implements fleet.Queue. The workflows run in the controller, so a worker
// that hangs can hold up only its own activities.
type Queue struct {
	client   client.Client
	address  string
	patience time.Duration
	holder   fleet.Holder

	mu       sync.Mutex
	deciders map[string]sdk.Worker // by task queue
}

// NewQueue returns the controller's queue, which the caller must Close.
func NewQueue(cfg config.Config, holder fleet.Holder, log *slog.Logger) (fleet.Queue, error) {
	c, err := dial(cfg, "drover serve", log)
	if err != nil {
		return nil, err
	}
	return &Queue{client: c, address: cfg.Temporal.Address, patience: time.Duration(cfg.Fleet.Patience), holder: holder, deciders: map[string]sdk.Worker{}}, nil
}

// Close implements fleet.Queue.
func (q *Queue) Close() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, decider := range q.deciders {
		decider.Stop()
	}
	q.client.Close()
	return nil
}

// start starts a workflow, or finds it, and sees to it that its task queue is served.
func (q *Queue) start(ctx context.Context, id, queue, name string, input any) (client.WorkflowRun, error) {
	options := client.StartWorkflowOptions{ID: id, TaskQueue: queue, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE}
	started, err := q.client.ExecuteWorkflow(ctx, options, name, input)
	if err == nil {
		err = q.decide(queue)
	}
	return started, q.explain(err)
}

func (q *Queue) decide(queue string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.deciders[queue] != nil {
		return nil
	}
	decider := sdk.New(q.client, queue, sdk.Options{LocalActivityWorkerOnly: true, StickyScheduleToStartTimeout: time.Second})
	decider.RegisterWorkflowWithOptions(q.run, workflow.RegisterOptions{Name: runWorkflowName})
	decider.RegisterWorkflowWithOptions(release, workflow.RegisterOptions{Name: releaseWorkflowName})
	if err := decider.Start(); err != nil {
		return err
	}
	q.deciders[queue] = decider
	return nil
}

func (q *Queue) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("Temporal at %s: %w", q.address, err) //nolint:staticcheck // It starts with a name.
}

// Offer implements fleet.Queue.
func (q *Queue) Offer(ctx context.Context, t fleet.Ticket) error {
	started, err := q.start(ctx, t.Run, poolQueue(t.Pool), runWorkflowName, runInput{t, q.patience})
	if err != nil {
		return err
	}
	err = started.Get(ctx, nil)
	if _, over := errors.AsType[*temporal.WorkflowExecutionError](err); over { // as when an operator terminates it
		return nil
	}
	return q.explain(err)
}

// Withdraw implements fleet.Queue.
func (q *Queue) Withdraw(ctx context.Context, run string) error {
	return q.explain(q.client.CancelWorkflow(ctx, run, ""))
}

// Release implements fleet.Queue.
func (q *Queue) Release(ctx context.Context, worker string, key engine.Key, task string) error {
	id := fmt.Sprintf("release-%d-%d-%s", key.RepoID, key.Issue, rand.Text())
	_, err := q.start(ctx, id, rosterQueue, releaseWorkflowName, releaseInput{worker, key, task})
	return err
}

// Workers implements fleet.Queue.
func (q *Queue) Workers(ctx context.Context) (workers []fleet.Worker, _ error) {
	roster, err := q.client.DescribeTaskQueue(ctx, rosterQueue, enums.TASK_QUEUE_TYPE_ACTIVITY)
	for _, poller := range roster.GetPollers() {
		w := fleet.Worker{Name: poller.GetIdentity()}
		_ = json.Unmarshal([]byte(w.Name), &w) // any other identity is just a name
		if w.Tasks, w.Seen = nil, poller.GetLastAccessTime().AsTime(); time.Since(w.Seen) < seenTime {
			workers = append(workers, w)
		}
	}
	return workers, q.explain(err)
}
