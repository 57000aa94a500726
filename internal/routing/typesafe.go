package routing

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// typeSafeClient tries once: a task waits for the answer, and the rules have one.
var typeSafeClient = &http.Client{
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type question struct {
	Type         string            `json:"type"`
	Instructions string            `json:"instructions"`
	Criteria     map[string]string `json:"criteria,omitempty"`
}

type choice struct {
	Choice     string  `json:"choice"`
	Confidence float64 `json:"confidence"`
}

func (r *Router) askTypeSafe(ctx context.Context, issue Issue, classes map[string]string) (answer, error) {
	key, err := r.host.TypeSafeKey()
	if err != nil {
		return answer{}, errors.New("the host has no key: see typesafe.key_file")
	}
	body, err := json.Marshal(map[string]any{
		"model": "jev-latest",
		"state": fmt.Sprintf("Title: %s\nLabels: %s\n\n%s", issue.Title, strings.Join(issue.Labels, ", "), issue.Body),
		"questions": map[string]question{
			"class": {"choice", "What kind of work does this issue ask for?", classes},
			"risk": {"choice", "How much harm could a wrong change do?", map[string]string{
				"low":    "Cosmetic, and easy to undo.",
				"medium": "An ordinary change in behaviour.",
				"high":   "It touches security, money, stored data or a public interface.",
			}},
			"needs_person": {"noul", "Must a person decide or explain something before an engineer could start?", nil},
		},
	})
	if err != nil {
		return answer{}, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(r.host.TypeSafe.URL, "/")+"/v1/systemone", bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	req.Header.Set("Authorization", "Bearer "+key)
	req.Header.Set("Content-Type", "application/json")
	resp, err := typeSafeClient.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return answer{}, fmt.Errorf("HTTP status %d", resp.StatusCode)
	}

	var reply struct {
		Answers struct {
			Class       choice `json:"class"`
			Risk        choice `json:"risk"`
			NeedsPerson struct {
				Yes float64 `json:"noul"` // the probability of yes
			} `json:"needs_person"`
		} `json:"answers"`
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply); err != nil {
		return answer{}, fmt.Errorf("read the reply: %w", err)
	}
	a := reply.Answers
	return answer{
		class:       guess[string]{a.Class.Choice, a.Class.Confidence},
		risk:        guess[string]{a.Risk.Choice, a.Risk.Confidence},
		needsPerson: guess[bool]{a.NeedsPerson.Yes > 0.5, max(a.NeedsPerson.Yes, 1-a.NeedsPerson.Yes)},
	}, nil
}
