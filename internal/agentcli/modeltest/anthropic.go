package modeltest

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

// anthropic is the Messages API, for Claude Code and opencode.
type anthropic struct{}

func (anthropic) parse(body []byte) (c conversation, shell string, err error) {
	var request struct {
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content content
		}
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return c, "", err
	}
	for _, tool := range request.Tools {
		if strings.EqualFold(tool.Name, "bash") {
			shell = tool.Name
		}
	}
	for _, message := range request.Messages {
		for _, block := range message.Content {
			switch {
			case block.Type == "tool_result":
				c.results = append(c.results, block.Content.text())
			case block.Type == "text" && message.Role == "assistant":
				c = conversation{}
			case message.Role == "user":
				c.say(block.Text)
			}
		}
	}
	return c, shell, nil
}

func (anthropic) answer(w http.ResponseWriter, _ *http.Request, id, shell string, reply Reply) {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": reply.Text}, "end_turn"
	call := func(tool string, input object) {
		block = object{"type": "tool_use", "id": "toolu_" + id, "name": tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(input)}, "tool_use"
	}
	read, write, path := "Read", "Write", "file_path"
	if shell == "bash" { // opencode
		read, write, path = "read", "write", "filePath"
	}
	switch {
	case reply.Command != "":
		call(shell, object{"command": reply.Command, "description": "Next step"})
	case reply.Read != "":
		call(read, object{path: reply.Read})
	case reply.Write != "":
		call(write, object{path: reply.Write, "content": reply.Text + "\n"})
	}
	stream(w,
		object{"type": "message_start", "message": object{
			"id": "msg_" + id, "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": []object{},
			"usage": object{"input_tokens": InputTokens, "cache_read_input_tokens": CachedTokens, "output_tokens": 1},
		}},
		object{"type": "content_block_start", "index": 0, "content_block": block},
		object{"type": "content_block_delta", "index": 0, "delta": delta},
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}},
		object{"type": "message_stop"},
	)
}

func (anthropic) refuse(header http.Header, reply Reply) object {
	header.Set("X-Should-Retry", "false")
	detail := object{"type": "authentication_error", "message": "The credential is no longer valid."}
	if reply.Failure == UsageLimit {
		detail = object{"type": "rate_limit_error", "message": "The account is over its limit."}
		header.Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		header.Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
		if !reply.Resets.IsZero() {
			header.Set("Anthropic-Ratelimit-Unified-Reset", strconv.FormatInt(reply.Resets.Unix(), 10))
			header.Set("Retry-After", reply.Resets.UTC().Format(http.TimeFormat))
		}
	}
	return object{"type": "error", "error": detail}
}
