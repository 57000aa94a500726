package doctor

import (
	"context"
	"io/fs"
	"net/url"
	"testing/fstest"

	"drover/internal/github"
)

// contents is the files of a commit, read through the API: the mirror belongs to
// the running server, and a clone is too much for a handful of small files.
type contents struct {
	ctx    context.Context
	repo   github.Repo
	commit string
}

func (c contents) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	path := c.repo.Path("/contents/") + (&url.URL{Path: name}).EscapedPath() + "?ref=" + c.commit
	file, err := github.Get[struct{ Content []byte }](c.ctx, c.repo.Client, path)
	if github.Missing(err) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return fstest.MapFS{name: {Data: file.Content}}.Open(name)
}
