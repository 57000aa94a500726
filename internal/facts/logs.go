package facts

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/internal/github"
	"drover/internal/taskfile"
)

const (
	maxLogs        = 5
	maxAnnotations = 20
	// logWindow is how much of a log's end is searched for the step that failed.
	logWindow = 1 << 20
)

// Logs returns what failed checks have to say, with the most telling part last.
// What GitHub will not show, such as a log that has expired, is said to be so.
func (r *Reader) Logs(ctx context.Context, task engine.Task, failures []engine.Check) ([]taskfile.Log, error) {
	repo := r.GitHub.Repo(task.Repo)
	logs := make([]taskfile.Log, len(failures))
	var g errgroup.Group
	for i, check := range failures {
		logs[i] = taskfile.Log{Check: check.Name, URL: check.URL}
		output := checkOutput
		switch {
		case i >= maxLogs, check.Kind == engine.KindStatus, check.Kind == engine.KindWorkflow:
			continue
		case check.Kind == engine.KindJob:
			output = jobLog
		}
		g.Go(func() error {
			var parts []string
			for _, read := range []func(context.Context, github.Repo, int64) (string, error){output, annotations} {
				part, err := read(ctx, repo, check.ID)
				if reason, refused := github.Refusal(err); refused {
					part = "Drover could not read all of this check's output: " + reason
				} else if err != nil {
					return err
				}
				parts = append(parts, part)
			}
			logs[i].Text = strings.TrimSpace(strings.Join(parts, "\n"))
			return nil
		})
	}
	return logs, g.Wait()
}

func checkOutput(ctx context.Context, repo github.Repo, id int64) (string, error) {
	run, err := github.Get[github.CheckRun](ctx, repo.Client, repo.Path("/check-runs/%d", id))
	return strings.Join([]string{run.Output.Title, run.Output.Summary, run.Output.Text}, "\n"), err
}

var logTime = regexp.MustCompile(`(?m)^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z `)

// jobLog returns a log up to its last error, since only tidying up follows that.
func jobLog(ctx context.Context, repo github.Repo, id int64) (string, error) {
	var end tail
	if err := repo.Do(ctx, http.MethodGet, repo.Path("/actions/jobs/%d/logs", id), nil, &end); err != nil {
		return "", err
	}
	log := string(end)
	if at := strings.LastIndex(log, "##[error]"); at >= 0 {
		line, _, _ := strings.Cut(log[at:], "\n")
		log = log[:at] + line
	}
	return logTime.ReplaceAllString(log, ""), nil
}

// tail keeps at least the last logWindow bytes written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	if *t = append(*t, p...); len(*t) > 2*logWindow {
		*t = append((*t)[:0], (*t)[len(*t)-logWindow:]...)
	}
	return len(p), nil
}

func annotations(ctx context.Context, repo github.Repo, id int64) (string, error) {
	all, err := github.Get[[]struct {
		Path, Message string
		Line          int    `json:"start_line"`
		Level         string `json:"annotation_level"`
	}](ctx, repo.Client, repo.Path("/check-runs/%d/annotations?per_page=100", id))
	var lines []string
	for _, a := range all {
		if a.Level == "failure" && len(lines) < maxAnnotations {
			lines = append(lines, fmt.Sprintf("%s:%d: %s", a.Path, a.Line, a.Message))
		}
	}
	return strings.Join(lines, "\n"), err
}
