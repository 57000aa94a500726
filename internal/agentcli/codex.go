package agentcli

import (
	"path/filepath"
	"slices"
)

// codex is OpenAI's Codex CLI.
type codex struct{}

func (codex) traits() traits {
	return traits{
		sessions: []string{".codex/sessions/*/*/*/*.jsonl"},
		keys:     []string{"OPENAI_API_KEY", "CODEX_API_KEY"},
		login:    login{file: ".codex/auth.json"},
	}
}

func (c codex) configure(l Launch, h *home) (Command, error) {
	cmd := Command{Masked: []string{".codex"}, NonRoot: true}
	config := []string{
		`approval_policy = "never"`,
		`sandbox_mode = "workspace-write"`,
		`allow_login_shell = false`,
		`check_for_update_on_startup = false`,
		`project_doc_fallback_filenames = ["CLAUDE.md"]`,
		`model_provider = "drover"`,
		`[model_providers.drover]`,
		`name = "OpenAI API"`,
		`base_url = ` + quote(lookup(l.HostEnv, "OPENAI_BASE_URL")),
		`env_key = "OPENAI_API_KEY"`,
		`[sandbox_workspace_write]`,
		`network_access = true`,
		`writable_roots = ` + quote(slices.Concat([]string{filepath.Join(l.Checkout, ".git"), l.Mailbox, l.ConfigDir}, l.Writable)),
		`[projects.` + quote(l.Checkout) + `]`,
		`trust_level = "trusted"`,
	}
	h.write(".codex/config.toml", config...)
	cmd.Argv = []string{"exec", "--json"}
	if l.Interactive {
		cmd.Argv = []string{"--no-daemon"}
	}
	cmd.Argv = append(cmd.Argv, l.Flags...)
	if l.Resume != "" {
		cmd.Argv = append(cmd.Argv, "resume", l.Resume)
	}
	cmd.Argv = append(cmd.Argv, "--", l.Kickoff)
	return cmd, nil
}
func (codex) sources(l Launch) []source { return nil }
