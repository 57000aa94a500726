package modeltest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// gemini is the Gemini API, for Gemini CLI.
type gemini struct{}

func (gemini) parse(body []byte) (c conversation, shell string, err error) {
	var request struct {
		Tools    json.RawMessage
		Contents []struct {
			Role  string
			Parts []struct {
				Text             string
				FunctionResponse *struct {
					Response struct{ Output, Error string }
				}
			}
		}
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return c, "", err
	}
	if bytes.Contains(request.Tools, []byte(`"run_shell_command"`)) {
		shell = "run_shell_command"
	}
	for _, message := range request.Contents {
		for _, part := range message.Parts {
			switch {
			case part.FunctionResponse != nil:
				c.results = append(c.results, part.FunctionResponse.Response.Output+part.FunctionResponse.Response.Error)
			case message.Role == "model" && part.Text != "":
				c = conversation{}
			default:
				c.say(part.Text)
			}
		}
	}
	return c, shell, nil
}

func (gemini) answer(w http.ResponseWriter, r *http.Request, _, shell string, reply Reply) {
	streaming := strings.HasSuffix(r.URL.Path, ":streamGenerateContent")
	part := object{"text": reply.Text}
	switch {
	case reply.Command != "":
		part = object{"functionCall": object{"name": shell, "args": object{"command": reply.Command}}}
	case reply.Read != "":
		part = object{"functionCall": object{"name": "read_file", "args": object{"file_path": reply.Read}}}
	case reply.Write != "":
		part = object{"functionCall": object{"name": "write_file", "args": object{"file_path": reply.Write, "content": reply.Text + "\n"}}}
	case !streaming: // the CLI asks which model should do the work
		part = object{"text": encode(object{"complexity_reasoning": "Scripted.", "complexity_score": 1})}
	}
	response := object{
		"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{
			"promptTokenCount":        InputTokens + CachedTokens,
			"cachedContentTokenCount": CachedTokens,
			"candidatesTokenCount":    OutputTokens,
			"totalTokenCount":         InputTokens + CachedTokens + OutputTokens,
		},
	}
	if streaming {
		stream(w, response)
	} else {
		writeJSON(w, http.StatusOK, response)
	}
}

func (gemini) refuse(_ http.Header, reply Reply) object {
	if reply.Failure == ExpiredLogin {
		return object{"error": object{"code": reply.Failure, "status": "UNAUTHENTICATED", "message": "The credential is no longer valid."}}
	}
	details := []object{{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": []object{{"quotaId": "RequestsPerDay"}}}}
	if !reply.Resets.IsZero() {
		delay := fmt.Sprintf("%.0fs", time.Until(reply.Resets).Seconds())
		details = append(details, object{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay})
	}
	return object{"error": object{
		"code": reply.Failure, "status": "RESOURCE_EXHAUSTED", "message": "The account is over its limit.", "details": details,
	}}
}
