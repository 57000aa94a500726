package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"drover/engine"
)

// Repo is an installation's client, aimed at one repository.
type Repo struct {
	*Client
	address engine.Repo
}

// Repo returns the client for a repository.
func (a *App) Repo(r engine.Repo) Repo { return Repo{a.Installation(r.Installation), r} }

// Path returns the path of something in the repository. Strings among args are
// escaped, for a path segment or a query value alike.
func (r Repo) Path(format string, args ...any) string {
	escaped := make([]any, len(args))
	for i, arg := range args {
		if s, ok := arg.(string); ok {
			arg = strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
		}
		escaped[i] = arg
	}
	return "repos/" + r.address.Name + fmt.Sprintf(format, escaped...)
}

// Object is the body of a write.
type Object = map[string]any

// Post creates something.
func (r Repo) Post(ctx context.Context, path string, body, out any) error {
	return r.Do(ctx, http.MethodPost, path, body, out)
}

// Query runs a GraphQL query with $owner and $name added to its variables.
func (r Repo) Query(ctx context.Context, query string, variables Object, out any) error {
	variables["owner"], variables["name"], _ = strings.Cut(r.address.Name, "/")
	return r.GraphQL(ctx, query, variables, out)
}

// User is an account. Its login is empty if it was deleted.
type User struct {
	ID    int64
	Login string
	Type  string
}

// IsBot reports whether the account is an App's.
func (u User) IsBot() bool { return u.Type == "Bot" }

// Repository is a repository's settings.
type Repository struct {
	ID            int64
	Name          string `json:"full_name"`
	CloneURL      string `json:"clone_url"`
	DefaultBranch string `json:"default_branch"`
	Archived      bool
	// These are nil where GitHub does not say.
	AllowSquash *bool `json:"allow_squash_merge"`
	AllowMerge  *bool `json:"allow_merge_commit"`
	AllowRebase *bool `json:"allow_rebase_merge"`
}

// Settings reads the repository.
func (r Repo) Settings(ctx context.Context) (Repository, error) {
	settings, err := Get[Repository](ctx, r.Client, r.Path(""))
	if err != nil {
		return Repository{}, err
	}
	return settings, r.confirm(settings)
}

// CloneURL returns the repository's git remote, which it reads once for each of its names.
func (r Repo) CloneURL(ctx context.Context) (string, error) {
	if known, ok := r.app.cloneURLs.Load(r.address); ok {
		return known.(string), nil
	}
	settings, err := r.Settings(ctx)
	if err != nil {
		return "", err
	}
	r.app.cloneURLs.Store(r.address, settings.CloneURL)
	return settings.CloneURL, nil
}

// confirm notices that the name has passed to another repository. That is not
// final, since the next event from the real one brings its new name.
func (r Repo) confirm(found Repository) error {
	if found.ID == r.address.ID {
		return nil
	}
	return &Error{Call: "GET " + r.Path(""), Message: "the name now belongs to another repository"}
}

// Writer reports whether an account has write access.
func (r Repo) Writer(ctx context.Context, login string) (bool, error) {
	if login == "" {
		return false, nil
	}
	access, err := Get[struct{ Permission string }](ctx, r.Client, r.Path("/collaborators/%s/permission", login))
	if Missing(err) { // no such user, provided that there is such a repository
		_, err = r.Settings(ctx)
	}
	return access.Permission == "admin" || access.Permission == "write", err
}

// Labels are an issue's or a pull request's.
type Labels []struct{ Name string }

// Names lists the labels.
func (l Labels) Names() []string {
	var names []string
	for _, label := range l {
		names = append(names, label.Name)
	}
	return names
}

// Issue is an issue.
type Issue struct {
	ID            int64
	Number        int
	Title, Body   string
	HTML          string `json:"body_html"` // see WithHTML
	State         string
	StateReason   string `json:"state_reason"`
	User          User
	Labels        Labels
	RepositoryURL string `json:"repository_url"`
	// PullRequest is set if the issue is one.
	PullRequest *struct {
		Merged *time.Time `json:"merged_at"`
	} `json:"pull_request"`
}

// RepoName returns the owner/name of the repository that has the issue.
func (i Issue) RepoName() string {
	owner, name := path.Split(i.RepositoryURL)
	return path.Base(owner) + "/" + name
}

// Issue reads an issue. If it was transferred, the result is from its new repository.
func (r Repo) Issue(ctx context.Context, number int) (Issue, error) {
	return Get[Issue](ctx, r.Client, r.Path("/issues/%d", number))
}

// Comment is a comment on an issue, or on a line of a pull request.
type Comment struct {
	ID      int64
	User    User
	Body    string
	HTML    string    `json:"body_html"` // see WithHTML
	Created time.Time `json:"created_at"`
	Updated time.Time `json:"updated_at"`

	Path         string
	Line         int
	OriginalLine int   `json:"original_line"`
	InReplyTo    int64 `json:"in_reply_to_id"`
	Review       int64 `json:"pull_request_review_id"`
}

// Comments lists the comments on an issue or a pull request, oldest first.
func (r Repo) Comments(ctx context.Context, number int) ([]Comment, error) {
	return List[Comment](ctx, r.Client, r.Path("/issues/%d/comments", number))
}

// InlineComments lists the comments on a pull request's lines, oldest first.
func (r Repo) InlineComments(ctx context.Context, number int) ([]Comment, error) {
	return List[Comment](ctx, r.Client, r.Path("/pulls/%d/comments", number))
}

// PullRequest is a pull request. In a list, only its identity, state and ends are set.
type PullRequest struct {
	Number         int
	NodeID         string `json:"node_id"`
	URL            string `json:"html_url"`
	Title, Body    string
	State          string
	User           User
	Draft, Merged  bool
	MergeCommit    string `json:"merge_commit_sha"`
	MergedBy       User   `json:"merged_by"`
	MergeableState string `json:"mergeable_state"`
	Head, Base     struct {
		Ref, SHA string
		Repo     Repository
	}
	Labels    Labels
	Reviewers []User                  `json:"requested_reviewers"`
	Teams     []struct{ Slug string } `json:"requested_teams"`
}

// PullRequest reads a pull request.
func (r Repo) PullRequest(ctx context.Context, number int) (PullRequest, error) {
	pr, err := Get[PullRequest](ctx, r.Client, r.Path("/pulls/%d", number))
	if err != nil {
		return PullRequest{}, err
	}
	return pr, r.confirm(pr.Base.Repo)
}

// PullRequestsFrom lists the pull requests from one of the repository's own
// branches that are in a state (open, closed or all), newest first.
func (r Repo) PullRequestsFrom(ctx context.Context, branch, state string) ([]PullRequest, error) {
	owner, _, _ := strings.Cut(r.address.Name, "/")
	return List[PullRequest](ctx, r.Client, r.Path("/pulls?head=%s&state=%s", owner+":"+branch, state))
}

// QueueEntry says whether a pull request is in the merge queue.
type QueueEntry struct {
	ID     string // the pull request's node
	Queued bool   `json:"isInMergeQueue"`
}

// QueueEntry reads a pull request's place in the merge queue.
func (r Repo) QueueEntry(ctx context.Context, number int) (QueueEntry, error) {
	const query = `query($owner: String!, $name: String!, $number: Int!) {
		repository(owner: $owner, name: $name) { pullRequest(number: $number) { id isInMergeQueue } } }`
	var data struct {
		Repository struct{ PullRequest QueueEntry }
	}
	err := r.Query(ctx, query, Object{"number": number}, &data)
	return data.Repository.PullRequest, err
}
