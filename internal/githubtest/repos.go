package githubtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"drover/internal/git"
)

// RepoOptions describe a new repository.
type RepoOptions struct {
	DefaultBranch string // main, if empty
	// Files are the first commit. With neither Files nor From, it has a README.
	Files Files
	// From is a local git repository whose HEAD becomes the default branch.
	From string
	// Writers have write access. See also [Repo.Grant].
	Writers []string
	// Personal makes the owner a user, not an organization.
	Personal bool
	Settings
}

// Settings are the parts of a repository that [Repo.Configure] can change.
type Settings struct {
	Private             bool
	Methods             []string // the allowed merge methods; all if empty
	DeleteBranchOnMerge bool
	// RulesUnreadable answers 403 for rules and protection, as on the free plan. They still apply.
	RulesUnreadable bool
	// UnknownReads is how many reads of a pull request say "mergeable": null
	// after its head or base has moved: one if zero, and none if negative.
	UnknownReads int
	// MoveApprovals makes approvals name the new head after update-branch, as GitHub sometimes does.
	MoveApprovals bool
	// QueuePaused keeps the merge queue from merging.
	QueuePaused bool
}

// Repo is a repository.
type Repo struct {
	ID  int64
	Dir string // the bare repository, for reading only

	s                 *Server
	name              string // with the owner
	defaultBranch     string
	settings          Settings
	archived, deleted bool
	created           time.Time
	roles             map[string]string // by lower-case login
	encoded           json.RawMessage   // nil after a change

	objects     *objects
	refs        map[string]string
	lockedRefs  map[string]bool
	mergedTrees map[string]string
	renamed     map[string]string // branches, by former name
	pushes      []Push
	onCommit    func(branch, sha string)
	protections []protection

	labels    []*label
	issues    []*Issue // and pull requests, by number from 1
	comments  map[int64]*Comment
	pullsFrom map[string][]*Pull // by head branch
	pullsAt   map[string][]*Pull // by each head that they have had
	queue     []*Pull
	advancing bool // the queue is being worked on

	results      map[string]*results // by commit
	checks       map[int64]*Check
	workflows    []*Workflow
	hiddenChecks map[string]int
}

const repoConfig = `[core]
	bare = true
[fetch]
	unpackLimit = 2000000000
[uploadpack]
	allowAnySHA1InWant = true
	allowFilter = true
`

// CreateRepo makes a repository, named as owner/name, with one commit.
func (s *Server) CreateRepo(name string, options RepoOptions) *Repo {
	defer s.change()()
	id := s.newID()
	dir := filepath.Join(s.dir, strconv.FormatInt(id, 10)+".git")
	r := &Repo{
		ID: id, Dir: dir, s: s, name: name, settings: options.Settings, created: s.now(), objects: &objects{dir: dir},
		roles: map[string]string{}, refs: map[string]string{}, lockedRefs: map[string]bool{},
		mergedTrees: map[string]string{}, renamed: map[string]string{}, comments: map[int64]*Comment{},
		pullsFrom: map[string][]*Pull{}, pullsAt: map[string][]*Pull{},
		results: map[string]*results{}, checks: map[int64]*Check{}, hiddenChecks: map[string]int{},
	}
	for _, login := range options.Writers {
		r.roles[strings.ToLower(login)] = "write"
	}
	s.orgs[r.owner()] = !options.Personal
	delete(s.users, r.owner())
	for _, sub := range []string{"objects", "refs/heads"} {
		check(os.MkdirAll(filepath.Join(dir, sub), 0o700))
	}
	check(os.WriteFile(filepath.Join(dir, "config"), []byte(repoConfig), 0o600))
	r.setDefaultBranch(cmp.Or(options.DefaultBranch, "main"))
	check(r.writeRef(branchPrefix+r.defaultBranch, r.firstCommit(options)))

	s.repos, s.names[strings.ToLower(name)] = append(s.repos, r), r
	r.emit("repository", "created", r.owner(), nil)
	return r
}

