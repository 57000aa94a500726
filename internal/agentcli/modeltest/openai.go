package modeltest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
)

// openAI is the Responses API, for Codex.
type openAI struct{}

func (openAI) parse(body []byte) (c conversation, shell string, err error) {
	var request struct {
		Input []struct {
			Type, Role      string
			Content, Output content
		}
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return c, "", err
	}
	// Some models get the tool only as a function of a scripting tool, and can
	// still call it by name. A request with an output schema asks for a title.
	if bytes.Contains(body, []byte("exec_command")) && !bytes.Contains(body, []byte(`"type":"json_schema"`)) {
		shell = "exec_command"
	}
	for _, item := range request.Input {
		switch {
		case item.Type == "function_call_output", item.Type == "custom_tool_call_output":
			c.results = append(c.results, item.Output.text())
		case item.Role == "assistant":
			c = conversation{}
		case item.Role == "user":
			c.say(item.Content.text())
		}
	}
	return c, shell, nil
}

func (openAI) answer(w http.ResponseWriter, _ *http.Request, id, shell string, reply Reply) {
	item := object{"type": "message", "id": "msg_" + id, "role": "assistant", "content": []object{{"type": "output_text", "text": reply.Text}}}
	if reply.Read != "" { // Codex reads through its shell
		reply.Command = "cat " + strconv.Quote(reply.Read)
	}
	if reply.Write != "" {
		patch := "*** Begin Patch\n*** Add File: " + reply.Write + "\n+" + reply.Text + "\n*** End Patch"
		item = object{"type": "custom_tool_call", "call_id": "call_" + id, "name": "apply_patch", "input": patch}
	}
	if reply.Command != "" {
		item = object{
			"type": "function_call", "call_id": "call_" + id, "name": shell,
			"arguments": encode(object{"cmd": reply.Command, "yield_time_ms": 30_000}),
		}
	}
	stream(w,
		object{"type": "response.created", "response": object{"id": "resp_" + id}},
		object{"type": "response.output_item.done", "item": item},
		object{"type": "response.completed", "response": object{"id": "resp_" + id, "usage": object{
			"input_tokens":         InputTokens + CachedTokens,
			"input_tokens_details": object{"cached_tokens": CachedTokens},
			"output_tokens":        OutputTokens,
			"total_tokens":         InputTokens + CachedTokens + OutputTokens,
		}}},
	)
}

func (openAI) refuse(header http.Header, reply Reply) object {
	if reply.Failure == ExpiredLogin {
		return object{"error": object{"type": "invalid_request_error", "code": "invalid_api_key", "message": "The credential is no longer valid."}}
	}
	detail := object{"type": "usage_limit_reached", "message": "The account is over its limit."}
	if !reply.Resets.IsZero() {
		detail["resets_at"] = reply.Resets.Unix()
		header.Set("X-Codex-Primary-Used-Percent", "100")
		header.Set("X-Codex-Primary-Window-Minutes", "300")
		header.Set("X-Codex-Primary-Reset-At", strconv.FormatInt(reply.Resets.Unix(), 10))
	}
	return object{"error": detail}
}
