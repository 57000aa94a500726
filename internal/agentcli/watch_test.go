package agentcli_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"drover/internal/agentcli"
)

// The files in which agents report. The records below have the fields that the
// real programs write, and that real_test.go holds them to.
const (
	events     = "drover-events.jsonl"
	transcript = ".claude/projects/p/s1.jsonl"
	rollout    = ".codex/sessions/2030/01/02/rollout-s1.jsonl"
	subagent   = ".codex/sessions/2030/01/02/rollout-s2.jsonl"
	telemetry  = "drover-telemetry.json"

	claudeCall   = `{"type":"assistant","message":{"id":"m1","usage":{"input_tokens":90,"cache_creation_input_tokens":10,"cache_read_input_tokens":40,"output_tokens":10}}}` + "\n"
	codexStart   = `{"type":"session_meta","payload":{"id":"s1"}}` + "\n"
	codexCall    = `{"type":"token_usage_record","payload":{"response_id":"r1","usage":{"input_tokens":140,"cached_input_tokens":40,"output_tokens":10}}}` + "\n"
	codexEnd     = `{"type":"event_msg","payload":{"type":"task_complete","error":%s}}` + "\n"
	opencodeOpen = `{"type":"session.created","info":{"id":"s1"}}` + "\n"
)

var (
	oneCall = agentcli.Usage{InputTokens: 100, CachedTokens: 40, OutputTokens: 10}
	priced  = agentcli.Usage{InputTokens: 100, CachedTokens: 40, OutputTokens: 10, CostUSD: 0.25, CostKnown: true}
	resets  = time.Unix(time.Now().Add(time.Hour).Unix(), 0)
)

func geminiRecord(attributes map[string]any) string {
	data, _ := json.MarshalIndent(map[string]any{"attributes": attributes}, "", "  ")
	return string(data) + "\n"
}

func geminiError(status int, detail string) string {
	return geminiRecord(map[string]any{"event.name": "gemini_cli.api_error", "role": "main", "status_code": status, "error": `{"error":{"details":[` + detail + `]}}`})
}

var reports = []struct {
	name, agent string
	files       map[string]string
	want        agentcli.Status
}{
	{"a call reported twice counts once", "claude", map[string]string{
		transcript: claudeCall + claudeCall,
		events:     `{"session_id":"s1","hook_event_name":"Stop"}` + "\n\n" + `{"cost":{"total_cost_usd":0.25}}` + "\n",
	}, agentcli.Status{Session: "s1", Usage: priced, TurnEnded: true}},
	{"a subscription's limit", "claude", map[string]string{
		transcript: fmt.Sprintf(`{"type":"assistant","isApiErrorMessage":true,"error":"rate_limit","quotaLimits":{"resetsAt":%d}}`+"\n", resets.Unix()),
	}, agentcli.Status{TurnEnded: true, Limited: true, LimitResets: resets}},
	{"a reset years away is unknown", "claude", map[string]string{
		transcript: `{"type":"assistant","error":"rate_limit","quotaLimits":{"resetsAt":99999999999}}` + "\n",
	}, agentcli.Status{TurnEnded: true, Limited: true}},
	{"a refusal that passed", "claude", map[string]string{
		transcript: `{"type":"assistant","isApiErrorMessage":true,"error":"authentication_failed"}` + "\n" + claudeCall,
	}, agentcli.Status{Usage: oneCall}},
	{"text that looks like a limit", "claude", map[string]string{
		transcript: `{"type":"user","message":{"content":"You've hit your limit\n{\"error\":\"rate_limit\"}\n"},"toolUseResult":{"error":"rate_limit"}}` + "\n",
	}, agentcli.Status{}},
	{"a session id that is a flag", "claude", map[string]string{
		events: `{"session_id":"--help","hook_event_name":"SessionStart"}` + "\n",
	}, agentcli.Status{}},
	{"a limit", "codex", map[string]string{
		rollout: codexStart + codexCall +
			fmt.Sprintf(`{"type":"event_msg","payload":{"type":"token_count","rate_limits":{"primary":{"used_percent":100,"resets_at":%d},"secondary":{"used_percent":40,"resets_at":%d}}}}`+"\n", resets.Unix(), resets.Unix()+9000) +
			fmt.Sprintf(codexEnd, `{"codex_error_info":"usage_limit_exceeded"}`),
	}, agentcli.Status{Session: "s1", Usage: oneCall, TurnEnded: true, Limited: true, LimitResets: resets}},
	{"a bad key", "codex", map[string]string{
		rollout: codexStart + fmt.Sprintf(codexEnd, `{"codex_error_info":{"http_connection_failed":{"http_status_code":401}}}`),
	}, agentcli.Status{Session: "s1", TurnEnded: true, LoginExpired: true}},
	{"a subagent spends but ends no turn", "codex", map[string]string{
		rollout: codexStart, subagent: codexCall + fmt.Sprintf(codexEnd, "null"),
	}, agentcli.Status{Session: "s1", Usage: oneCall}},
	{"a refusal that is tried again", "gemini", map[string]string{
		telemetry: geminiRecord(map[string]any{
			"event.name": "gemini_cli.api_response", "input_token_count": 140, "cached_content_token_count": 40, "output_token_count": 4, "thoughts_token_count": 6,
		}) + geminiError(429, `{"retryDelay":"20s"}`),
	}, agentcli.Status{Usage: oneCall}},
	{"every try refused", "gemini", map[string]string{telemetry: strings.Repeat(geminiError(429, ""), 10)}, agentcli.Status{TurnEnded: true, Limited: true}},
	{"a bad key", "gemini", map[string]string{telemetry: geminiError(400, `{"reason":"API_KEY_INVALID"}`)}, agentcli.Status{TurnEnded: true, LoginExpired: true}},
	{"a subagent spends but ends no turn", "opencode", map[string]string{
		events: opencodeOpen + `{"type":"session.status","sessionID":"s2","status":{"type":"idle"}}` + "\n" +
			`{"type":"message.updated","info":{"id":"m1","role":"assistant","cost":0.25,"tokens":{"input":100,"output":10,"cache":{"read":40}}}}` + "\n",
	}, agentcli.Status{Session: "s1", Usage: priced}},
	{"a long wait for a retry", "opencode", map[string]string{
		events: opencodeOpen + fmt.Sprintf(`{"type":"session.status","sessionID":"s1","status":{"type":"retry","next":%d}}`+"\n", resets.UnixMilli()),
	}, agentcli.Status{Session: "s1", TurnEnded: true, Limited: true, LimitResets: resets}},
}

