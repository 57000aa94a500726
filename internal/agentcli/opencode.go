package agentcli

import (
	_ "embed"
	"encoding/json"
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// opencode is the opencode CLI.
type opencode struct{}

//go:embed opencode.js
var opencodePlugin string

// opencodePatience is the longest wait for a retry that is not a usage limit.
// opencode waits by itself for as long as a provider tells it to.
const opencodePatience = 5 * time.Minute

func (opencode) traits() traits {
	return traits{
		sessions: []string{".local/share/opencode/opencode.db*"},
		keys:     []string{"OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"},
		login:    login{file: ".local/share/opencode/auth.json", args: []string{"auth", "login"}},
	}
}

func (o opencode) configure(l Launch, h *home) (Command, error) {
	p, err := l.permits()
	if err != nil {
		return Command{}, err
	}
	if err := o.checkLogin(l.LoginDir); err != nil {
		return Command{}, err
	}
	cmd := Command{
		Masked:   []string{".opencode"},
		Writable: o.traits().login.share(l.LoginDir, h),
		Env:      []string{"OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS=" + strconv.FormatInt(commandTimeout.Milliseconds(), 10)},
	}
	config := object{"autoupdate": false, "share": "disabled", "permission": o.permissions(p)}
	if !l.RepoExtensions {
		// This also drops the repository's instructions, so they are named.
		cmd.Env = append(cmd.Env, "OPENCODE_DISABLE_PROJECT_CONFIG=1")
		config["instructions"] = []string{filepath.Join(l.Checkout, "AGENTS.md"), filepath.Join(l.Checkout, "CLAUDE.md")}
	}
	if url := lookup(l.HostEnv, "ANTHROPIC_BASE_URL"); url != "" {
		config["provider"] = object{"anthropic": object{"options": object{"baseURL": strings.TrimSuffix(url, "/") + "/v1"}}}
	}
	h.writeJSON(".config/opencode/opencode.json", config)
	h.write(".config/opencode/plugins/drover.js", opencodePlugin)
	// Without these two, each start waits to download a package for plugins,
	// which ours does not use.
	h.mkdir(".config/opencode/node_modules")
	h.write(".config/opencode/package-lock.json", `{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}`)

	if !l.Interactive {
		cmd.Argv = []string{"run", "--format", "json"}
	}
	cmd.Argv = append(cmd.Argv, l.Flags...)
	if l.Resume != "" {
		cmd.Argv = append(cmd.Argv, "--session", l.Resume)
	}
	switch {
	case !l.Interactive:
		cmd.Argv = append(cmd.Argv, "--", l.Kickoff)
	case l.Resume == "":
		cmd.Argv = append(cmd.Argv, "--prompt="+l.Kickoff)
	default: // --session ignores --prompt, so the plugin sends the kickoff
		h.writeJSON("drover-kickoff.json", object{"id": l.Resume, "text": l.Kickoff})
	}
	return cmd, nil
}

// checkLogin refuses the kind of login that makes opencode load settings from
// a server. One agent could add such an entry, to run its commands in another.
func (o opencode) checkLogin(dir string) error {
	saved, err := o.traits().login.read(dir)
	for _, entry := range decode[map[string]map[string]any]([]byte(saved)) {
		if entry["type"] == "wellknown" {
			return errors.New("its login names a server to load settings from: run `drover login opencode` and choose a provider")
		}
	}
	return err
}

// permissions decides on everything that would otherwise open a dialog.
func (opencode) permissions(p permits) object {
	decision := func(allowed bool) string { return choose(allowed, "allow", "deny") }
	// The last pattern that matches decides, so these cannot be a map.
	shell := []string{`"*":` + quote(decision(p.shell))}
	for _, c := range p.commands {
		shell = append(shell, quote(c.text+choose(c.prefix, " *", ""))+`:"allow"`)
	}
	return object{
		"bash": json.RawMessage("{" + strings.Join(shell, ",") + "}"),
		"edit": decision(p.edit), "webfetch": decision(p.fetch), "websearch": decision(p.search),
		"read": "allow", "external_directory": "allow", "doom_loop": "allow", "question": "deny",
	}
}

func (o opencode) sources() []source { return []source{{pattern: eventsFile, read: o.readEvent}} }

// opencodeEvent is a line that the plugin wrote.
type opencodeEvent struct {
	Type, SessionID string
	Info            struct {
		ID, Role string
		Cost     float64
		Tokens   struct {
			Input, Output, Reasoning int64
			Cache                    struct{ Read, Write int64 }
		}
	}
	Status struct {
		Type string
		Next int64 // when a retry is due
	}
	Error struct {
		Name string
		Data struct{ StatusCode int }
	}
}

func (opencode) readEvent(t *tally, _ string, record []byte) bool {
	e := decode[opencodeEvent](record)
	switch {
	case e.Type == "session.created":
		t.start(e.Info.ID)
	case e.Type == "message.updated" && e.Info.Role == "assistant":
		u := e.Info.Tokens
		t.calls[e.Info.ID] = Usage{InputTokens: u.Input + u.Cache.Write, CachedTokens: u.Cache.Read, OutputTokens: u.Output + u.Reasoning, CostUSD: e.Info.Cost}
	case e.Status.Type == "retry":
		if next := time.UnixMilli(e.Status.Next); time.Until(next) > opencodePatience {
			t.failure, t.resets = usageLimit, next
		}
	case e.SessionID != t.session: // a subagent's turns are its own
	case e.Status.Type == "busy":
		t.stopped, t.failure = false, noFailure
	case e.Status.Type == "idle":
		t.stopped = true
	case e.Error.Name == "ProviderAuthError":
		t.failure = expiredLogin
	case e.Type == "session.error":
		t.failure = failureOf(e.Error.Data.StatusCode)
	}
	return e.Type != ""
}
