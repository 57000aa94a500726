package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"drover/herdr/herdrtest"
	"drover/internal/githubtest"
	"drover/internal/rig"
)

func lacks(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s has %q:\n%s", what, part, text)
		}
	}
}

// refused returns what a finish that must be sent back said.
func (s story) refused(agent *rig.Agent, flags ...string) string {
	s.t.Helper()
	answer := agent.Finish(flags...)
	if answer.Code != 1 {
		s.t.Fatalf("finish ended with %d, want it sent back: %s", answer.Code, answer.Output)
	}
	return answer.Output
}

func (s story) order(command string) { s.issue.Comment(rig.Writer, "/drover "+command) }

// steeringRow waits until the comment shows so many of a remark's three facts.
func (s story) steeringRow(remark string, facts int) {
	s.t.Helper()
	row := regexp.MustCompile(remark + `.*`)
	s.until(fmt.Sprintf("%q has %d facts", remark, facts), func() bool {
		return strings.Count(row.FindString(strings.Join(s.statusComments(s.issue), "")), "✓") == facts
	})
}

func (w *world) callTool(tool, arguments string) string {
	w.t.Helper()
	call := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
	req, err := http.NewRequestWithContext(w.ctx, http.MethodPost, "http://"+w.Admin+"/mcp", strings.NewReader(call))
	must(w.t, err)
	req.Header = http.Header{"Authorization": {"Bearer " + w.token()}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	reply, err := http.DefaultClient.Do(req)
	must(w.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	must(w.t, err)
	return string(body)
}

func TestQuestionGivesUpItsSlot(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, o rig.Options) {
		o.Workflow, o.Config["max_agents"] = unreviewed(""), 1
		stage := newStage(t, o)
		s := stage.begin()
		first := s.next("implementer")
		other := stage.begin()
		first.Write("half.txt", "half\n")
		first.Finish("--ask", "Tabs or spaces?")
		contains(t, "the comment", s.says(s.issue, "Tabs or spaces?"), "/drover answer")
		contains(t, "the status", s.cli("status", name(s.issue)), "Tabs or spaces?")
		other.next("implementer").Finish("--ask", "And here?")

		s.order("answer Tabs.")
		second := s.next("implementer")
		contains(t, "the task", second.Task, "Tabs or spaces?", "Tabs.", "unpushed work")
		second.Finish("--ask", "How wide?")
		s.says(s.issue, "How wide?")
		s.cli("answer", name(s.issue), "Eight.")
		third := s.next("implementer")
		contains(t, "the task", third.Task+third.Sh(`cat "${DROVER_TASK_FILE%/*}/issue.md"`).Output, "Tabs.", "How wide?", "Eight.")
		pull := s.change(third, "rest.txt", "rest\n")
		if _, kept := s.Repo.File(pull.Head(), "half.txt"); !kept {
			t.Error("the work from before the question is lost")
		}
	})
}

func TestWhatMaintainersSayReachesEveryLaterRole(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{}).begin()
	s.next("triager").Finish("--ask", "Which version?")
	s.says(s.issue, "Which version?")
	s.order("answer The second.")
	triager := s.next("triager")
	s.order("steer Leave the parser alone")
	s.steeringRow("Leave the parser alone", 1)
	contains(t, "the answer", s.refused(triager, "--verdict", "accept"), "Leave the parser alone")
	s.steeringRow("Leave the parser alone", 2)
	triager.Verdict("accept")
	s.steeringRow("Leave the parser alone", 3)

	implementer := s.next("implementer")
	contains(t, "the implementer's task", implementer.Task, "Which version?", "The second.", "Leave the parser alone")
	s.cli("steer", name(s.issue), "Use tabs")
	contains(t, "the tool's result", s.callTool("steer_task", `{"issue":1,"text":"Add no dependency"}`), "dispatched")
	s.steeringRow("Add no dependency", 1)
	implementer.Write("a.txt", "a\n")
	contains(t, "the answer", s.refused(implementer), "Use tabs", "Add no dependency")
	s.change(implementer, "a.txt", "\ta\n")
	s.steeringRow("Use tabs", 3)
	contains(t, "the reviewer's task", s.next("reviewer").Task, "The second.", "Leave the parser alone", "Use tabs", "Add no dependency")
}

// inPane starts a story whose agents are in herdr, and print screens that it knows.
func inPane(t *testing.T, private bool, settings ...string) story {
	return newStage(t, rig.Options{
		Workflow: unreviewed("") + strings.Join(settings, ""),
		Repo:     githubtest.RepoOptions{Settings: githubtest.Settings{Private: private}},
		Config: map[string]any{"backend": "herdr", "default_agent": "claude", "repo_settings": map[string]any{
			"acme/*": map[string]any{"env": map[string]string{"NPM_TOKEN": "registry-token-value"}},
		}},
		Aliases: []string{"claude"},
		Env:     []string{"HERDR_SOCKET_PATH=" + herdrtest.Start(t).Socket, "ANTHROPIC_API_KEY=dummy-key-value"},
	}).begin()
}

