package agentcli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"drover/internal/sandbox"
)

// codex is OpenAI's Codex CLI.
type codex struct{}

const codexRollouts = ".codex/sessions/*/*/*/*.jsonl"

func (codex) traits() traits {
	return traits{
		sessions: []string{codexRollouts},
		keys:     []string{"OPENAI_API_KEY"},
		login:    login{file: ".codex/auth.json", args: []string{"login"}},
	}
}

func (c codex) configure(l Launch, h *home) (Command, error) {
	// Codex's own sandbox does not start for a root that has no capabilities.
	cmd := Command{Masked: []string{".codex"}, NonRoot: true}
	p, err := l.permits()
	if err != nil {
		return Command{}, err
	}
	permissions, err := c.permissions(l, p)
	if err != nil {
		return Command{}, err
	}
	config := append([]string{
		`approval_policy = "never"`,
		`allow_login_shell = false`,
		`check_for_update_on_startup = false`,
		`cli_auth_credentials_store = "file"`,
		`project_doc_fallback_filenames = ["CLAUDE.md"]`,
		`web_search = ` + quote(choose(p.search, "live", "disabled")),
		`projects.` + quote(l.Checkout) + `.trust_level = "trusted"`,
	}, permissions...)
	url := lookup(l.HostEnv, "OPENAI_BASE_URL")
	if url != "" {
		config = append(config, `openai_base_url = `+quote(url))
	}
	if lookup(l.HostEnv, "OPENAI_API_KEY") == "" {
		cmd.Writable = c.traits().login.share(l.LoginDir, h)
	} else {
		// The built-in provider asks in a terminal before it uses the variable.
		url = cmp.Or(url, "https://api.openai.com/v1")
		config = append(config,
			`model_provider = "drover"`,
			`model_providers.drover = { name = "OpenAI API", env_key = "OPENAI_API_KEY", base_url = `+quote(url)+` }`)
	}
	h.write(".codex/config.toml", config...)
	if !p.shell {
		h.write(".codex/rules/drover.rules", c.rules(p)...)
	}

	cmd.Argv = []string{"exec", "--json"}
	if l.Interactive {
		// A shared daemon would run the commands outside the sandbox.
		cmd.Argv = []string{"--no-daemon"}
	}
	cmd.Argv = append(cmd.Argv, l.Flags...)
	if l.Resume != "" {
		cmd.Argv = append(cmd.Argv, "resume", l.Resume)
	}
	cmd.Argv = append(cmd.Argv, "--", l.Kickoff)
	return cmd, nil
}

// permissions sets up Codex's own sandbox. Codex reads through its shell and
// cannot refuse a command, so a role with no full shell gets one that has no
// network, and that changes the checkout only if the role may edit.
func (codex) permissions(l Launch, p permits) ([]string, error) {
	if l.Sandboxed && !sandbox.Nests() {
		if !p.shell {
			return nil, errors.New("on this system, codex cannot keep to allowed_tools that leave out Bash")
		}
		return []string{`sandbox_mode = "danger-full-access"`}, nil // within Drover's sandbox
	}
	writable := slices.Concat([]string{filepath.Join(l.Checkout, ".git"), l.Mailbox, ":tmpdir", ":slash_tmp"}, l.Writable)
	if p.shell {
		writable = append(writable, l.ConfigDir)
	}
	config := []string{
		`default_permissions = "drover"`,
		fmt.Sprintf(`permissions.drover.network.enabled = %t`, p.shell),
		`permissions.drover.filesystem.":root" = "read"`,
		`permissions.drover.filesystem.` + quote(l.Checkout) + ` = ` + quote(choose(p.shell || p.edit, "write", "read")),
	}
	slices.Sort(writable)
	for _, path := range slices.Compact(writable) {
		config = append(config, `permissions.drover.filesystem.`+quote(path)+` = "write"`)
	}
	return config, nil
}

// rules exempt the allowed commands from Codex's own sandbox. A rule matches
// any further arguments, so only prefixes get one.
func (codex) rules(p permits) (rules []string) {
	for _, c := range p.commands {
		if words := strings.Fields(c.text); c.prefix && len(words) > 0 {
			rules = append(rules, `prefix_rule(pattern = `+quote(words)+`, decision = "allow")`)
		}
	}
	return rules
}

func (c codex) sources() []source { return []source{{pattern: codexRollouts, read: c.readRollout}} }

// codexEntry is a line of a rollout file.
type codexEntry struct {
	Type    string
	Payload struct {
		Type, ID   string
		ResponseID string `json:"response_id"`
		Usage      struct {
			Input  int64 `json:"input_tokens"`
			Cached int64 `json:"cached_input_tokens"`
			Output int64 `json:"output_tokens"`
		}
		Limits struct{ Primary, Secondary codexWindow } `json:"rate_limits"`
		Error  *struct {
			Info json.RawMessage `json:"codex_error_info"`
		}
	}
}

type codexWindow struct {
	Used   float64 `json:"used_percent"`
	Resets int64   `json:"resets_at"`
}

func (c codex) readRollout(t *tally, file string, record []byte) bool {
	entry := decode[codexEntry](record)
	switch p := entry.Payload; {
	case entry.Type == "session_meta":
		t.start(p.ID)
	case entry.Type == "token_usage_record":
		t.calls[p.ResponseID] = Usage{InputTokens: p.Usage.Input - p.Usage.Cached, CachedTokens: p.Usage.Cached, OutputTokens: p.Usage.Output}
	case entry.Type != "event_msg", !strings.HasSuffix(file, t.session+".jsonl"): // a subagent's turns are its own
	case p.Type == "token_count":
		for _, window := range []codexWindow{p.Limits.Primary, p.Limits.Secondary} {
			if resets := time.Unix(window.Resets, 0); window.Used >= 100 && resets.After(t.resets) {
				t.resets = resets
			}
		}
	case p.Type == "task_started":
		t.stopped, t.failure = false, noFailure
	case p.Type == "task_complete" && p.Error != nil:
		t.failure = c.failure(p.Error.Info)
	case p.Type == "task_complete", p.Type == "turn_aborted":
		t.stopped = true
	}
	return entry.Type != ""
}

// failure reads an error's kind, which is a name, or a name with an HTTP status.
func (codex) failure(info []byte) failure {
	switch decode[string](info) {
	case "usage_limit_exceeded":
		return usageLimit
	case "unauthorized":
		return expiredLogin
	}
	for _, detail := range decode[map[string]map[string]int](info) {
		return failureOf(detail["http_status_code"])
	}
	return otherFailure
}
