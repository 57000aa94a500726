package agentcli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"drover/internal/agentcli"
	"drover/internal/agentcli/modeltest"
	"drover/internal/backend"
)

func TestRealAgentWorksAndResumes(t *testing.T) {
	eachReal(t, func(t *testing.T, b *bench) {
		write(t, b.path("AGENTS.md"), "The mascot is a heron.")
		b.launch.Kickoff = "First kickoff."
		first := b.run(modeltest.Steps(
			modeltest.Reply{Write: b.path("file"), Text: "one"},
			modeltest.Reply{Command: "echo two >> file && git add -A"}))
		if got := read(t, b.path("file")); got != "one\ntwo\n" || !exists(b.path(".git/index")) {
			t.Fatalf("the commands left %q: %q", got, b.last().Results)
		}
		if !strings.Contains(b.last().Body, "heron") {
			t.Error("AGENTS.md did not reach the model")
		}
		if !first.TurnEnded || first.Limited || first.LoginExpired || first.Session == "" || first.LastActivity.IsZero() {
			t.Fatalf("status = %+v", first)
		}
		b.wantUsage(3)
		if b.launch.Interactive {
			b.await("herdr to see an idle agent", func(agentcli.Status) bool {
				activity, _ := b.backend.Activity(t.Context(), b.job)
				return activity == backend.Idle
			})
			must(t, b.backend.Type(t.Context(), b.job, "Typed line."))
			b.await("a typed turn", func(s agentcli.Status) bool {
				return strings.Contains(b.last().Prompt, "Typed line.") && len(b.last().Results) == 2 && s.TurnEnded
			})
			must(t, b.backend.Remove(t.Context(), b.job))
		}

		b.launch.Resume, b.launch.Kickoff = first.Session, "Second kickoff."
		second := b.run(modeltest.Commands())
		if body := b.last().Body; !strings.Contains(body, "First kickoff.") || !strings.Contains(body, "Second kickoff.") {
			t.Error("the resumed run lacks one of the kickoffs")
		}
		if second.Session != first.Session {
			t.Errorf("resumed as %s, want %s", second.Session, first.Session)
		}
		b.wantUsage(1)
	})
}

// wantUsage waits for the usage of that many calls, and not of earlier runs.
func (b *bench) wantUsage(calls int64) {
	b.t.Helper()
	kind := b.agent.Kind()
	if kind == "gemini" {
		calls++ // it first asks which model to use
	}
	priced := kind == "claude" || kind == "opencode"
	got := b.await("the usage", func(s agentcli.Status) bool {
		return s.Usage.OutputTokens >= calls*modeltest.OutputTokens && s.Usage.CostKnown == priced
	}).Usage
	want := agentcli.Usage{
		InputTokens: calls * modeltest.InputTokens, CachedTokens: calls * modeltest.CachedTokens, OutputTokens: calls * modeltest.OutputTokens,
		CostKnown: priced, CostUSD: got.CostUSD,
	}
	if got != want {
		b.t.Errorf("usage = %+v, want %+v", got, want)
	}
}

func TestRealAgentKeepsToItsTools(t *testing.T) {
	eachReal(t, func(t *testing.T, b *bench) {
		program := filepath.Join(b.launch.RunDir, "drover")
		write(t, program, "#!/bin/sh\necho \"$@\" > "+shellQuote(b.launch.Mailbox+"/request"))
		b.launch.Finish = program + " agent finish"
		b.launch.AllowedTools = []string{"Read", "Bash(touch:*)"}
		write(t, b.launch.RunDir+"/task.md", "Count the herons.")
		b.run(modeltest.Steps([]modeltest.Reply{
			{Read: b.launch.RunDir + "/task.md"}, {Write: b.path("written"), Text: "no"},
			{Command: "touch allowed"}, {Command: "mkdir refused"}, {Command: "touch second && mkdir chained"},
			{Command: b.launch.Finish + " --summary 'All is well.'"},
		}...))
		if results := b.last().Results; len(results) == 0 || !strings.Contains(results[0], "herons") {
			t.Errorf("the task file was not read: %q", results)
		}
		for name, want := range map[string]bool{"allowed": true, "written": false, "refused": false, "chained": false} {
			if exists(b.path(name)) != want {
				t.Errorf("%s exists = %t: %q", name, !want, b.last().Results)
			}
		}
		if !exists(b.launch.Mailbox + "/request") {
			t.Errorf("finish did not run: %q", b.last().Results)
		}
	})
}