// beginSession has a puppet that plays Claude Code report, as that does once it is past its dialogs.
func beginSession(agent *rig.Agent) {
	agent.Sh(`mkdir -p ~/.claude/projects/p; echo "$1" >> ~/.claude/projects/p/s1.jsonl`,
		`{"type":"assistant","message":{"id":"m1","usage":{"output_tokens":5}}}`)
}

// typed returns the next line that the agent's terminal gets.
func typed(agent *rig.Agent) string { return agent.Sh("head -n 1 /dev/tty").Output }

func TestDialogIsShownAndAnswered(t *testing.T) {
	t.Parallel()
	for _, private := range []bool{true, false} {
		t.Run(fmt.Sprint("private=", private), func(t *testing.T) {
			t.Parallel()
			s := inPane(t, private)
			agent := s.next("implementer")
			agent.Print(strings.Replace(herdrtest.BlockedScreen, "Do you", "Using registry-token-value\r\nDo you", 1))
			comment := s.says(s.issue, "waiting at a dialog")
			if shown := strings.Contains(comment, "Do you want to proceed?"); shown != private {
				t.Errorf("the screen is shown: %t\n%s", shown, comment)
			}
			status := s.cli("status", name(s.issue))
			contains(t, "the status", status, "Do you want to proceed?")
			lacks(t, "what people see", comment+status, "registry-token-value")

			s.order("answer yes please")
			contains(t, "the terminal's input", typed(agent), "yes please")
			agent.Print(herdrtest.WorkingScreen)
			s.says(s.issue, "is at work")
		})
	}
}

func TestPersonTakesOverAPane(t *testing.T) {
	t.Parallel()
	s := inPane(t, false)
	agent := s.next("implementer")
	agent.Print(herdrtest.BlockedScreen)
	s.says(s.issue, "waiting at a dialog")
	beginSession(agent)
	agent.Print(herdrtest.IdleScreen)
	s.says(s.issue, "is at work")

	s.order("steer Use tabs")
	line := typed(agent)
	lacks(t, "what was typed", line, "Use tabs")
	contains(t, "the file", agent.Sh(`cat "$1"`, regexp.MustCompile(`/\S+\.md`).FindString(line)).Output, "Use tabs")
	s.steeringRow("Use tabs", 2)

	s.cli("pause", name(s.issue))
	s.says(s.issue, "paused the task")
	bin := t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "herdr"), []byte("#!/bin/sh\necho joined $HERDR_SOCKET_PATH\n"), 0o700))
	attach := s.Command(s.ctx, "attach", name(s.issue))
	attach.Env = append(attach.Env, "PATH="+bin+":"+os.Getenv("PATH"))
	out, err := attach.CombinedOutput()
	must(t, err)
	contains(t, "attach", string(out), "joined /")
	s.order("resume")
	contains(t, "the terminal's input", typed(agent), "Carry on")
	s.change(agent, "a.txt", "\ta\n", "--ack", "1")
	s.steeringRow("Use tabs", 3)
}

func TestOrdersGivenWhileTheAgentStartsReachItLater(t *testing.T) {
	t.Parallel()
	gate := filepath.Join(t.TempDir(), "gate")
	s := inPane(t, false, "setup: ['until test -e "+gate+"; do sleep 0.05; done']\n")
	s.says(s.issue, "is at work")
	s.order("steer Use tabs")
	s.order("pause")
	s.says(s.issue, "paused the task")
	must(t, os.WriteFile(gate, nil, 0o600))

	agent := s.next("implementer")
	agent.Sh("stty -icanon < /dev/tty")
	agent.Print(herdrtest.WorkingScreen)
	contains(t, "the first key", agent.Sh("dd bs=1 count=1 < /dev/tty").Output, "\x1b")
	s.steeringRow("Use tabs", 1)
	s.order("resume")
	contains(t, "the terminal's input", typed(agent), "--ack 1")
	s.steeringRow("Use tabs", 2)
}

func TestWorkFinishedWhilePausedWaits(t *testing.T) {
	t.Parallel()
	s := inPane(t, false)
	agent := s.next("implementer")
	s.order("pause")
	s.says(s.issue, "paused the task")
	rig.Oblige(agent)
	s.gone(agent)
	s.says(s.issue, "Spending: 1 run")
	if len(s.Repo.Pulls()) > 0 {
		t.Error("a paused task's work was pushed")
	}
	s.order("resume")
	s.pass(s.pull(s.issue))
	s.lands()
}
