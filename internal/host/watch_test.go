package host_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/backend/backendtest"
	"drover/internal/config"
	"drover/internal/files"
	"drover/internal/run"
)

// inPane is a fixture for tests of the terminal. It is confined where it can be.
func inPane(t *testing.T, idle time.Duration) *fixture {
	t.Parallel()
	f := newFixture(t, place{pane: true, sandbox: sandboxError() == nil})
	f.opts.Idle = idle
	f.restart()
	return f
}

func TestAnIdleAgentIsRemindedOnceAndThenFails(t *testing.T) {
	f := inPane(t, 300*time.Millisecond)
	c := f.recognised(`printf "$idle"; while read -r line; do echo "$line" >>typed; done`)
	contains(t, f.begin(c).ends(engine.RunFailed).Reason, "idle")
	typed := read(t, f.checkoutPath("typed"))
	equal(t, "reminders", strings.Count(typed, "\n"), 1)
	contains(t, typed, "agent finish")
}

func TestADialogIsReportedAndAnswered(t *testing.T) {
	f := inPane(t, time.Hour)
	f.cfg.RepoSettings = map[string]config.RepoSettings{"*/*": {Env: map[string]string{"NPM_TOKEN": "the-registrys-own"}}}
	c := f.recognised(`printf "$blocked$NPM_TOKEN\n"; read -r answer; printf "$working"; await unblocked; finish --title "$answer"`)
	e := f.begin(c)
	dialog := next(e, e.reports).Dialog
	contains(t, dialog, "Do you want to proceed?", "[redacted]")

	told, err := f.Tell(t.Context(), c, engine.Steering{ID: 1})
	must(t, err)
	equal(t, "steering was typed into the dialog", told, false)
	must(t, f.Answer(t.Context(), c, "An earlier dialog?", "1 enter"))
	must(t, f.Answer(t.Context(), c, dialog, "2 Enter"))
	for !next(e, e.reports).Unblocked { //nolint:revive // a terminal may be slow to see the change
	}
	f.signal(c, "unblocked")
	equal(t, "the answer", e.answer(run.Accepted, "").Title, "2")
	e.ends(engine.RunFinished)
}

func TestSteeringReachesAnAgentInAPane(t *testing.T) {
	f := inPane(t, time.Hour)
	c := f.recognised(`printf "$working"; read -r line; finish --title "$line" --summary "$(cat "${DROVER_TASK_FILE%/*}/steering-3.md")"`)
	e := f.begin(c)
	backendtest.Eventually(t, "the agent is told", func() bool {
		told, err := f.Tell(t.Context(), c, engine.Steering{ID: 3, Remark: engine.Remark{By: "maintainer", Text: "Use tabs."}})
		must(t, err)
		return told
	})
	request := e.answer(run.Accepted, "")
	contains(t, request.Title, "steering-3.md", "--ack 3")
	equal(t, "a person's text was typed", strings.Contains(request.Title, "tabs"), false)
	contains(t, request.Summary, "maintainer", "Use tabs.")
	e.ends(engine.RunFinished)
}

func TestARestartOfHerdrLosesTheRunAndAHandoffDoesNot(t *testing.T) {
	f := inPane(t, time.Hour)
	c := f.recognised(`printf "$working"; await handed; finish`)
	e := f.begin(c)
	f.awaitScreen(c, "Working")
	f.herdr.Handoff()
	f.signal(c, "handed")
	e.answer(run.Accepted, "")
	e.ends(engine.RunFinished)

	c = f.recognised(holder + `printf "$working"; sleep 600`)
	e = f.begin(c)
	f.awaitScreen(c, "Working")
	f.herdr.Restart()
	e.ends(engine.RunLost)
	backendtest.Eventually(t, "no process of the run is left", func() bool { return !f.held() })
	told, err := f.Tell(t.Context(), c, engine.Steering{ID: 1})
	must(t, err)
	equal(t, "told", told, false)
	f.finished(f.contract(`finish`))
}

func TestTheWatchdogStopsASilentRunButNotAPausedOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t, bare)
	c := f.contract(`echo up; await go; touch moved; sleep 600`)
	e := f.begin(c)
	f.awaitScreen(c, "up")
	must(t, f.Pause(t.Context(), c, true))
	e.abandon()

	f.cfg.Watchdog = workflow.Duration(300 * time.Millisecond)
	e = f.begin(c)
	// A run of another task, started later, shows that the limit has passed.
	other := f.contract(`sleep 600`)
	other.Key.Issue = 2
	contains(t, f.begin(other).ends(engine.RunFailed).Reason, "no activity")
	select {
	case <-e.done:
		t.Fatalf("the paused run ended: %+v", e.remains)
	default:
	}
	must(t, f.Pause(t.Context(), c, false))
	f.signal(c, "go")
	contains(t, e.ends(engine.RunFailed).Reason, "no activity")
	equal(t, "it went on after the pause", files.Exists(f.checkoutPath("moved")), true)
}