func (r *Repo) firstCommit(options RepoOptions) (sha string) {
	if options.From == "" {
		if options.Files == nil {
			options.Files = Files{"README.md": "# " + r.shortName() + "\n"}
		}
		return r.commitFiles(r.owner(), "", "Initial commit", options.Files)
	}
	r.s.unlocked(func() {
		cmd := git.Cmd{Dir: r.Dir}
		must(cmd.Run(r.s.ctx, "fetch", "--quiet", "--no-tags", must(filepath.Abs(options.From)), "HEAD"))
		sha = must(cmd.Run(r.s.ctx, "rev-parse", "FETCH_HEAD"))
	})
	return sha
}

func (r *Repo) setDefaultBranch(branch string) {
	r.defaultBranch, r.encoded = branch, nil
	check(r.objects.replaceFile(filepath.Join(r.Dir, "HEAD"), []byte("ref: "+branchPrefix+branch+"\n")))
}

// Name returns owner/name.
func (r *Repo) Name() string {
	defer r.s.read()()
	return r.name
}

// CloneURL returns the git remote.
func (r *Repo) CloneURL() string { return r.s.URL + "/" + r.Name() + ".git" }

// DefaultBranch returns the default branch's name.
func (r *Repo) DefaultBranch() string {
	defer r.s.read()()
	return r.defaultBranch
}

// Configure changes the settings. The function must not call the stand-in.
func (r *Repo) Configure(change func(*Settings)) {
	defer r.s.change()()
	change(&r.settings)
	r.encoded = nil
	r.queueChanged()
}

// Grant gives someone a role: admin, maintain, write, triage or read. An empty one removes them.
func (r *Repo) Grant(login, role string) {
	defer r.s.change()()
	r.roles[strings.ToLower(login)] = role
}

// Rename gives the repository a new owner/name, which is a transfer if the
// owner differs. The old name redirects until it is used again.
func (r *Repo) Rename(by, name string) {
	defer r.s.change()()
	oldOwner, oldName := r.owner(), r.shortName()
	r.name, r.encoded, r.s.names[strings.ToLower(name)] = name, nil, r
	if r.owner() == oldOwner {
		r.emit("repository", "renamed", by, obj{"changes": obj{"repository": obj{"name": obj{"from": oldName}}}})
		return
	}
	from := obj{strings.ToLower(r.s.accountType(oldOwner)): r.s.user(oldOwner)}
	r.emit("repository", "transferred", by, obj{"changes": obj{"owner": obj{"from": from}}})
}

// Archive makes the repository read-only.
func (r *Repo) Archive(by string) { r.setArchived(by, true, "archived") }

// Unarchive undoes Archive.
func (r *Repo) Unarchive(by string) { r.setArchived(by, false, "unarchived") }

func (r *Repo) setArchived(by string, archived bool, action string) {
	defer r.s.change()()
	r.archived, r.encoded = archived, nil
	r.emit("repository", action, by, nil)
}

// Delete removes the repository.
func (r *Repo) Delete(by string) {
	defer r.s.change()()
	r.emit("repository", "deleted", by, nil)
	r.deleted = true
}

// RenameBranch renames a branch. Its protection and the pull requests into it follow.
func (r *Repo) RenameBranch(by, from, to string) {
	defer r.s.change()()
	defer r.lockRefs(branchPrefix+from, branchPrefix+to)()
	check(r.moveRef(by, branchPrefix+to, r.head(from)))
	r.renamed[from] = to
	for i := range r.protections {
		if r.protections[i].pattern == from {
			r.protections[i].pattern = to
		}
	}
	if r.defaultBranch == from {
		r.setDefaultBranch(to)
		r.emit("repository", "edited", by, obj{"changes": obj{"default_branch": obj{"from": from}}})
	}
	for _, pull := range r.pulls() {
		if pull.state.Open && pull.base == from {
			pull.retarget(by, to)
		}
	}
	check(r.moveRef(by, branchPrefix+from, ""))
}

func (r *Repo) owner() string {
	owner, _, _ := strings.Cut(r.name, "/")
	return owner
}

func (r *Repo) shortName() string { return r.name[len(r.owner())+1:] }

func (r *Repo) role(login string) string {
	if strings.EqualFold(login, r.owner()) {
		return "admin"
	}
	return r.roles[strings.ToLower(login)]
}

