package yamldoc

import (
	"errors"
	"fmt"
	"io/fs"
)

// errRefused marks a path that can be looked at and is not fit to read.
var errRefused = errors.New("not a plain file of the repository")

// Files reads documents, and what they name, from a repository. It follows no
// link and loads nothing huge.
type Files struct {
	FS fs.FS
	// Err is the last failure that says nothing about the files themselves.
	Err error
}

// Read returns a file's content.
func (f *Files) Read(name string) ([]byte, error) {
	data, err := f.read(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errRefused) {
		f.Err = err
	}
	return data, err
}

func (f *Files) read(name string) ([]byte, error) {
	if !fs.ValidPath(name) {
		return nil, fmt.Errorf("%w: it is outside", errRefused)
	}
	info, err := fs.Lstat(f.FS, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%w: it is a link or a folder", errRefused)
	case info.Size() > MaxBytes:
		return nil, fmt.Errorf("%w: it is larger than %d MiB", errRefused, MaxBytes>>20)
	}
	return fs.ReadFile(f.FS, name)
}
