package agentcli

import (
	"slices"
)

// gemini is Google's Gemini CLI.
type gemini struct{}

func (gemini) traits() traits {
	return traits{
		sessions:  []string{".gemini/projects.json", ".gemini/tmp/*/.project_root", ".gemini/tmp/*/chats/*.jsonl"},
		keys:      []string{"GEMINI_API_KEY"},
		variables: []string{"GOOGLE_GEMINI_BASE_URL", "GOOGLE_CLOUD_PROJECT"},
		login:     login{file: ".gemini/oauth_creds.json"},
	}
}

func (c gemini) configure(l Launch, h *home) (Command, error) {
	cmd := Command{Masked: []string{".gemini"}}
	hook := []object{{"hooks": []object{{"type": "command", "command": appendEvent(l)}}}}
	h.writeJSON(".gemini/settings.json", object{
		"security":  object{"auth": object{"selectedType": "gemini-api-key"}},
		"general":   object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"context":   object{"fileName": []string{"GEMINI.md", "AGENTS.md", "CLAUDE.md"}, "includeDirectories": []string{l.RunDir}},
		"hooks":     object{"SessionStart": hook, "BeforeAgent": hook, "AfterAgent": hook, "Notification": hook},
		"telemetry": object{"enabled": true, "target": "local", "outfile": l.ConfigDir + "/telemetry.log", "logPrompts": false},
	})
	h.write(".gemini/policies/drover.toml", "[[rule]]", `toolName = "run_shell_command"`, `decision = "allow"`, "priority = 100", "allowRedirection = true")
	cmd.Argv = slices.Concat(l.Flags, []string{"--skip-trust"})
	if l.Resume != "" {
		cmd.Argv = append(cmd.Argv, "--resume", l.Resume)
	}
	if l.Interactive {
		cmd.Argv = append(cmd.Argv, "--prompt-interactive="+l.Kickoff)
	} else {
		cmd.Argv = append(cmd.Argv, "--output-format", "stream-json", "--prompt="+l.Kickoff)
	}
	return cmd, nil
}
func (gemini) sources(l Launch) []source { return nil }
