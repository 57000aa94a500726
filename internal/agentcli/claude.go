package agentcli

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// claude is Claude Code.
type claude struct{}

const (
	claudeTokenVariable = "CLAUDE_CODE_OAUTH_TOKEN"
	claudeTranscripts   = ".claude/projects/*/*.jsonl"
)

func (claude) traits() traits {
	return traits{
		sessions:  []string{claudeTranscripts},
		keys:      []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", claudeTokenVariable},
		variables: []string{"ANTHROPIC_BASE_URL"},
		login:     login{file: "token", args: []string{"setup-token"}, pasted: true},
	}
}

func (c claude) configure(l Launch, h *home) (Command, error) {
	timeout := strconv.FormatInt(commandTimeout.Milliseconds(), 10)
	cmd := Command{Env: []string{
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY=1",
		"BASH_DEFAULT_TIMEOUT_MS=" + timeout, "BASH_MAX_TIMEOUT_MS=" + timeout,
	}}
	token, err := c.traits().savedLogin(l.LoginDir, l.HostEnv)
	if err != nil {
		return Command{}, err
	}
	if token != "" {
		cmd.Env = append(cmd.Env, claudeTokenVariable+"="+token)
	}

	// These answer the dialogs that a first start would open.
	key := lookup(l.HostEnv, "ANTHROPIC_API_KEY")
	h.writeJSON(".claude.json", object{
		"hasCompletedOnboarding": true,
		"projects":               object{l.Checkout: object{"hasTrustDialogAccepted": true}},
		"customApiKeyResponses":  object{"approved": []string{key[max(0, len(key)-20):]}},
	})
	h.writeJSON(".claude/settings.json", object{
		"permissions":                object{"allow": l.tools(), "additionalDirectories": []string{l.RunDir}},
		"enableAllProjectMcpServers": l.RepoExtensions,
		"hooks":                      object{"SessionStart": hook(appendEvent), "UserPromptSubmit": hook(appendEvent), "Stop": hook(appendEvent)},
		// In a terminal, only the status line is told the cost before the end.
		"statusLine": object{"type": "command", "command": appendEvent},
	})

	cmd.Argv = slices.Concat(l.Flags, []string{"--permission-mode", "dontAsk"})
	if !l.RepoExtensions {
		// This also drops the repository's instructions, so they are imported.
		cmd.Argv = append(cmd.Argv, "--setting-sources", "user", "--strict-mcp-config")
		var imports []string
		for _, name := range []string{"CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"} {
			imports = append(imports, "@"+strings.ReplaceAll(filepath.Join(l.Checkout, name), " ", `\ `))
		}
		h.write(".claude/CLAUDE.md", imports...)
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

func (c claude) sources() []source {
	return []source{
		{pattern: eventsFile, read: c.readEvent},
		{pattern: claudeTranscripts, read: c.readTranscript, recall: c.recallCost},
		{pattern: ".claude/projects/*/*/subagents/*.jsonl", read: c.readTranscript},
	}
}

func (claude) readEvent(t *tally, file string, record []byte) bool {
	statusLine := decode[struct {
		Cost struct {
			USD float64 `json:"total_cost_usd"`
		}
	}](record)
	t.sessionCost = max(t.sessionCost, statusLine.Cost.USD)
	return readHook(t, file, record)
}

// claudeEntry is a line of a transcript.
type claudeEntry struct {
	Type, SessionID     string
	IsSidechain, IsMeta bool
	TotalCostUSD        float64
	IsAPIErrorMessage   bool
	Error               string
	QuotaLimits         struct{ ResetsAt int64 }
	Message             struct {
		ID    string
		Usage struct {
			Input        int64 `json:"input_tokens"`
			CacheWritten int64 `json:"cache_creation_input_tokens"`
			CacheRead    int64 `json:"cache_read_input_tokens"`
			Output       int64 `json:"output_tokens"`
		}
	}
}

func (claude) readTranscript(t *tally, _ string, record []byte) bool {
	entry := decode[claudeEntry](record)
	if u := entry.Message.Usage; entry.Type == "assistant" && !entry.IsAPIErrorMessage {
		t.calls[entry.Message.ID] = Usage{InputTokens: u.Input + u.CacheWritten, CachedTokens: u.CacheRead, OutputTokens: u.Output}
	}
	isMessage := entry.Type == "assistant" || entry.Type == "user"
	switch {
	case entry.IsSidechain:
	case entry.Type == "cost-state":
		t.sessionCost = max(t.sessionCost, entry.TotalCostUSD)
	case entry.Error == "rate_limit", entry.Error == "billing_error":
		t.failure, t.resets = usageLimit, time.Unix(entry.QuotaLimits.ResetsAt, 0)
	case entry.Error == "authentication_failed":
		t.failure = expiredLogin
	case entry.IsAPIErrorMessage:
		t.failure = otherFailure
	case isMessage && !entry.IsMeta:
		t.failure = noFailure
	}
	return isMessage
}

// recallCost finds the total that a resumed session carries on from.
func (claude) recallCost(t *tally, record []byte) {
	if entry := decode[claudeEntry](record); entry.Type == "cost-state" && entry.SessionID == t.session {
		t.earlierCost = entry.TotalCostUSD
	}
}
