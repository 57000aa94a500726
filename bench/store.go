package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/app/api"
	"drover/engine"
	"drover/internal/config"
	"drover/internal/rig"
	"drover/store"
)

// store measures a home with many tasks, which are copies of two real ones.
func (b *bench) store() error {
	return b.withScene(rig.Options{Agent: rig.Oblige}, func(s scene) error {
		pulls, err := s.waitingTasks(2)
		if err != nil {
			return err
		}
		s.Repo.Check(pulls[0].Head(), "test", "success")
		if err := s.shows(s.Repo.Issue(1), "Merged"); err != nil {
			return err
		}
		have := 0
		for _, waiting := range []int{b.scaled(1000), b.scaled(10_000)} {
			s.Stop(syscall.SIGTERM)
			if err := s.copyTasks(have, 11*waiting); err != nil {
				return err
			}
			have = 11 * waiting
			fmt.Printf(" %d tasks waiting and %d finished\n", waiting, 10*waiting)
			if err := s.measureViews(); err != nil {
				return err
			}
		}
		return nil
	})
}

// copyTasks stores the copies with numbers in a range. Every eleventh waits.
func (s scene) copyTasks(from, to int) (err error) {
	db, err := store.Open(s.ctx, config.Home(s.Home).Store())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	merged, err := db.Task(s.ctx, engine.Key{RepoID: s.Repo.ID, Issue: 1})
	if err != nil {
		return err
	}
	waiting, err := db.Task(s.ctx, engine.Key{RepoID: s.Repo.ID, Issue: 2})
	if err != nil {
		return err
	}
	merged.Timers = nil // it is long past
	var group errgroup.Group
	group.SetLimit(512)
	for i := from; i < to; i++ {
		task := merged
		task.Updated = task.Updated.Add(-time.Duration(s.random.Int64N(int64(365 * 24 * time.Hour))))
		if i%11 == 0 {
			task = waiting
		}
		task.Issue, task.PR.Number, task.PR.Head = 1000+2*i, 1001+2*i, fmt.Sprintf("%040x", s.random.Uint64())
		group.Go(func() error {
			_, err := db.Commit(s.ctx, engine.Commit{Key: task.Key, Entries: []engine.Entry{{At: task.Updated, Event: engine.Observed{}, Task: task}}})
			return errors.Join(err, db.Show(s.ctx, task.Key, func(engine.Task) error { return nil }))
		})
	}
	return group.Wait()
}

func (s scene) measureViews() error {
	started := time.Now()
	if err := s.Start(s.ctx); err != nil {
		return err
	}
	status := func() error { return succeed(s.Command(s.ctx, "status")) }
	if err := status(); err != nil {
		return err
	}
	row("Start to the first answer of drover status", "%s", millis(time.Since(started)))
	token, err := api.ReadToken(config.Home(s.Home))
	if err != nil {
		return err
	}
	const listTasks = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_tasks","arguments":{}}}`
	for _, view := range []struct {
		name string
		get  func() error
	}{
		{"drover status", status},
		{"The dashboard", func() error { return s.admin(token, http.MethodGet, "/", "", rig.RepoName) }},
		{"MCP list_tasks", func() error { return s.admin(token, http.MethodPost, "/mcp", listTasks, rig.RepoName) }},
	} {
		took, err := timed(s.rounds, view.get)
		if err != nil {
			return err
		}
		row(view.name, "%s", took)
	}
	used, err := usageOf(s.Pid())
	row("Memory after all that", "%.1f MB", used.megabytes)
	return err
}

// admin makes a request whose reply must hold some text.
func (s scene) admin(token, method, path, body, want string) error {
	request, err := http.NewRequestWithContext(s.ctx, method, "http://"+s.Admin+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err == nil && !strings.Contains(string(text), want) {
		err = fmt.Errorf("%s %s: %s: %.200s", method, path, reply.Status, text)
	}
	return err
}
