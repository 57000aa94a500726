// Package files has the file operations on which Drover's processes rely to
// talk to each other, and to handle folders that an agent could write.
package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Put replaces a file with value as JSON. A reader sees all of it or none.
func Put(path string, value any) error { return publish(path, value, os.Rename) }

// PutOnce is Put for a file that only the first writer gets to write. It
// reports whether this call was the first.
func PutOnce(path string, value any) (bool, error) {
	err := publish(path, value, os.Link)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return err == nil, err
}

func publish(path string, value any, place func(from, to string) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(json.NewEncoder(draft).Encode(value), draft.Close()); err != nil {
		return err
	}
	return place(draft.Name(), path)
}

// Get reads what Put wrote, and reports whether the file exists.
func Get[T any](path string) (value T, found bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return value, false, nil
	}
	if err != nil {
		return value, false, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, false, fmt.Errorf("read %s: %w", path, err)
	}
	return value, true, nil
}

// Exists reports whether there is anything by that name, even a broken link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// OpenPlain opens a file that an agent could have put there. It refuses links,
// which could lead to the host's secrets, pipes, which would block, and
// anything larger than limit. The file's folder must be one that the agent
// cannot replace.
func OpenPlain(path string, limit int64) (*os.File, fs.FileInfo, error) {
	notPlain := fmt.Errorf("%s is not a plain file", filepath.Base(path))
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		return nil, nil, notPlain
	}
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular() || info.Sys().(*syscall.Stat_t).Nlink > 1:
		err = notPlain
	case info.Size() > limit:
		err = fmt.Errorf("%s has %d bytes, and the limit is %d", info.Name(), info.Size(), limit)
	default:
		return file, info, nil
	}
	file.Close()
	return nil, nil, err
}

// RemoveAll also removes folders that were made read-only, as Go's module cache is.
func RemoveAll(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// What cannot be opened up here is reported by the second attempt.
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
