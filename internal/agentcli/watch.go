package agentcli

import "time"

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

type source struct{}

// Watcher follows one run's reports. It is not safe for concurrent use.
type Watcher struct{ status Status }

// Watch follows a prepared launch. A new Watcher, as after a restart, reads
// the run from its beginning. It does not need HostEnv.
func (a Agent) Watch(l Launch) *Watcher { return &Watcher{} }

// Status reads what was reported since the last call and returns the whole
// picture. When nothing was, it costs a few system calls.
func (w *Watcher) Status() (Status, error) { return w.status, nil }
