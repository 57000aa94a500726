package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"drover/internal/githubtest"
	"drover/internal/rig"
)

const (
	workerSlots = 2
	agentSleep  = 10 * time.Second
)

// fleet measures how throughput grows with workers, and what a run costs the controller.
func (b *bench) fleet() error {
	if err := rig.CheckTemporal(); err != nil {
		row("skipped", "%v", err)
		return nil
	}
	var single float64
	for _, workers := range []int{1, 2, 4} {
		if err := b.throughput(workers, &single); err != nil {
			return err
		}
	}
	return b.crowd(b.scaled(50))
}

// onFleet runs f on a controller that leaves the queueing to Temporal. Its tasks have an implementer and a reviewer.
func (b *bench) onFleet(workers, slots int, agent func(*rig.Agent), f func(scene) error) error {
	return b.withRig(rig.Options{
		Workflow: "extends: quick\npolicies: { dry_run: false, max_concurrent_tasks: 10000 }\n", Agent: agent,
		Config: map[string]any{"sandbox": b.sandbox, "max_agents": 10000}, Fleet: &rig.FleetOptions{Workers: workers, Slots: slots},
	}, f)
}

// throughput keeps every slot busy for four runs, and times them from the first launch to the last finish.
func (b *bench) throughput(workers int, single *float64) error {
	tasks := 2 * workerSlots * workers
	runs, finished := 2*tasks, make(chan time.Time, 4*tasks)
	sleeper := func(a *rig.Agent) {
		time.Sleep(agentSleep)
		rig.Oblige(a)
		finished <- time.Now()
	}
	return b.onFleet(workers, workerSlots, sleeper, func(s scene) error {
		s.Repo.OnCommit(func(_, sha string) { s.Repo.Check(sha, "test", "success") })
		before, err := s.fleetUsage()
		if err != nil {
			return err
		}
		s.openIssues(tasks)
		var last time.Time
		for range runs {
			select {
			case last = <-finished:
			case <-s.ctx.Done():
				return s.ctx.Err()
			}
		}
		rate := float64(runs) / last.Sub(s.Agents()[0].Launched).Minutes()
		if workers == 1 {
			*single = rate
		}
		row(fmt.Sprintf("workers: %d, each with %d agents that sleep %s", workers, workerSlots, agentSleep),
			"%.1f runs a minute, %.0f%% of linear; load %s", rate, 100*rate/(*single*float64(workers)), loadAverage())

		if err := s.GitHub.Wait(s.ctx, func() bool { return len(s.GitHub.Merges()) == tasks }); err != nil {
			return err
		}
		after, err := s.fleetUsage()
		each := func(i int) string { return millis((after[i].total() - before[i].total()) / time.Duration(runs)) }
		calls := slices.DeleteFunc(s.GitHub.Calls(), func(c githubtest.Call) bool { return c.Status == http.StatusNotModified })
		writes := slices.DeleteFunc(slices.Clone(calls), func(c githubtest.Call) bool { return !c.Writes() })
		row("  CPU a run, merging included: the controller with its git; Temporal", "%s; %s", each(0), each(1))
		row("  GitHub calls a task, less those answered 304; writes among them", "%d; %d", len(calls)/tasks, len(writes)/tasks)
		return err
	})
}

// crowd measures what agents cost while they work.
func (b *bench) crowd(agents int) error {
	return b.onFleet(1, agents, nil, func(s scene) error {
		idle, err := s.fleetUsage()
		s.openIssues(agents)
		for i := 0; i < agents && err == nil; i++ {
			_, err = s.NextAgent(s.ctx)
		}
		if err != nil {
			return err
		}
		time.Sleep(b.idleFor / 4) // comments are still being written
		before, beforeErr := s.fleetUsage()
		time.Sleep(b.idleFor)
		after, afterErr := s.fleetUsage()
		for i, name := range []string{"the controller", "Temporal", "the worker"} {
			row(fmt.Sprintf("%s with no agent, and with %d at work", name, agents), "%.0f MB; %.0f MB and %.2f%% of a core",
				idle[i].megabytes, after[i].megabytes, 100*(after[i].cpu-before[i].cpu).Seconds()/b.idleFor.Seconds())
		}
		return errors.Join(beforeErr, afterErr)
	})
}

func (s scene) openIssues(n int) {
	for range n {
		s.Repo.OpenIssue(rig.Writer, "Change something", s.words(500), rig.Label)
	}
}

// fleetUsage is that of the controller, Temporal and the first worker.
func (s scene) fleetUsage() (all [3]usage, err error) {
	for i, process := range []*rig.Process{s.Process, s.Fleet.Temporal, s.Fleet.Workers[0].Process} {
		if all[i], err = usageOf(process.Pid()); err != nil {
			break
		}
	}
	return all, err
}

func loadAverage() string {
	data, _ := os.ReadFile("/proc/loadavg") // usageOf has read /proc
	load, _, _ := strings.Cut(string(data), " ")
	return load
}
