package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/files"
	"drover/internal/mirror"
	"drover/internal/run"
	"drover/internal/secrets"
	"drover/internal/workerapi"
)

// attempts is how often a run meets this machine's trouble before it goes to another.
const attempts = 3

// job is one run on this worker, and its run.Listener.
type job struct {
	*Worker
	record
	done chan struct{}

	api    workerapi.Run
	launch run.Launch
	// delivered says that the controller has taken the work. It takes none with a question.
	delivered bool
}

var errStopped = errors.New("the controller has stopped the run")

// see sees the run to its end. An agent whose work can no longer count is stopped.
func (j *job) see(ctx context.Context) {
	log := j.Log.With("run", j.Offer.Run)
	file := filepath.Join(j.records(), url.PathEscape(j.Offer.Run)+".json")
	binding, err := j.bind(ctx, file)
	if err == nil {
		log.Info("running", "task", j.Contract.Task, "role", j.Contract.Role, "generation", binding.Generation)
		err = j.perform(ctx, binding)
	}
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		log.Warn("giving the run up", "error", err)
		if j.Contract.ID != "" {
			if _, err := j.Host.Stop(ctx, j.Contract); err != nil {
				log.Error("the agent could not be stopped", "error", err)
				return // the next start tries again
			}
		}
	}
	if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("the run's record stays", "error", err)
	}
}

func (j *job) bind(ctx context.Context, file string) (b workerapi.Binding, err error) {
	err = j.persist(ctx, func() (err error) {
		b, err = j.Controller.Bind(ctx, j.Offer.Run, workerapi.Bind{Worker: j.Name, Offer: j.Offer.Offer})
		return err
	})
	if err != nil {
		return b, err
	}
	j.Contract, j.api = b.Contract, workerapi.Run{Client: j.Controller, ID: j.Offer.Run, Generation: b.Generation}
	return b, files.Put(file, j.record)
}

// perform executes the run under the controller's orders, and hands over its end.
func (j *job) perform(ctx context.Context, b workerapi.Binding) error {
	running, interrupt := context.WithCancelCause(ctx)
	if b.Stopping {
		interrupt(errStopped)
	}
	if b.Paused {
		if err := j.Host.Pause(running, j.Contract, true); err != nil {
			interrupt(err)
		}
	}
	var obeying sync.WaitGroup
	obeying.Go(func() { interrupt(j.obey(running)) })
	remains, err := j.execute(running, b.Files)
	if err != nil && running.Err() != nil {
		err = context.Cause(running)
	}
	interrupt(nil)
	obeying.Wait()

	if ctx.Err() != nil || errors.Is(err, workerapi.ErrStale) {
		return err
	} else if err != nil {
		if remains, err = j.stop(ctx, err); err != nil {
			return err
		}
	}
	return j.end(ctx, remains)
}

func (j *job) execute(ctx context.Context, given map[string][]byte) (remains run.Remains, err error) {
	// A run that cannot be described cannot be launched, and Execute says why.
	j.launch, _ = j.Host.Describe(j.Contract)
	for attempt := 1; ; attempt++ {
		if err = j.fetch(ctx, j.Contract.Commits()...); err == nil {
			remains, err = j.Host.Execute(ctx, j.Contract, given, j)
		}
		if err == nil || lasting(err) || attempt == attempts || !sleep(ctx, longestPause) {
			return remains, err
		}
	}
}

// stop ends a run for a reason.
func (j *job) stop(ctx context.Context, why error) (run.Remains, error) {
	remains, err := j.Host.Stop(ctx, j.Contract)
	if !errors.Is(why, errStopped) {
		// An error's further lines are a program's output, which a public thread must not show.
		reason, output, _ := strings.Cut(j.redact(why), "\n")
		remains.Status, remains.Reason, remains.Output = engine.RunLost, "on the worker "+j.Name+": "+reason, cmp.Or(output, remains.Output)
	}
	if runner.IsFinal(why) {
		remains.Status = engine.RunFailed
	}
	return remains, err
}

