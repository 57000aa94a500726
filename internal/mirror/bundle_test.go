package mirror_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"drover/internal/config"
	"drover/internal/mirror"
	"drover/internal/mirror/mirrortest"
	"drover/internal/run"
)

// snapshot bundles a commit as an agent's finish would.
func snapshot(o *mirrortest.Origin, commit, without string) string {
	o.Git("update-ref", run.SnapshotRef, commit)
	// The line break that ends the output may be the pack's last byte.
	return o.Git("bundle", "create", "--quiet", "-", run.SnapshotRef, "^"+without) + "\n"
}

func TestImport(t *testing.T) {
	o, base := start(t)
	m := o.Mirror(base)
	work := o.Commit("work", files{"a": "new"}, base)
	good := snapshot(o, work, base)
	header, _, _ := strings.Cut(good, "PACK")

	for name, bundle := range map[string]string{
		"empty":              "",
		"text":               "hello\n",
		"cut short":          good[:len(good)-30],
		"altered":            good[:len(good)-30] + "x" + good[len(good)-29:],
		"no pack":            header,
		"another ref":        strings.Replace(good, run.SnapshotRef, "refs/heads/trunk", 1),
		"an option as id":    strings.Replace(good, work, "--all", 1),
		"an endless header":  "# v2 git bundle\n" + strings.Repeat("-"+base+"\n", 5000),
		"missing objects":    snapshot(o, o.Commit("more", files{"c": "c"}, o.Commit("unsent", files{"u": "u"}, base)), "unsent"),
		"a .git in the tree": snapshot(o, o.Commit("evil", files{".GIT/hooks/post-checkout": "x"}, base), base),
	} {
		if _, err := m.Import(t.Context(), strings.NewReader(bundle)); !errors.Is(err, mirror.ErrBadBundle) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	long := strings.Replace(good, "Change trunk", strings.Repeat("subject ", 2000), 1)
	for _, bundle := range []string{good, long} {
		equal(t, "tree", got(m.Import(t.Context(), strings.NewReader(bundle))), o.Git("rev-parse", work+"^{tree}"))
	}
	equal(t, "the mirror afterwards", content(t, o.Mirror(), base, "dir/b"), "b\n")
}

func TestBundlesForAWorkerAreIncremental(t *testing.T) {
	o, base := start(t)
	many := files{}
	for i := range 200 {
		many[fmt.Sprint("many/", i)] = fmt.Sprint(i)
	}
	first := o.Commit("trunk", many, base)
	second := o.Commit("trunk", files{"a": "new"}, first)
	m, ctx := o.Mirror(second), t.Context()
	worker := got(mirror.NewSet(config.Home(t.TempDir()), nil).Open(ctx, mirrortest.Repo))

	send := func(commit string) int {
		var bundle bytes.Buffer
		tips := append(got(worker.Tips(ctx)), strings.Repeat("f", 40))
		must(t, m.Bundle(ctx, &bundle, []string{commit}, tips))
		size := bundle.Len()
		must(t, worker.Receive(ctx, &bundle))
		return size
	}
	if whole, rest := send(first), send(second); rest*5 > whole {
		t.Errorf("the second bundle has %d bytes, and the first %d", rest, whole)
	}
	send(second) // nothing new
	equal(t, "files", content(t, worker, second, "a")+content(t, worker, second, "many/7"), "new7")
}
