// Package mirrortest gives tests a git repository to mirror.
package mirrortest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"drover/engine"
	"drover/internal/config"
	"drover/internal/git"
	"drover/internal/mirror"
)

// Files are changes by path. The content is a plain file's, unless it is one of those below.
type Files map[string]string

// Contents with a special meaning.
const (
	Deleted   = "(deleted)"
	LinkTo    = "(link) " // followed by the target
	Submodule = "(submodule)"
)

// Repo is the address under which an Origin is mirrored.
var Repo = engine.Repo{ID: 7, Name: "acme/app"}

// Origin is a bare repository whose default branch is trunk, and a home that mirrors it.
type Origin struct {
	Dir  string
	Home config.Home
	Set  *mirror.Set
	t    testing.TB
}

// New returns an origin with no commits.
func New(t testing.TB) *Origin {
	o := &Origin{Dir: t.TempDir(), Home: config.Home(t.TempDir()), t: t}
	o.Git("init", "--quiet", "--bare", "--template=", "--initial-branch=trunk")
	o.Restart()
	return o
}

// Restart replaces Set, as a restart of Drover does.
func (o *Origin) Restart() {
	o.Set = mirror.NewSet(o.Home, func(context.Context, engine.Repo) (mirror.Remote, error) {
		return mirror.Remote{URL: o.Dir}, nil
	})
}

// Mirror opens the mirror and fetches commits into it.
func (o *Origin) Mirror(commits ...string) *mirror.Mirror {
	o.t.Helper()
	m, err := o.Set.Open(o.t.Context(), Repo)
	if err == nil {
		err = m.Ensure(o.t.Context(), commits...)
	}
	if err != nil {
		o.t.Fatal(err)
	}
	return m
}

// Git runs git in the origin.
func (o *Origin) Git(args ...string) string {
	o.t.Helper()
	return o.git("", args...)
}

func (o *Origin) git(stdin string, args ...string) string {
	o.t.Helper()
	out, err := git.Cmd{Dir: o.Dir, Stdin: strings.NewReader(stdin)}.Run(o.t.Context(), args...)
	if err != nil {
		o.t.Fatal(err)
	}
	return out
}

// Commit sets a branch to a commit that makes changes to the first of its parents.
func (o *Origin) Commit(branch string, files Files, parents ...string) string {
	o.t.Helper()
	var s strings.Builder
	fmt.Fprintf(&s, "commit refs/heads/%s\nmark :1\ncommitter Test <test@invalid> 1000000000 +0000\ndata <<END\nChange %[1]s\nEND\n", branch)
	for i, parent := range parents {
		fmt.Fprintln(&s, []string{"from", "merge"}[min(i, 1)], parent)
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		switch content, link := strings.CutPrefix(files[path], LinkTo); {
		case content == Deleted:
			fmt.Fprintf(&s, "D %q\n", path)
		case content == Submodule:
			fmt.Fprintf(&s, "M 160000 %s %q\n", strings.Repeat("1", 40), path)
		case link:
			fmt.Fprintf(&s, "M 120000 inline %q\ndata %d\n%s\n", path, len(content), content)
		default:
			fmt.Fprintf(&s, "M 100644 inline %q\ndata %d\n%s\n", path, len(content), content)
		}
	}
	return o.git(s.String()+"\nget-mark :1\n", "fast-import", "--force", "--quiet")
}
