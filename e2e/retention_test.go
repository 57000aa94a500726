package e2e

import (
	"path/filepath"
	"testing"
	"time"

	"drover/internal/rig"
)

func TestExpiryKeepsTheTaskAndItsUnpushedWork(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: unreviewed(""), Config: map[string]any{"retention": map[string]any{"evidence": "1s"}}}).begin()
	s.greenCI()
	agent := s.next("implementer")
	agent.Write("begun.txt", "begun")
	agent.Exit()
	s.held("without calling finish")
	for sealed := []string{""}; len(sealed) > 0; sealed, _ = filepath.Glob(filepath.Join(s.Home, "evidence/*")) {
		must(t, s.ctx.Err())
		time.Sleep(100 * time.Millisecond)
	}
	contains(t, "the audit", s.cli("verify", name(s.issue)), "expired")
	s.cli("log", name(s.issue))

	s.issue.Comment(rig.Writer, "/drover retry")
	s.through("implementer")
	if got, _ := s.Repo.File(s.lands().Commit, "begun.txt"); got != "begun" {
		t.Error("the first run's work was lost")
	}
	s.cli("verify", name(s.issue))
}
