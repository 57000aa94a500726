package e2e

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"drover/internal/githubtest"
	"drover/internal/rig"
)

// TestSoak has one process take DROVER_TEST_SOAK tasks to their merge through
// random faults, and weighs it at rest after each tenth of them.
func TestSoak(t *testing.T) {
	tasks, _ := strconv.Atoi(os.Getenv("DROVER_TEST_SOAK"))
	if tasks < 100 {
		t.Skip("set DROVER_TEST_SOAK to a number of tasks, 100 or more")
	}
	const lanes, rounds = 8, 10
	s := newStage(t, rig.Options{
		Workflow: unreviewed(""), GitHub: githubtest.Options{RateLimit: -1, DropBodies: true},
		Config: map[string]any{"max_agents": lanes, "events": map[string]any{"interval": "2s"}, "retention": map[string]any{"evidence": "5s", "deliveries": "1m"}},
	})
	s.ctx = t.Context()
	s.greenCI()
	faults := s.spoilAtRandom()

	var first, last footprint
	for round := 1; round <= rounds && !t.Failed(); round++ {
		var begun atomic.Int64
		cases := map[string]func(*testing.T){}
		for lane := range lanes {
			cases[fmt.Sprint("lane ", lane)] = func(t *testing.T) {
				for begun.Add(1) <= int64(tasks/rounds) {
					ctx, cancel := context.WithTimeout(s.ctx, 20*time.Minute)
					stage{&world{Rig: s.Rig, t: t, ctx: ctx}, s.launches}.begin().stumbleToMerge(fmt.Sprint("lane-", lane))
					cancel()
				}
			}
		}
		atOnce(t, cases)
		if t.Failed() {
			return
		}
		last = s.weighAtRest()
		t.Logf("%d tasks, %d faults: %+v", len(s.GitHub.Merges()), faults.Load(), last)
		if round == rounds/2 { // caches and pools have filled
			first = last
		}
	}

	if pulls, merges, want := len(s.Repo.Pulls()), len(s.GitHub.Merges()), tasks/rounds*rounds; pulls != want || merges != want {
		t.Errorf("%d pull requests and %d merges for %d tasks", pulls, merges, want)
	}
	for _, issue := range s.Repo.Issues() {
		if n := len(s.statusComments(issue)); n != 1 {
			t.Errorf("%s has %d status comments", name(issue), n)
		}
	}
	// By design a task leaves its last journal entry in the store, and its commits in the mirror.
	const perTaskKB, slackKB = 8, 4 << 10
	since := tasks / 2
	if last.Goroutines > first.Goroutines+40 || last.Descriptors > first.Descriptors+20 || last.ResidentKB > first.ResidentKB*5/4 ||
		last.StoreKB > first.StoreKB+since*perTaskKB+slackKB || last.MirrorKB > first.MirrorKB+since*perTaskKB || last.OtherKB > first.OtherKB+16 {
		t.Errorf("it grew from %+v to %+v", first, last)
	}
}

// spoilAtRandom spoils some of the calls and webhooks, and counts them.
func (w *world) spoilAtRandom() *atomic.Int64 {
	var (
		mu     sync.Mutex
		random = rand.New(rand.NewPCG(1, 2))
		count  atomic.Int64
	)
	oneIn := func(n int) bool {
		mu.Lock()
		defer mu.Unlock()
		hit := random.IntN(n) == 0
		if hit {
			count.Add(1)
		}
		return hit
	}
	for _, f := range []githubtest.Fault{
		{Status: http.StatusInternalServerError}, {Cut: true}, {LoseReply: true}, {Latency: 300 * time.Millisecond}, {Before: w.GitHub.ExpireTokens},
		{On: "GIT *", Status: http.StatusBadGateway}, {On: "GIT push *", LoseReply: true},
	} {
		f.If = func(githubtest.Call) bool { return oneIn(200) }
		w.GitHub.Inject(f)
	}
	w.App.Intercept(func(githubtest.Delivery) githubtest.Fate {
		for _, fate := range []githubtest.Fate{{Drop: true}, {Copies: 2}, {Delay: time.Second}} {
			if oneIn(60) {
				return fate
			}
		}
		return githubtest.Fate{}
	})
	return &count
}

// stumbleToMerge has one agent in twenty quit and one be cancelled, and retries them.
func (s story) stumbleToMerge(file string) {
	agent := s.next("implementer")
	if luck := s.issue.Number / 2 % 20; luck < 2 {
		agent.Write(file, "unfinished")
		if luck == 0 {
			agent.Exit()
			s.says(s.issue, "without calling finish")
		} else {
			s.issue.Comment(rig.Writer, "/drover cancel")
			s.says(s.issue, "cancelled")
		}
		s.issue.Comment(rig.Writer, "/drover retry")
		agent = s.next("implementer")
	}
	agent.Write(file, agent.Run)
	agent.Finish("--title", "Change "+file)
	s.says(s.issue, "Receipt")
	s.launches.Delete(s.issue.Number)
}

type footprint struct{ Goroutines, Descriptors, ResidentKB, HeapGoalKB, StoreKB, MirrorKB, OtherKB int }

// weighAtRest waits for retention to have removed all checkouts and evidence.
func (w *world) weighAtRest() footprint {
	for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(time.Second) {
		checkouts, _ := filepath.Glob(filepath.Join(w.Home, "work/tasks/*"))
		evidence, _ := filepath.Glob(filepath.Join(w.Home, "evidence/*"))
		if len(checkouts)+len(evidence) == 0 {
			break
		} else if time.Now().After(deadline) {
			w.t.Fatalf("these are never removed: %v %v", checkouts, evidence)
		}
	}
	metrics := w.scrape("http://" + w.Admin)
	metric := func(name string) int {
		found := regexp.MustCompile(`(?m)^` + name + ` (.*)`).FindStringSubmatch(metrics)
		if found == nil {
			w.t.Fatalf("/metrics lacks %s", name)
		}
		value, err := strconv.ParseFloat(found[1], 64)
		must(w.t, err)
		return int(value)
	}
	f := footprint{
		Goroutines: metric("go_goroutines"), Descriptors: metric("process_open_fds"),
		ResidentKB: metric("process_resident_memory_bytes") >> 10, HeapGoalKB: metric("go_memstats_next_gc_bytes") >> 10,
	}
	home := os.DirFS(w.Home)
	_ = fs.WalkDir(home, ".", func(path string, _ fs.DirEntry, _ error) error { // files come and go
		if info, err := fs.Lstat(home, path); err == nil && !info.IsDir() {
			total := &f.OtherKB
			switch {
			case strings.HasPrefix(path, "drover.db"):
				total = &f.StoreKB
			case strings.HasPrefix(path, "mirrors"):
				total = &f.MirrorKB
			}
			*total += int(info.Size()+1023) >> 10
		}
		return nil
	})
	return f
}
