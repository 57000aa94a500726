package mirror_test

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"drover/engine"
	"drover/engine/runner"
	"drover/internal/mirror"
	"drover/internal/mirror/mirrortest"
)

type files = mirrortest.Files

var message = mirror.Message{Text: "Work", By: mirror.Identity{Name: "drover[bot]", Email: "bot@invalid"}, At: time.Unix(1700000000, 0)}

// got returns a call's value, and panics on its error.
func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func start(t *testing.T) (o *mirrortest.Origin, base string) {
	t.Parallel()
	o = mirrortest.New(t)
	return o, o.Commit("trunk", files{"a": "1\n2\n3\n", "dir/b": "b\n"})
}

func content(t *testing.T, m *mirror.Mirror, commit, path string) string {
	return string(got(m.ReadFile(t.Context(), commit, path, 1000)))
}

func TestHeadFollowsTheRemote(t *testing.T) {
	o, base := start(t)
	m, ctx := o.Mirror(), t.Context()
	equal(t, "default branch", got(m.Head(ctx, "")), base)
	first := o.Commit("x", files{"a": "x"}, base)
	equal(t, "branch", got(m.Head(ctx, "x")), first)
	second := o.Commit("x", files{"a": "y"}, base)
	equal(t, "after a forced push", got(m.Head(ctx, "x")), second)

	o.Git("branch", "-m", "x", "x/y")
	equal(t, "a branch under the old name", got(m.Head(ctx, "x/y")), second)
	_, err := m.Head(ctx, "x")
	is(t, err, mirror.ErrNotFound)
	is(t, m.Ensure(ctx, strings.Repeat("a", 40)), mirror.ErrNotFound)
	equal(t, "an option is no commit", runner.IsFinal(m.Ensure(ctx, "--all")), true)
}

func TestFetchesAreSharedOrSkipped(t *testing.T) {
	o, base := start(t)
	var fetches atomic.Int32
	set := mirror.NewSet(o.Home, func(context.Context, engine.Repo) (mirror.Remote, error) {
		fetches.Add(1)
		return mirror.Remote{URL: o.Dir}, nil
	})
	m := got(set.Open(t.Context(), mirrortest.Repo))
	var wg sync.WaitGroup
	for range 40 {
		wg.Go(func() { equal(t, "head", got(m.Head(t.Context(), "trunk")), base) })
	}
	wg.Wait()
	n := fetches.Load()
	if n > 20 {
		t.Errorf("40 calls made %d fetches", n)
	}
	must(t, m.Ensure(t.Context(), base))
	equal(t, "fetches for a commit that is there", fetches.Load(), n)
}

func TestTokenIsFreshAndNeverStored(t *testing.T) {
	o, base := start(t)
	backend := &cgi.Handler{Path: got(exec.LookPath("git")), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + o.Dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=bot"}}
	var token atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "x-access-token" || password != token.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	m := got(mirror.NewSet(o.Home, func(context.Context, engine.Repo) (mirror.Remote, error) {
		return mirror.Remote{URL: server.URL, Token: token.Load().(string)}, nil
	}).Open(t.Context(), mirrortest.Repo))

	token.Store("token-one")
	equal(t, "head", got(m.Head(t.Context(), "")), base)
	token.Store("token-two")
	must(t, m.Push(t.Context(), "work", base, ""))
	must(t, filepath.WalkDir(string(o.Home), func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "token-") || strings.Contains(string(data), "Authorization") {
			t.Errorf("%s holds the token", path)
		}
		return err
	}))
}

