package sim

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"drover/engine"
	"drover/internal/githubtest"
)

// TestMergeRuleSeeds lets people, CI, webhooks and restarts get in the way of a
// pull request under a random workflow. They then clear the way, and it must merge.
func TestMergeRuleSeeds(t *testing.T) {
	var merged, early, acts atomic.Int64
	played := eachSeed(t, 60, func(t *testing.T, seed uint64) {
		dice := rand.New(rand.NewPCG(seed, 0))
		workflow, terms := randomWorkflow(dice)
		c := &crowd{world: newWorld(t, seed, workflow), workflow: workflow}
		terms.raced = c.actedAt
		c.gather(dice)
		c.meddle(dice)
		if c.merged() {
			early.Add(1)
		}
		c.clearTheWay()
		c.judgeMerges(terms)
		if acts.Add(int64(len(c.acted))); !c.merged() {
			t.Errorf("it never merged: %+v", c.task(c.issue))
			return
		}
		merged.Add(1)
		c.settle()
		c.judgeLeftovers()
	})
	t.Logf("%d histories with %d acts: %d merged, %d of them while people still meddled", played, acts.Load(), merged.Load(), early.Load())
}

// crowd is the people around one task.
type crowd struct {
	*world
	workflow string
	issue    *githubtest.Issue
	pull     *githubtest.Pull

	acting sync.Mutex // never held while time passes
	acted  []time.Time
	mends  []func() // what puts right the acts so far
}

func (c *crowd) merged() bool { return len(c.gh.Merges()) > 0 }

// gather sets up the repository and starts the task.
func (c *crowd) gather(dice *rand.Rand) {
	c.repo.Push("alice", "main", "Add a test", githubtest.Files{oldTest: "test\n"})
	c.repo.SetBranch("alice", "release", c.repo.Head("main"))
	switch dice.IntN(5) {
	case 0:
		c.repo.AddRuleset("main", githubtest.Rules{Checks: []string{"test"}})
	case 1:
		c.repo.AddRuleset("main", githubtest.Rules{Checks: []string{"test"}, UpToDate: true})
	}
	unknownReads, moveApprovals := dice.IntN(3)-1, dice.IntN(2) == 0
	c.repo.Configure(func(s *githubtest.Settings) { s.UnknownReads, s.MoveApprovals = unknownReads, moveApprovals })
	c.agents.flaws = [][]string{nil, nil, nil, {bug}, {smell}}[dice.IntN(5)]
	c.runCI(c.ciTime)
	c.start()
	c.issue = c.repo.OpenIssue("alice", "It leaks", "Steps.", label)
	c.until("the task has started", func() bool { return len(c.issue.Comments()) > 0 })
	c.spoilWebhooks([]float64{0, 0.3, 0.7}[dice.IntN(3)])
	c.pull = c.waitPull()
}

func (c *crowd) ciTime() time.Duration {
	return between(c.dice("ci", c.count("ci")), 20*time.Second, 3*time.Minute)
}

// meddle does some acts at random times, and aims some at the merge call itself.
func (c *crowd) meddle(dice *rand.Rand) {
	ambushes := []int{0, 1, 1, 1, 2, 3}[dice.IntN(6)]
	var deaf atomic.Bool
	deaf.Store(dice.IntN(2) == 0)
	defer deaf.Store(false)
	c.setFaults(func(at step) fault {
		if strings.HasSuffix(at.name, ".merge") && at.n <= ambushes {
			return c.ambush(at)
		}
		// Calls take no time here, so only failures keep a command from being heard at once.
		hearing := at.name == "GET.app.hook.deliveries" || strings.HasSuffix(at.name, ".permission")
		if deaf.Load() && hearing && at.n%5 != 0 {
			return refused
		}
		return ""
	})
	for range 1 + dice.IntN(8) {
		if time.Sleep(between(dice, time.Second, 100*time.Second)); c.merged() {
			return
		}
		switch n := dice.IntN(10); {
		case n == 0:
			c.logf("CRASH")
			dice := c.dice("crash", c.count("crash"))
			c.meanwhile(func() { c.act(dice) })
			c.process().kill()
		case n < 3:
			c.mend(1)
		case n < 5:
			c.approve()
		default:
			c.act(dice)
		}
	}
	c.approve()
	time.Sleep(between(dice, time.Minute, 6*time.Minute))
}

