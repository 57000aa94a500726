package mirror

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"time"
)

// FS returns a commit's files, for as long as ctx lasts. Those of up to limit
// bytes can be opened, and folders cannot. fs.Lstat describes anything.
func (m *Mirror) FS(ctx context.Context, commit string, limit int64) fs.FS {
	return commitFS{ctx, m, commit, limit}
}

type commitFS struct {
	ctx    context.Context
	m      *Mirror
	commit string
	limit  int64
}

func (c commitFS) Open(name string) (fs.File, error) {
	data, err := c.m.ReadFile(c.ctx, c.commit, name, c.limit)
	if errors.Is(err, ErrNotFound) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	} else if err != nil {
		return nil, err
	}
	return file{bytes.NewReader(data), info{path.Base(name), int64(len(data)), 0}}, nil
}

func (c commitFS) Lstat(name string) (fs.FileInfo, error) {
	out, err := c.m.git(c.ctx, "ls-tree", "-z", "--format=%(objectmode) %(objectsize)", "--end-of-options", c.commit, name)
	if err != nil {
		return nil, err
	}
	mode, count, found := strings.Cut(strings.TrimSuffix(out, "\x00"), " ")
	if !found {
		return nil, &fs.PathError{Op: "lstat", Path: name, Err: fs.ErrNotExist}
	}
	i := info{name: path.Base(name)}
	i.size, _ = strconv.ParseInt(count, 10, 64) // "-" for a folder
	if Mode(mode) == Link {
		i.kind = fs.ModeSymlink
	} else if !strings.HasPrefix(mode, "100") {
		i.kind = fs.ModeDir
	}
	return i, nil
}

// ReadLink is not offered, but fs.Lstat needs the method.
func (commitFS) ReadLink(name string) (string, error) {
	return "", &fs.PathError{Op: "readlink", Path: name, Err: errors.ErrUnsupported}
}

type file struct {
	*bytes.Reader
	info info
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (file) Close() error                 { return nil }

type info struct {
	name string
	size int64
	kind fs.FileMode
}

func (i info) Name() string      { return i.name }
func (i info) Size() int64       { return i.size }
func (i info) Mode() fs.FileMode { return i.kind | 0o444 }
func (i info) IsDir() bool       { return i.kind.IsDir() }
func (info) ModTime() time.Time  { return time.Time{} }
func (info) Sys() any            { return nil }
