package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"drover/internal/githubtest"
	"drover/internal/rig"
)

// A limit on the size of files makes Drover's writes fail as a full disk does.
func TestNoWriteSucceedsForAWhile(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.Options{Workflow: unreviewed(""), Config: map[string]any{"events": map[string]any{"interval": "1s"}}}).begin()
	agent := s.next("implementer")
	var usual unix.Rlimit
	must(t, unix.Prlimit(s.Pid(), unix.RLIMIT_FSIZE, nil, &usual))
	must(t, unix.Prlimit(s.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: usual.Max}, nil))

	go rig.Oblige(agent)
	second := s.begin()
	s.until("a webhook that cannot be stored is refused, and the finish has failed", func() bool {
		return strings.Contains(s.Log(), "failed at running") &&
			slices.ContainsFunc(s.App.Deliveries(), func(d githubtest.Delivery) bool { return d.StatusCode >= http.StatusInternalServerError })
	})

	must(t, unix.Prlimit(s.Pid(), unix.RLIMIT_FSIZE, &usual, nil))
	s.greenCI()
	second.through("implementer")
	s.lands()
	second.lands()
	contains(t, "the log", s.Log(), "git index-pack") // the agent was not blamed for it
	s.cli("verify", name(s.issue))
}
