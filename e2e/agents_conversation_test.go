package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/creack/pty"

	"drover/internal/agentcli/modeltest"
	"drover/internal/rig"
)

// The agent's session asks, is answered, is taken over and handed back, is
// steered, and then meets its usage limit, all in a pane.
func TestRealAgentConverses(t *testing.T) {
	for _, agent := range modeltest.Agents(t) {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			var remembers, limited atomic.Bool
			heard := make(chan string, 100)
			team := teamOfModels()
			team["implementer"] = func(r modeltest.Request) modeltest.Reply {
				switch {
				case len(r.Results) == 0:
					return modeltest.Reply{Command: `grep -q Klingon "$DROVER_TASK_FILE" && echo ans''wered || ` + finishCommand + "--ask 'Which language?'"}
				case strings.Contains(r.Results[0], "answered"):
					remembers.Store(strings.Count(r.Body, "do what it says") > 1)
					heard <- "answered"
				}
				return modeltest.Reply{Text: "I am waiting."}
			}
			byRole := modeltest.ByRole(team)
			w, issue := startRealAgent(t, agent, realHerdr(t), func(r modeltest.Request) modeltest.Reply {
				if limited.Load() {
					return modeltest.Reply{Failure: modeltest.UsageLimit, Resets: time.Now().Add(3 * time.Hour)}
				}
				for _, line := range []string{"Carry on with the task", "has guidance for you"} {
					if strings.Contains(r.Prompt, line) {
						heard <- line
						return modeltest.Reply{Text: "Very well."}
					}
				}
				return byRole(r)
			})
			hears := func(line string) {
				t.Helper()
				for got := ""; got != line; {
					select {
					case got = <-heard:
					case <-w.ctx.Done():
						t.Fatalf("the model never hears %q:\n%s", line, w.cli("log", "-t", name(issue)))
					}
				}
			}
			order := func(command string) { issue.Comment(rig.Writer, "/drover "+command) }

			w.says(issue, "Which language?")
			order("answer Klingon")
			hears("answered")
			if !remembers.Load() {
				t.Error("the answer went to a new session")
			}
			order("pause")
			w.says(issue, "paused the task")
			w.attaches(name(issue), "I am waiting.")
			order("resume")
			hears("Carry on with the task")
			order("steer Be brief")
			hears("has guidance for you")
			limited.Store(true)
			order("steer Be briefer")
			w.says(issue, "usage limit until")
		})
	}
}

// attaches runs drover attach on a terminal, until that shows some text.
func (w *world) attaches(task, text string) {
	w.t.Helper()
	attach := w.Command(w.ctx, "attach", task)
	attach.Env = append(attach.Env, "TERM=xterm-256color", "PATH="+filepath.Dir(os.Getenv("HERDR_BIN"))+":"+os.Getenv("PATH"))
	terminal, err := pty.StartWithSize(attach, &pty.Winsize{Rows: 50, Cols: 160})
	must(w.t, err)
	defer attach.Wait() //nolint:errcheck // it ends by losing its terminal
	defer terminal.Close()
	var shown strings.Builder
	for _, word := range strings.Fields(text) {
		for chunk := make([]byte, 4096); !strings.Contains(shown.String(), word); {
			n, err := terminal.Read(chunk)
			if err != nil {
				w.t.Fatalf("drover attach does not show %q: %v\n%q", text, err, shown.String())
			}
			shown.Write(chunk[:n])
		}
	}
}
