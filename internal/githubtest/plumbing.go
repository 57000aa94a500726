package githubtest

import (
	"cmp"
	"errors"
)

// ErrStale means that a ref is not where a push expected it.
var ErrStale = errors.New("stale info")

// Blobs returns the ids of the files in a tree or a commit, by path.
func (r *Repo) Blobs(sha string) map[string]string {
	blobs := map[string]string{}
	for _, change := range r.objects.diffEntries("", entry{}, entry{treeMode, cmp.Or(r.objects.treeOf(sha), sha)}) {
		blobs[change.path] = change.to.sha
	}
	return blobs
}

// Blob returns the content of the file with an id, or "".
func (r *Repo) Blob(sha string) string {
	content, _ := r.objects.read("blob", sha)
	return string(content)
}

// WriteTree returns the tree of a commit with files changed.
func (r *Repo) WriteTree(commit string, files Files) string {
	edits := map[string]entry{}
	for path, content := range files {
		edits[path] = entry{}
		if content != Deleted {
			edits[path] = entry{fileMode, r.objects.write("blob", []byte(content))}
		}
	}
	return r.objects.editTree(r.objects.treeOf(commit), edits)
}

// WriteCommit stores a commit that is on no branch, and returns its id.
func (r *Repo) WriteCommit(c Commit) string { return r.objects.writeCommit(c) }

// MergeBase returns the newest commit that two commits share.
func (r *Repo) MergeBase(a, b string) string { return r.objects.diverge(a, b).mergeBase }

// PushRef does what a push with a lease does once its objects have arrived. An
// empty commit is an absent ref.
func (r *Repo) PushRef(token, ref, expected, commit string) error {
	defer r.s.change()()
	t, err := r.s.verifyToken(token)
	if err != nil {
		return err
	}
	defer r.lockRefs(ref)()
	switch r.refs[ref] {
	case commit:
		return nil
	case expected:
	default:
		return ErrStale
	}
	if err := r.admit(t, ref, commit); err != nil {
		return err
	}
	return r.moveRef(t.installation.app.Login(), ref, commit)
}
