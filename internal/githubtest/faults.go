package githubtest

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Fault spoils calls. For other bad days see [Server.ExpireTokens],
// [Installation.LimitCalls], [Installation.SetPermission],
// [Installation.Suspend], [Repo.HideCheck] and [App.Intercept].
type Fault struct {
	// On is matched against a call's method and path, as in "PUT */merge", where
	// * stands for any text. Empty matches every API call. Git's requests match
	// only "GIT push OWNER/NAME" and "GIT fetch OWNER/NAME", as in "GIT push *".
	On string
	// If narrows On.
	If func(Call) bool
	// Skip lets so many matching calls pass first.
	Skip int
	// Times is the number of calls to spoil. Zero means all, until the fault is removed.
	Times int

	// Latency delays the call. The latencies of several faults add up; for the
	// other effects, a call suffers only the earliest fault that has any.
	Latency time.Duration
	// Before and After run just before the call takes effect, and just after but before the reply.
	Before, After func()
	// Status answers with an error, and Message is its text.
	Status  int
	Message string
	// RetryAfter answers that a secondary rate limit was hit: with 403, unless Status says 429.
	RetryAfter time.Duration
	// Hang never answers.
	Hang bool
	// Cut closes the connection.
	Cut bool
	// LoseReply lets the call take effect before it fails as above, or else with 502.
	LoseReply bool
	// Stale answers a GET as the same URL was last answered. It needs the bodies that [Options] can drop.
	Stale bool
	// Rewrite changes the body of an API reply.
	Rewrite func(body []byte) []byte
}

type fault struct {
	Fault
	pattern *regexp.Regexp
	seen    int
}

// Inject adds a fault, and returns the function that removes it.
func (s *Server) Inject(f Fault) (remove func()) {
	defer s.change()()
	added := &fault{Fault: f, pattern: glob(f.On)}
	s.faults = append(s.faults, added)
	return func() {
		defer s.change()()
		s.faults = without(s.faults, added)
	}
}

// glob compiles a pattern in which * is any text. The empty one matches everything.
func glob(pattern string) *regexp.Regexp {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(cmp.Or(pattern, "*")), `\*`, ".*") + "$")
}

// faultFor returns what the call is to suffer. It takes the lock.
func (s *Server) faultFor(c Call) Fault {
	s.mu.Lock()
	faults := slices.Clone(s.faults)
	s.mu.Unlock()
	faults = filter(faults, func(f *fault) bool {
		return strings.HasPrefix(f.On, gitMethod) == (c.Method == gitMethod) &&
			f.pattern.MatchString(c.String()) && (f.If == nil || f.If(c))
	})

	defer s.read()()
	var chosen Fault
	var latency time.Duration
	for _, f := range faults {
		if chosen.spoils() && f.spoils() {
			continue
		}
		if f.seen++; f.seen <= f.Skip || f.Times > 0 && f.seen > f.Skip+f.Times {
			continue
		}
		latency += f.Latency
		if f.spoils() {
			chosen = f.Fault
		}
	}
	chosen.Latency = latency
	return chosen
}

func (f Fault) fails() bool {
	return f.Status != 0 || f.RetryAfter > 0 || f.Hang || f.Cut || f.LoseReply
}

func (f Fault) spoils() bool {
	return f.fails() || f.Stale || f.Before != nil || f.After != nil || f.Rewrite != nil
}

// before returns the answer to a call that is not to take effect.
func (f Fault) before(ctx context.Context) (answer reply, failed bool) {
	sleep(ctx, f.Latency)
	if f.Before != nil {
		f.Before()
	}
	if f.fails() && !f.LoseReply {
		return f.failure(ctx), true
	}
	return reply{}, false
}

// after returns the answer to a call that took effect.
func (f Fault) after(ctx context.Context, answer reply) reply {
	if f.After != nil {
		f.After()
	}
	if f.LoseReply {
		return f.failure(ctx)
	}
	if f.Rewrite != nil {
		answer.body = f.Rewrite(slices.Clone(answer.body))
	}
	return answer
}

func (f Fault) failure(ctx context.Context) reply {
	if f.Hang {
		<-ctx.Done()
	}
	if f.Hang || f.Cut {
		return reply{}
	}
	header, status := http.Header{}, cmp.Or(f.Status, http.StatusBadGateway)
	message := http.StatusText(status)
	if f.RetryAfter > 0 {
		header.Set("Retry-After", seconds(f.RetryAfter))
		status, message = cmp.Or(f.Status, http.StatusForbidden), secondaryLimitMessage
	}
	return errorReply(refuse(status, "%s", cmp.Or(f.Message, message)), header)
}
