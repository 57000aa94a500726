package agentcli

import (
	"encoding/json"
	"net/http"
	"time"
)

// Usage is what one run consumed.
type Usage struct {
	InputTokens  int64 `json:"input_tokens"` // not counting those read from a cache
	CachedTokens int64 `json:"cached_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// CostUSD means something only when CostKnown is set.
	CostUSD   float64 `json:"cost_usd"`
	CostKnown bool    `json:"cost_known"`
}

// Tokens is the sum of all kinds.
func (u Usage) Tokens() int64 { return u.InputTokens + u.CachedTokens + u.OutputTokens }

// Status is what an agent has reported of a run so far. The agent can write the
// files that it comes from, so it is a hint and never proof.
type Status struct {
	Session string `json:"session,omitempty"`
	Usage   Usage  `json:"usage"`
	// TurnEnded says that the agent has stopped working and waits for input.
	TurnEnded bool `json:"turn_ended,omitempty"`
	// Limited says that the provider refuses work for now. LimitResets is zero
	// when it did not say until when.
	Limited      bool      `json:"limited,omitempty"`
	LimitResets  time.Time `json:"limit_resets,omitzero"`
	LoginExpired bool      `json:"login_expired,omitempty"`
	// LastActivity is when the agent last wrote a report, or zero.
	LastActivity time.Time `json:"last_activity,omitzero"`
}

// longestLimit bounds the reset time that an agent can claim: a week is the
// longest window that a provider counts in.
const longestLimit = 7 * 24 * time.Hour

// failure is how a provider's refusal ended a turn.
type failure int

const (
	noFailure failure = iota
	otherFailure
	usageLimit
	expiredLogin
)

func failureOf(httpStatus int) failure {
	switch httpStatus {
	case http.StatusTooManyRequests:
		return usageLimit
	case http.StatusUnauthorized:
		return expiredLogin
	}
	return otherFailure
}

// tally gathers what the readers of one run find.
type tally struct {
	session string
	// calls holds each model call's usage by its id, as agents report a call
	// again whenever they learn more about it.
	calls map[string]Usage
	// sessionCost is a running total that includes earlierCost, the cost of the
	// runs before a resume.
	sessionCost, earlierCost float64
	stopped                  bool
	failure                  failure
	resets                   time.Time
}

// start notes the run's session. Those that follow belong to subagents.
func (t *tally) start(session string) {
	if t.session == "" && sessionID.MatchString(session) {
		t.session = session
	}
}

func (t *tally) status(now time.Time) Status {
	s := Status{
		Session:      t.session,
		TurnEnded:    t.stopped || t.failure != noFailure,
		Limited:      t.failure == usageLimit,
		LoginExpired: t.failure == expiredLogin,
	}
	if s.Limited && t.resets.After(now) && t.resets.Before(now.Add(longestLimit)) {
		s.LimitResets = t.resets
	}
	// The bounds keep a forged figure from lowering a total, also by overflow.
	tokens := func(n int64) int64 { return min(max(n, 0), 1<<32) }
	dollars := func(n float64) float64 { return min(max(n, 0), 1e6) }
	s.Usage.CostUSD = dollars(t.sessionCost - t.earlierCost)
	for _, call := range t.calls {
		s.Usage.InputTokens += tokens(call.InputTokens)
		s.Usage.CachedTokens += tokens(call.CachedTokens)
		s.Usage.OutputTokens += tokens(call.OutputTokens)
		s.Usage.CostUSD += dollars(call.CostUSD)
	}
	// Agents report zero for a model whose price they do not know.
	s.Usage.CostKnown = s.Usage.CostUSD > 0
	return s
}

// decode reads what it can of a record. One that is cut short, or a field of a
// type that a newer agent has changed, must not hide the others.
func decode[T any](data []byte) (record T) {
	_ = json.Unmarshal(data, &record)
	return record
}
