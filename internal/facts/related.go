package facts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/internal/github"
	"drover/internal/plan"
)

// maxWalk bounds the issues that are read in search of a cycle.
const maxWalk = 50

// issueRef names an issue as people do, with the repository in lower case.
type issueRef struct {
	repo   string
	number int
}

func newRef(repo string, number int) issueRef { return issueRef{strings.ToLower(repo), number} }

// name is how the reference reads in another repository's thread, or its own.
func (ref issueRef) name(from engine.Repo) string {
	if strings.EqualFold(ref.repo, from.Name) {
		return fmt.Sprintf("#%d", ref.number)
	}
	return fmt.Sprintf("%s#%d", ref.repo, ref.number)
}

// relative is a related issue. GitHub is not asked about one whose task says enough.
type relative struct {
	engine.Related
	ref   issueRef
	repo  engine.Repo
	task  engine.Task
	issue *github.Issue
}

func (s *snapshot) readBlockers(ctx context.Context) error {
	self := relative{ref: newRef(s.task.Repo.Name, s.task.Issue), repo: s.task.Repo, task: s.task}
	self.Name = self.ref.name(s.task.Repo)
	blockers, err := s.prerequisites(ctx, self)
	if err != nil {
		return err
	}
	for _, blocker := range blockers {
		s.seen.Blockers = append(s.seen.Blockers, blocker.Related)
	}
	s.seen.Cycle, err = s.findCycle(ctx, []relative{self}, blockers, map[issueRef]bool{})
	return err
}

func (s *snapshot) readChildren(ctx context.Context) error {
	var refs []issueRef
	for _, item := range s.task.Plan.Items {
		if item.Issue != 0 {
			refs = append(refs, newRef(s.task.Repo.Name, item.Issue))
		}
	}
	children, err := s.relatives(ctx, refs)
	for _, child := range children {
		s.seen.Children = append(s.seen.Children, child.Related)
	}
	return err
}

// findCycle follows prerequisites on which no work has begun, and returns the
// names on the first path that leads back to the task.
func (s *snapshot) findCycle(ctx context.Context, path, next []relative, visited map[issueRef]bool) ([]string, error) {
	for _, r := range next {
		if r.ref == path[0].ref {
			var names []string
			for _, on := range path {
				names = append(names, on.Name)
			}
			return names, nil
		}
		if r.Status != engine.StatusWaiting || visited[r.ref] || len(visited) == maxWalk {
			continue
		}
		visited[r.ref] = true
		further, err := s.prerequisites(ctx, r)
		if err != nil {
			return nil, err
		}
		if cycle, err := s.findCycle(ctx, append(path, r), further, visited); cycle != nil || err != nil {
			return cycle, err
		}
	}
	return nil, nil
}

// prerequisites combines an issue's blocked-by links, its text and its plan's
// order. The text is the approved one if it has a task.
func (s *snapshot) prerequisites(ctx context.Context, of relative) ([]relative, error) {
	var body string
	if of.task.Open() && of.task.Approval.Body != "" {
		approved, err := s.Store.Blob(ctx, of.task.Approval.Body)
		if err != nil {
			return nil, err
		}
		body = string(approved)
	} else if of.issue != nil {
		body = of.issue.Body
	}
	var refs []issueRef
	for _, named := range plan.Prerequisites(body) {
		refs = append(refs, newRef(cmp.Or(named.Repo, of.repo.Name), named.Number))
	}
	for _, sibling := range of.task.Lineage.After {
		refs = append(refs, newRef(of.repo.Name, sibling))
	}
	repo := s.GitHub.Repo(of.repo)
	linked, err := github.List[github.Issue](ctx, repo.Client, repo.Path("/issues/%d/dependencies/blocked_by", of.ref.number))
	if err != nil && !github.Missing(err) { // older servers have no such links
		return nil, err
	}
	for _, issue := range linked {
		refs = append(refs, newRef(issue.RepoName(), issue.Number))
	}
	return s.relatives(ctx, latest(refs, func(ref issueRef) (issueRef, int64) { return ref, 0 }))
}

func (s *snapshot) relatives(ctx context.Context, refs []issueRef) ([]relative, error) {
	all := make([]relative, len(refs))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(parallelReads)
	for i, ref := range refs {
		g.Go(func() error {
			all[i] = relative{ref: ref, repo: s.task.Repo}
			err := s.resolve(ctx, &all[i])
			if github.Missing(err) { // nobody can finish it
				all[i].Status, err = engine.StatusStopped, nil
			}
			return err
		})
	}
	return all, g.Wait()
}

func (s *snapshot) resolve(ctx context.Context, r *relative) (err error) {
	r.Name, r.Issue = r.ref.name(s.task.Repo), r.ref.number
	if !strings.EqualFold(r.ref.repo, r.repo.Name) {
		found, err := github.Get[github.Repository](ctx, s.repo.Client, "repos/"+r.ref.repo)
		if err != nil {
			return err
		}
		r.repo = engine.Repo{ID: found.ID, Name: found.Name, Installation: r.repo.Installation}
	}
	r.RepoID = r.repo.ID
	if r.task, err = s.Store.Task(ctx, r.Key); err != nil {
		return err
	}
	if r.task.Open() || r.task.Outcome.Done() {
		r.Status = r.task.Status()
		return nil
	}
	issue, err := s.GitHub.Repo(r.repo).Issue(ctx, r.Issue)
	r.issue = &issue
	switch {
	case issue.State == "open":
		r.Status = r.task.Status()
	case issue.PullRequest != nil && issue.PullRequest.Merged == nil, slices.Contains([]string{"not_planned", "duplicate"}, issue.StateReason):
		r.Status = engine.StatusStopped
	default:
		r.Status = engine.StatusDone
	}
	return err
}
