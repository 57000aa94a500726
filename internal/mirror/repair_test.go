package mirror_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"drover/internal/mirror/mirrortest"
)

func overwrite(t *testing.T, path string, data []byte) {
	must(t, os.RemoveAll(path))
	must(t, os.WriteFile(path, data, 0o600))
}

func TestADamagedMirrorKeepsUnpushedWork(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(t *testing.T, dir, pack string){
		"a truncated pack": func(t *testing.T, _, pack string) { overwrite(t, pack, got(os.ReadFile(pack))[:50]) },
		"a flipped byte": func(t *testing.T, _, pack string) {
			data := got(os.ReadFile(pack))
			data[len(data)-26] ^= 0xff
			overwrite(t, pack, data)
		},
		"a lost pack":    func(t *testing.T, _, pack string) { must(t, os.Remove(pack)) },
		"an empty HEAD":  func(t *testing.T, dir, _ string) { overwrite(t, filepath.Join(dir, "HEAD"), nil) },
		"a junk config":  func(t *testing.T, dir, _ string) { overwrite(t, filepath.Join(dir, "config"), []byte("\x00[[")) },
		"an emptied ref": func(t *testing.T, dir, _ string) { overwrite(t, filepath.Join(dir, "refs/drover/remote/HEAD"), nil) },
	} {
		t.Run(name, func(t *testing.T) {
			o, base := start(t)
			m, ctx, dir := o.Mirror(), t.Context(), o.Home.Mirror(mirrortest.Repo.ID)
			got(m.Head(ctx, ""))
			pack := got(filepath.Glob(filepath.Join(dir, "objects/pack/*.pack")))[0]
			tree := got(m.Import(ctx, strings.NewReader(snapshot(o, o.Commit("work", files{"new": "unpushed"}, base), base))))
			work := got(m.Commit(ctx, tree, message, base))
			must(t, m.Pin(ctx, 1, work))

			damage(t, dir, pack)
			read := func() (all string, err error) {
				m := o.Mirror()
				if _, err := m.Head(ctx, ""); err != nil {
					return "", err
				}
				for _, name := range []string{"new", "a", "dir/b"} {
					data, err := m.ReadFile(ctx, work, name, 100)
					if all += string(data); err != nil {
						return "", err
					}
				}
				return all, nil
			}
			all, err := read()
			if err != nil { // the failure is what has the mirror examined
				equal(t, "the failure passes for a missing file: "+err.Error(), strings.HasSuffix(err.Error(), "not found"), false)
				all, err = read()
			}
			must(t, err)
			equal(t, "files", all, "unpushed1\n2\n3\nb\n")
			must(t, o.Mirror().Push(ctx, "pushed", work, ""))
		})
	}
}

func TestLocksOfAKilledGitAreCleared(t *testing.T) {
	o, base := start(t)
	got(o.Mirror().Head(t.Context(), ""))
	overwrite(t, filepath.Join(o.Home.Mirror(mirrortest.Repo.ID), "refs/drover/remote/HEAD.lock"), nil)
	next := o.Commit("trunk", files{"a": "x"}, base)
	o.Restart()
	equal(t, "head", got(o.Mirror().Head(t.Context(), "")), next)
}

func TestTidyingKeepsWhatNothingPins(t *testing.T) {
	o, base := start(t)
	m, ctx, dir := o.Mirror(base), t.Context(), o.Home.Mirror(mirrortest.Repo.ID)
	var trees []string
	for i := range 51 {
		work := o.Commit("work", files{"a": fmt.Sprint(i)}, base)
		trees = append(trees, got(m.Import(ctx, strings.NewReader(snapshot(o, work, base)))))
	}
	commit := got(m.Commit(ctx, trees[0], message, base))
	must(t, m.Pin(ctx, 1, commit))
	must(t, m.Pin(ctx, 10, commit))
	must(t, m.Unpin(ctx, 1, "agent/issue-1"))
	equal(t, "pins", got(filepath.Glob(filepath.Join(dir, "refs/drover/tasks/*/*"))), []string{filepath.Join(dir, "refs/drover/tasks/10", commit)})

	partial := filepath.Join(dir, "objects/pack/tmp_pack_x")
	overwrite(t, partial, nil)
	must(t, os.Chtimes(partial, message.At, message.At))
	must(t, m.Tidy(ctx))
	_, err := os.Stat(partial)
	is(t, err, os.ErrNotExist)
	if packs := got(filepath.Glob(filepath.Join(dir, "objects/pack/*.pack"))); len(packs) > 5 {
		t.Errorf("%d packs are left", len(packs))
	}
	equal(t, "an unpinned tree", content(t, m, trees[30], "a"), "30")
}

func TestPruningRemovesOnlyOldObjectsThatNothingNeeds(t *testing.T) {
	o, base := start(t)
	m, ctx, dir := o.Mirror(base), t.Context(), o.Home.Mirror(mirrortest.Repo.ID)
	commit := func(text string) string {
		work := o.Commit("work", files{"a": text}, base)
		return got(m.Commit(ctx, got(m.Import(ctx, strings.NewReader(snapshot(o, work, base)))), message, base))
	}
	unpushed, forgotten := commit("unpushed"), commit("forgotten")
	must(t, m.Pin(ctx, 1, unpushed))
	lastYear := time.Now().AddDate(-1, 0, 0)
	for _, file := range got(filepath.Glob(filepath.Join(dir, "objects/*/*"))) {
		must(t, os.Chtimes(file, lastYear, lastYear))
	}
	arriving := commit("arriving")

	must(t, m.Prune(ctx, time.Now()))
	equal(t, "pinned work", content(t, m, unpushed, "a"), "unpushed")
	equal(t, "work on its way in", content(t, m, arriving, "a"), "arriving")
	if _, err := m.Contains(ctx, forgotten, base); err == nil {
		t.Error("an old commit that nothing needs is still there")
	}
	equal(t, "loose objects", len(got(filepath.Glob(filepath.Join(dir, "objects/??/*")))), 0)
}
