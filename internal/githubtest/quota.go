package githubtest

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

const secondaryLimitMessage = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."

// window counts use until a time.
type window struct {
	used  int
	reset time.Time
}

// take adds cost unless that would pass the limit.
func (w *window) take(now time.Time, length time.Duration, cost, limit int) bool {
	if !now.Before(w.reset) {
		*w = window{reset: now.Add(length).Truncate(time.Second)}
	}
	if w.used+cost > limit {
		return false
	}
	w.used += cost
	return true
}

// quota is an installation's use of the rate limits.
type quota struct {
	calls, points, postsInMinute, postsInHour window
}

func (s *Server) rateLimit() int { return cmp.Or(s.options.RateLimit, 5000) }

// LimitCalls leaves the installation only so many calls until the primary rate limit is reset.
func (i *Installation) LimitCalls(remaining int, resetIn time.Duration) {
	s := i.app.s
	defer s.change()()
	i.quota.calls = window{used: s.rateLimit() - remaining, reset: s.now().Add(resetIn).Truncate(time.Second)}
}

func (q *quota) charge(c *call) error {
	now := c.s.now()
	if limit := c.s.rateLimit(); limit > 0 {
		allowed := q.calls.take(now, time.Hour, 1, limit)
		q.calls.report(c.header, limit)
		if !allowed {
			return refuse(http.StatusForbidden, "API rate limit exceeded for installation ID %d.", c.record.Installation)
		}
	}
	if !c.s.options.SecondaryLimits {
		return nil
	}
	points, posts := 1, 0
	if c.record.Writes() {
		points = 5
		if c.record.Method == http.MethodPost {
			posts = 1
		}
	}
	var full *window
	switch {
	case !q.points.take(now, time.Minute, points, 900):
		full = &q.points
	case !q.postsInMinute.take(now, time.Minute, posts, 80):
		full = &q.postsInMinute
	case !q.postsInHour.take(now, time.Hour, posts, 500):
		full = &q.postsInHour
	default:
		return nil
	}
	c.header.Set("Retry-After", seconds(full.reset.Sub(now)))
	return refuse(http.StatusForbidden, secondaryLimitMessage)
}

func (q *quota) refund(c *call) {
	if limit := c.s.rateLimit(); limit > 0 && q.calls.used > 0 {
		q.calls.used--
		q.calls.report(c.header, limit)
	}
}

func (w window) report(header http.Header, limit int) {
	header.Set("X-RateLimit-Limit", strconv.Itoa(limit))
	header.Set("X-RateLimit-Used", strconv.Itoa(w.used))
	header.Set("X-RateLimit-Remaining", strconv.Itoa(limit-w.used))
	header.Set("X-RateLimit-Reset", strconv.FormatInt(w.reset.Unix(), 10))
	header.Set("X-RateLimit-Resource", "core")
}

// seconds rounds up.
func seconds(d time.Duration) string { return strconv.Itoa(int((d + time.Second - 1) / time.Second)) }
