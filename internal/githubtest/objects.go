package githubtest

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"crypto/rand"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// objects reads and writes a repository's loose objects, which are the only
// kind that it has. Doing so in process keeps git's start-up time out of API
// calls, and so out of benchmarks. It needs no lock.
type objects struct {
	dir            string
	commits, trees sync.Map // parsed, by SHA
}

var shaPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)

func (o *objects) path(sha string) string { return filepath.Join(o.dir, "objects", sha[:2], sha[2:]) }

// read returns the content of an object, if there is one of that kind.
func (o *objects) read(kind, sha string) ([]byte, bool) {
	if !shaPattern.MatchString(sha) {
		return nil, false
	}
	compressed, err := os.ReadFile(o.path(sha))
	if err != nil {
		return nil, false
	}
	header, content, _ := bytes.Cut(must(io.ReadAll(must(zlib.NewReader(bytes.NewReader(compressed))))), []byte{0})
	return content, bytes.HasPrefix(header, []byte(kind+" "))
}

var compressors = sync.Pool{New: func() any { return must(zlib.NewWriterLevel(nil, zlib.BestSpeed)) }}

func (o *objects) write(kind string, content []byte) string {
	raw := append(fmt.Appendf(nil, "%s %d\x00", kind, len(content)), content...)
	sha := fmt.Sprintf("%x", sha1.Sum(raw))
	var compressed bytes.Buffer
	w := compressors.Get().(*zlib.Writer)
	defer compressors.Put(w)
	w.Reset(&compressed)
	must(w.Write(raw))
	check(w.Close())
	check(o.replaceFile(o.path(sha), compressed.Bytes()))
	return sha
}

// replaceFile writes a file so that git never sees a part of it.
func (o *objects) replaceFile(path string, content []byte) error {
	temporary := filepath.Join(o.dir, "tmp-"+rand.Text())
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(temporary, content, 0o600), os.Rename(temporary, path))
}

// Commit is a git commit.
type Commit struct {
	SHA, Tree         string
	Parents           []string
	Author, Committer Identity
	Message           string
	Verified          bool // GitHub made and signed it

	generation int // more than any of its parents'
}

// Identity says who wrote or committed something, and when.
type Identity struct {
	Name, Email string
	Date        time.Time
}

func (i Identity) line() string {
	return fmt.Sprintf("%s <%s> %d +0000", i.Name, i.Email, i.Date.Unix())
}

func (i Identity) json() obj { return obj{"name": i.Name, "email": i.Email, "date": stamp(i.Date)} }

func parseIdentity(line string) Identity {
	name, rest, _ := strings.Cut(line, " <")
	email, rest, _ := strings.Cut(rest, "> ")
	unix, _, _ := strings.Cut(rest, " ")
	seconds, _ := strconv.ParseInt(unix, 10, 64) // git too reads a bad date as zero
	return Identity{name, email, time.Unix(seconds, 0)}
}

// signature stands for GitHub's, in the commits that it would sign.
const signature = "gpgsig signed by githubtest"

// commit returns nil if there is no such commit, or its history is incomplete.
func (o *objects) commit(sha string) *Commit {
	if c, ok := o.commits.Load(sha); ok {
		return c.(*Commit)
	}
	content, ok := o.read("commit", sha)
	if !ok {
		return nil
	}
	header, message, _ := strings.Cut(string(content), "\n\n")
	c := &Commit{SHA: sha, Message: strings.TrimSuffix(message, "\n")}
	for line := range strings.SplitSeq(header, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "tree":
			c.Tree = value
		case "parent":
			parent := o.commit(value)
			if parent == nil {
				return nil
			}
			c.Parents, c.generation = append(c.Parents, value), max(c.generation, parent.generation+1)
		case "author":
			c.Author = parseIdentity(value)
		case "committer":
			c.Committer = parseIdentity(value)
		case "gpgsig":
			c.Verified = line == signature
		}
	}
	o.commits.Store(sha, c)
	return c
}

func (o *objects) writeCommit(c Commit) string {
	content := fmt.Appendf(nil, "tree %s\n", c.Tree)
	for _, parent := range c.Parents {
		content = fmt.Appendf(content, "parent %s\n", parent)
	}
	content = fmt.Appendf(content, "author %s\ncommitter %s\n", c.Author.line(), c.Committer.line())
	if c.Verified {
		content = append(content, signature+"\n"...)
	}
	return o.write("commit", fmt.Appendf(content, "\n%s\n", strings.TrimSuffix(c.Message, "\n")))
}

// entry is a name's value in a tree. The zero entry is an absent one.
type entry struct{ mode, sha string }

const (
	fileMode      = "100644"
	treeMode      = "40000"
	submoduleMode = "160000"
)

// tree returns nil if there is no such tree. The result must not be changed.
func (o *objects) tree(sha string) map[string]entry {
	if t, ok := o.trees.Load(sha); ok {
		return t.(map[string]entry)
	}
	content, ok := o.read("tree", sha)
	if !ok {
		return nil
	}
	t := map[string]entry{}
	for len(content) > 0 {
		header, rest, _ := bytes.Cut(content, []byte{0})
		mode, name, _ := strings.Cut(string(header), " ")
		t[name], content = entry{mode, hex.EncodeToString(rest[:sha1.Size])}, rest[sha1.Size:]
	}
	o.trees.Store(sha, t)
	return t
}

func (o *objects) lookup(tree, path string) entry {
	found := entry{treeMode, tree}
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		found = o.tree(found.sha)[name]
	}
	return found
}

// editTree returns the tree with entries set by path. Zero entries are removed.
func (o *objects) editTree(base string, edits map[string]entry) string {
	t := map[string]entry{}
	maps.Copy(t, o.tree(base))
	below := map[string]map[string]entry{}
	for path, edit := range edits {
		name, rest, nested := strings.Cut(path, "/")
		if !nested {
			t[name] = edit
			continue
		}
		if below[name] == nil {
			below[name] = map[string]entry{}
		}
		below[name][rest] = edit
	}
	for name, edits := range below {
		t[name] = entry{treeMode, o.editTree(t[name].sha, edits)}
	}
	maps.DeleteFunc(t, func(_ string, e entry) bool { return e.sha == "" || e.sha == emptyTree })

	sortKey := func(name string) string {
		if t[name].mode == treeMode {
			return name + "/"
		}
		return name
	}
	var content []byte
	for _, name := range slices.SortedFunc(maps.Keys(t), func(a, b string) int { return cmp.Compare(sortKey(a), sortKey(b)) }) {
		content = fmt.Appendf(content, "%s %s\x00%s", t[name].mode, name, must(hex.DecodeString(t[name].sha)))
	}
	return o.write("tree", content)
}

const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
