package githubtest

import (
	"bytes"
	"net/http"
	"slices"
	"time"
)

// Call is the record of one API request.
type Call struct {
	Method string
	Path   string // below the API's root, escaped
	Query  string
	// Route is the method and path template as in GitHub's OpenAPI description,
	// with the values of Params. It is empty if the stand-in serves no such thing.
	Route  string
	Params map[string]string

	App, Installation int64 // whoever was authenticated
	Start, End        time.Time
	Status            int  // zero if there was no reply
	Faulted           bool // the reply came from a [Fault]

	Header, ReplyHeader http.Header
	Request, Reply      []byte
}

// String returns the method and the path.
func (c Call) String() string { return c.Method + " " + c.Path }

// Writes says whether the call asks for a change. A GraphQL query does not.
func (c Call) Writes() bool {
	if c.Path == "/graphql" {
		return bytes.Contains(c.Request, []byte(`"mutation`))
	}
	return c.Method != http.MethodGet
}

// Merge is the state of the world at the moment that a pull request was merged.
type Merge struct {
	Repo   string
	By     string
	At     time.Time
	Method string
	Queued bool   // it went through the merge queue
	Pinned string // the head that the request named, if it did
	Commit string // the result

	Pull          PullState // just before: its head, base and labels
	BaseHead      string
	DefaultBranch string
	Checks        []Check  // the latest of each name on the head
	Statuses      []Status // likewise
	Workflows     []WorkflowState
	Reviews       []Review
	Issues        []IssueState // those that the pull request says it closes, just before
}

// Push is the record of one change to a branch, by any means.
type Push struct {
	Branch        string
	Before, After string // empty if the branch was created or deleted
	By            string
	Forced        bool
	At            time.Time
}

// keep records a call. It takes the lock.
func (s *Server) keep(c Call, answer reply) {
	defer s.change()()
	c.End, c.Status, c.ReplyHeader, c.Reply = time.Now(), answer.status, answer.header, answer.body
	if s.options.DropBodies {
		c.Header, c.ReplyHeader, c.Reply = nil, nil, nil
		if c.Path != "/graphql" { // Writes needs it
			c.Request = nil
		}
	}
	s.calls = append(s.calls, c)
}

// Calls returns the API calls in the order that they ended: all of them, or
// those that match any of the patterns, which are like [Fault.On].
func (s *Server) Calls(patterns ...string) []Call {
	s.mu.Lock()
	calls := slices.Clip(s.calls) // entries never change
	s.mu.Unlock()
	if len(patterns) == 0 {
		return calls
	}
	globs := each(patterns, glob)
	return filter(calls, func(c Call) bool {
		for _, pattern := range globs {
			if pattern.MatchString(c.String()) {
				return true
			}
		}
		return false
	})
}

// Merges returns every merge, oldest first.
func (s *Server) Merges() []Merge {
	defer s.read()()
	return slices.Clip(s.merges)
}

// Pushes returns every change to a branch, oldest first.
func (r *Repo) Pushes() []Push {
	defer r.s.read()()
	return slices.Clip(r.pushes)
}
