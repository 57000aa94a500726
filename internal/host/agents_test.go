package host_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"drover/engine"
	"drover/internal/agentcli/modeltest"
	"drover/internal/run"
)

const realFinish = `"$DROVER_BIN" agent finish`

var realKickoff = regexp.MustCompile(`/\S+ agent finish`)

// realAgent is a fixture for one of the agent programs in DROVER_TEST_AGENTS.
type realAgent struct {
	*fixture
	name string
}

// eachRealAgent runs a test in the sandbox, headless and in the real herdr.
func eachRealAgent(t *testing.T, test func(*testing.T, realAgent)) {
	for _, name := range modeltest.Agents(t) {
		for mode, p := range map[string]place{"headless": confined, "pane": {pane: true, sandbox: true}} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				if p.pane && os.Getenv("HERDR_BIN") == "" {
					t.Skip("set HERDR_BIN to run real agents in a pane")
				}
				t.Parallel()
				must(t, sandboxError())
				test(t, realAgent{newFixture(t, p), name})
			})
		}
	}
}

// talksTo points the agent at a scripted model.
func (a realAgent) talksTo(script modeltest.Script) {
	a.opts.Environ = append(a.opts.Environ, modeltest.Start(a.t, script).Env(a.name)...)
	a.opts.Tick = 200 * time.Millisecond
	a.restart()
}

func (a realAgent) role(role string) run.Contract {
	c := a.contract("")
	c.Agent, c.Role = a.name, role
	return c
}

func TestRealAgentImplementsAndReviews(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		key := a.cfg.Home.Path("app.pem")
		must(t, os.WriteFile(key, []byte("the App's key"), 0o600))
		a.talksTo(modeltest.ByRole(map[string]modeltest.Script{
			"implementer": func(r modeltest.Request) modeltest.Reply {
				steps := []string{`cat "$DROVER_TASK_FILE" ` + key + ` > fix; printenv GITHUB_TOKEN >> fix`, realFinish + " --title Fix"}
				if len(r.Results) > 1 && strings.Contains(r.Results[1], "Add a test.") {
					steps = append(steps, "echo tested > test", realFinish+" --title Fixed")
				}
				return modeltest.Commands(steps...)(r)
			},
			"reviewer": modeltest.Commands(realFinish + " --verdict approve --summary Good"),
		}))

		e := a.begin(a.role("implementer"))
		e.answer(run.Repair, "Add a test.")
		request := e.answer(run.Accepted, "")
		if usage := e.ends(engine.RunFinished).Usage; usage.Tokens < 4*modeltest.InputTokens || usage.Unpriced != (a.name == "codex" || a.name == "gemini") {
			t.Errorf("usage = %+v", usage)
		}
		commit := a.receive(request.bundle)
		equal(t, "the title", request.Title, "Fixed")
		equal(t, "the changed files", a.git("diff", "--name-only", a.start, commit), "fix\ntest")
		equal(t, "what the agent could read", a.git("show", commit+":fix"), "Fix the bug.")

		review := a.role("reviewer")
		review.Start, review.Verdicts = commit, []string{"approve", "request_changes"}
		request, _ = a.finished(review)
		equal(t, "the verdict", request.Verdict, "approve")
	})
}

func TestRealAgentFinishesWithoutAShellAndResumes(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.talksTo(func(r modeltest.Request) modeltest.Reply {
			// The command is the one that the kickoff gives.
			finish := realKickoff.FindString(r.Prompt) + " --summary "
			if strings.Contains(r.Body, "First round.") && strings.Contains(r.Body, "Second round.") {
				return modeltest.Commands(finish + "'Both rounds'")(r)
			}
			return modeltest.Commands(finish + "'One round'")(r)
		})
		for _, round := range [][2]string{{"First round.", "One round"}, {"Second round.", "Both rounds"}} {
			c := a.role("implementer")
			c.Kickoff, c.Resume, c.AllowedTools = round[0], true, []string{"Read"}
			request, _ := a.finished(c)
			equal(t, "what the model knew", request.Summary, round[1])
		}
	})
}

func TestRealAgentAtItsLimit(t *testing.T) {
	eachRealAgent(t, func(_ *testing.T, a realAgent) {
		a.talksTo(func(modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Failure: modeltest.UsageLimit, Resets: time.Now().Add(time.Hour)}
		})
		a.begin(a.role("implementer")).ends(engine.RunLimited)
	})
}

func TestRealAgentIsRemindedToFinish(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.opts.Idle = 10 * time.Second
		a.talksTo(func(r modeltest.Request) modeltest.Reply {
			if strings.Contains(r.Prompt, "You have not finished") {
				return modeltest.Commands(realFinish)(r)
			}
			return modeltest.Reply{Text: "That is all."}
		})
		if a.herdr == nil { // it exits, so nobody is there to remind
			contains(t, a.begin(a.role("implementer")).ends(engine.RunFailed).Reason, "without calling finish")
			return
		}
		a.finished(a.role("implementer"))
	})
}