// statusOf returns what a watcher says, less the time of the last activity.
func statusOf(t *testing.T, w *agentcli.Watcher) agentcli.Status {
	t.Helper()
	status, err := w.Status()
	must(t, err)
	status.LastActivity = time.Time{}
	return status
}

func TestStatus(t *testing.T) {
	for _, c := range reports {
		t.Run(c.agent+"/"+c.name, func(t *testing.T) {
			l := newLaunch(t)
			live := standIn(c.agent).Watch(l)
			// One watcher also sees each file while it is half written.
			for name, content := range c.files {
				write(t, l.ConfigDir+"/"+name, content[:len(content)/2])
			}
			statusOf(t, live)
			for name, content := range c.files {
				write(t, l.ConfigDir+"/"+name, content)
			}
			for _, w := range []*agentcli.Watcher{live, standIn(c.agent).Watch(l)} {
				if got := statusOf(t, w); got != c.want {
					t.Errorf("\n got %+v\nwant %+v", got, c.want)
				}
			}
		})
	}
}

func TestResumedRunCountsOnlyItself(t *testing.T) {
	l := newLaunch(t)
	cost := `{"type":"cost-state","sessionId":"s1","totalCostUSD":%g}` + "\n"
	earlier := strings.Replace(claudeCall, "m1", "m0", 1) + `{"type":"assistant","error":"rate_limit"}` + "\n" + fmt.Sprintf(cost, 2.0)
	write(t, l.ConfigDir+"/"+transcript, earlier)
	l.Resume = "s1"
	prepare(t, "claude", l)
	w := standIn("claude").Watch(l)
	if got, err := w.Status(); err != nil || got != (agentcli.Status{Session: "s1"}) {
		t.Errorf("before the start: %+v, %v", got, err)
	}
	write(t, l.ConfigDir+"/"+transcript, earlier+claudeCall+fmt.Sprintf(cost, 2.25))
	if got := statusOf(t, w); got != (agentcli.Status{Session: "s1", Usage: priced}) {
		t.Errorf("after a call: %+v", got)
	}
}

func TestWatcherPassesOverWhatIsNoReport(t *testing.T) {
	l, outside := newLaunch(t), t.TempDir()+"/file"
	write(t, outside, strings.Replace(claudeCall, "m1", "m2", 1))
	write(t, l.ConfigDir+"/"+transcript, strings.Repeat("x", 5<<20)+"\n"+claudeCall)
	must(t, os.Symlink(outside, l.ConfigDir+"/.claude/projects/p/link.jsonl"))
	must(t, syscall.Mkfifo(l.ConfigDir+"/"+events, 0o600))
	must(t, syscall.Mkfifo(l.ConfigDir+"/.claude/projects/pipe", 0o600))
	if got := statusOf(t, standIn("claude").Watch(l)); got != (agentcli.Status{Usage: oneCall}) {
		t.Errorf("status = %+v", got)
	}
}

func TestMetricsAreNoActivity(t *testing.T) {
	l := newLaunch(t)
	for record, active := range map[string]bool{"{\n  \"scopeMetrics\": []\n}\n": false, geminiError(500, ""): true} {
		write(t, l.ConfigDir+"/"+telemetry, record)
		if status, err := standIn("gemini").Watch(l).Status(); err != nil || status.LastActivity.IsZero() == active {
			t.Errorf("%s gives %+v, %v", record, status, err)
		}
	}
}

func FuzzWatcher(f *testing.F) {
	for _, c := range reports {
		for _, content := range c.files {
			f.Add(content, "{}")
		}
	}
	f.Add(claudeCall+"\n", `{"`+transcript+`": 170, "`+rollout+`": -5, "`+events+`": 9223372036854775807}`)
	l := newLaunch(f)
	f.Fuzz(func(t *testing.T, content, starts string) {
		write(t, l.ConfigDir+"/drover-start.json", starts)
		for _, name := range []string{events, transcript, rollout, telemetry} {
			write(t, l.ConfigDir+"/"+name, content)
		}
		for _, name := range agentcli.Names() {
			s := statusOf(t, standIn(name).Watch(l))
			u := s.Usage
			if min(u.InputTokens, u.CachedTokens, u.OutputTokens, u.Tokens()) < 0 || !(u.CostUSD >= 0) || math.IsInf(u.CostUSD, 0) ||
				strings.HasPrefix(s.Session, "-") || time.Until(s.LimitResets) > 7*24*time.Hour {
				t.Errorf("%s: %+v", name, s)
			}
		}
	})
}