// ambush strikes at a merge call. Nothing else is in the way then, so one clause
// alone must hold. Seeds in a row try the acts in turn.
func (c *crowd) ambush(at step) fault {
	dice := c.dice(at)
	act := func() { c.do(acts[(int(c.seed)+at.n)%len(acts)], dice) }
	c.after(2*time.Minute, func() { c.pull.Label("bob", c.newFile()) }) // a reason to look again
	switch dice.IntN(10) {
	case 0: // between the read and the call
		act()
	case 1:
		c.do(acts[0], dice)
	case 2:
		return everyFault[dice.IntN(len(everyFault))]
	case 3, 4, 5:
		c.meanwhile(act)
		return crashBefore
	default: // before the next attempt
		c.after(100*time.Millisecond, act)
		return refused
	}
	return ""
}

// meanwhile has something happen while Drover is next down.
func (c *crowd) meanwhile(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.downtime = do
}

func (c *crowd) act(dice *rand.Rand) { c.do(acts[dice.IntN(len(acts))], dice) }

func (c *crowd) do(a act, dice *rand.Rand) {
	c.acting.Lock()
	defer c.acting.Unlock()
	if c.merged() {
		return
	}
	c.logf("PEOPLE %s", a.name)
	c.acted = append(c.acted, time.Now())
	if mend := a.do(c, dice); mend != nil {
		c.mends = append(c.mends, func() {
			c.logf("PEOPLE take back: %s", a.name)
			mend()
		})
	}
}

func (c *crowd) actedAt(at time.Time) bool { return slices.ContainsFunc(c.acted, at.Equal) }

// mend takes back the oldest n acts, with time for a wrong merge between them.
func (c *crowd) mend(n int) {
	for ; n > 0 && !c.merged(); n-- {
		c.acting.Lock()
		if len(c.mends) == 0 {
			c.acting.Unlock()
			return
		}
		c.mends[0]()
		c.mends = c.mends[1:]
		c.acting.Unlock()
		time.Sleep(between(c.dice("mend", c.count("mend")), time.Second, time.Minute))
	}
}

// approve has carol approve the head, if the workflow asks for that.
func (c *crowd) approve() {
	if strings.Contains(c.workflow, "approval]") && !c.merged() {
		c.logf("PEOPLE approve %.7s", c.pull.Head())
		c.pull.Review("carol", githubtest.Approve, "")
	}
}

// clearTheWay does what Drover's comment would ask of people, until it has merged.
func (c *crowd) clearTheWay() {
	for round := 0; round < 20 && !c.merged(); round++ {
		if round == 2 {
			c.app.Intercept(nil)
		}
		c.mend(100)
		c.approve()
		if within(3*time.Minute, c.merged) {
			return
		}
		task, head := c.task(c.issue), c.pull.Head()
		if c.merged() {
			return
		}
		if task.Run == nil && (c.has(head, bug) || c.has(head, smell) || c.repo.LatestCheck(head, "test").Conclusion == "failure") {
			c.logf("PEOPLE repair the branch")
			c.pull.Push("bob", "Repair it", githubtest.Files{bug: githubtest.Deleted, smell: githubtest.Deleted, c.newFile(): "bob's\n"})
		}
		if task.Run == nil && len(c.risks(c.pull.Head(), "main")) > 0 {
			c.logf("PEOPLE approve the risk")
			c.pull.Review("carol", githubtest.Approve, "")
		}
		switch _, paused := task.Held(engine.HoldPaused); {
		case !task.Open():
			c.command(c.issue, engine.Retry, "")
		case paused:
			c.command(c.issue, engine.Resume, "")
		case len(task.Unseen()) > 0:
			c.command(c.issue, engine.Accept, "")
		}
	}
}
