package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"drover/internal/rig"
)

// asClaude has the puppet run as Claude Code, so that its records are read.
func asClaude(workflow string, config map[string]any) rig.Options {
	config["default_agent"] = "claude"
	return rig.Options{Workflow: workflow, Config: config, Aliases: []string{"claude"}, Env: []string{"ANTHROPIC_API_KEY=dummy-key-value"}}
}

// record adds an entry to the transcript of an agent that runs as Claude Code.
func record(agent *rig.Agent, entry string) {
	agent.Sh(`mkdir -p ~/.claude/projects/p && echo "$1" >> ~/.claude/projects/p/s.jsonl`, entry)
}

func hitLimit(agent *rig.Agent, resets time.Time) {
	record(agent, fmt.Sprintf(`{"type":"assistant","isApiErrorMessage":true,"error":"rate_limit","quotaLimits":{"resetsAt":%d}}`, resets.Unix()))
}

func spend(agent *rig.Agent, tokens int, dollars float64) {
	record(agent, fmt.Sprintf(`{"type":"assistant","message":{"id":"m","usage":{"output_tokens":%d}}}`+"\n"+`{"type":"cost-state","totalCostUSD":%g}`, tokens, dollars))
}

func TestUsageLimitPausesTheAgentForAllTasks(t *testing.T) {
	t.Parallel()
	stage := newStage(t, asClaude(unreviewed("max_agent_runs: 1"), map[string]any{}))
	s := stage.begin()
	agent := s.next("implementer")
	resets := time.Now().Add(time.Hour)
	hitLimit(agent, resets)
	until := "usage limit until " + resets.UTC().Format("2 Jan 15:04")
	s.held(until)
	s.crashAndRestart()
	stage.begin().held(until)
}

func TestUsageLimitHandsOverToTheFallback(t *testing.T) {
	t.Parallel()
	workflow := strings.Replace(unreviewed("max_agent_runs: 1"), "implementer: {}", "implementer: { fallback: [puppet] }", 1)
	stage := newStage(t, asClaude(workflow, map[string]any{}))
	s := stage.begin()
	agent := s.next("implementer")
	agent.Write("half.txt", "half\n")
	hitLimit(agent, time.Now().Add(time.Hour))
	contains(t, "the fallback's checkout", s.next("implementer").Sh("cat half.txt").Output, "half\n")
	for _, s := range []story{s, stage.begin()} {
		contains(t, "the comment", s.says(s.issue, "Agent `puppet`"), "claude is at its usage limit", "puppet stands in")
	}
}

func TestExpiredLoginWaitsForANewOne(t *testing.T) {
	t.Parallel()
	s := newStage(t, asClaude(unreviewed(""), map[string]any{})).begin()
	record(s.next("implementer"), `{"type":"assistant","isApiErrorMessage":true,"error":"authentication_failed"}`)
	s.says(s.issue, "`drover login claude`")
	login := s.Command(s.ctx, "login", "claude")
	login.Stdin = strings.NewReader("sk-ant-oat01-dummy-token\n")
	if out, err := login.CombinedOutput(); err != nil {
		t.Fatalf("drover login: %v\n%s", err, out)
	}
	s.begin().next("implementer") // which spares the wait for Drover's next look
	s.next("implementer")
}

func TestBudgets(t *testing.T) {
	t.Parallel()
	o := asClaude(unreviewed("budget: { cost: 2 }"), map[string]any{"budget": map[string]any{"day": map[string]any{"tokens": 5000}}})
	o.Repo.Private = true
	stage := newStage(t, o)
	s := stage.begin()
	agent := s.next("implementer")
	spend(agent, 1000, 2.5)
	s.Repo.Check(s.change(agent, "a.txt", "a\n").Head(), "test", "failure")
	contains(t, "the comment", s.says(s.issue, "used up its cost budget"), "2.50", "2.00", "5k")

	s.order("retry")
	agent = s.next("implementer")
	spend(agent, 4000, 0.1)
	s.pass(s.change(agent, "a.txt", "b\n"))
	s.lands()
	stage.begin().held("daily token budget")
}

func TestWatchdogStopsASilentRun(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: unreviewed(""), Config: map[string]any{"watchdog": "1s"}}).begin()
	s.says(s.issue, "no activity")
}

func TestBreakerOpensAndPublicThreadsShowNoOutput(t *testing.T) {
	t.Parallel()
	stage := newStage(t, asClaude(unreviewed("circuit_breaker: true"), map[string]any{}))
	failing := []story{stage.begin(), stage.begin(), stage.begin()}
	for _, s := range failing {
		agent := s.next("implementer")
		spend(agent, 10, 1.25)
		agent.Print("internal detail\n")
		agent.Exit()
	}
	for _, s := range failing {
		lacks(t, "the comment", s.says(s.issue, "without calling finish"), "internal detail", "1.25")
		contains(t, "the status", s.cli("status", name(s.issue)), "internal detail", "1.25")
	}
	held, behind := stage.begin(), stage.begin()
	held.held("several runs in a row failed")
	behind.held("several runs in a row failed")
	held.order("retry")
	held.next("implementer")
	behind.next("implementer")
}

func TestHostsOwnFailureStaysOutOfAPublicThread(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: unreviewed(""), Config: map[string]any{"repo_settings": map[string]any{
		"acme/*": map[string]any{"services": []any{map[string]string{"start": "echo cannot reach dbhost7; exit 3", "stop": "true"}}},
	}}}).begin()
	comment := s.says(s.issue, "needs a person")
	lacks(t, "the comment", comment, "dbhost7")
	contains(t, "the status", s.cli("status", name(s.issue)), "dbhost7")
}

func TestNearlyFullDiskStopsIntake(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Config: map[string]any{"retention": map[string]any{"min_free_mb": 1 << 30}}}).begin()
	s.held("disk is nearly full")
	config := filepath.Join(s.Home, "drover.yaml")
	settings, err := os.ReadFile(config)
	must(t, err)
	must(t, os.WriteFile(config, regexp.MustCompile(`min_free_mb: \d+`).ReplaceAll(settings, []byte("min_free_mb: 1")), 0o600))
	s.crashAndRestart()
	s.next("triager")
}
