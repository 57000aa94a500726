package githubtest_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"

	"drover/internal/git"
	. "drover/internal/githubtest" //nolint:revive // the package under test
)

func TestCloneAndPush(t *testing.T) {
	w := newWorld(t)
	c := w.clone()
	w.is(c.git("branch", "--show-current"), "trunk")
	sha := c.commit("src/b.go", "package a\n")
	c.git("push", "origin", "HEAD:agent/issue-1")
	w.is(w.repo.Head("agent/issue-1"), sha)
	w.is(w.hooks(), "push check_suite.requested")

	theirs := w.repo.Push("alice", "agent/issue-1", "Mine", Files{"src/a.go": Deleted})
	c.commit("src/c.go", "package a\n")
	c.refused("rejected", "push", "origin", "HEAD:agent/issue-1")
	c.refused("stale info", "push", "--force-with-lease", "origin", "HEAD:agent/issue-1")
	c.git("fetch", "origin", theirs)
	w.is(c.git("ls-tree", "-r", "--name-only", theirs), "README.md\nsrc.txt\nsrc/b.go")
	c.git("push", "--force", "origin", "HEAD:agent/issue-1")
	w.is(w.repo.Pushes()[2].Forced, true)
	c.git("push", "origin", ":agent/issue-1", "HEAD:refs/heads/other")
	c.git("push", "origin", "HEAD:refs/heads/agent")
	w.is(w.repo.Branches(), "[agent other trunk]")

	w.clone("--depth=1", "--config", "protocol.version=0")
	copied := w.gh.CreateRepo("acme/copy", RepoOptions{From: c.dir})
	w.is(copied.Head("main"), w.repo.Head("other"))
	w.fsck()
}

// fsck has git judge the objects that the stand-in wrote itself.
func (w *world) fsck() {
	w.Helper()
	_, err := git.Cmd{Dir: w.repo.Dir}.Run(w.Context(), "fsck", "--strict")
	w.ok(err)
}

func TestLargePushSuffersOneFault(t *testing.T) {
	w := newWorld(t)
	c := w.clone()
	var noise strings.Builder
	for noise.Len() < 3<<20 {
		noise.WriteString(rand.Text())
	}
	sha := c.commit("large", noise.String())
	w.gh.Inject(Fault{On: "GIT push *", LoseReply: true, Times: 1})
	c.refused("502", "push", "origin", "HEAD:large")
	w.is(w.repo.Head("large"), sha)
	w.is(w.api(200, "GET ~/contents/large?ref=large").at("encoding"), "none")
}

func TestPushesAreJudged(t *testing.T) {
	w := newWorld(t)
	c := w.clone()
	c.commit("a", "a")
	w.repo.AddRuleset("signed/*", Rules{Signed: true})
	c.refused("rule violations", "push", "--atomic", "origin", "HEAD:signed/a", "HEAD:plain")
	w.is(w.repo.Branches(), "[trunk]")

	c.commit(".github/workflows/ci.yml", "on: push")
	c.refused("refusing to allow a GitHub App to create or update workflow `.github/workflows/ci.yml` without `workflows` permission",
		"push", "origin", "HEAD:ci")
	w.installation.SetPermission("workflows", "write")
	w.token = w.installation.Token()
	c.git("push", "origin", "HEAD:ci")

	w.installation.SetPermission("contents", "read")
	c.refused("403", "push", "origin", "HEAD:more")
	w.gh.ExpireTokens()
	c.refused("could not read Username", "fetch")
}

func TestGitData(t *testing.T) {
	w := newWorld(t)
	base := w.repo.Commit("trunk")
	blob := w.api(201, `POST ~/git/blobs {"content":"aGk=","encoding":"base64"}`).at("sha")
	w.is(w.api(200, "GET ~/git/blobs/%s", blob).at("size"), 2)
	tree := w.api(201, `POST ~/git/trees {"base_tree":%q,"tree":[
		{"path":"bin/run","mode":"100755","sha":%q},{"path":"src/a.go","mode":"100644","sha":null}]}`, base.Tree, blob).at("sha")
	w.is(w.api(200, "GET ~/git/trees/%s?recursive=1", tree).at("tree.*.mode"), "[100644 040000 100755 100644]")

	const create = `POST ~/git/commits {"message":"Run","tree":%q,"parents":[%q]%s}`
	custom := w.api(201, create, tree, base.SHA, `,"author":{"name":"A","email":"a@example.com"}`)
	w.is(custom.at("verification.verified"), false)
	sha := w.api(201, create, tree, base.SHA, "").at("sha")
	w.is(w.api(200, "GET ~/git/commits/%s", sha).at("verification.verified"), true)

	w.api(201, `POST ~/git/refs {"ref":"refs/heads/a/b","sha":%q}`, base.SHA)
	w.api(422, `POST ~/git/refs {"ref":"refs/heads/a","sha":%q}`, base.SHA)
	w.api(422, `POST ~/git/refs {"ref":"refs/heads/a..b","sha":%q}`, base.SHA)
	w.api(200, `PATCH ~/git/refs/heads/a/b {"sha":%q}`, sha)
	w.api(422, `PATCH ~/git/refs/heads/a/b {"sha":%q}`, custom.at("sha"))
	w.is(w.api(200, "GET ~/git/ref/heads/a/b").at("object.sha"), sha)
	w.is(w.api(200, "GET ~/commits/a/b").at("files.*.status"), "[added removed]")
	w.is(w.api(200, "GET ~/commits?sha=a/b").at("*.commit.message"), "[Run Initial commit]")
	w.is(w.api(200, "GET ~/contents/").at("*.type"), "[file dir file]")
	w.is(w.api(200, "GET ~/contents/bin/run?ref=a/b").at("content"), "aGk=\n")
	w.is(w.as(w.token, 200, "GET ~/contents/README.md", "Accept", "application/vnd.github.raw+json").body, "one\n")

	w.is(w.api(200, "GET ~/compare/trunk...a/b").at("status"), "ahead")
	w.repo.Push("alice", "trunk", "More", Files{"x": "x"})
	compared := w.api(200, "GET ~/compare/trunk...a/b")
	w.is([]string{compared.at("status"), compared.at("merge_base_commit.sha"), compared.at("files.#")}, []string{"diverged", base.SHA, "2"})
	w.fsck()
	w.api(204, "DELETE ~/git/refs/heads/a/b")
	w.api(422, "DELETE ~/git/refs/heads/a/b")
}

func TestConcurrentMergesAllLand(t *testing.T) {
	w := newWorld(t)
	var pulls []*Pull
	for n := range 6 {
		pulls = append(pulls, w.openPull(fmt.Sprint("b", n), "", Files{fmt.Sprint("file", n): "x"}))
	}
	var group sync.WaitGroup
	for n, p := range pulls {
		group.Go(func() {
			p.Push("alice", "More", Files{fmt.Sprint("more", n): "x"})
			_, err := p.Merge("alice", []string{"merge", "squash", "rebase"}[n%3])
			w.is(err, nil)
		})
	}
	group.Wait()
	w.is(w.api(200, "GET ~/contents/").at("#"), 3+2*len(pulls))
	w.fsck()
}
