package githubtest

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
)

func (c *Commit) briefJSON() obj {
	return obj{
		"id": c.SHA, "tree_id": c.Tree, "message": c.Message, "timestamp": stamp(c.Committer.Date),
		"author": c.Author.json(), "committer": c.Committer.json(),
	}
}

// gitCommitJSON is a commit as the git data API has it.
func (r *Repo) gitCommitJSON(c *Commit) obj {
	verification := obj{"verified": false, "reason": "unsigned", "signature": nil, "payload": nil, "verified_at": nil}
	if c.Verified {
		verification.with(obj{"verified": true, "reason": "valid", "signature": signature, "verified_at": stamp(c.Committer.Date)})
	}
	link := func(sha string) obj {
		return obj{"sha": sha, "url": r.apiURL("git/commits", sha), "html_url": r.webURL("commit", sha)}
	}
	return link(c.SHA).with(obj{
		"node_id": nodeID("C", c.SHA), "message": c.Message, "author": c.Author.json(), "committer": c.Committer.json(),
		"tree": obj{"sha": c.Tree, "url": r.apiURL("git/trees", c.Tree)}, "parents": each(c.Parents, link), "verification": verification,
	})
}

func (r *Repo) commitJSON(c *Commit) obj {
	inner := r.gitCommitJSON(c).with(obj{"comment_count": 0})
	return obj{
		"sha": c.SHA, "node_id": inner["node_id"], "html_url": inner["html_url"], "parents": inner["parents"], "commit": inner,
		"url": r.apiURL("commits", c.SHA), "comments_url": r.apiURL("commits", c.SHA, "comments"),
		"author": r.s.user(c.Author.login()), "committer": r.s.user(c.Committer.login()),
	}
}

// login is the account that a no-reply address belongs to, or "".
func (i Identity) login() string {
	if local, ok := strings.CutSuffix(i.Email, "@users.noreply.github.com"); ok {
		return local[strings.Index(local, "+")+1:]
	}
	return ""
}

func (c fileChange) status() string {
	switch {
	case c.from.sha == "":
		return "added"
	case c.to.sha == "":
		return "removed"
	}
	return "modified"
}

// changeJSON returns the function that renders the files of a diff that ends at a commit.
func (r *Repo) changeJSON(commit string) func(fileChange) obj {
	return func(change fileChange) obj {
		additions, deletions := r.objects.countLines(change)
		return obj{
			"filename": change.path, "status": change.status(), "sha": orNull(change.to.sha),
			"additions": additions, "deletions": deletions, "changes": additions + deletions,
			"blob_url": r.webURL("blob", commit, change.path), "raw_url": r.webURL("raw", commit, change.path),
			"contents_url": r.apiURL("contents", change.path),
		}
	}
}

func (c *call) getCommit() (any, error) {
	commit, err := c.commit()
	if err != nil {
		return nil, err
	}
	if strings.Contains(c.record.Header.Get("Accept"), ".sha") {
		return rawBody(commit.SHA), nil
	}
	changes := c.repo.objects.diff(cmp.Or(commit.Parents...), commit.SHA)
	return c.repo.commitJSON(commit).with(obj{"files": each(changes[:min(len(changes), 300)], c.repo.changeJSON(commit.SHA))}), nil
}

func (c *call) listCommits() (any, error) {
	head := c.repo.resolve(c.query.Get("sha"))
	if head == nil {
		return nil, errNotFound
	}
	return page(c, reversed(c.repo.objects.diverge("", head.SHA).ahead), c.repo.commitJSON), nil
}

func (c *call) compare() (any, error) {
	r, basehead := c.repo, c.param("basehead")
	from, to, ok := strings.Cut(basehead, "...")
	base, head := r.resolve(from), r.resolve(to)
	if !ok || base == nil || head == nil {
		return nil, errNotFound
	}
	d := r.objects.diverge(base.SHA, head.SHA)
	status := "diverged"
	switch {
	case d.mergeBase == "":
		return nil, refuse(http.StatusNotFound, "No common ancestor between %s and %s.", from, to)
	case base == head:
		status = "identical"
	case len(d.behind) == 0:
		status = "ahead"
	case len(d.ahead) == 0:
		status = "behind"
	}
	web, changes := r.webURL("compare", basehead), r.objects.diff(d.mergeBase, head.SHA)
	return obj{
		"url": r.apiURL("compare", basehead), "html_url": web, "permalink_url": web, "diff_url": web + ".diff", "patch_url": web + ".patch",
		"base_commit": r.commitJSON(base), "merge_base_commit": r.commitJSON(r.objects.commit(d.mergeBase)),
		"status": status, "ahead_by": len(d.ahead), "behind_by": len(d.behind), "total_commits": len(d.ahead),
		"commits": each(d.ahead[:min(len(d.ahead), 250)], r.commitJSON),
		"files":   each(changes[:min(len(changes), 300)], r.changeJSON(head.SHA)),
	}, nil
}

func (c *call) getContents() (any, error) {
	r, name := c.repo, strings.Trim(c.param("path"), "/")
	commit := r.resolve(c.query.Get("ref"))
	if commit == nil {
		return nil, refuse(http.StatusNotFound, "No commit found for the ref %s", c.query.Get("ref"))
	}
	found := r.objects.lookup(commit.Tree, name)
	if found.mode == treeMode {
		tree := r.objects.tree(found.sha)
		return each(slices.Sorted(maps.Keys(tree)), func(child string) obj {
			return r.contentJSON(commit, path.Join(name, child), tree[child])
		}), nil
	}
	content, ok := r.objects.read("blob", found.sha)
	switch {
	case !ok:
		return nil, errNotFound
	case strings.Contains(c.record.Header.Get("Accept"), ".raw"):
		return rawBody(content), nil
	case len(content) > 1<<20:
		return r.contentJSON(commit, name, found).with(obj{"encoding": "none", "content": ""}), nil
	}
	return r.contentJSON(commit, name, found).with(obj{"encoding": "base64", "content": wrappedBase64(content)}), nil
}

func (r *Repo) contentJSON(commit *Commit, name string, e entry) obj {
	content, _ := r.objects.read("blob", e.sha)
	kind := "file"
	if e.mode == treeMode {
		kind, content = "dir", nil
	}
	url, web, object := r.apiURL("contents", name), r.webURL("blob", commit.SHA, name), r.apiURL("git", e.kind()+"s", e.sha)
	return obj{
		"type": kind, "name": path.Base(name), "path": name, "sha": e.sha, "size": len(content),
		"url": url, "html_url": web, "git_url": object, "download_url": nil,
		"_links": obj{"self": url, "html": web, "git": object},
	}
}

// wrappedBase64 breaks lines as GitHub does.
func wrappedBase64(content []byte) string {
	var text strings.Builder
	for line := range slices.Chunk(content, 45) {
		text.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
	return text.String()
}
