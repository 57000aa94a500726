// Package mailbox carries an agent's finish requests to the host, and the
// host's replies back. It uses files, since agents' own sandboxes block sockets.
//
// A mailbox has two folders. The agent writes numbered requests to one, and
// nothing there is trusted. The host writes replies to the other, which the
// agent can only read.
package mailbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"drover/internal/files"
	"drover/internal/run"
)

// The most that the host reads, in bytes.
const (
	MaxRequest = 1 << 20
	MaxBundle  = 1 << 30
)

// Box is the path of a mailbox.
type Box string

// Beside returns the mailbox of the run whose task file is given.
func Beside(taskFile string) Box { return Box(filepath.Join(taskFile, "..", "..", "mailbox")) }

// Requests is the folder that the agent writes.
func (b Box) Requests() string { return filepath.Join(string(b), "requests") }

// Replies is the folder that the agent only reads.
func (b Box) Replies() string { return filepath.Join(string(b), "replies") }

func (b Box) termsFile() string        { return filepath.Join(b.Replies(), "terms.json") }
func (b Box) replyFile(n int) string   { return numbered(b.Replies(), n, "json") }
func (b Box) requestFile(n int) string { return numbered(b.Requests(), n, "json") }
func (b Box) bundleFile(n int) string  { return numbered(b.Requests(), n, "bundle") }
func (b Box) seenFile(n int) string    { return numbered(b.Requests(), n, "seen") }

func numbered(dir string, n int, kind string) string {
	return filepath.Join(dir, fmt.Sprintf("%d.%s", n, kind))
}

// Terms is what finish must know about its run. They serve to catch mistakes
// early: the host checks everything again.
type Terms struct {
	Checkout string
	Mirror   string
	Start    string
	Verdicts []string
	MayPlan  bool
}

// envelope is a request as it lies in the mailbox.
type envelope struct {
	run.Request
	// Tree is the working tree, if a bundle of it comes with the request.
	Tree string `json:",omitzero"`
}

// Create makes the mailbox.
func (b Box) Create(terms Terms) error {
	if err := errors.Join(os.MkdirAll(b.Requests(), 0o700), os.MkdirAll(b.Replies(), 0o700)); err != nil {
		return err
	}
	return files.Put(b.termsFile(), terms)
}

// Terms returns what the mailbox was created with.
func (b Box) Terms() (Terms, error) {
	terms, found, err := files.Get[Terms](b.termsFile())
	if err == nil && !found {
		err = fmt.Errorf("there is no mailbox at %s: the run is over", b)
	}
	return terms, err
}