// permission is a role as the older, coarser field has it.
func (r *Repo) permission(login string) string {
	switch role := r.role(login); {
	case role == "maintain":
		return "write"
	case role == "triage", role == "" && !r.settings.Private && r.s.accountType(login) != "Bot":
		return "read"
	default:
		return cmp.Or(role, "none")
	}
}

func (r *Repo) isWriter(login string) bool {
	return r.permission(login) == "write" || r.permission(login) == "admin"
}

// association is COLLABORATOR for readers too, so it is no permission.
func (r *Repo) association(login string) string {
	switch {
	case strings.EqualFold(login, r.owner()):
		return "OWNER"
	case r.role(login) != "":
		return "COLLABORATOR"
	}
	return "NONE"
}

func (r *Repo) allowsMethod(method string) bool {
	return len(r.settings.Methods) == 0 || slices.Contains(r.settings.Methods, method)
}

func joinURL(base string, parts []any) string {
	return strings.Join(append([]string{base}, each(parts, func(part any) string { return fmt.Sprint(part) })...), "/")
}

func (r *Repo) apiURL(parts ...any) string { return joinURL(r.s.APIURL+"/repos/"+r.name, parts) }
func (r *Repo) webURL(parts ...any) string { return joinURL(r.s.URL+"/"+r.name, parts) }

func (r *Repo) briefJSON() obj {
	return obj{"id": r.ID, "node_id": nodeID("R", r.ID), "name": r.shortName(), "full_name": r.name, "private": r.settings.Private}
}

func (r *Repo) json() json.RawMessage {
	if r.encoded == nil {
		r.encoded = must(json.Marshal(r.fields()))
	}
	return r.encoded
}

func (r *Repo) fields() obj {
	visibility := "public"
	if r.settings.Private {
		visibility = "private"
	}
	o := r.briefJSON().with(obj{
		"owner": r.s.user(r.owner()), "default_branch": r.defaultBranch, "archived": r.archived, "visibility": visibility,
		"url": r.apiURL(), "html_url": r.webURL(), "svn_url": r.webURL(),
		"clone_url": r.webURL() + ".git", "git_url": r.webURL() + ".git", "ssh_url": r.webURL() + ".git",
		"created_at": stamp(r.created), "updated_at": stamp(r.created), "pushed_at": stamp(r.created),
		"description": nil, "homepage": nil, "language": nil, "license": nil, "mirror_url": nil,
		"fork": false, "disabled": false, "has_issues": true, "has_downloads": false, "has_projects": false,
		"has_wiki": false, "has_pages": false, "has_discussions": false, "topics": []string{},
	}).withURLs(r.apiURL(), "archive", "assignees", "blobs=git/blobs", "branches", "collaborators", "comments", "commits",
		"compare", "contents", "contributors", "deployments", "downloads", "events", "forks", "git_commits=git/commits",
		"git_refs=git/refs", "git_tags=git/tags", "hooks", "issue_comment=issues/comments", "issue_events=issues/events",
		"issues", "keys", "labels", "languages", "merges", "milestones", "notifications", "pulls", "releases",
		"stargazers", "statuses", "subscribers", "subscription", "tags", "teams", "trees=git/trees")
	for _, count := range []string{"forks", "forks_count", "open_issues", "open_issues_count", "size", "stargazers_count", "watchers", "watchers_count"} {
		o[count] = 0
	}
	if r.s.orgs[r.owner()] {
		// A property with several values, which some client libraries cannot decode.
		o["custom_properties"] = obj{"teams": []string{"platform", "tools"}}
	}
	return o
}

func (c *call) getRepo() (any, error) {
	r := c.repo
	return r.fields().with(obj{
		"network_count": 0, "subscribers_count": 0, "delete_branch_on_merge": r.settings.DeleteBranchOnMerge,
		"allow_merge_commit": r.allowsMethod("merge"), "allow_squash_merge": r.allowsMethod("squash"),
		"allow_rebase_merge": r.allowsMethod("rebase"),
	}), nil
}

func (c *call) getPermission() (any, error) {
	login := c.param("username")
	permission := c.repo.permission(login)
	role := cmp.Or(c.repo.role(login), strings.TrimPrefix(permission, "none"))
	return obj{"permission": permission, "role_name": role, "user": c.s.userFields(login).with(obj{"role_name": role})}, nil
}
