package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"drover/engine"
	"drover/internal/githubtest"
)

func (c *crowd) newFile() string { return fmt.Sprint("file-", c.count("file")) }

// thread is where a command is written.
func (c *crowd) thread(dice *rand.Rand) *githubtest.Issue {
	return []*githubtest.Issue{c.issue, c.issue, c.pull.Issue}[dice.IntN(3)]
}

func (c *crowd) moveBase() string {
	return c.repo.Push("carol", "main", "Other work", githubtest.Files{c.newFile(): "carol's\n"})
}

// act is something that people or CI do. It returns what takes it back, if anything must.
type act struct {
	name string
	do   func(*crowd, *rand.Rand) (mend func())
}

var acts = []act{
	{"push", func(c *crowd, _ *rand.Rand) func() {
		c.pull.Push("bob", "More", githubtest.Files{c.newFile(): "bob's\n"})
		return nil
	}},
	{"push a flaw", func(c *crowd, dice *rand.Rand) func() {
		flaw := []string{bug, smell}[dice.IntN(2)]
		c.pull.Push("bob", "More", githubtest.Files{flaw: c.newFile() + "\n"})
		return nil
	}},
	{"force the branch back", func(c *crowd, _ *rand.Rand) func() {
		if parent := c.repo.Commit(c.pull.Head()).Parents[0]; c.has(parent, "work-1-1") {
			c.repo.SetBranch("bob", c.pull.State().Branch, parent)
		}
		return nil
	}},
	{"hide a change in a merge of the base", func(c *crowd, _ *rand.Rand) func() {
		head, base := c.pull.Head(), c.moveBase()
		files := githubtest.Files{c.newFile(): "hidden\n"}
		for path, blob := range c.repo.Blobs(base) {
			files[path] = c.repo.Blob(blob)
		}
		by := githubtest.Identity{Name: "bob", Email: "bob@example.com", Date: time.Now()}
		merge := githubtest.Commit{Tree: c.repo.WriteTree(head, files), Parents: []string{head, base}, Author: by, Committer: by, Message: "Merge main"}
		c.repo.SetBranch("bob", c.pull.State().Branch, c.repo.WriteCommit(merge))
		return nil
	}},
	{"move the base", func(c *crowd, _ *rand.Rand) func() {
		c.moveBase()
		return nil
	}},
	{"update the branch", func(c *crowd, _ *rand.Rand) func() {
		c.moveBase()
		_ = c.pull.UpdateBranch("bob") // it may have another base just now
		return nil
	}},
	{"run CI again", func(c *crowd, dice *rand.Rand) func() {
		head := c.pull.Head()
		c.test(head, c.ciTime(), dice.IntN(2) == 0 && !c.has(head, bug))
		return nil
	}},
	{"cancel", func(c *crowd, dice *rand.Rand) func() {
		c.command(c.thread(dice), engine.Cancel, "")
		return func() { c.command(c.issue, engine.Retry, "") }
	}},
	{"cancel, retry and cancel", func(c *crowd, _ *rand.Rand) func() {
		c.command(c.issue, engine.Cancel, "")
		c.after(2*time.Second, func() { c.command(c.issue, engine.Retry, "") })
		c.after(4*time.Second, func() { c.command(c.issue, engine.Cancel, "") })
		return func() { c.command(c.issue, engine.Retry, "") }
	}},
	{"pause", func(c *crowd, dice *rand.Rand) func() {
		c.command(c.thread(dice), engine.Pause, "")
		return func() { c.command(c.issue, engine.Resume, "") }
	}},
	{"steer", func(c *crowd, dice *rand.Rand) func() {
		c.command(c.thread(dice), engine.Steer, fmt.Sprint("Grant wish-", c.count("wish")))
		return nil
	}},
	{"remove the label", func(c *crowd, _ *rand.Rand) func() {
		c.issue.Unlabel("alice", label)
		return func() {
			c.issue.Label("alice", label)
			c.remember(order{at: time.Now()})
		}
	}},
	{"close the issue", func(c *crowd, _ *rand.Rand) func() {
		c.issue.Close("alice")
		return func() { c.issue.Reopen("alice") }
	}},
	{"apply the hold label", func(c *crowd, _ *rand.Rand) func() {
		c.issue.Label("alice", "hold")
		return func() { c.issue.Unlabel("alice", "hold") }
	}},
	{"take a risk", func(c *crowd, dice *rand.Rand) func() {
		risks := []githubtest.Files{{protected: "key\n"}, {oldTest: githubtest.Deleted}, {bulk: strings.Repeat("line\n", maxLines+1)}}
		c.pull.Push("bob", "More", risks[dice.IntN(len(risks))])
		return nil
	}},
	{"change the base", func(c *crowd, _ *rand.Rand) func() {
		c.pull.SetBase("bob", "release")
		return func() { c.pull.SetBase("bob", "main") }
	}},
	{"make it a draft", func(c *crowd, _ *rand.Rand) func() {
		c.pull.SetDraft("bob", true)
		return func() { c.pull.SetDraft("bob", false) }
	}},
	{"turn on dry run", func(c *crowd, _ *rand.Rand) func() {
		c.repo.Push("alice", "main", "Dry run", githubtest.Files{workflowFile: strings.Replace(c.workflow, "dry_run: false", "dry_run: true", 1)})
		return func() { c.repo.Push("alice", "main", "Go live", githubtest.Files{workflowFile: c.workflow}) }
	}},
	{"request changes", func(c *crowd, _ *rand.Rand) func() {
		review := c.pull.Review("bob", githubtest.RequestChanges, fmt.Sprint("Grant wish-", c.count("wish")))
		return func() { c.pull.Dismiss("alice", review) }
	}},
	{"a stranger approves and retries", func(c *crowd, _ *rand.Rand) func() {
		c.pull.Review("stranger", githubtest.Approve, "")
		c.issue.Comment("stranger", "/drover retry")
		c.issue.Comment("stranger", "/drover resume")
		return nil
	}},
}
