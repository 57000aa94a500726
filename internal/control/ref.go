package control

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"drover/engine"
	"drover/store"
)

// Ref is how a person names a task. Repo may be empty when only one task has that number.
type Ref struct {
	Repo  string
	Issue int
}

func (r Ref) String() string { return fmt.Sprintf("%s#%d", r.Repo, r.Issue) }

const repoPattern = `([\w-]+/\.*[\w-][\w.-]*)`

var (
	repoName = regexp.MustCompile(`^` + repoPattern + `$`)
	taskName = regexp.MustCompile(`^(?:` + repoPattern + `?#)?([1-9]\d{0,8})$`)
	issueURL = regexp.MustCompile(`^https?://[^/]+/` + repoPattern + `/issues/([1-9]\d{0,8})(?:[/?#].*)?$`)
)

// ParseRef reads owner/repo#N, N alone, or an issue's URL.
func ParseRef(s string) (Ref, error) {
	for _, form := range []*regexp.Regexp{taskName, issueURL} {
		if m := form.FindStringSubmatch(strings.TrimSpace(s)); m != nil {
			issue, err := strconv.Atoi(m[2])
			return Ref{m[1], issue}, err
		}
	}
	return Ref{}, Errorf(ErrInvalid, "%q is not a task: write owner/repo#N", s)
}

// CheckRepo refuses a name that is not owner/repo.
func CheckRepo(name string) error {
	if !repoName.MatchString(name) {
		return Errorf(ErrInvalid, "%q is not a repository: write owner/repo", name)
	}
	return nil
}

// repoID returns zero, which selects every repository, for an empty name.
func (c *Control) repoID(ctx context.Context, name string) (int64, error) {
	if name == "" {
		return 0, nil
	}
	repo, err := c.Store.Repo(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return 0, Errorf(ErrNotFound, "Drover has no tasks in %s", name)
	}
	return repo.ID, err
}

// key finds the issue that ref names, which need not have a task yet.
func (c *Control) key(ctx context.Context, ref Ref) (engine.Key, error) {
	if ref.Issue < 1 {
		return engine.Key{}, Errorf(ErrInvalid, "%d is not an issue's number", ref.Issue)
	}
	if ref.Repo != "" {
		id, err := c.repoID(ctx, ref.Repo)
		return engine.Key{RepoID: id, Issue: ref.Issue}, err
	}
	tasks, err := c.Store.Numbered(ctx, ref.Issue)
	switch {
	case err != nil:
		return engine.Key{}, err
	case len(tasks) == 0:
		return engine.Key{}, noTask(ref)
	case len(tasks) > 1:
		return engine.Key{}, Errorf(ErrInvalid, "%s could be %s or %s: name the repository", ref, tasks[0].Name(), tasks[1].Name())
	}
	return tasks[0].Key, nil
}

func (c *Control) task(ctx context.Context, ref Ref) (engine.Task, error) {
	key, err := c.key(ctx, ref)
	if err != nil {
		return engine.Task{}, err
	}
	task, err := c.Store.Task(ctx, key)
	if err == nil && !task.Exists() {
		err = noTask(ref)
	}
	return task, err
}

func noTask(ref Ref) error { return Errorf(ErrNotFound, "there is no task %s", ref) }
