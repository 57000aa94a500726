package githubtest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"drover/internal/git"
)

// Files maps paths to their content, or to [Deleted].
type Files map[string]string

// Deleted is the content that removes a file.
const Deleted = "\x00deleted"

const (
	branchPrefix = "refs/heads/"
	zeroSHA      = "0000000000000000000000000000000000000000"
)

// Push commits files on a branch and returns the commit. A new branch starts
// from the default branch. It bypasses the branch's rules.
func (r *Repo) Push(by, branch, message string, files Files) string {
	defer r.s.change()()
	defer r.lockRefs(branchPrefix + branch)()
	sha := r.commitFiles(by, cmp.Or(r.head(branch), r.head(r.defaultBranch)), message, files)
	check(r.moveRef(by, branchPrefix+branch, sha))
	return sha
}

// SetBranch points a branch at a commit, by force if need be. An empty SHA deletes it.
func (r *Repo) SetBranch(by, branch, sha string) {
	defer r.s.change()()
	defer r.lockRefs(branchPrefix + branch)()
	check(r.moveRef(by, branchPrefix+branch, sha))
}

// Head returns a branch's commit, or "" if there is no such branch.
func (r *Repo) Head(branch string) string {
	defer r.s.read()()
	return r.head(branch)
}

// Branches returns the branches' names, sorted.
func (r *Repo) Branches() []string {
	defer r.s.read()()
	var names []string
	for _, ref := range slices.Sorted(maps.Keys(r.refs)) {
		if name, ok := strings.CutPrefix(ref, branchPrefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// Commit returns the commit that a branch or SHA names, or the zero Commit.
func (r *Repo) Commit(ref string) Commit {
	defer r.s.read()()
	return *cmp.Or(r.resolve(ref), &Commit{})
}

// File returns a file's content at a branch or SHA.
func (r *Repo) File(ref, path string) (content string, found bool) {
	data, found := r.objects.read("blob", r.objects.lookup(r.Commit(ref).Tree, path).sha)
	return string(data), found
}

// OnCommit calls ci, in a goroutine of its own, whenever a branch gets a new
// head. That includes the branches of merge groups. Nil stops it.
func (r *Repo) OnCommit(ci func(branch, sha string)) {
	defer r.s.change()()
	r.onCommit = ci
}

func (r *Repo) head(branch string) string { return r.refs[branchPrefix+branch] }

// resolve finds the commit that a branch, ref or SHA names, or nil.
func (r *Repo) resolve(name string) *Commit {
	if name == "" || name == "HEAD" {
		name = r.defaultBranch
	}
	return r.objects.commit(cmp.Or(r.head(name), r.refs["refs/"+name], r.refs[name], name))
}

func (r *Repo) identity(login string) Identity {
	return Identity{login, fmt.Sprintf("%d+%s@users.noreply.github.com", userID(login), login), r.s.now()}
}

// signedCommit writes a commit as GitHub does on someone's behalf.
func (r *Repo) signedCommit(by, tree, message string, parents ...string) string {
	return r.objects.writeCommit(Commit{
		Tree: tree, Parents: parents, Message: message, Verified: true,
		Author: r.identity(by), Committer: Identity{"GitHub", "noreply@github.com", r.s.now()},
	})
}

func (r *Repo) commitFiles(by, parent, message string, files Files) (sha string) {
	who := r.identity(by)
	r.s.unlocked(func() {
		sha = r.objects.writeCommit(Commit{
			Tree: r.WriteTree(parent, files), Parents: without([]string{parent}, ""),
			Author: who, Committer: who, Message: message,
		})
	})
	return sha
}

// lockRefs keeps others from moving these refs while the server's lock is released.
func (r *Repo) lockRefs(refs ...string) (unlock func()) {
	for slices.ContainsFunc(refs, func(ref string) bool { return r.lockedRefs[ref] }) {
		r.s.changed.Wait()
	}
	for _, ref := range refs {
		r.lockedRefs[ref] = true
	}
	return func() {
		for _, ref := range refs {
			delete(r.lockedRefs, ref)
		}
		r.s.touch()
	}
}

var badRefName = regexp.MustCompile(`\.\.|//|/\.|[/.]$|\.lock(/|$)|@\{|[\x00-\x20\x7f~^:?*\[\\]`)

// writeRef changes a ref in memory, where the API reads it, and on disk, where git does.
func (r *Repo) writeRef(ref, sha string) error {
	if !strings.HasPrefix(ref, "refs/") || strings.Count(ref, "/") < 2 || badRefName.MatchString(ref) {
		return refuse(http.StatusUnprocessableEntity, "%s is not a valid ref name.", ref)
	}
	path := filepath.Join(r.Dir, ref)
	if sha == "" {
		delete(r.refs, ref)
		// Empty directories go too, or they would be in the way of later refs.
		for strings.Count(ref, "/") > 1 && os.Remove(filepath.Join(r.Dir, ref)) == nil {
			ref = filepath.Dir(ref)
		}
		return nil
	}
	if r.objects.commit(sha) == nil {
		return refuse(http.StatusUnprocessableEntity, "Object does not exist")
	}
	if r.objects.replaceFile(path, []byte(sha+"\n")) != nil {
		return refuse(http.StatusUnprocessableEntity, "cannot lock ref '%s': it conflicts with another ref", ref)
	}
	r.refs[ref] = sha
	return nil
}

// moveRef changes a ref, with all that follows from a push. The caller has locked the ref.
func (r *Repo) moveRef(by, ref, sha string) error {
	before := r.refs[ref]
	if before == sha {
		return nil
	}
	if err := r.writeRef(ref, sha); err != nil {
		return err
	}
	branch, isBranch := strings.CutPrefix(ref, branchPrefix)
	if !isBranch {
		return nil
	}
	d := r.objects.diverge(cmp.Or(before, r.head(r.defaultBranch)), sha)
	push := Push{Branch: branch, Before: before, After: sha, By: by, At: r.s.now()}
	push.Forced = before != "" && sha != "" && len(d.behind) > 0
	r.pushes = append(r.pushes, push)
	r.emit("push", "", by, r.pushJSON(push, d.ahead))
	for _, pull := range r.pullsFrom[branch] {
		pull.follow(by, sha)
	}
	if sha == "" {
		return nil
	}
	r.requestSuites(push)
	r.queueChanged()
	if ci := r.onCommit; ci != nil {
		r.s.background(func() { r.s.unlocked(func() { ci(branch, sha) }) })
	}
	return nil
}

func (r *Repo) pushJSON(push Push, commits []*Commit) obj {
	render := func(c *Commit) obj {
		paths := map[string][]string{"added": {}, "removed": {}, "modified": {}}
		if len(c.Parents) > 0 {
			for _, change := range r.objects.diff(c.Parents[0], c.SHA) {
				paths[change.status()] = append(paths[change.status()], change.path)
			}
		}
		return c.briefJSON().with(obj{
			"distinct": true, "url": r.webURL("commit", c.SHA),
			"added": paths["added"], "removed": paths["removed"], "modified": paths["modified"],
		})
	}
	// Unlike everywhere else, a push has two of the repository's times as numbers.
	repo := r.fields().with(obj{"created_at": r.created.Unix(), "pushed_at": push.At.Unix(), "master_branch": r.defaultBranch})
	payload := obj{
		"ref": branchPrefix + push.Branch, "before": cmp.Or(push.Before, zeroSHA), "after": cmp.Or(push.After, zeroSHA),
		"created": push.Before == "", "deleted": push.After == "", "forced": push.Forced, "base_ref": nil,
		"compare": r.webURL("compare", push.Branch), "commits": each(commits[max(0, len(commits)-2048):], render),
		"head_commit": nil, "pusher": obj{"name": push.By, "email": nil}, "repository": repo,
	}
	if push.After != "" {
		payload["head_commit"] = render(r.objects.commit(push.After))
	}
	return payload
}

// admit says whether an App may move a ref so.
func (r *Repo) admit(t *token, ref, sha string) error {
	branch, isBranch := strings.CutPrefix(ref, branchPrefix)
	before := r.refs[ref]
	switch {
	case strings.HasPrefix(ref, "refs/pull/"):
		return refuse(http.StatusUnprocessableEntity, "deny updating a hidden ref")
	case sha == "" && branch == r.defaultBranch:
		return refuse(http.StatusUnprocessableEntity, "refusing to delete the current branch: %s", ref)
	case sha != "" && r.objects.commit(sha) == nil:
		return refuse(http.StatusUnprocessableEntity, "Object does not exist")
	case slices.ContainsFunc(r.pullsFrom[branch], func(p *Pull) bool { return p.queued != nil }):
		return refuse(http.StatusUnprocessableEntity, "protected branch hook declined: the branch is in the merge queue")
	}
	d := r.objects.diverge(cmp.Or(before, r.head(r.defaultBranch)), sha)
	if isBranch && r.rulesRefusePush(branch, sha, d.ahead) {
		return refuse(http.StatusUnprocessableEntity, "push declined due to repository rule violations")
	}
	if sha == "" {
		return nil
	}
	return r.admitWorkflows(t, cmp.Or(before, d.mergeBase), sha)
}

// admitWorkflows refuses a change to workflow files by a token that lacks the permission. People have no token.
func (r *Repo) admitWorkflows(t *token, from, to string) error {
	const dir = ".github/workflows"
	if t == nil || t.may("workflows", "write") {
		return nil
	}
	o := r.objects
	if changes := o.diffEntries(dir, o.lookup(o.treeOf(from), dir), o.lookup(o.treeOf(to), dir)); len(changes) > 0 {
		return refuse(http.StatusForbidden,
			"refusing to allow a GitHub App to create or update workflow `%s` without `workflows` permission", changes[0].path)
	}
	return nil
}

// mergeTree returns the tree that merging two commits gives, or "" for a
// conflict. It releases the lock if they have diverged and are not cached.
func (r *Repo) mergeTree(ours, theirs string) (tree string, err error) {
	switch r.objects.diverge(ours, theirs).mergeBase {
	case ours:
		return r.objects.treeOf(theirs), nil
	case theirs:
		return r.objects.treeOf(ours), nil
	case "":
		return "", nil
	}
	if tree, ok := r.mergedTrees[ours+theirs]; ok {
		return tree, nil
	}
	r.s.unlocked(func() {
		tree, err = git.Cmd{Dir: r.Dir}.Run(r.s.ctx, "merge-tree", "--write-tree", "--no-messages", ours, theirs)
	})
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		tree, err = "", nil
	}
	if err == nil {
		r.mergedTrees[ours+theirs] = tree
	}
	return tree, err
}

// replay returns the tree of onto with the change between two commits applied, or "" for a conflict.
func (r *Repo) replay(onto, from, to string) (string, error) {
	// A made-up ancestor gives git the merge base that is wanted.
	root := r.signedCommit("git", r.objects.treeOf(from), "base")
	return r.mergeTree(
		r.signedCommit("git", r.objects.treeOf(onto), "ours", root),
		r.signedCommit("git", r.objects.treeOf(to), "theirs", root))
}
