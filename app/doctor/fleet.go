package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"drover/app/api"
	"drover/internal/config"
	"drover/internal/control"
	"drover/internal/workerapi"
)

const fleetTime = 10 * time.Second

// TemporalProgram returns the path of drover-temporal, which is installed beside this program.
func TemporalProgram() (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	program := filepath.Join(filepath.Dir(self), "drover-temporal")
	if _, err := os.Stat(program); err != nil {
		return "", fmt.Errorf("a fleet needs %s: it comes with each release, or from `go install ./cmd/drover ./cmd/drover-temporal`", program)
	}
	return program, nil
}

func checkTemporalProgram(context.Context) Report {
	program, err := TemporalProgram()
	if err != nil {
		return Report{Fail("fleet", err.Error(), "install it beside drover")}
	}
	return Report{Pass("fleet", "%s", program)}
}

// checkWorkers asks drover serve, which is what talks to Temporal.
func checkWorkers(ctx context.Context, cfg config.Config) (report Report) {
	ctx, cancel := context.WithTimeout(ctx, fleetTime)
	defer cancel()
	var page control.Page
	client, err := api.NewClient(cfg.Home)
	if err == nil {
		page, err = client.List(ctx, control.Query{Limit: 1})
	}
	if err != nil {
		return Report{Warn("workers", err.Error(), "start `drover serve`, and ask again")}
	} else if page.Fleet == nil {
		return Report{Warn("workers", "drover serve runs with another backend", "restart it")}
	}
	view := page.Fleet
	if view.Trouble != "" {
		return Report{Fail("workers", view.Trouble, "start Temporal, or correct `temporal` in drover.yaml")}
	} else if len(view.Workers) == 0 {
		return Report{Fail("workers", "there are none", "start `drover worker` on a host")}
	}
	slots := 0
	for _, w := range view.Workers {
		slots += w.Slots
		report = append(report, Pass("worker "+w.Name, "pools: %s; runs: %s", w.Serves(), w.Load()))
	}
	for _, pool := range view.Unserved() {
		report = append(report, Fail("pool "+pool, "runs wait in it, and no worker serves it", "add it to a worker's worker.pools"))
	}
	if slots > cfg.MaxAgents {
		report = append(report, Warn("workers", fmt.Sprintf("they have %d slots, and max_agents allows the whole fleet %d", slots, cfg.MaxAgents),
			"raise max_agents in the controller's drover.yaml"))
	}
	return report
}

func checkController(ctx context.Context, cfg config.Config) Report {
	controller, err := workerapi.NewClient(cfg)
	if err == nil {
		err = controller.Ping(ctx)
	}
	if err != nil {
		return Report{Fail("controller", err.Error(), "start `drover serve` there, or correct `worker` in drover.yaml")}
	}
	return Report{Pass("controller", "%s takes the token", cfg.Worker.Controller)}
}
