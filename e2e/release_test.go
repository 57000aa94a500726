package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"drover/engine"
	"drover/internal/config"
	"drover/internal/githubtest"
	"drover/internal/rig"
	"drover/store"
)

var release = flag.String("release", "", "write this `version`'s store to store/testdata")

// TestWriteStoreFixture kills Drover with work of many kinds under way, and keeps its store.
func TestWriteStoreFixture(t *testing.T) {
	if *release == "" {
		t.Skip("it runs once a release, with -release VERSION")
	}
	s := newStage(t, rig.Options{Workflow: reviewed("dry_run: false"), Config: map[string]any{"max_agents": 1}})
	merge := func() {
		story := s.begin()
		story.change(story.next("implementer"), name(story.issue), "text", "--note", "Run make first.")
		story.pass(story.through("reviewer"))
		s.says(story.issue, "Receipt")
	}
	merge()
	expiresBefore := time.Now()
	merge()

	waiting := s.begin()
	waiting.through("implementer", "reviewer")
	waiting.held("Checks have not reported")

	failed := s.begin()
	agent := failed.next("implementer")
	agent.Write("unfinished.txt", "text")
	agent.Exit()
	failed.held("without calling finish")

	asking := s.begin()
	asking.next("implementer").Finish("--ask", "Which one?")
	asking.held("/drover answer")

	s.GitHub.Inject(githubtest.Fault{On: "POST */pulls", Status: http.StatusBadGateway})
	publishing := s.begin()
	rig.Oblige(publishing.next("implementer"))
	publishing.held("trouble")

	s.begin().next("implementer")
	s.begin().held("queued")

	s.GitHub.Inject(githubtest.Fault{On: "GET */permission", Status: http.StatusBadGateway})
	asking.issue.Comment(rig.Writer, "/drover answer The first.")
	s.gitHubFails("GET */permission")
	s.Stop(syscall.SIGKILL)

	db, err := store.Open(s.ctx, config.Home(s.Home).Store())
	must(t, err)
	compact := filepath.Join(t.TempDir(), "drover.db")
	must(t, errors.Join(db.Expire(s.ctx, expiresBefore, func(engine.Task) error { return nil }), db.Backup(s.ctx, compact), db.Close()))
	data, err := os.ReadFile(compact)
	must(t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(data)
	must(t, errors.Join(err, packer.Close()))
	must(t, os.WriteFile(filepath.Join("..", "store", "testdata", *release+".db.gz"), packed.Bytes(), 0o644))
}
