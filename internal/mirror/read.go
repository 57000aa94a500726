package mirror

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"drover/engine/runner"
)

// Mode is what a path is.
type Mode string

// The modes that are not a regular file's.
const (
	Absent    Mode = "000000"
	Link      Mode = "120000"
	Submodule Mode = "160000"
)

// Entry is a path in a commit.
type Entry struct {
	Path   string
	Mode   Mode
	Object string
}

// ReadFile returns a file at a commit, or ErrNotFound. It follows links that
// stay in the repository. A file of more than limit bytes is a final error.
func (m *Mirror) ReadFile(ctx context.Context, commit, path string, limit int64) ([]byte, error) {
	files, err := m.ReadFiles(ctx, commit, limit, path)
	if err != nil {
		return nil, err
	}
	file, ok := files[path]
	switch {
	case !ok:
		return nil, m.whyMissing(ctx, commit, path)
	case file.Size > limit:
		return nil, runner.Final(fmt.Errorf("%s has %d bytes, and the limit is %d", path, file.Size, limit))
	}
	return file.Data, nil
}

// whyMissing tells a file that does not exist from one that git cannot read,
// which cat-file reports alike. A lost workflow must not pass for an absent one.
func (m *Mirror) whyMissing(ctx context.Context, commit, path string) error {
	if fs.ValidPath(path) {
		info, err := fs.Lstat(m.FS(ctx, commit, 0), path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err == nil && info.Mode().IsRegular() {
			m.suspect.Store(true)
			return fmt.Errorf("the mirror of %s cannot read %s", m.repo.Name, path)
		}
	}
	return fmt.Errorf("%s: %w", path, ErrNotFound)
}

// Blob is a file's content. Data is nil if Size is over the reader's limit.
type Blob struct {
	Size int64
	Data []byte
}

// ReadFiles reads those of the paths that are files at a commit, in one process.
func (m *Mirror) ReadFiles(ctx context.Context, commit string, limit int64, paths ...string) (map[string]Blob, error) {
	var names, asked []string
	for _, path := range paths {
		if fs.ValidPath(path) && !strings.ContainsAny(path, "\r\n") { // git reads a name a line
			names, asked = append(names, commit+":"+path), append(asked, path)
		}
	}
	files := map[string]Blob{}
	return files, m.blobs(ctx, names, limit, func(i int, b Blob) { files[asked[i]] = b })
}

// blobs visits those of the named objects that are blobs, in order.
func (m *Mirror) blobs(ctx context.Context, names []string, limit int64, visit func(int, Blob)) error {
	if len(names) == 0 {
		return nil
	}
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		w.CloseWithError(m.stream(ctx, lines(names...), w, "cat-file", "--follow-symlinks", "--batch=%(objecttype) %(objectsize)"))
	}()
	in := bufio.NewReader(r)
	for i := range names {
		header, err := in.ReadString('\n')
		if err != nil {
			return err
		}
		if strings.HasSuffix(header, " missing\n") || strings.HasSuffix(header, " submodule\n") {
			continue
		}
		kind, count, _ := strings.Cut(strings.TrimSpace(header), " ")
		size, err := strconv.ParseInt(count, 10, 64)
		if err != nil {
			return fmt.Errorf("git cat-file answered %q", header)
		}
		b := Blob{Size: size}
		if size <= limit {
			b.Data = make([]byte, size)
			if _, err := io.ReadFull(in, b.Data); err != nil {
				return err
			}
		}
		if _, err := io.CopyN(io.Discard, in, size-int64(len(b.Data))+1); err != nil {
			return err
		}
		if kind == "blob" {
			visit(i, b)
		}
	}
	_, err := io.Copy(io.Discard, in) // waits for git's exit status
	return err
}

// Commit describes a commit.
type Commit struct {
	ID, Tree string
	Parents  []string
	Message  string
}

// Subject returns the first line of the message.
func (c Commit) Subject() string {
	subject, _, _ := strings.Cut(c.Message, "\n")
	return subject
}

// Log returns a commit and its first parents, n at most.
func (m *Mirror) Log(ctx context.Context, commit string, n int) ([]Commit, error) {
	out, err := m.git(ctx, "log", "-z", "--first-parent", "--format=%H %T %P%n%B", "-n", strconv.Itoa(n), "--end-of-options", commit, "--")
	if err != nil {
		return nil, err
	}
	var commits []Commit
	for _, field := range fields(out) {
		header, message, _ := strings.Cut(field, "\n")
		ids := strings.Fields(header)
		commits = append(commits, Commit{ids[0], ids[1], ids[2:], message})
	}
	return commits, nil
}

// Inspect describes one commit.
func (m *Mirror) Inspect(ctx context.Context, commit string) (Commit, error) {
	commits, err := m.Log(ctx, commit, 1)
	if err != nil {
		return Commit{}, err
	}
	if len(commits) == 0 {
		return Commit{}, fmt.Errorf("commit %s: %w", commit, ErrNotFound)
	}
	return commits[0], nil
}

// Contains reports whether commit is head or one of its ancestors.
func (m *Mirror) Contains(ctx context.Context, head, commit string) (bool, error) {
	_, err := m.git(ctx, "merge-base", "--is-ancestor", "--end-of-options", commit, head)
	if answeredNo(err) {
		return false, nil
	}
	return err == nil, err
}
