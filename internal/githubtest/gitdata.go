package githubtest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
)

func (r *Repo) refJSON(ref string) obj {
	sha := r.refs[ref]
	return obj{
		"ref": ref, "node_id": nodeID("REF", ref), "url": r.apiURL("git", ref),
		"object": obj{"type": "commit", "sha": sha, "url": r.apiURL("git/commits", sha)},
	}
}

func (c *call) getRef() (any, error) {
	if ref := "refs/" + c.param("ref"); c.repo.refs[ref] != "" {
		return c.repo.refJSON(ref), nil
	}
	return nil, errNotFound
}

func (c *call) createRef() (any, error) {
	var in struct{ Ref, SHA string }
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	defer c.repo.lockRefs(in.Ref)()
	if c.repo.refs[in.Ref] != "" {
		return nil, refuse(http.StatusUnprocessableEntity, "Reference already exists")
	}
	err := c.moveRef(in.Ref, cmp.Or(in.SHA, zeroSHA))
	return c.repo.refJSON(in.Ref), err
}

var errNoRef = refuse(http.StatusUnprocessableEntity, "Reference does not exist")

func (c *call) updateRef() (any, error) {
	var in struct {
		SHA   string
		Force bool
	}
	r, ref := c.repo, "refs/"+c.param("ref")
	defer r.lockRefs(ref)()
	switch err := c.decode(&in); {
	case err != nil:
		return nil, err
	case r.refs[ref] == "":
		return nil, errNoRef
	case !in.Force && r.objects.commit(in.SHA) != nil && len(r.objects.diverge(r.refs[ref], in.SHA).behind) > 0:
		return nil, refuse(http.StatusUnprocessableEntity, "Update is not a fast forward")
	}
	err := c.moveRef(ref, cmp.Or(in.SHA, zeroSHA))
	return r.refJSON(ref), err
}

func (c *call) deleteRef() (any, error) {
	ref := "refs/" + c.param("ref")
	defer c.repo.lockRefs(ref)()
	if c.repo.refs[ref] == "" {
		return nil, errNoRef
	}
	return nil, c.moveRef(ref, "")
}

func (c *call) moveRef(ref, sha string) error {
	if err := c.repo.admit(c.token, ref, sha); err != nil {
		return err
	}
	return c.repo.moveRef(c.actor(), ref, sha)
}

func (c *call) getBlob() (any, error) {
	sha := c.param("file_sha")
	content, ok := c.repo.objects.read("blob", sha)
	switch {
	case !ok:
		return nil, errNotFound
	case strings.Contains(c.record.Header.Get("Accept"), ".raw"):
		return rawBody(content), nil
	}
	return obj{
		"sha": sha, "node_id": nodeID("B", sha), "url": c.repo.apiURL("git/blobs", sha),
		"size": len(content), "encoding": "base64", "content": wrappedBase64(content),
	}, nil
}

func (c *call) createBlob() (any, error) {
	var in struct{ Content, Encoding string }
	err := c.decode(&in)
	if err != nil {
		return nil, err
	}
	content := []byte(in.Content)
	if in.Encoding == "base64" {
		if content, err = base64.StdEncoding.DecodeString(in.Content); err != nil {
			return nil, invalid("Blob", "content", "content is not valid Base64")
		}
	}
	sha := c.repo.objects.write("blob", content)
	return obj{"sha": sha, "url": c.repo.apiURL("git/blobs", sha)}, nil
}

func (e entry) kind() string {
	return cmp.Or(map[string]string{treeMode: "tree", submoduleMode: "commit"}[e.mode], "blob")
}

// findTree takes a tree's SHA or anything that names a commit.
func (r *Repo) findTree(name string) (sha string, found bool) {
	if commit := r.resolve(name); commit != nil && name != "" {
		name = commit.Tree
	}
	return name, r.objects.tree(name) != nil
}

