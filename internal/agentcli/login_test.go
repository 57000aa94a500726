package agentcli_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"drover/internal/agentcli"
)

const token = "dummy-token-0123456789abcdefghij"

func TestPipedTokenReachesClaude(t *testing.T) {
	l, claude := newLaunch(t), standIn("claude")
	login := func(input string) error {
		return claude.Login(t.Context(), l.LoginDir, agentcli.Terminal{In: strings.NewReader(input), Out: io.Discard})
	}
	wantError(t, claude.CheckLogin(l.LoginDir, []string{"ANTHROPIC_API_KEY="}), "drover login claude")
	must(t, login("\ufeff"+token+"\r\n"))
	wantError(t, login("Your token is below"), "not a token")
	wantError(t, login(""), "not a token")
	must(t, claude.CheckLogin(l.LoginDir, nil))

	variable := "CLAUDE_CODE_OAUTH_TOKEN=" + token
	if env := prepare(t, "claude", l).Env; !slices.Contains(env, variable) {
		t.Errorf("the token is not in %q", env)
	}
	l.HostEnv = []string{"ANTHROPIC_API_KEY=key"}
	if slices.Contains(prepare(t, "claude", l).Env, variable) {
		t.Error("the agent got the token besides a key")
	}
}

func TestLoginKeepsOnlyTheLogin(t *testing.T) {
	l := newLaunch(t)
	login := func(script string) error {
		return agentcli.Find("codex", []string{"sh", "-c", script, "codex"}).Login(t.Context(), l.LoginDir, agentcli.Terminal{
			Out: io.Discard, Args: []string{"--device-auth"},
			Environ: []string{"PATH=" + os.Getenv("PATH"), "CODEX_HOME=/elsewhere", "OPENAI_API_KEY=key"},
		})
	}
	must(t, login(`mkdir ~/.codex; echo "$* $CODEX_HOME${OPENAI_API_KEY}`+token+`" > ~/.codex/auth.json; touch ~/.codex/config.toml`))
	wantError(t, login("exit 3"), "exit status 3")
	wantError(t, login("true"), "without saving")

	shared := l.LoginDir + "/.codex/auth.json"
	if got := read(t, shared); got != "login --device-auth "+token+"\n" {
		t.Errorf("the login is %q", got)
	}
	if kept, _ := filepath.Glob(l.LoginDir + "/*/*"); !slices.Equal(kept, []string{shared}) {
		t.Errorf("kept %q", kept)
	}
	if info, err := os.Stat(shared); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the login is not private: %v, %v", info, err)
	}

	// A token that one run refreshes is the next one's.
	if got := prepare(t, "codex", l).Writable; !slices.Equal(got, []string{shared}) {
		t.Errorf("writable = %q", got)
	}
	write(t, l.ConfigDir+"/.codex/auth.json", "refreshed")
	prepare(t, "codex", l)
	if got := read(t, shared); got != "refreshed" {
		t.Errorf("the login is %q", got)
	}
}

func TestSecrets(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/.gemini/oauth_creds.json", `{"refresh_token": "`+token+`", "scope": "https://www.example.com/auth/cloud-platform"}`)
	got := standIn("gemini").Secrets(dir, []string{"GEMINI_API_KEY=key", "GH_TOKEN=other"})
	if want := []string{token, "key"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
