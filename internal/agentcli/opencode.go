package agentcli

// opencode is the opencode CLI.
type opencode struct{}

func (opencode) traits() traits {
	return traits{
		sessions: []string{".local/share/opencode/opencode.db*"},
		keys:     []string{"ANTHROPIC_API_KEY"},
		login:    login{file: ".local/share/opencode/auth.json"},
	}
}

func (c opencode) configure(l Launch, h *home) (Command, error) {
	cmd := Command{Masked: []string{".opencode"}, Env: []string{"OPENCODE_DISABLE_PROJECT_CONFIG=1"}}
	h.writeJSON(".config/opencode/opencode.json", object{
		"autoupdate": false, "share": "disabled",
		"instructions": []string{l.Checkout + "/AGENTS.md"},
		"provider":     object{"anthropic": object{"options": object{"baseURL": lookup(l.HostEnv, "ANTHROPIC_BASE_URL") + "/v1"}}},
	})
	h.write(".config/opencode/plugins/drover.js", `import {appendFileSync} from "node:fs"
export const Drover = async () => ({event: async ({event}) => { if (/^(session|message.updated)/.test(event.type)) appendFileSync(process.env.HOME+"/events.jsonl", JSON.stringify(event)+"\n")}})`)
	if !l.Interactive {
		cmd.Argv = []string{"run", "--format", "json"}
	}
	cmd.Argv = append(cmd.Argv, l.Flags...)
	if l.Resume != "" {
		cmd.Argv = append(cmd.Argv, "--session", l.Resume)
	}
	if l.Interactive {
		cmd.Argv = append(cmd.Argv, "--prompt="+l.Kickoff)
	} else {
		cmd.Argv = append(cmd.Argv, "--", l.Kickoff)
	}
	return cmd, nil
}
func (opencode) sources(l Launch) []source { return nil }

func appendEvent(l Launch) string { return `{ cat; echo; } >>"$HOME/events.jsonl"` }
