package rig

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"gopkg.in/yaml.v3"
)

// ErrNoTemporal means that a fleet cannot be tried here.
var ErrNoTemporal = errors.New("temporal is not on PATH: it is conda-forge's temporalio-cli")

// CheckTemporal returns ErrNoTemporal, or nil.
func CheckTemporal() error {
	if _, err := exec.LookPath("temporal"); err != nil {
		return ErrNoTemporal
	}
	return nil
}

// FleetOptions make Drover a controller. Options.Config then applies to the workers too.
type FleetOptions struct {
	// Workers are started with the controller, and named worker-1 and so on.
	Workers int
	// Slots is the max_agents of each. The default is the controller's.
	Slots int
	// Port is added to the controller's `fleet` keys, and Worker to each `worker`.
	Port, Worker map[string]any
}

// Fleet is a real Temporal server, and the workers so far.
type Fleet struct {
	Temporal *Process
	// Address is Temporal's, and URL the worker API's.
	Address, URL string
	Workers      []*Worker

	settings map[string]any // of a worker
}

// Worker is drover worker on a home of its own.
type Worker struct {
	*Process
	Name, Home string
}

// Runs reports whether an agent was launched by this worker.
func (w *Worker) Runs(a *Agent) bool { return strings.HasPrefix(a.TaskFile, w.Home+"/") }

// setUpFleet turns a single machine's settings into a controller's.
func (r *Rig) setUpFleet(settings map[string]any) error {
	o := r.opts.Fleet
	address, err := FreeAddress()
	listen, listenErr := FreeAddress()
	if err := errors.Join(err, listenErr, CheckTemporal()); err != nil {
		return err
	}
	r.Fleet = &Fleet{Address: address, URL: "http://" + listen}
	if o.Port["cert_file"] != nil {
		r.Fleet.URL = "https://" + listen
	}
	r.Fleet.Temporal = &Process{command: func() *exec.Cmd {
		_, port, _ := strings.Cut(address, ":")
		return r.temporal(context.Background(), "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port,
			"--db-filename", filepath.Join(r.dir, "temporal.db"), "--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL")
	}, ready: "Server:"}

	settings["temporal"] = map[string]any{"address": address}
	r.Fleet.settings = maps.Clone(settings)
	for _, key := range []string{"github", "repos", "listen", "admin"} {
		delete(r.Fleet.settings, key)
	}
	if o.Slots > 0 {
		r.Fleet.settings["max_agents"] = o.Slots
	}
	settings["backend"], settings["fleet"] = "temporal", with(map[string]any{"listen": listen}, o.Port)
	return nil
}

func with(settings map[string]any, more ...map[string]any) map[string]any {
	settings = maps.Clone(settings)
	for _, m := range more {
		maps.Copy(settings, m)
	}
	return settings
}

func (r *Rig) temporal(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "temporal", args...)
	cmd.Env = []string{"HOME=" + filepath.Join(r.dir, "user")}
	return cmd
}

// Temporal runs Temporal's CLI on the rig's server.
func (r *Rig) Temporal(ctx context.Context, args ...string) (string, error) {
	out, err := r.temporal(ctx, append(args, "--address", r.Fleet.Address)...).CombinedOutput()
	return string(out), err
}

// startFleet starts Temporal and the workers, the first time.
func (r *Rig) startFleet(ctx context.Context) error {
	if r.Fleet == nil || r.Fleet.Temporal.cmd != nil {
		return nil
	}
	err := r.Fleet.Temporal.Start(ctx)
	for i := 0; i < r.opts.Fleet.Workers && err == nil; i++ {
		_, err = r.AddWorker(ctx, nil)
	}
	return err
}

// AddWorker starts a worker, with further `worker` keys, and variables that only it has.
func (r *Rig) AddWorker(ctx context.Context, keys map[string]any, env ...string) (*Worker, error) {
	w := &Worker{Name: fmt.Sprint("worker-", len(r.Fleet.Workers)+1)}
	w.Home = filepath.Join(r.dir, w.Name)
	w.Process = &Process{ready: "msg=serving", command: func() *exec.Cmd {
		cmd := r.Command(context.Background(), "worker", "--home", w.Home)
		cmd.Env = slices.Concat(cmd.Env, env)
		return cmd
	}}
	own := with(map[string]any{"controller": r.Fleet.URL, "name": w.Name}, r.opts.Fleet.Worker, keys)
	config, err := yaml.Marshal(with(r.Fleet.settings, map[string]any{"worker": own}))
	token, tokenErr := os.ReadFile(filepath.Join(r.Home, "worker.token"))
	err = errors.Join(err, tokenErr,
		os.MkdirAll(w.Home, 0o700),
		os.WriteFile(filepath.Join(w.Home, "drover.yaml"), config, 0o600),
		os.WriteFile(filepath.Join(w.Home, "worker.token"), token, 0o600))
	if err != nil {
		return nil, err
	}
	r.Fleet.Workers = append(r.Fleet.Workers, w)
	return w, w.Start(ctx)
}

func (f *Fleet) close() {
	if f == nil {
		return
	}
	for _, w := range f.Workers {
		w.Stop(syscall.SIGKILL)
	}
	f.Temporal.Stop(syscall.SIGKILL)
}
