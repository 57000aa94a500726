package e2e

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"drover/internal/githubtest"
	"drover/internal/rig"
)

// Drover is killed at the first call of each kind that writes, before GitHub has
// acted, and at the second, when GitHub has acted and not yet answered.
func TestKilledAroundEachWrite(t *testing.T) {
	t.Parallel()
	w := start(t, rig.Options{Workflow: live, Agent: rig.Oblige})
	w.greenCI()
	var (
		mu    sync.Mutex
		calls = map[string]int{}
		kills = make(chan chan struct{})
		ended = make(chan struct{})
	)
	nth := func(n int, counter string) func(githubtest.Call) bool {
		return func(c githubtest.Call) bool {
			kind := c.Route
			if strings.HasPrefix(c.String(), "GIT push") {
				kind = "push"
			} else if !c.Writes() || kind == "" || strings.HasSuffix(kind, "access_tokens") {
				return false
			}
			mu.Lock()
			defer mu.Unlock()
			calls[counter+kind]++
			return calls[counter+kind] == n
		}
	}
	kill := func() {
		dead := make(chan struct{})
		select {
		case kills <- dead:
			<-dead
		case <-ended:
		}
	}
	for _, on := range []string{"", "GIT push *"} {
		w.GitHub.Inject(githubtest.Fault{On: on, If: nth(1, "before "), Before: kill, Status: http.StatusInternalServerError})
		w.GitHub.Inject(githubtest.Fault{On: on, If: nth(2, "after "), After: kill})
	}

	issue := w.label("Survive", "Carry on after each crash.")
	go func() {
		defer close(ended)
		_ = w.GitHub.Wait(w.ctx, func() bool { // onceEach reports a task that never ends
			return strings.Contains(strings.Join(w.statusComments(issue), ""), "Receipt") && len(w.Repo.Branches()) == 1
		})
	}()
	killed := 0
	for running := true; running; {
		select {
		case dead := <-kills:
			w.Stop(syscall.SIGKILL)
			close(dead)
			killed++
			must(t, w.Start(w.ctx))
		case <-ended:
			running = false
		}
	}
	w.onceEach(issue)
	w.cli("verify", name(issue))
	if killed < 10 {
		t.Errorf("it was killed only %d times: %v", killed, calls)
	}
}

func TestKilledAtRandomMoments(t *testing.T) {
	t.Parallel()
	w := start(t, rig.Options{Workflow: live, Agent: rig.Oblige})
	w.greenCI()
	issue := w.label("Survive", "Carry on after each crash.")
	for kills := 0; kills < 25 && issue.State().Open; kills++ {
		time.Sleep(rand.N(150 * time.Millisecond))
		w.crashAndRestart()
	}
	w.onceEach(issue)
	w.cli("verify", name(issue))
}
