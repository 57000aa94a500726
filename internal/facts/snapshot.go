package facts

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/github"
)

// Snapshot implements runner.Reader.
func (r *Reader) Snapshot(ctx context.Context, task engine.Task, wf *workflow.Workflow, depth engine.Depth) (*engine.Snapshot, error) {
	seen, err := r.look(ctx, task, wf, depth)
	if err == nil && task.Open() && !seen.Issue.Open && seen.PR != nil && seen.PR.Open {
		// A merge between the two reads would look like an issue that a person closed.
		return r.look(ctx, task, wf, depth)
	}
	return seen, err
}

func (r *Reader) look(ctx context.Context, task engine.Task, wf *workflow.Workflow, depth engine.Depth) (*engine.Snapshot, error) {
	s := &snapshot{Reader: r, task: task, repo: r.GitHub.Repo(task.Repo), seen: engine.Snapshot{Depth: depth}}
	if wf != nil {
		s.policies = wf.Policies
	}
	s.settings = sync.OnceValues(func() (github.Repository, error) { return s.repo.Settings(ctx) })
	s.queue = sync.OnceValues(func() (github.QueueEntry, error) { return s.readQueue(ctx) })
	s.pull = sync.OnceValues(func() (github.PullRequest, error) {
		// The queue goes first, so that one which left it by merging is seen as merged.
		if _, err := s.queue(); err != nil {
			return github.PullRequest{}, err
		}
		return s.repo.PullRequest(ctx, task.PR.Number)
	})
	s.base = sync.OnceValues(func() (github.Branch, error) { return s.readBase(ctx) })

	var reads []read
	switch {
	case task.PR.Number == 0:
		reads = []read{s.readIssue, s.readDefaultBranch}
	case task.Open() || task.Landing.Commit == "": // nothing that happens to either can undo a merge
		reads = []read{s.readIssue, s.readPullRequest}
	}
	if task.Open() && task.Status() == engine.StatusWaiting && task.Plan.AcceptedBy == "" {
		reads = append(reads, s.readBlockers)
	}
	if task.Open() && task.Plan.AcceptedBy != "" {
		reads = append(reads, s.readChildren)
	}
	switch {
	case depth < engine.Full:
	case task.Landing.Commit != "":
		reads = append(reads, s.readMergeChecks)
	case task.PR.Number != 0:
		reads = append(reads, s.ifOpen(s.readChecks), s.ifOpen(s.readReviews), s.ifOpen(s.readRules),
			s.ifOpen(s.readDryRun), s.ifOpen(s.readChange))
	}
	var g errgroup.Group
	for _, read := range reads {
		g.Go(func() error { return read(ctx) })
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	return &s.seen, nil
}

// snapshot is a read under way. All its parts start at once, each fills in
// fields of its own, and they wait only for the calls that they share.
type snapshot struct {
	*Reader
	task     engine.Task
	policies workflow.Policies
	repo     github.Repo
	seen     engine.Snapshot

	settings func() (github.Repository, error)
	queue    func() (github.QueueEntry, error)
	pull     func() (github.PullRequest, error)
	base     func() (github.Branch, error)
}

type read func(context.Context) error

// ifOpen forgives a read for failing on a pull request that is closed, whose
// branches may be gone. The engine looks no further at such a snapshot.
func (s *snapshot) ifOpen(read read) read {
	return func(ctx context.Context) error {
		err := read(ctx)
		if pr, prErr := s.pull(); prErr == nil && pr.State != "open" {
			return nil
		}
		return err
	}
}

func (s *snapshot) readIssue(ctx context.Context) error {
	issue, err := s.repo.Issue(ctx, s.task.Issue)
	if err != nil && !github.Missing(err) {
		return err
	}
	s.seen.Issue = engine.Issue{Open: issue.State == "open", Labels: issue.Labels.Names()}
	repo, repoErr := s.home(err != nil || !strings.EqualFold(issue.RepoName(), s.task.Repo.Name))
	switch {
	case repoErr != nil:
		return repoErr
	case repo.Archived:
		s.seen.Issue.Gone = "its repository is archived"
	case github.Refused(err, http.StatusGone):
		s.seen.Issue = engine.Issue{Gone: "it was deleted"}
	case err != nil, !strings.EqualFold(issue.RepoName(), repo.Name), issue.Number != s.task.Issue:
		// A repository that answers hides an issue only once that has moved out of the App's reach.
		s.seen.Issue = engine.Issue{Gone: "it was transferred"}
	}
	return nil
}

// home returns the task's repository, from the pull request unless that is
// absent or the repository must be asked itself.
func (s *snapshot) home(ask bool) (github.Repository, error) {
	if ask || s.task.PR.Number == 0 {
		return s.settings()
	}
	pr, err := s.pull()
	return pr.Base.Repo, err
}

func (s *snapshot) readDefaultBranch(context.Context) error {
	settings, err := s.settings()
	s.seen.DefaultBranch = settings.DefaultBranch
	return err
}

func (s *snapshot) readQueue(ctx context.Context) (github.QueueEntry, error) {
	if !s.task.Landing.Enqueued {
		return github.QueueEntry{}, nil
	}
	return s.repo.QueueEntry(ctx, s.task.PR.Number)
}

func (s *snapshot) readPullRequest(ctx context.Context) error {
	pr, err := s.pull()
	if err != nil {
		return err
	}
	queue, _ := s.queue() // pull has returned its error
	seen := &engine.PullRequest{
		Open: pr.State == "open", Draft: pr.Draft, Merged: pr.Merged, Head: pr.Head.SHA, Base: pr.Base.Ref,
		Labels: pr.Labels.Names(), Mergeable: mergeability(pr.MergeableState), Enqueued: queue.Queued,
	}
	s.seen.PR = seen
	for _, user := range pr.Reviewers {
		seen.Reviewers = append(seen.Reviewers, user.Login)
	}
	owner, _, _ := strings.Cut(s.task.Repo.Name, "/")
	for _, team := range pr.Teams {
		seen.Reviewers = append(seen.Reviewers, owner+"/"+team.Slug)
	}
	if pr.Merged { // until then, GitHub's merge commit is only a trial
		seen.MergeCommit = pr.MergeCommit
		seen.MergedBy, err = s.merger(ctx, pr.MergedBy)
	} else if seen.Open && pr.Base.Ref != s.task.Base {
		var base github.Branch
		base, err = s.repo.Branch(ctx, s.task.Base)
		seen.BaseRenamed = base.Name == pr.Base.Ref
		if github.Missing(err) {
			return nil
		}
	}
	return err
}

// merger returns who merged, or "" if it was Drover or the queue that Drover joined.
func (s *snapshot) merger(ctx context.Context, user github.User) (string, error) {
	self, err := s.GitHub.Identity(ctx)
	if user.Login == self.Login() || s.task.Landing.Queue && user.Login == "github-merge-queue[bot]" {
		return "", err
	}
	return cmp.Or(user.Login, "ghost"), err
}

func mergeability(state string) engine.Mergeability {
	switch m := engine.Mergeability(state); m {
	case engine.MergeClean, engine.MergeUnstable, engine.MergeBlocked, engine.MergeBehind, engine.MergeConflict:
		return m
	case "has_hooks":
		return engine.MergeClean
	case "draft":
		return engine.MergeBlocked
	}
	return engine.MergeUnknown
}

// readBase does not wait to hear that the base is still the task's.
func (s *snapshot) readBase(ctx context.Context) (github.Branch, error) {
	base, err := s.repo.Branch(ctx, s.task.Base)
	pr, prErr := s.pull()
	if prErr != nil {
		return github.Branch{}, prErr
	}
	if pr.Base.Ref != s.task.Base && pr.Base.Ref != base.Name {
		return s.repo.Branch(ctx, pr.Base.Ref)
	}
	return base, err
}

func (s *snapshot) readRules(context.Context) error {
	base, err := s.base()
	if err != nil {
		return err
	}
	settings, err := s.settings()
	s.seen.BaseHead, s.seen.Rules = base.Head, base.Rules
	s.seen.Rules.Methods = settings.Allowed(base.Rules.Methods)
	return err
}

// readChecks does not wait to hear that the head is still the task's.
func (s *snapshot) readChecks(ctx context.Context) error {
	checks, err := s.checks(ctx, s.repo, s.task.PR.Head)
	if pr, prErr := s.pull(); prErr == nil && pr.Head.SHA != s.task.PR.Head {
		checks, err = s.checks(ctx, s.repo, pr.Head.SHA)
	}
	s.seen.Checks = checks
	failed := slices.ContainsFunc(checks, func(c engine.Check) bool { return c.State == engine.CheckFailed })
	if err != nil || !failed && !s.policies.HoldOnRedBase {
		return err
	}
	base, err := s.base()
	if err == nil {
		s.seen.BaseChecks, err = s.checks(ctx, s.repo, base.Head)
	}
	return err
}

func (s *snapshot) readMergeChecks(ctx context.Context) (err error) {
	s.seen.Checks, err = s.checks(ctx, s.repo, s.task.Landing.Commit)
	return err
}

func (s *snapshot) readReviews(ctx context.Context) (err error) {
	s.seen.Reviews, s.seen.Feedback, err = s.reviews(ctx, s.repo, s.task.PR.Number, s.policies.ReviewBots)
	return err
}

func (s *snapshot) readDryRun(ctx context.Context) error {
	settings, err := s.settings()
	if err != nil {
		return err
	}
	base, err := s.base()
	if err != nil {
		return err
	}
	head := base.Head
	if base.Name != settings.DefaultBranch {
		head = ""
	}
	policy, err := s.Policy(ctx, s.task.Repo, head)
	s.seen.DryRun = policy.Workflow == nil || policy.Workflow.Policies.DryRun
	return err
}

func (s *snapshot) readChange(ctx context.Context) error {
	base, err := s.base()
	if err != nil {
		return err
	}
	pr, _ := s.pull() // base has returned its error
	if pr.State != "open" {
		return nil
	}
	m, err := s.Mirrors.Open(ctx, s.task.Repo)
	if err == nil {
		s.seen.Change, err = m.Change(ctx, base.Head, pr.Head.SHA)
	}
	return err
}
