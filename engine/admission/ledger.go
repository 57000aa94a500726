package admission

import (
	"fmt"
	"maps"
	"time"

	"drover/engine"
)

const (
	// breakerTrips is how many failures in a row stop a repo's intake.
	breakerTrips = 3
	// A usage limit with no known end is waited out for firstPause, then twice as long each time.
	firstPause, longestPause = 5 * time.Minute, 2 * time.Hour
)

// Ledger is what admission remembers of past runs. It is stored as JSON.
type Ledger struct {
	Day      string // in UTC
	Today    engine.Usage
	Families map[string]engine.Usage
	Failures map[int64]int // in a row, by repo
	Agents   map[string]Outage
}

// Outage is why an agent cannot run.
type Outage struct {
	Until     time.Time     `json:",omitzero"` // when its usage limit resets
	Pause     time.Duration `json:",omitzero"` // the last guess at that
	LoggedOut time.Time     `json:",omitzero"` // since when
}

func (o Outage) stops() bool { return !o.LoggedOut.IsZero() || !o.Until.IsZero() }

// fill gives the ledger maps of its own.
func (l *Ledger) fill() {
	l.Families, l.Failures, l.Agents = own(l.Families), own(l.Failures), own(l.Agents)
}

func own[K comparable, V any](m map[K]V) map[K]V {
	copied := make(map[K]V, len(m))
	maps.Copy(copied, m)
	return copied
}

// Ledger returns a copy of the ledger, to be stored.
func (b *Board) Ledger() Ledger {
	l := b.ledger
	l.fill()
	return l
}

// Observe tells the board the time and the state of the disk. It returns when a
// usage limit next ends, or a zero time.
func (b *Board) Observe(now time.Time, diskFull bool) (next time.Time) {
	if day := now.UTC().Format(time.DateOnly); day != b.ledger.Day {
		b.ledger.Day, b.ledger.Today, b.reconsider = day, engine.Usage{}, true
	}
	if diskFull != b.diskFull {
		b.diskFull, b.reconsider = diskFull, true
	}
	for agent, outage := range b.ledger.Agents {
		switch {
		case outage.Until.IsZero():
		case !outage.Until.After(now):
			outage.Until, b.reconsider = time.Time{}, true
			b.ledger.Agents[agent] = outage
		case next.IsZero() || outage.Until.Before(next):
			next = outage.Until
		}
	}
	return next
}

// ObserveLogins lets the agents run again that were logged in after their login expired.
func (b *Board) ObserveLogins(loggedIn func(agent string) time.Time) {
	for agent, outage := range b.ledger.Agents {
		if !outage.LoggedOut.IsZero() && loggedIn(agent).After(outage.LoggedOut) {
			delete(b.ledger.Agents, agent)
			b.reconsider = true
		}
	}
}

// Record books a step, and reports whether the ledger changed.
func (b *Board) Record(before, after *engine.Task, event engine.Event, now time.Time) bool {
	if before.Plan.AcceptedBy == "" && after.Plan.AcceptedBy != "" && after.Lineage.Root == 0 {
		b.ledger.Families[familyName(after.Key)] = after.Usage
		return true
	}
	switch e := event.(type) {
	case engine.RunEnded:
		if len(after.Runs) == len(before.Runs) {
			return false
		}
		b.bookRun(after, after.Runs[len(after.Runs)-1], now)
	case engine.Troubled:
		if !e.Final || !before.Open() || after.Open() {
			return false
		}
		b.countFailure(after.RepoID)
	case engine.Command:
		if e.Verb != engine.Retry || engine.Refusal(*before, e) != "" {
			return false
		}
		b.reopen(after)
	case engine.Observed:
		if _, shares := b.ledger.Families[familyName(after.Key)]; !shares || !after.Outcome.Done() {
			return false
		}
		delete(b.ledger.Families, familyName(after.Key))
	default:
		return false
	}
	return true
}

func (b *Board) bookRun(t *engine.Task, run engine.RunRecord, now time.Time) {
	l := &b.ledger
	l.Today = l.Today.Add(run.Usage)
	if key := family(t); key != (engine.Key{}) {
		l.Families[familyName(key)] = l.Families[familyName(key)].Add(run.Usage)
		b.reconsider = true
	}
	b.reconsider = b.reconsider || l.Today.Exceeds(b.limits.Day) != ""
	switch outage := l.Agents[run.Agent]; run.Status {
	case engine.RunLimited:
		if run.Until.After(now) {
			outage.Until = run.Until
		} else if outage.Until.IsZero() {
			outage.Pause = min(max(2*outage.Pause, firstPause), longestPause)
			outage.Until = now.Add(outage.Pause)
		}
		l.Agents[run.Agent], b.reconsider = outage, true
	case engine.RunLoggedOut:
		l.Agents[run.Agent], b.reconsider = Outage{LoggedOut: now}, true
	case engine.RunFailed:
		b.countFailure(t.RepoID)
	case engine.RunFinished:
		if !outage.stops() {
			delete(l.Agents, run.Agent)
		}
		if l.Failures[t.RepoID] < breakerTrips {
			delete(l.Failures, t.RepoID)
		}
	}
}

func (b *Board) countFailure(repo int64) {
	b.ledger.Failures[repo]++
	b.reconsider = b.reconsider || b.ledger.Failures[repo] == breakerTrips
}

// reopen takes a person's retry as their word that the cause is dealt with.
func (b *Board) reopen(t *engine.Task) {
	delete(b.ledger.Failures, t.RepoID)
	maps.DeleteFunc(b.ledger.Agents, func(_ string, o Outage) bool { return !o.LoggedOut.IsZero() })
	if name := familyName(family(t)); b.ledger.Families[name].Exceeds(t.Demand.Budget) != "" {
		b.ledger.Families[name] = engine.Usage{}
	}
	b.reconsider = true
}

func familyName(k engine.Key) string { return fmt.Sprintf("%d#%d", k.RepoID, k.Issue) }

// ruling is whether a queued task could take a free slot, and with which agent.
type ruling struct {
	reason, who string
	outage      string // why it would be the fallback
}

func (b *Board) rule(e *entry) ruling {
	l := &b.ledger
	if b.diskFull {
		return ruling{reason: "The host's disk is nearly full", who: "The operator can free some space"}
	}
	if e.fresh && e.demand.Breaker && l.Failures[e.RepoID] >= breakerTrips {
		return ruling{reason: "Several runs in a row failed in this repository, so no new task starts", who: "A writer can use /drover retry once the cause is fixed"}
	}
	if e.demand.Agent == "" {
		return ruling{}
	}
	if part := l.Today.Exceeds(b.limits.Day); part != "" {
		return ruling{reason: "The host's daily " + part + " budget is used up until midnight UTC"}
	}
	if e.family != (engine.Key{}) {
		if part := l.Families[familyName(e.family)].Exceeds(e.demand.Budget); part != "" {
			return ruling{reason: "The plan's shared " + part + " budget is used up", who: "A writer can renew it with /drover retry"}
		}
	}
	agent := e.demand.Agent
	var stopped ruling
	switch outage := l.Agents[agent]; {
	case !outage.stops():
		return ruling{}
	case !outage.LoggedOut.IsZero():
		stopped.reason, stopped.who = "The login of "+agent+" has expired", "The operator can run drover login "+agent+", or renew its key and use /drover retry"
	default:
		stopped.reason = "The agent " + agent + " is at its usage limit until " + outage.Until.UTC().Format("2 Jan 15:04 MST")
	}
	if e.demand.Fallback != "" && !l.Agents[e.demand.Fallback].stops() {
		return ruling{outage: stopped.reason}
	}
	return stopped
}