func TestPushNeverOverwritesAForeignCommit(t *testing.T) {
	o, base := start(t)
	m, ctx := o.Mirror(base), t.Context()
	first := got(m.Commit(ctx, base, message, base))
	second := got(m.Commit(ctx, base, message, first))
	must(t, m.Push(ctx, "work", first, ""))
	must(t, m.Push(ctx, "work", first, "")) // as after a lost reply

	theirs := o.Commit("work", files{"theirs": "x"}, first)
	must(t, m.Push(ctx, "work", first, "")) // and they built on it
	is(t, m.Push(ctx, "work", second, first), mirror.ErrMoved)
	is(t, m.Push(ctx, "work", second, ""), mirror.ErrMoved)
	is(t, m.DeleteRef(ctx, "work", first), mirror.ErrMoved)
	equal(t, "the branch", o.Git("rev-parse", "work"), theirs)

	o.Git("branch", "-f", "work", base) // they took our commit off
	is(t, m.Push(ctx, "work", second, first), mirror.ErrMoved)
	o.Git("branch", "-D", "work")
	is(t, m.Push(ctx, "work", second, first), mirror.ErrMoved)

	must(t, m.Push(ctx, "work", second, ""))
	afresh := got(m.Commit(ctx, theirs, message, base))
	must(t, m.Push(ctx, "work", afresh, "", second))
	equal(t, "the branch after replacing our own", o.Git("rev-parse", "work"), afresh)
	must(t, m.DeleteRef(ctx, "work", afresh))
	equal(t, "branches", o.Git("branch", "--list", "work"), "")
}

func TestReading(t *testing.T) {
	o, base := start(t)
	head := o.Commit("trunk", files{"in": mirrortest.LinkTo + "dir/b", "out": mirrortest.LinkTo + "../a", "sub": mirrortest.Submodule, "a b\"é": ""}, base)
	m, ctx := o.Mirror(head), t.Context()
	equal(t, "through a link", content(t, m, head, "in"), "b\n")
	equal(t, "an odd name", content(t, m, head, "a b\"é"), "")
	for _, name := range []string{"none", "dir", "out", "sub", "../a", "a\ndir/b", "a/b"} {
		_, err := m.ReadFile(ctx, head, name, 1000)
		is(t, err, mirror.ErrNotFound)
	}
	_, err := m.ReadFile(ctx, head, "a", 2)
	equal(t, "too large is final", runner.IsFinal(err), true)

	fsys := m.FS(ctx, head, 1000)
	equal(t, "file", string(got(fs.ReadFile(fsys, "dir/b"))), "b\n")
	equal(t, "size", got(fs.Lstat(fsys, "dir/b")).Size(), int64(2))
	equal(t, "link", got(fs.Lstat(fsys, "in")).Mode().Type(), fs.ModeSymlink)
	equal(t, "folder", got(fs.Lstat(fsys, "dir")).IsDir(), true)
	_, err = fs.Lstat(fsys, "none")
	is(t, err, fs.ErrNotExist)
	_, err = fs.ReadFile(fsys, "none")
	is(t, err, fs.ErrNotExist)
}

func TestCommitIsRepeatableAndSignedOff(t *testing.T) {
	o, base := start(t)
	m, signed := o.Mirror(base), message
	signed.SignOff = true
	commit := got(m.Commit(t.Context(), base, signed, base))
	equal(t, "again", got(m.Commit(t.Context(), base, signed, base)), commit)
	equal(t, "commit", got(m.Inspect(t.Context(), commit)), mirror.Commit{
		ID: commit, Tree: o.Git("rev-parse", base+"^{tree}"), Parents: []string{base},
		Message: "Work\n\nSigned-off-by: drover[bot] <bot@invalid>\n",
	})
}

func TestChangeHoldsOnlyThePullRequests(t *testing.T) {
	o, base := start(t)
	head := o.Commit("work", files{"a": mirrortest.Deleted, "moved\ta": "1\n2\n3\n", "dir/b": "c\nd\n", "image": "\x00"}, base)
	base = o.Commit("trunk", files{"later": "x\n"}, base)
	equal(t, "change", got(o.Mirror().Change(t.Context(), base, head)),
		engine.Change{Paths: []string{"dir/b", "image", "a", "moved\ta"}, Deleted: []string{"a"}, Lines: 3})
	patch, more, err := o.Mirror().Proposed(t.Context(), base, head, 10000)
	if err != nil || more || !strings.Contains(patch, "+d\n") || strings.Contains(patch, "later") {
		t.Errorf("patch: %v %v\n%s", err, more, patch)
	}
	patch, more, err = o.Mirror().Diff(t.Context(), base, head, 10)
	equal(t, "a cut patch", []any{patch, more, err}, []any{"diff --git", true, nil})
}

