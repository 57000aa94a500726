package e2e

import (
	"context"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"drover/herdr/herdrtest"
	"drover/internal/agentcli/modeltest"
	"drover/internal/githubtest"
	"drover/internal/rig"
)

const finishCommand = `"$DROVER_BIN" agent finish `

// teamOfModels scripts a task with one round of changes. Each role acts on what
// it finds in its task file or its checkout.
func teamOfModels() map[string]modeltest.Script {
	return map[string]modeltest.Script{
		"triager": modeltest.Commands(`grep -q greeting.txt "$DROVER_TASK_FILE" && ` + finishCommand + "--verdict accept"),
		"implementer": modeltest.Commands(
			`grep -q misspelt "$DROVER_TASK_FILE" && echo hello > greeting.txt || echo helo > greeting.txt`,
			finishCommand+"--title 'Add the greeting' --summary 'As asked.'"),
		"reviewer": modeltest.Commands(
			"grep -q hello greeting.txt || "+finishCommand+"--verdict request_changes --finding 'greeting.txt:1:It is misspelt'",
			"grep -q hello greeting.txt && "+finishCommand+"--verdict approve"),
	}
}

// startRealAgent labels an issue for a real agent program, which runs in the
// sandbox and, given a server, in herdr.
func startRealAgent(t *testing.T, agent string, server *herdrtest.Server, model modeltest.Script) (*world, *githubtest.Issue) {
	o := rig.Options{
		Workflow: live + "verify: [test -s greeting.txt]\n",
		Config:   map[string]any{"sandbox": true, "default_agent": agent},
		Env:      modeltest.Start(t, model).Env(agent),
	}
	if server != nil {
		o.Config["backend"], o.Env = "herdr", append(o.Env, "HERDR_SOCKET_PATH="+server.Socket)
	}
	w := start(t, o)
	// Some of these programs take many seconds to start, and do so five times.
	ctx, cancel := context.WithTimeout(t.Context(), 6*time.Minute)
	t.Cleanup(cancel)
	w.ctx = ctx
	w.greenCI()
	return w, w.label("The greeting is missing", "Please add greeting.txt.")
}

func realHerdr(t *testing.T) *herdrtest.Server {
	if os.Getenv("HERDR_BIN") == "" {
		t.Skip("set HERDR_BIN to run real agents in a pane")
	}
	return herdrtest.Start(t)
}

func (w *world) mergesTheGreeting(issue *githubtest.Issue) {
	w.t.Helper()
	w.merged(issue)
	if got, _ := w.Repo.File(w.Repo.DefaultBranch(), "greeting.txt"); got != "hello\n" {
		w.t.Errorf("merged %q", got)
	}
	w.says(issue, "tokens")
}

func TestRealAgentFromLabelToMerge(t *testing.T) {
	for _, agent := range modeltest.Agents(t) {
		t.Run(agent+"/headless", func(t *testing.T) {
			t.Parallel()
			w, issue := startRealAgent(t, agent, nil, modeltest.ByRole(teamOfModels()))
			w.mergesTheGreeting(issue)
		})
		t.Run(agent+"/pane", func(t *testing.T) {
			t.Parallel()
			w, issue := startRealAgent(t, agent, realHerdr(t), modeltest.ByRole(teamOfModels()))
			w.mergesTheGreeting(issue)
		})
	}
}

func TestRealAgentOutlastsARestartOfHerdr(t *testing.T) {
	for _, agent := range modeltest.Agents(t) {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			server, team, atWork := realHerdr(t), teamOfModels(), make(chan struct{})
			implement := team["implementer"]
			var began atomic.Bool
			team["implementer"] = func(r modeltest.Request) modeltest.Reply {
				if began.Swap(true) {
					return implement(r)
				}
				close(atWork)
				return modeltest.Reply{Command: "tail -f /dev/null"}
			}
			w, issue := startRealAgent(t, agent, server, modeltest.ByRole(team))
			select {
			case <-atWork:
			case <-w.ctx.Done():
				t.Fatal("the implementer never began")
			}
			server.Restart()
			w.mergesTheGreeting(issue)
		})
	}
}