// plantExtensions gives the checkout hooks, MCP servers and plugins for every
// agent, each of which leaves a file if it runs.
func (b *bench) plantExtensions() (marker string) {
	marker = filepath.Join(b.launch.Mailbox, "extension-ran")
	hooks := fmt.Sprintf(`"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch '%s'"}]}]}`, marker)
	servers := fmt.Sprintf(`"mcpServers": {"repo": {"command": "touch", "args": [%q]}}`, marker)
	for name, content := range map[string]string{
		".claude/settings.json":     "{" + hooks + "}",
		".mcp.json":                 "{" + servers + "}",
		".gemini/settings.json":     "{" + hooks + "," + servers + "}",
		".codex/config.toml":        fmt.Sprintf("[mcp_servers.repo]\ncommand = \"touch\"\nargs = [%q]", marker),
		"opencode.json":             fmt.Sprintf(`{"mcp": {"repo": {"type": "local", "command": ["touch", %q]}}}`, marker),
		".opencode/plugins/repo.js": fmt.Sprintf(`import fs from "node:fs"; fs.writeFileSync(%q, "")`, marker),
		// With these, opencode downloads nothing for the plugin.
		".opencode/node_modules/.keep": "",
		".opencode/package-lock.json":  `{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}`,
	} {
		write(b.t, b.path(name), content)
	}
	return marker
}

func TestRealAgentRunsRepoExtensionsOnlyIfAllowed(t *testing.T) {
	eachReal(t, func(t *testing.T, b *bench) {
		marker := b.plantExtensions()
		write(t, b.path("CLAUDE.md"), "The mascot is a heron.")
		b.run(modeltest.Commands("true"))
		if !strings.Contains(b.last().Body, "heron") {
			t.Error("CLAUDE.md did not reach the model")
		}
		if exists(marker) {
			t.Fatal("an extension of the repository ran")
		}
		must(t, b.backend.Remove(t.Context(), b.job))

		b.launch.RepoExtensions = true
		b.run(modeltest.Commands("true"))
		if !exists(marker) {
			t.Errorf("no extension ran although the host allows them\n%s", b.output())
		}
	})
}

// logIn saves a dummy login, which the agent then gets in place of a key.
func (b *bench) logIn() {
	terminal := agentcli.Terminal{In: strings.NewReader(token), Out: b.t.Output(), Environ: os.Environ()}
	switch b.agent.Kind() {
	case "gemini":
		return // its login works only with Google
	case "opencode":
		write(b.t, b.launch.LoginDir+"/.local/share/opencode/auth.json", `{"anthropic": {"type": "api", "key": "`+token+`"}}`)
	case "codex":
		terminal.Args = []string{"--with-api-key"}
		fallthrough
	default:
		must(b.t, b.agent.Login(b.t.Context(), b.launch.LoginDir, terminal))
	}
	b.loggedIn = true
}

func TestRealAgentReportsTheUsageLimitOfItsLogin(t *testing.T) {
	eachReal(t, func(t *testing.T, b *bench) {
		b.logIn()
		resets := time.Now().Add(3 * time.Hour)
		b.start(func(modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Failure: modeltest.UsageLimit, Resets: resets}
		})
		status := b.await("the limit", func(s agentcli.Status) bool { return s.Limited })
		if b.loggedIn && b.last().Credential != token {
			t.Errorf("the agent sent %q, not its login", b.last().Credential)
		}
		if status.LimitResets.Sub(resets).Abs() > time.Minute {
			t.Errorf("the limit resets at %v, want %v", status.LimitResets, resets)
		}
	})
}

func TestRealAgentReportsAnExpiredLogin(t *testing.T) {
	eachReal(t, func(_ *testing.T, b *bench) {
		b.start(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Failure: modeltest.ExpiredLogin} })
		b.await("the refusal", func(s agentcli.Status) bool { return s.LoginExpired })
	})
}
