package mirror

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"time"
)

// FS returns a commit's files, for as long as ctx lasts. Each may have up to
// limit bytes. Folders cannot be opened.
func (m *Mirror) FS(ctx context.Context, commit string, limit int64) fs.FS {
	return commitFS(func(name string) ([]byte, error) { return m.ReadFile(ctx, commit, name, limit) })
}

type commitFS func(name string) ([]byte, error)

func (read commitFS) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	data, err := read(name)
	if errors.Is(err, ErrNotFound) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	} else if err != nil {
		return nil, err
	}
	return file{bytes.NewReader(data), path.Base(name)}, nil
}

// file is its own fs.FileInfo.
type file struct {
	*bytes.Reader
	name string
}

func (f file) Stat() (fs.FileInfo, error) { return f, nil }
func (f file) Name() string               { return f.name }
func (file) Close() error                 { return nil }
func (file) Mode() fs.FileMode            { return 0o444 }
func (file) ModTime() time.Time           { return time.Time{} }
func (file) IsDir() bool                  { return false }
func (file) Sys() any                     { return nil }