func (r *Repo) treeJSON(sha string, recursive bool) obj {
	entries := []obj{}
	var list func(prefix, sha string)
	list = func(prefix, sha string) {
		tree := r.objects.tree(sha)
		for _, name := range slices.Sorted(maps.Keys(tree)) {
			e := tree[name]
			entries = append(entries, obj{"path": prefix + name, "mode": fmt.Sprintf("%06s", e.mode), "type": e.kind(), "sha": e.sha})
			if recursive && e.mode == treeMode {
				list(prefix+name+"/", e.sha)
			}
		}
	}
	list("", sha)
	return obj{"sha": sha, "url": r.apiURL("git/trees", sha), "tree": entries, "truncated": false}
}

func (c *call) getTree() (any, error) {
	if sha, found := c.repo.findTree(c.param("tree_sha")); found {
		return c.repo.treeJSON(sha, c.query.Has("recursive")), nil
	}
	return nil, errNotFound
}

func (c *call) createTree() (any, error) {
	var in struct {
		Base string `json:"base_tree"`
		Tree []struct {
			Path, Mode, SHA string
			Content         *string
		}
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	o := c.repo.objects
	base, found := c.repo.findTree(in.Base)
	if in.Base != "" && !found {
		return nil, refuse(http.StatusUnprocessableEntity, "base_tree is not a valid tree oid")
	}
	edits := map[string]entry{}
	for _, item := range in.Tree {
		e := entry{strings.TrimPrefix(item.Mode, "0"), item.SHA}
		if item.Content != nil {
			e.sha = o.write("blob", []byte(*item.Content))
		}
		_, exists := o.read(e.kind(), e.sha)
		switch {
		case !fs.ValidPath(item.Path) || item.Path == ".":
			return nil, refuse(http.StatusUnprocessableEntity, "tree.path contains a malformed path component")
		case !slices.Contains([]string{fileMode, "100755", "120000", treeMode, submoduleMode}, e.mode):
			return nil, refuse(http.StatusUnprocessableEntity, "Must supply a valid tree.mode")
		case e.sha != "" && !exists && (e.mode != submoduleMode || !shaPattern.MatchString(e.sha)):
			return nil, refuse(http.StatusUnprocessableEntity, "tree.sha %s is not a valid %s", e.sha, e.kind())
		}
		edits[item.Path] = e
	}
	return c.repo.treeJSON(o.editTree(base, edits), false), nil
}

func (c *call) getGitCommit() (any, error) {
	if commit := c.repo.objects.commit(c.param("commit_sha")); commit != nil {
		return c.repo.gitCommitJSON(commit), nil
	}
	return nil, errNotFound
}

// createGitCommit signs only a commit that names no author, committer or signature of its own.
func (c *call) createGitCommit() (any, error) {
	var in struct {
		Message, Tree, Signature string
		Parents                  []string
		Author, Committer        *Identity
	}
	r := c.repo
	switch err := c.decode(&in); {
	case err != nil:
		return nil, err
	case r.objects.tree(in.Tree) == nil:
		return nil, refuse(http.StatusUnprocessableEntity, "Tree SHA does not exist")
	case slices.Contains(each(in.Parents, r.objects.commit), nil):
		return nil, refuse(http.StatusUnprocessableEntity, "Parent SHA does not exist or is not a commit object")
	case in.Author == nil && in.Committer == nil && in.Signature == "":
		return r.gitCommitJSON(r.objects.commit(r.signedCommit(c.actor(), in.Tree, in.Message, in.Parents...))), nil
	}
	author := *cmp.Or(in.Author, new(r.identity(c.actor())))
	committer := *cmp.Or(in.Committer, &author)
	author.Date, committer.Date = cmp.Or(author.Date, c.s.now()), cmp.Or(committer.Date, c.s.now())
	sha := r.objects.writeCommit(Commit{Tree: in.Tree, Parents: in.Parents, Message: in.Message, Author: author, Committer: committer})
	return r.gitCommitJSON(r.objects.commit(sha)), nil
}
