package admission

import (
	"slices"
	"strings"
	"testing"
	"time"

	"drover/engine"
	"drover/engine/workflow"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// queued returns a task that wants a slot. A lower issue was labelled earlier.
func queued(repo int64, issue int) *engine.Task {
	return &engine.Task{
		Key: engine.Key{RepoID: repo, Issue: issue}, Phase: engine.PhaseQueued,
		Approval: engine.Approval{At: noon.Add(time.Duration(issue) * time.Second)},
		Demand:   engine.Demand{Agent: "claude", MaxTasks: 100, Breaker: true},
	}
}

// startAll starts the tasks that the board admits, and returns their issues in that order.
func startAll(b *Board, tasks ...*engine.Task) (started []int) {
	for _, t := range tasks {
		b.Update(t)
	}
	for range tasks {
		for _, t := range tasks {
			if _, granted := b.Admit(t).(engine.Granted); granted {
				t.Phase, t.Run = engine.PhaseRunning, &engine.Run{}
				b.Update(t)
				started = append(started, t.Issue)
			}
		}
	}
	return started
}

func endRun(b *Board, t *engine.Task, result engine.RunResult) {
	after := *t
	after.Runs = []engine.RunRecord{{Agent: "claude", RunResult: result}}
	b.Record(t, &after, engine.RunEnded{RunResult: result}, noon)
}

func deferral(b *Board, t *engine.Task) string {
	b.Update(t)
	deferred, _ := b.Admit(t).(engine.Deferred)
	return deferred.Reason
}

func TestSlotsGoToTheUrgentThenTheOldestAndReposShare(t *testing.T) {
	urgent := queued(1, 9)
	urgent.Route.Priority = 1
	got := startAll(New(Limits{MaxAgents: 4}, Ledger{}), queued(1, 3), queued(1, 2), queued(1, 1), urgent, queued(2, 21), queued(2, 20), queued(2, 22))
	if want := []int{9, 20, 1, 21}; !slices.Equal(got, want) {
		t.Errorf("started %v, want %v", got, want)
	}
}

func TestAWorkflowsLimitHoldsOnlyItsRepo(t *testing.T) {
	first, second := queued(1, 1), queued(1, 2)
	first.Demand.MaxTasks, second.Demand.MaxTasks = 1, 1
	if got := startAll(New(Limits{MaxAgents: 4}, Ledger{}), first, second, queued(2, 3)); !slices.Equal(got, []int{1, 3}) {
		t.Errorf("started %v", got)
	}
}

func TestBlockedAgentsGiveUpTheirSlots(t *testing.T) {
	b, blocked, next := New(Limits{MaxAgents: 1}, Ledger{}), queued(1, 1), queued(1, 2)
	startAll(b, blocked, next)
	if due := b.Due(0); len(due) != 0 {
		t.Fatalf("%v is due while the slot is taken", due)
	}
	blocked.Holds = []engine.Hold{{Kind: engine.HoldDialog}}
	b.Update(blocked)
	if due := b.Due(0); !slices.Equal(due, []engine.Key{next.Key}) {
		t.Errorf("%v is due, want the next task", due)
	}
}

func TestFailuresInARowStopIntakeUntilARetry(t *testing.T) {
	b, failed := New(Limits{MaxAgents: 4}, Ledger{}), engine.RunResult{Status: engine.RunFailed}
	for _, result := range []engine.RunResult{failed, failed, {Status: engine.RunFinished}, failed, failed} {
		endRun(b, queued(1, 1), result)
	}
	if reason := deferral(b, queued(1, 2)); reason != "" {
		t.Fatalf("deferred after two failures in a row: %s", reason)
	}
	endRun(b, queued(1, 1), failed)
	b = New(Limits{MaxAgents: 4}, b.Ledger())
	if deferral(b, queued(1, 2)) == "" || deferral(b, queued(2, 2)) != "" {
		t.Fatal("the third failure should stop its own repo, also after a restart")
	}
	escalated := &engine.Task{Key: engine.Key{RepoID: 1, Issue: 1}, Phase: engine.PhaseEnded, Outcome: engine.OutcomeNeedsHuman}
	b.Record(escalated, queued(1, 1), engine.Command{Verb: engine.Retry, At: noon}, noon)
	if reason := deferral(b, queued(1, 2)); reason != "" {
		t.Errorf("deferred after a retry: %s", reason)
	}
}

func TestDailyBudgetAndFullDisk(t *testing.T) {
	b := New(Limits{MaxAgents: 4, Day: workflow.Budget{Cost: 5}}, Ledger{})
	b.Observe(noon, false)
	endRun(b, queued(1, 1), engine.RunResult{Status: engine.RunFinished, Usage: engine.Usage{Cost: 5}})
	if reason := deferral(b, queued(2, 1)); !strings.Contains(reason, "daily cost budget") {
		t.Errorf("got %q", reason)
	}
	b.Observe(noon.Add(12*time.Hour), true)
	if reason := deferral(b, queued(2, 1)); !strings.Contains(reason, "disk") {
		t.Errorf("got %q", reason)
	}
	b.Observe(noon.Add(12*time.Hour), false)
	if got := startAll(b, queued(2, 1)); len(got) != 1 {
		t.Error("nothing starts on the next day")
	}
}

func TestSubIssuesShareABudget(t *testing.T) {
	child := func(issue int) *engine.Task {
		task := queued(1, issue)
		task.Lineage.Root, task.Demand.Budget = 1, workflow.Budget{Tokens: 100}
		return task
	}
	b := New(Limits{MaxAgents: 4}, Ledger{})
	for issue := 2; issue <= 3; issue++ {
		endRun(b, child(issue), engine.RunResult{Status: engine.RunFinished, Usage: engine.Usage{Tokens: 50}})
	}
	if reason := deferral(b, child(4)); !strings.Contains(reason, "shared token budget") {
		t.Errorf("got %q", reason)
	}
}

func TestUnknownResetTimeBacksOff(t *testing.T) {
	b := New(Limits{MaxAgents: 4}, Ledger{})
	for _, want := range []time.Duration{5 * time.Minute, 10 * time.Minute} {
		endRun(b, queued(1, 1), engine.RunResult{Status: engine.RunLimited})
		if got := b.Observe(noon, false).Sub(noon); got != want {
			t.Errorf("paused for %s, want %s", got, want)
		}
		b.Observe(noon.Add(want), false)
	}
}

func TestPullRequestsLandInTheOrderThatTheyBecameReady(t *testing.T) {
	b := New(Limits{}, Ledger{})
	ready := func(issue int, after time.Duration) *engine.Task {
		task := &engine.Task{Key: engine.Key{RepoID: 1, Issue: issue}, Landing: engine.Landing{InLine: noon.Add(after)}}
		b.Update(task)
		return task
	}
	late, early := ready(1, time.Minute), ready(2, 0)
	if b.MergeTurn(late.Key) || !b.MergeTurn(early.Key) || !b.MergeTurn(engine.Key{RepoID: 2, Issue: 1}) {
		t.Fatal("the turn is not the earliest's, in each repo")
	}
	early.Landing = engine.Landing{}
	b.Update(early)
	if due := b.Due(1); !slices.Equal(due, []engine.Key{late.Key}) {
		t.Errorf("%v is due, want the next in line", due)
	}
}
