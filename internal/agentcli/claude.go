package agentcli

import (
	"path/filepath"
	"slices"
)

// claude is Claude Code.
type claude struct{}

const claudeTokenVariable = "CLAUDE_CODE_OAUTH_TOKEN"

func (claude) traits() traits {
	return traits{
		sessions:  []string{".claude/projects/*/*.jsonl"},
		keys:      []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", claudeTokenVariable},
		variables: []string{"ANTHROPIC_BASE_URL"},
		login:     login{file: "token"},
	}
}

func (c claude) configure(l Launch, h *home) (Command, error) {
	cmd := Command{Env: []string{"DISABLE_AUTOUPDATER=1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY=1"}}

	// These answer the dialogs that a first start would open.
	key := lookup(l.HostEnv, "ANTHROPIC_API_KEY")
	h.writeJSON(".claude.json", object{
		"hasCompletedOnboarding": true,
		"projects":               object{l.Checkout: object{"hasTrustDialogAccepted": true}},
		"customApiKeyResponses":  object{"approved": []string{key[max(0, len(key)-20):]}},
	})
	hook := []object{{"hooks": []object{{"type": "command", "command": appendEvent(l)}}}}
	h.writeJSON(".claude/settings.json", object{
		"permissions":                object{"allow": l.tools(), "additionalDirectories": []string{l.RunDir}},
		"enableAllProjectMcpServers": l.RepoExtensions,
		"hooks":                      object{"SessionStart": hook, "UserPromptSubmit": hook, "Stop": hook, "StopFailure": hook},
		"statusLine":                 object{"type": "command", "command": appendEvent(l)},
	})
	for _, name := range []string{"CLAUDE.md", "AGENTS.md"} {
		h.write(".claude/CLAUDE.md", "@"+filepath.Join(l.Checkout, name))
	}

	cmd.Argv = slices.Concat(l.Flags, []string{"--permission-mode", "dontAsk"})
	if !l.RepoExtensions {
		cmd.Argv = append(cmd.Argv, "--setting-sources", "user", "--strict-mcp-config")
	}
	if !l.Interactive {
		cmd.Argv = append(cmd.Argv, "--print", "--output-format", "stream-json", "--verbose")
	}
	if l.Resume != "" {
		cmd.Argv = append(cmd.Argv, "--resume", l.Resume)
	}
	cmd.Argv = append(cmd.Argv, "--", l.Kickoff)
	return cmd, nil
}

func (claude) sources(l Launch) []source { return nil }
