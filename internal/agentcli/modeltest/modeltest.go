// Package modeltest is a scripted model for running real agent programs without
// a provider. It speaks the streaming forms of Anthropic's Messages API,
// OpenAI's Responses API and the Gemini API.
package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// The tokens that every answer reports.
const (
	InputTokens  = 100
	CachedTokens = 40
	OutputTokens = 10
)

// Request is one call to the model in which the agent offers it tools.
type Request struct {
	// Body is the request as it came: instructions, tools and the conversation.
	Body string
	// Credential is the key or token that it came with.
	Credential string
	// Prompt is the user's text in the turn that is under way.
	Prompt string
	// Results are the outputs of the commands in that turn, oldest first, as the
	// agent worded them.
	Results []string
}

// Reply is the model's next step: a failure, a shell command, a call of the
// agent's own tool for reading or for writing a file, or else a text that ends
// the turn.
type Reply struct {
	Failure Failure
	Resets  time.Time // when a UsageLimit ends, in the formats that can say so
	Command string
	Read    string // an absolute path
	Write   string // the absolute path of a new file, which gets Text as one line
	Text    string
}

// Failure is a refusal by the provider.
type Failure int

// The failures, by their HTTP status.
const (
	UsageLimit   Failure = http.StatusTooManyRequests
	ExpiredLogin Failure = http.StatusUnauthorized
)

// Server is a running model.
type Server struct {
	URL    string
	script Script
	calls  atomic.Int64
}

// Start serves script on loopback until the test ends.
func Start(t testing.TB, script Script) *Server {
	s := &Server{script: script}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", s.handler(anthropic{}))
	mux.Handle("POST /v1/responses", s.handler(openAI{}))
	mux.Handle("POST /v1beta/models/", s.handler(gemini{}))
	mux.HandleFunc("GET /v1/responses", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUpgradeRequired) // Codex then does without a WebSocket
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Env is the host environment that points the named agent at the server, with a
// dummy key.
func (s *Server) Env(agent string) []string {
	const key = "dummy-key-for-a-scripted-model"
	return map[string][]string{
		"claude":   {"ANTHROPIC_API_KEY=" + key, "ANTHROPIC_BASE_URL=" + s.URL},
		"codex":    {"OPENAI_API_KEY=" + key, "OPENAI_BASE_URL=" + s.URL + "/v1"},
		"gemini":   {"GEMINI_API_KEY=" + key, "GOOGLE_GEMINI_BASE_URL=" + s.URL},
		"opencode": {"ANTHROPIC_API_KEY=" + key, "ANTHROPIC_BASE_URL=" + s.URL},
	}[agent]
}

// Agents returns the agents named in DROVER_TEST_AGENTS, and skips the test if
// there are none. Real programs call home, so it insists on a network that has
// nothing but loopback.
func Agents(t testing.TB) []string {
	t.Helper()
	names := os.Getenv("DROVER_TEST_AGENTS")
	if names == "" {
		t.Skip("set DROVER_TEST_AGENTS=claude,codex,gemini,opencode to run real agents")
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("%s is up; run real agents offline: go test -exec 'bwrap --dev-bind / / --unshare-net'", i.Name)
		}
	}
	return strings.Split(names, ",")
}

// format is one provider's wire format.
type format interface {
	// parse returns the conversation, and the name of the shell tool if the
	// request is part of the agent's work.
	parse(body []byte) (c conversation, shell string, err error)
	answer(w http.ResponseWriter, r *http.Request, id, shell string, reply Reply)
	// refuse sets the headers of a failure and returns its body.
	refuse(header http.Header, reply Reply) object
}

func (s *Server) handler(f format) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the agent has gone
		}
		c, shell, err := f.parse(body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply := Reply{Text: "A scripted run"} // for titles and the like
		if shell != "" {
			credential := cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
			reply = s.script(Request{Body: string(body), Credential: credential, Prompt: c.prompt, Results: c.results})
		}
		if reply.Failure != 0 {
			writeJSON(w, int(reply.Failure), f.refuse(w.Header(), reply))
			return
		}
		// Ids stay unique when a session is resumed against another server.
		f.answer(w, r, fmt.Sprintf("%x_%d", time.Now().UnixNano(), s.calls.Add(1)), shell, reply)
	}
}

// conversation is the turn that is under way.
type conversation struct {
	prompt  string
	results []string
}

// say adds a user's text. After a command it begins a new turn, as when a run
// that was cut short is resumed, unless it is a tagged note of the agent's own.
func (c *conversation) say(text string) {
	if trimmed := strings.TrimSpace(text); len(c.results) > 0 && trimmed != "" && trimmed[0] != '<' {
		*c = conversation{}
	}
	c.prompt += text
}

type object = map[string]any

func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only literals of this package are encoded
	}
	return string(data)
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, encode(body))
}

// stream writes server-sent events, each named by its type if it has one.
func stream(w http.ResponseWriter, events ...object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

// content is a message's body, which comes as a string or as a list of blocks.
type content []struct {
	Type    string
	Text    string
	Content content
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, `[{"type":"text","text":%s}]`, data)
	}
	type blocks content
	return json.Unmarshal(data, (*blocks)(c))
}

func (c content) text() string {
	var text strings.Builder
	for _, block := range c {
		text.WriteString(block.Text)
	}
	return text.String()
}