func (j *job) redact(err error) string {
	return secrets.Redact(err.Error(), j.Host.Secrets(j.Contract)...)
}

// given is asked for each time, since a service adds secrets when it starts.
func (j *job) given() workerapi.Given {
	return workerapi.Given{Launch: j.launch, Secrets: j.Host.Secrets(j.Contract)}
}

// end uploads what is left of the run, with any unfinished work.
func (j *job) end(ctx context.Context, remains run.Remains) error {
	e := workerapi.End{Remains: remains, Given: j.given()}
	var work spooled
	if !j.delivered && len(j.Contract.Verdicts) == 0 {
		var err error
		if work, err = j.spool(func(w io.Writer) error { return j.Host.Salvage(ctx, j.Contract, w) }); err != nil {
			e.Unsalvaged = j.redact(err)
		}
		defer work.close()
	}
	return j.persist(ctx, func() error { return j.api.End(ctx, e, work.reader()) })
}

// Finish implements run.Listener.
func (j *job) Finish(ctx context.Context, req run.Request, bundle io.Reader) (reply run.Reply, err error) {
	var work spooled
	if bundle != nil {
		work, err = j.spool(func(w io.Writer) error {
			_, err := io.Copy(w, bundle)
			return err
		})
		if err != nil {
			return reply, err
		}
		defer work.close()
	}
	f := workerapi.Finish{ID: rand.Text(), Request: req, Given: j.given()}
	err = j.persist(ctx, func() (err error) {
		reply, err = j.api.Finish(ctx, f, work.reader())
		return err
	})
	j.delivered = reply.Answer == run.Accepted && strings.TrimSpace(req.Ask) == ""
	return reply, err
}

// Report implements run.Listener.
func (j *job) Report(ctx context.Context, report engine.RunReport) error {
	return j.persist(ctx, func() error { return j.api.Report(ctx, report) })
}

// fetch gets the commits that the worker's mirror lacks.
func (j *job) fetch(ctx context.Context, commits ...string) error {
	m, err := j.mirrors.Open(ctx, engine.Repo{ID: j.Contract.Key.RepoID, Name: j.Contract.Repo})
	if err != nil || m.Ensure(ctx, commits...) == nil { // it has no remote, so that only looks
		return err
	}
	// One at a time, so that a repository's first runs download it once.
	lock, _ := j.fetching.LoadOrStore(j.Contract.Key.RepoID, new(sync.Mutex))
	var own error // unlike the controller's absence, it is not waited out
	err = j.persist(ctx, func() error {
		lock.(*sync.Mutex).Lock()
		defer lock.(*sync.Mutex).Unlock()
		var tips []string
		if tips, own = m.Tips(ctx); own != nil {
			return nil //nolint:nilerr // It is returned below.
		}
		return j.api.Fetch(ctx, tips, func(bundle io.Reader) error {
			own = m.Receive(ctx, bundle)
			return nil
		})
	})
	return errors.Join(err, own)
}

// spooled is a bundle that can be sent more than once. The zero value is none.
type spooled struct {
	file *os.File
	size int64
}

func (j *job) spool(write func(io.Writer) error) (s spooled, err error) {
	if s.file, err = os.CreateTemp(j.records(), "bundle-"); err != nil {
		return s, err
	}
	if err = errors.Join(os.Remove(s.file.Name()), write(s.file)); err == nil {
		s.size, err = s.file.Seek(0, io.SeekEnd)
	}
	if s.size > mirror.MaxBundle {
		err = runner.Final(fmt.Errorf("the work is larger than %d MiB", mirror.MaxBundle>>20))
	}
	if err != nil {
		s.close()
		return spooled{}, err
	}
	return s, nil
}

func (s spooled) reader() io.Reader {
	if s.size == 0 {
		return nil
	}
	return io.NewSectionReader(s.file, 0, s.size)
}

func (s spooled) close() { _ = s.file.Close() } // a nil file says so, and no more
