package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/worker"

	"drover/internal/config"
	"drover/internal/fleet"
	"drover/internal/worker"
)

const (
	// beats is how many heartbeats are sent in the time that may pass without one.
	beats = 4
	// stopTime lets the activities of a drained worker report that they are done.
	stopTime = 10 * time.Second
	// connectPause is the time between attempts to reach Temporal at the start.
	connectPause = 2 * time.Second
)

// Work hands Temporal's offers to a worker until ctx ends, and then drains it.
func Work(ctx context.Context, cfg config.Config, w *worker.Worker) error {
	c, err := dial(cfg, w.Name, w.Log)
	if err != nil {
		return err
	}
	defer c.Close()
	failed := make(chan error, 1)
	var pollers []sdk.Worker
	if reach(ctx, c, cfg, w) {
		if pollers, err = poll(c, w, failed); err == nil {
			w.Log.Info("serving", "name", w.Name, "pools", w.Pools, "slots", w.Slots)
			select {
			case <-ctx.Done():
			case err = <-failed:
			}
		}
	}
	w.Log.Info("draining: a second signal ends the worker at once, and leaves its agents running")
	err = errors.Join(err, w.Drain(context.WithoutCancel(ctx)))
	var stopping sync.WaitGroup
	for _, poller := range pollers {
		stopping.Go(poller.Stop)
	}
	stopping.Wait()
	return err
}

// reach waits for Temporal, while the runs that the worker had go on. It is false if ctx ends first.
func reach(ctx context.Context, c client.Client, cfg config.Config, w *worker.Worker) bool {
	for warned := false; ctx.Err() == nil; warned = true {
		_, err := c.CheckHealth(ctx, nil)
		if err == nil {
			return true
		} else if !warned {
			w.Log.Warn("waiting for Temporal", "address", cfg.Temporal.Address, "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(connectPause):
		}
	}
	return false
}

// poll starts a poller on the worker's own queue, on the roster and on each of its pools.
func poll(c client.Client, w *worker.Worker, failed chan<- error) (pollers []sdk.Worker, _ error) {
	start := func(queue string, options sdk.Options, admitted func()) error {
		options.DisableWorkflowWorker, options.MaxConcurrentActivityTaskPollers = true, 1
		options.WorkerStopTimeout, options.MaxHeartbeatThrottleInterval = stopTime, 100*time.Millisecond
		options.OnFatalError = func(err error) {
			select {
			case failed <- err:
			default:
			}
		}
		poller, a := sdk.New(c, queue, options), activities{w, admitted}
		poller.RegisterActivityWithOptions(a.execute, activity.RegisterOptions{Name: executeActivity})
		poller.RegisterActivityWithOptions(a.release, activity.RegisterOptions{Name: releaseActivity})
		if err := poller.Start(); err != nil {
			return fmt.Errorf("poll Temporal's task queue %s: %w", queue, err)
		}
		pollers = append(pollers, poller)
		return nil
	}
	card, err := json.Marshal(fleet.Worker{Name: w.Name, Pools: w.Pools, Slots: w.Slots})
	if err == nil {
		err = errors.Join(start(rosterQueue, sdk.Options{Identity: string(card)}, func() {}), start(workerQueue(w.Name), sdk.Options{}, func() {}))
	}
	for _, pool := range w.Pools {
		g := &gate{room: w.Room, turn: make(chan struct{}, 1)}
		tuner, tunerErr := g.tuner()
		if err = errors.Join(err, tunerErr); err == nil {
			err = start(poolQueue(pool), sdk.Options{Tuner: tuner}, g.admitted)
		}
	}
	return pollers, err
}

type activities struct {
	worker   *worker.Worker
	admitted func()
}

// execute lasts as long as the run. The run does not depend on it, and a later one can join.
func (a activities) execute(ctx context.Context, offer worker.Offer) (outcome, error) {
	// An offer that expired on its way, as to a frozen worker, is found out here.
	if activity.RecordHeartbeat(ctx); ctx.Err() != nil {
		return declined, nil
	}
	over, taken := a.worker.Take(ctx, offer)
	if a.admitted(); !taken {
		return declined, nil
	}
	beat := time.NewTicker(activity.GetInfo(ctx).HeartbeatTimeout / beats)
	defer beat.Stop()
	for {
		select {
		case <-over:
			return done, nil
		case <-ctx.Done():
			return detached, nil
		case <-beat.C:
			activity.RecordHeartbeat(ctx)
		}
	}
}

func (a activities) release(ctx context.Context, in releaseInput) error {
	if err := a.worker.Release(ctx, in.Key, in.Task); err != nil {
		a.worker.Log.Warn("freeing a checkout", "task", in.Task, "error", err)
		return errors.New("the worker's log says why") // an error could quote a service's output
	}
	return nil
}
