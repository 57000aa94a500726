package agentcli

import (
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// gemini is Google's Gemini CLI.
type gemini struct{}

const (
	geminiTelemetry = "drover-telemetry.json"
	// Gemini CLI gives up on a call after this many tries, or at once when told
	// to wait for longer than this.
	geminiAttempts = 10
	geminiPatience = 5 * time.Minute
)

func (gemini) traits() traits {
	return traits{
		sessions:  []string{".gemini/projects.json", ".gemini/tmp/*/.project_root", ".gemini/tmp/*/chats/*.jsonl"},
		keys:      []string{"GEMINI_API_KEY"},
		variables: []string{"GOOGLE_GEMINI_BASE_URL", "GOOGLE_CLOUD_PROJECT"},
		login: login{
			file: ".gemini/oauth_creds.json", args: []string{"--skip-trust"},
			advice: "Choose to sign in with Google, and enter /quit once you are signed in.",
		},
	}
}

func (g gemini) configure(l Launch, h *home) (Command, error) {
	// Telemetry would otherwise be written five seconds late.
	cmd := Command{Masked: []string{".gemini"}, Env: []string{"OTEL_BLRP_SCHEDULE_DELAY=50"}}
	p, err := l.permits()
	if err != nil {
		return Command{}, err
	}
	saved, err := g.traits().savedLogin(l.LoginDir, l.HostEnv)
	if err != nil {
		return Command{}, err
	}
	if saved != "" { // Google's refresh tokens can be reused, so a copy will do
		h.write(g.traits().login.file, saved)
	}
	beforeTurn := appendEvent
	if l.Interactive && l.Resume != "" {
		// The terminal submits the kickoff while it is still loading the history,
		// and gives no sign when that is done. The turn waits for this hook.
		beforeTurn += "; sleep 3"
	}
	h.writeJSON(".gemini/settings.json", object{
		"security": object{"auth": object{"selectedType": choose(saved != "", "oauth-personal", "gemini-api-key")}},
		"general":  object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"advanced": object{"ignoreLocalEnv": !l.RepoExtensions},
		"tools":    object{"shell": object{"inactivityTimeout": commandTimeout.Seconds()}},
		"context":  object{"fileName": []string{"GEMINI.md", "AGENTS.md", "CLAUDE.md"}, "includeDirectories": []string{l.RunDir}},
		"hooks":    object{"SessionStart": hook(appendEvent), "BeforeAgent": hook(beforeTurn), "AfterAgent": hook(appendEvent)},
		// This local file is the only place where a terminal session reports a refusal.
		"telemetry": object{"enabled": true, "target": "local", "outfile": filepath.Join(l.ConfigDir, geminiTelemetry), "logPrompts": false},
	})
	trusted := object{l.RunDir: "TRUST_FOLDER"}
	if l.RepoExtensions {
		trusted[l.Checkout] = "TRUST_FOLDER"
	}
	h.writeJSON(".gemini/trustedFolders.json", trusted)
	h.write(".gemini/policies/drover.toml", g.policy(p)...)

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

// policy decides on every tool that would otherwise open a dialog.
func (gemini) policy(p permits) (lines []string) {
	rule := func(priority int, allowed bool, tools []string, conditions ...string) {
		names := quote(tools)
		if len(tools) == 1 {
			names = quote(tools[0]) // a rule on commands must name its tool alone
		}
		lines = append(lines, "[[rule]]", "toolName = "+names,
			"decision = "+quote(choose(allowed, "allow", "deny")), "priority = "+strconv.Itoa(priority))
		lines = append(lines, conditions...)
	}
	shell := []string{"run_shell_command"}
	rule(100, p.shell, shell, "allowRedirection = true")
	rule(100, p.edit, []string{"write_file", "replace"})
	rule(100, p.fetch, []string{"web_fetch"})
	rule(100, p.search, []string{"google_web_search"})
	rule(100, false, []string{"ask_user", "enter_plan_mode", "activate_skill"})
	if p.shell {
		return lines
	}
	for _, c := range p.commands {
		if c.prefix {
			rule(200, true, shell, "commandPrefix = "+quote(c.text))
		} else { // matched against JSON, from after the opening quote
			rule(200, true, shell, "commandRegex = "+quote(regexp.QuoteMeta(quote(c.text)[1:])))
		}
	}
	return lines
}

func (gemini) sources() []source {
	return []source{
		{pattern: eventsFile, read: readHook},
		{pattern: geminiTelemetry, end: "\n}\n", read: new(geminiLog).read},
	}
}

// geminiLog reads the telemetry file, in which every try of a call is a record.
type geminiLog struct{ failedTries int }

func (g *geminiLog) read(t *tally, _ string, record []byte) bool {
	event := decode[struct {
		Attributes struct {
			Name     string    `json:"event.name"`
			Time     time.Time `json:"event.timestamp"`
			Role     string
			Status   int `json:"status_code"`
			Error    string
			Input    int64 `json:"input_token_count"`
			Cached   int64 `json:"cached_content_token_count"`
			Output   int64 `json:"output_token_count"`
			Thoughts int64 `json:"thoughts_token_count"`
		}
	}](record).Attributes
	if event.Name == "gemini_cli.api_response" {
		t.calls[strconv.Itoa(len(t.calls))] = Usage{InputTokens: event.Input - event.Cached, CachedTokens: event.Cached, OutputTokens: event.Output + event.Thoughts}
	}
	switch {
	case event.Name == "gemini_cli.user_prompt", event.Name == "gemini_cli.api_response" && event.Role == "main":
		g.failedTries, t.failure = 0, noFailure
	case event.Name == "gemini_cli.api_error" && event.Role == "main":
		g.failedTries++
		refusal := readGoogleError(event.Error)
		retried := event.Status == 0 || event.Status == http.StatusTooManyRequests || event.Status >= http.StatusInternalServerError
		if refusal.badKey {
			t.failure = expiredLogin
		} else if !retried || refusal.lasting || g.failedTries >= geminiAttempts {
			t.failure, t.resets = failureOf(event.Status), event.Time.Add(refusal.wait)
		}
	}
	return event.Name != "" // metrics arrive on a timer, also when nothing happens
}

// googleError is what the details of a refusal say.
type googleError struct {
	badKey, lasting bool
	wait            time.Duration
}

func readGoogleError(body string) (e googleError) {
	details := decode[struct {
		Error struct {
			Details []struct {
				Reason, RetryDelay string
				Violations         []struct{ QuotaID string }
			}
		}
	}]([]byte(body)).Error.Details
	for _, detail := range details {
		if wait, _ := time.ParseDuration(detail.RetryDelay); wait > geminiPatience {
			e.lasting, e.wait = true, wait
		}
		e.badKey = e.badKey || detail.Reason == "API_KEY_INVALID"
		e.lasting = e.lasting || detail.Reason == "QUOTA_EXHAUSTED"
		for _, violation := range detail.Violations {
			e.lasting = e.lasting || strings.Contains(violation.QuotaID, "PerDay")
		}
	}
	return e
}