// builtin is a contract for a script that stands in for a built-in agent.
func (f *fixture) builtin(name, script string) run.Contract {
	f.opts.Environ = append(f.opts.Environ, "ANTHROPIC_API_KEY=dummy-anthropic-key", "OPENAI_API_KEY=dummy-openai-key")
	f.restart()
	c := f.recognised(`say() { mkdir -p ~/.claude/projects/p; echo "$1" >>~/.claude/projects/p/s1.jsonl; }` + "\n" + script)
	f.cfg.Agents[name], c.Agent = f.cfg.Agents[c.Agent], name
	return c
}

func TestAProvidersRefusalEndsTheRun(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		resets := time.Now().Add(time.Hour).Unix()
		c := f.builtin("claude", fmt.Sprintf(`say '{"type":"assistant","isApiErrorMessage":true,"error":"rate_limit","quotaLimits":{"resetsAt":%d}}'; sleep 600`, resets))
		equal(t, "reset", f.begin(c).ends(engine.RunLimited).Until.Unix(), resets)
		c = f.builtin("claude", `say '{"type":"assistant","isApiErrorMessage":true,"error":"authentication_failed"}'; exit 1`)
		contains(t, f.begin(c).ends(engine.RunLoggedOut).Reason, "drover login claude")
		c = f.builtin("claude", `echo '{"type":"assistant","isApiErrorMessage":true,"error":"rate_limit"} You have hit your usage limit'`)
		f.begin(c).ends(engine.RunFailed)
	})
}

func TestUsageIsReportedWhileItGrowsAndAtTheEnd(t *testing.T) {
	t.Parallel()
	f := newFixture(t, bare)
	c := f.builtin("claude", `leave() { say '{"type":"cost-state","totalCostUSD":0.25}'; exit; }; trap leave TERM
say '{"type":"assistant","message":{"id":"m1","usage":{"input_tokens":10,"output_tokens":5}}}'
echo "$ANTHROPIC_API_KEY,$OPENAI_API_KEY."; await reported; finish; sleep 600 & wait`)
	e := f.begin(c)
	equal(t, "tokens so far", next(e, e.reports).Spent.Tokens, 15)
	f.signal(c, "reported")
	e.answer(run.Accepted, "")
	remains := e.ends(engine.RunFinished)
	remains.Usage.Time = 0
	equal(t, "usage", remains.Usage, engine.Usage{Tokens: 15, Cost: 0.25})
	contains(t, remains.Output, "[redacted],.")
}

func TestNothingIsTypedAtABuiltInAgentThatNeverBegan(t *testing.T) {
	f := inPane(t, 100*time.Millisecond)
	c := f.builtin("claude", `echo "Trust this folder?"; exec 3<&0; { read -r line <&3 && touch typed; } & await leave; exit 1`)
	e := f.begin(c)
	contains(t, next(e, e.reports).Dialog, "Trust this folder?")
	for _, exited := range []bool{false, true} {
		if exited {
			f.signal(c, "leave")
			e.ends(engine.RunFailed)
		}
		told, err := f.Tell(t.Context(), c, engine.Steering{ID: 1})
		must(t, err)
		equal(t, "told", told, false)
	}
	equal(t, "typed", files.Exists(f.checkoutPath("typed")), false)
}

func TestSteeringWaitsUntilABuiltInAgentHasBegun(t *testing.T) {
	f := inPane(t, time.Hour) // so its dialog is not reported
	c := f.builtin("claude", `printf "$idle"; echo "Trust this folder?"; await trusted
say '{"type":"assistant","message":{"id":"m1","usage":{"output_tokens":5}}}'; read -r line; finish --title "$line"`)
	e := f.begin(c)
	f.awaitScreen(c, "Trust this folder?")
	told, err := f.Tell(t.Context(), c, engine.Steering{ID: 1})
	must(t, err)
	equal(t, "told", told, false)
	f.signal(c, "trusted")
	contains(t, e.answer(run.Accepted, "").Title, "--ack 1")
	e.ends(engine.RunFinished)
}

func TestMaskedPathsAreNeitherSeenNorDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, confined)
	c := f.builtin("codex", `[ ! -e .codex/config.toml ] && [ -z "$(git status --short)" ] && finish`)
	c.Start = f.commit(f.start, ".codex/config.toml", "x\n")
	request, _ := f.finished(c)
	equal(t, "the tree changed", request.bundle != nil, false)
}
