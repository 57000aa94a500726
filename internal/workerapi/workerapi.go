// Package workerapi is the HTTP API between the controller and its workers: its
// messages, and the worker's client. docs/worker-api.md describes it.
package workerapi

import (
	"errors"

	"drover/engine"
	"drover/internal/run"
)

// GenerationHeader carries a binding's generation, in every call but the one that binds.
const GenerationHeader = "Drover-Generation"

// The parts of an upload, in their order. There may be no bundle.
const (
	MessagePart = "message"
	BundlePart  = "bundle"
)

// ErrStale means that the run is over or another worker's. It is status 409.
var ErrStale = errors.New("the run is over, or another worker has it")

// Bind asks for a run.
type Bind struct {
	Worker string
	// Offer comes from Temporal, and rises each time that the run is offered.
	Offer int64
}

// Binding gives a run to a worker.
type Binding struct {
	Generation int
	Contract   run.Contract
	Files      map[string][]byte
	// Paused says that a person paused the run before any worker had it.
	Paused bool `json:",omitzero"`
	// Stopping says that the run must not be launched, and comes without files.
	Stopping bool `json:",omitzero"`
}

// Fetch asks for a bundle of the run's commits, less what the worker has.
type Fetch struct{ Tips []string }

// Given is what a worker gave its agent. The controller needs it to check the
// agent's work, and keeps the secrets in memory only.
type Given struct {
	Launch  run.Launch
	Secrets []string `json:",omitzero"`
}

// Finish is an agent's request.
type Finish struct {
	// ID stays the same when a call is repeated, which then gets the same reply.
	ID      string
	Request run.Request
	Given
}

// End is the end of a run.
type End struct {
	Remains run.Remains
	// Unsalvaged says why the run's unfinished work is not uploaded.
	Unsalvaged string `json:",omitzero"`
	Given
}

// Verb is the kind of an order.
type Verb string

// The verbs. Each is the method of run.Host by that name.
const (
	Stop   Verb = "stop"
	Verify Verb = "verify"
	Tell   Verb = "tell"
	Answer Verb = "answer"
	Pause  Verb = "pause"
	Screen Verb = "screen"
)

// Order is something that the controller wants done to a run.
type Order struct {
	ID       string
	Verb     Verb
	Commit   string          `json:",omitzero"` // verify
	Commands []string        `json:",omitzero"` // verify
	Steering engine.Steering `json:",omitzero"` // tell
	Dialog   string          `json:",omitzero"` // answer
	Text     string          `json:",omitzero"` // answer
	Paused   bool            `json:",omitzero"` // pause
}

// Poll waits until the open orders are other than those that the worker has.
type Poll struct{ Have []string }

// Result answers an order.
type Result struct {
	Order    string
	Receipts []run.Receipt `json:",omitzero"` // verify
	Told     bool          `json:",omitzero"` // tell
	Screen   string        `json:",omitzero"` // screen
	Error    string        `json:",omitzero"`
	Final    bool          `json:",omitzero"` // trying again will not cure Error
}
