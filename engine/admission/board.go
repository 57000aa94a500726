// Package admission holds the rules that span tasks: who gets an agent slot
// next, what stops intake, and in which order pull requests land. Like the
// engine it is pure, and its answers are events.
package admission

import (
	"cmp"
	"slices"
	"time"

	"drover/engine"
	"drover/engine/workflow"
)

// Limits are the host's.
type Limits struct {
	MaxAgents int
	Day       workflow.Budget
}

// Board knows the tasks that contend for something. It is not safe for concurrent use.
type Board struct {
	limits   Limits
	ledger   Ledger
	diskFull bool
	// reconsider says that a reason to defer tasks has come or gone.
	reconsider bool

	entries map[engine.Key]*entry
	repos   map[int64]*repo
	running int
}

// entry is what the board knows of a task.
type entry struct {
	engine.Key
	family   engine.Key
	demand   engine.Demand
	fresh    bool // it has had no run
	priority int
	since    time.Time
	deferred string // the reason that it shows
	queued   bool
	running  bool
	inLine   time.Time
	turn     bool
}

type repo struct {
	running int
	queue   []*entry // for slots, in order
	line    []*entry // to merge, in order
}

// New returns an empty board that goes on from a ledger.
func New(limits Limits, ledger Ledger) *Board {
	ledger.fill()
	return &Board{limits: limits, ledger: ledger, reconsider: true, entries: map[engine.Key]*entry{}, repos: map[int64]*repo{}}
}

// Update notes a task as it now is.
func (b *Board) Update(t *engine.Task) {
	b.remove(t.Key)
	if !t.Contends() {
		return
	}
	hold, _ := t.Held(engine.HoldAdmission)
	e := &entry{
		Key: t.Key, family: family(t), demand: t.Demand, fresh: len(t.Runs) == 0,
		priority: t.Route.Priority, since: t.Approval.At, deferred: hold.Reason,
		queued: t.WantsSlot(), running: t.HasSlot(), inLine: t.Landing.InLine, turn: t.Landing.Turn,
	}
	r := cmp.Or(b.repos[t.RepoID], &repo{})
	b.entries[t.Key], b.repos[t.RepoID] = e, r
	if e.running {
		b.running++
		r.running++
	}
	if e.queued {
		r.queue = insert(r.queue, e, bySeniority)
	}
	if !e.inLine.IsZero() {
		r.line = insert(r.line, e, byReadiness)
	}
}

func (b *Board) remove(key engine.Key) {
	e, known := b.entries[key]
	if !known {
		return
	}
	r := b.repos[key.RepoID]
	if e.running {
		b.running--
		r.running--
	}
	r.queue, r.line = drop(r.queue, e, bySeniority), drop(r.line, e, byReadiness)
	delete(b.entries, key)
	if r.running+len(r.queue)+len(r.line) == 0 {
		delete(b.repos, key.RepoID)
	}
}

func bySeniority(a, b *entry) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), a.since.Compare(b.since), cmp.Compare(a.RepoID, b.RepoID), cmp.Compare(a.Issue, b.Issue))
}

// byReadiness puts first the task whose turn it is.
func byReadiness(a, b *entry) int {
	switch {
	case a.turn && !b.turn:
		return -1
	case b.turn && !a.turn:
		return 1
	}
	return cmp.Or(a.inLine.Compare(b.inLine), cmp.Compare(a.Issue, b.Issue))
}

func insert(list []*entry, e *entry, order func(a, b *entry) int) []*entry {
	i, _ := slices.BinarySearchFunc(list, e, order)
	return slices.Insert(list, i, e)
}

func drop(list []*entry, e *entry, order func(a, b *entry) int) []*entry {
	if i, found := slices.BinarySearchFunc(list, e, order); found {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// Admit returns a Granted or a Deferred if there is news for a task that the board has, or nil.
func (b *Board) Admit(t *engine.Task) engine.Event {
	e := b.entries[t.Key]
	if e == nil || !e.queued {
		return nil
	}
	ruling := b.rule(e)
	switch {
	case b.next() == e:
		return engine.Granted{Epoch: t.Epoch, Outage: ruling.outage}
	case ruling.reason != e.deferred:
		return engine.Deferred{Epoch: t.Epoch, Reason: ruling.reason, Who: ruling.who}
	}
	return nil
}

// next returns the task that a free slot goes to: of the repo that has the
// fewest, the most urgent and then the oldest.
func (b *Board) next() *entry {
	if b.running >= b.limits.MaxAgents {
		return nil
	}
	var best *entry
	for _, r := range b.repos {
		i := slices.IndexFunc(r.queue, func(e *entry) bool { return b.rule(e).reason == "" })
		if i < 0 || r.running >= r.queue[i].demand.MaxTasks {
			continue
		}
		if e := r.queue[i]; best == nil || cmp.Or(cmp.Compare(r.running, b.repos[best.RepoID].running), bySeniority(e, best)) < 0 {
			best = e
		}
	}
	return best
}

// MergeTurn reports whether no other task of the repo is landing, or ahead in line.
func (b *Board) MergeTurn(key engine.Key) bool {
	r := b.repos[key.RepoID]
	return r == nil || len(r.line) == 0 || r.line[0].Key == key
}

// Due returns the tasks for which the board has news. Of the lines to merge it
// looks at one repo's, or with zero at all.
func (b *Board) Due(repo int64) (keys []engine.Key) {
	if e := b.next(); e != nil {
		keys = append(keys, e.Key)
	}
	for id, r := range b.repos {
		if (repo == 0 || repo == id) && len(r.line) > 0 && !r.line[0].turn {
			keys = append(keys, r.line[0].Key)
		}
		if !b.reconsider {
			continue
		}
		for _, e := range r.queue {
			if b.rule(e).reason != e.deferred {
				keys = append(keys, e.Key)
			}
		}
	}
	b.reconsider = false
	return keys
}

// family names the task whose budget a task shares. It is zero outside a plan.
func family(t *engine.Task) engine.Key {
	switch {
	case t.Lineage.Root != 0:
		return engine.Key{RepoID: t.RepoID, Issue: t.Lineage.Root}
	case t.Plan.AcceptedBy != "":
		return t.Key
	}
	return engine.Key{}
}
