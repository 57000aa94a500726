package agentcli_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"drover/internal/agentcli"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o700))
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func newLaunch(t testing.TB) agentcli.Launch {
	dir := t.TempDir()
	l := agentcli.Launch{
		Checkout: dir + "/check out", RunDir: dir + "/run", Mailbox: dir + "/run/mailbox", ConfigDir: dir + "/home", LoginDir: dir + "/login",
		Sandboxed: true, Finish: "/opt/drover agent finish", Kickoff: "Do the task.",
	}
	must(t, os.MkdirAll(l.Checkout, 0o700))
	must(t, os.MkdirAll(l.Mailbox, 0o700))
	return l
}

// standIn is a built-in agent whose program need not be installed.
func standIn(name string) agentcli.Agent { return agentcli.Find(name, []string{"sh"}) }

func prepare(t testing.TB, name string, l agentcli.Launch) agentcli.Command {
	t.Helper()
	cmd, err := standIn(name).Prepare(l)
	must(t, err)
	return cmd
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("error = %v, want one with %q", err, cause)
	}
}

func TestCommandLines(t *testing.T) {
	for name, want := range map[string][2]string{
		"claude": {
			"--model m --permission-mode dontAsk --setting-sources user --strict-mcp-config --print --output-format stream-json --verbose -- -go",
			"--model m --permission-mode dontAsk --setting-sources user --strict-mcp-config --resume s1 -- -go",
		},
		"codex":    {"exec --json --model m -- -go", "--no-daemon --model m resume s1 -- -go"},
		"gemini":   {"--model m --skip-trust --output-format stream-json --prompt=-go", "--model m --skip-trust --resume s1 --prompt-interactive=-go"},
		"opencode": {"run --format json --model m -- -go", "--model m --session s1"},
		"custom":   {"--model m -go", "--model m -go"},
	} {
		l := newLaunch(t)
		l.Flags, l.Kickoff = []string{"--model", "m"}, "-go"
		headless := prepare(t, name, l)
		l.Interactive, l.Resume = true, "s1"
		resumed := prepare(t, name, l)
		if got := [2]string{strings.Join(headless.Argv[1:], " "), strings.Join(resumed.Argv[1:], " ")}; got != want {
			t.Errorf("%s:\n got %q\nwant %q", name, got, want)
		}
	}
}

func TestOnlyTheAgentsOwnKeysPass(t *testing.T) {
	for name, want := range map[string][]string{
		"claude": {"ANTHROPIC_API_KEY=secret"}, "codex": {"OPENAI_API_KEY=secret"}, "gemini": {"GEMINI_API_KEY=secret"}, "custom": nil,
		"opencode": {"ANTHROPIC_API_KEY=secret", "OPENAI_API_KEY=secret", "GEMINI_API_KEY=secret"},
	} {
		l := newLaunch(t)
		for _, variable := range []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "HOME"} {
			l.HostEnv = append(l.HostEnv, variable+"=secret")
		}
		cmd := prepare(t, name, l)
		got := slices.DeleteFunc(cmd.Env, func(entry string) bool { return !strings.Contains(entry, "secret") })
		if !slices.Equal(got, want) || strings.Contains(strings.Join(cmd.Argv, " "), "secret") {
			t.Errorf("%s gets %q and %q, want %q", name, got, cmd.Argv, want)
		}
	}
}

func TestPrepareKeepsOnlySessions(t *testing.T) {
	l, outside := newLaunch(t), t.TempDir()
	prepare(t, "claude", l)
	settings := read(t, l.ConfigDir+"/.claude/settings.json")
	session := l.ConfigDir + "/.claude/projects/p/s1.jsonl"
	planted := []string{"/.bashrc", "/.claude/agents/a.md", "/.claude/projects/p/memory/MEMORY.md", "/locked/file"}
	for _, name := range planted {
		write(t, l.ConfigDir+name, "planted")
	}
	write(t, session, "{}\n")
	write(t, outside+"/file", "the operator's")
	must(t, os.Chmod(l.ConfigDir+"/locked", 0))
	must(t, os.Remove(l.ConfigDir+"/.claude/settings.json"))
	must(t, os.Symlink(outside+"/file", l.ConfigDir+"/.claude/settings.json"))
	must(t, os.Symlink(outside+"/file", l.ConfigDir+"/.claude/projects/p/link.jsonl"))

	prepare(t, "claude", l)
	for _, name := range append(planted, "/.claude/projects/p/link.jsonl") {
		if exists(l.ConfigDir + name) {
			t.Errorf("%s survived", name)
		}
	}
	if !exists(session) || read(t, l.ConfigDir+"/.claude/settings.json") != settings || read(t, outside+"/file") != "the operator's" {
		t.Error("want the session kept, the settings written afresh, and the link's target untouched")
	}
}

func TestPrepareRefuses(t *testing.T) {
	for _, c := range []struct {
		agent, cause string
		change       func(*agentcli.Launch)
	}{
		{"claude", "not a session id", func(l *agentcli.Launch) { l.Resume = "--dangerously-skip-permissions" }},
		{"gemini", "only claude can apply", func(l *agentcli.Launch) { l.AllowedTools = []string{"Edit(docs/**)"} }},
		{"opencode", "only claude can apply", func(l *agentcli.Launch) { l.AllowedTools = []string{"Bash(git * main)"} }},
		{"codex", "not of the form", func(l *agentcli.Launch) { l.AllowedTools = []string{"Bash("} }},
		{"codex", "repo_extensions", func(l *agentcli.Launch) {
			l.Sandboxed = false
			write(t, l.Checkout+"/.codex/config.toml", "")
		}},
		{"opencode", "drover login opencode", func(l *agentcli.Launch) {
			write(t, l.LoginDir+"/.local/share/opencode/auth.json", `{"https://example.com": {"type": "wellknown"}}`)
		}},
	} {
		l := newLaunch(t)
		c.change(&l)
		_, err := standIn(c.agent).Prepare(l)
		wantError(t, err, c.cause)
	}
	_, err := agentcli.Custom([]string{"/no/such/agent"}).Prepare(newLaunch(t))
	wantError(t, err, "not installed")
}

func TestCheckFlags(t *testing.T) {
	allowed := []string{"--model", "--yolo", "--permission-mode", "--dangerously-skip-permissions"}
	for flags, cause := range map[string]string{
		"--model opus": "", "--model=opus": "", "": "",
		"--add-dir /":                         "does not allow",
		"--model a b":                         "neither a flag",
		"mcp":                                 "neither a flag",
		"--yolo":                              "permission checks",
		"--permission-mode=bypassPermissions": "permission checks",
		"--dangerously-skip-permissions":      "permission checks",
	} {
		if err := agentcli.CheckFlags(strings.Fields(flags), allowed); cause == "" {
			must(t, err)
		} else {
			wantError(t, err, cause)
		}
	}
}