func TestOriginsCrossOnlyFaithfulMergesOfTheBase(t *testing.T) {
	o, base := start(t)
	reviewed := o.Commit("work", files{"mine": "x"}, base)
	base1 := o.Commit("trunk", files{"one": "1"}, base)
	base2 := o.Commit("trunk", files{"two": "2"}, base1)
	other := o.Commit("other", files{"evil": "x"}, base)
	merge1 := o.Commit("m1", files{"one": "1"}, reviewed, base1)
	for name, c := range map[string]struct {
		head string
		want []string
	}{
		"two merges":          {o.Commit("a", files{"two": "2"}, merge1, base2), []string{merge1, reviewed}},
		"a merge with extras": {o.Commit("b", files{"one": "1", "evil": "x"}, reviewed, base1), nil},
		"a merge that drops":  {o.Commit("c", nil, reviewed, base1), nil},
		"another branch":      {o.Commit("d", files{"evil": "x"}, reviewed, other), nil},
		"a commit on a merge": {o.Commit("e", files{"evil": "x"}, merge1), nil},
	} {
		equal(t, name, got(o.Mirror().Change(t.Context(), base2, c.head)).Origins, c.want)
	}
}

func TestRevert(t *testing.T) {
	o, base := start(t)
	merge := o.Commit("trunk", files{"a": "1\n2\nthree\n"}, base)
	later := o.Commit("trunk", files{"later": "x"}, merge)
	clash := o.Commit("trunk", files{"a": "1\n2\nTHREE\n"}, later)
	m := o.Mirror(clash)
	revert := got(m.Revert(t.Context(), later, merge+"^", merge, message))
	equal(t, "files", content(t, m, revert, "a")+content(t, m, revert, "later"), "1\n2\n3\nx")
	equal(t, "parents", got(m.Inspect(t.Context(), revert)).Parents, []string{later})
	_, err := m.Revert(t.Context(), clash, merge+"^", merge, message)
	equal(t, "a conflict is final", runner.IsFinal(err), true)
}

func TestOverlay(t *testing.T) {
	o, base := start(t)
	head := o.Commit("work", files{"a": "mine\n"}, base)
	inherit := o.Commit("old", files{"draft": "d"}, o.Commit("dropped", files{"dropped": "x"}, base))
	moved := o.Commit("trunk", files{"a": "theirs\n", "new": "n"}, base)
	resolved := o.Commit("resolved", files{"a": "both\n", "new": "n"}, head, moved)
	m, ctx := o.Mirror(head, inherit, resolved), t.Context()

	equal(t, "a base that is already in", got(m.Overlay(ctx, head, "", base, true)), mirror.Overlay{})
	ov := got(m.Overlay(ctx, head, inherit, moved, true))
	equal(t, "overlay", ov, mirror.Overlay{Commit: ov.Commit, Conflicts: []string{"a"}, MergesBase: true})
	equal(t, "files", content(t, m, ov.Commit, "draft")+content(t, m, ov.Commit, "new"), "dn")
	equal(t, "what was under the inherited commit", len(got(m.ReadFiles(ctx, ov.Commit, 10, "dropped"))), 0)
	equal(t, "markers", got(m.Unresolved(ctx, head, ov.Commit)), []string{"a"})

	ov = got(m.Overlay(ctx, head, resolved, moved, false))
	equal(t, "an inherited merge", ov, mirror.Overlay{Commit: ov.Commit, MergesBase: true})
	equal(t, "its resolution", content(t, m, ov.Commit, "a"), "both\n")
}

func TestUndo(t *testing.T) {
	o, base := start(t)
	head := o.Commit("work", files{"a": "x", "dir": "now a file", "new": "n", "kept": "k"}, base)
	m, ctx := o.Mirror(head), t.Context()
	var edits []mirror.Edit
	for _, e := range got(m.Edits(ctx, base, head)) {
		if e.Path != "kept" {
			edits = append(edits, e)
		}
	}
	equal(t, "tree", got(m.Undo(ctx, head, edits)), o.Git("rev-parse", o.Commit("want", files{"kept": "k"}, base)+"^{tree}"))
}
