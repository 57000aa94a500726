package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/internal/git"
	"drover/internal/githubtest"
	"drover/internal/rig"
)

func (b *bench) cli() error {
	took, err := timed(b.rounds, func() error { return succeed(exec.CommandContext(b.ctx, b.programs.Drover, "version")) })
	if err != nil {
		return err
	}
	row("drover version", "%s", took)
	for _, states := range []int{100, 1000, 10_000} {
		file := filepath.Join(b.dir, "workflow.yml")
		if err := os.WriteFile(file, []byte(b.workflow(states)), 0o600); err != nil {
			return err
		}
		took, err := timed(b.rounds, func() error { return succeed(exec.CommandContext(b.ctx, b.programs.Drover, "validate", file)) })
		if err != nil {
			return err
		}
		row(fmt.Sprintf("drover validate on %d states", states), "%s", took)
	}
	return nil
}

// workflow returns a valid graph of agent states, each of which can go on or back.
func (b *bench) workflow(states int) string {
	var caps, graph strings.Builder
	for i := range states - 1 {
		fmt.Fprintf(&caps, "    s%d: 3\n", i)
		fmt.Fprintf(&graph, `  s%d:
    entry: { spawn: coder }
    transitions:
      - { when: { event: agent.done }, evaluate: { gate: pr }, branch: { pass: s%d, fail: s%d } }
      - { when: { timeout: %dm }, to: s%d }
`, i, i+1, b.random.IntN(i+1), 1+b.random.IntN(99), states-1)
	}
	return fmt.Sprintf("version: 1\nname: bench\nentry_state: s0\nroles: { coder: {} }\ngates: { pr: { type: github_pr } }\n"+
		"policies:\n  retry_caps:\n%sstates:\n%s  s%d: { terminal: success }\n", &caps, &graph, states-1)
}

// idle watches a Drover with no tasks and one with 50 that wait, side by side.
func (b *bench) idle() error {
	var group errgroup.Group
	for _, waiting := range []int{0, 50} {
		group.Go(func() error { // only the one with tasks draws on b.random
			return b.withScene(rig.Options{Agent: rig.Oblige}, func(s scene) error {
				if _, err := s.waitingTasks(waiting); err != nil {
					return err
				}
				time.Sleep(2 * time.Second) // for what follows the start
				calls := len(s.GitHub.Calls())
				before, err := usageOf(s.Pid())
				if err != nil {
					return err
				}
				select {
				case <-time.After(b.idleFor):
				case <-b.ctx.Done():
				}
				after, err := usageOf(s.Pid())
				row(fmt.Sprintf("%d tasks waiting, for %s", waiting, b.idleFor), "%d GitHub calls, %.1f MB, %.3f%% of a core",
					len(s.GitHub.Calls())-calls, after.megabytes, 100*float64(after.cpu-before.cpu)/float64(b.idleFor))
				return err
			})
		})
	}
	return group.Wait()
}

// checkout compares all of label to launch with git's own way to get a second working tree.
func (b *bench) checkout() error {
	for _, files := range []int{b.scaled(5000), b.scaled(50_000)} {
		dir, err := b.repository(files)
		if err != nil {
			return err
		}
		err = b.withScene(rig.Options{Repo: githubtest.RepoOptions{From: dir}}, func(s scene) error {
			var ours, gits samples
			var agent *rig.Agent
			for range 1 + max(3, b.rounds/3) {
				labelled := time.Now()
				issue := s.Repo.OpenIssue(rig.Writer, "Change something", b.words(300), rig.Label)
				if agent, err = s.NextAgent(b.ctx); err != nil {
					return err
				}
				ours.add(agent.Launched.Sub(labelled))
				agent.Verdict("reject")
				if err := s.shows(issue, "Rejected"); err != nil {
					return err
				}
				started := time.Now()
				if _, err := (git.Cmd{Dir: dir}).Run(b.ctx, "worktree", "add", "--detach", fmt.Sprint(dir, "-", issue.Number)); err != nil {
					return err
				}
				gits.add(time.Since(started))
			}
			row(fmt.Sprintf("Label to agent launched, %d files; git worktree add", files), "%s; %s", ours[1:], gits[1:]) // the first fills the mirror
			row("  objects in the checkout; in the repository", "%d kB; %d kB",
				folderSize(filepath.Join(agent.Dir, ".git", "objects"))/1000, folderSize(filepath.Join(dir, "objects"))/1000)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func folderSize(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	})
	return size
}
