package sim

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed, and without -seeds the only one")
	seedCount = flag.Uint64("seeds", 0, "how many seeds to play")
	allSteps  = flag.Bool("all", false, "crash at every step, not at a sample")
	mutate    = flag.Bool("mutants", false, "remove each clause of the merge rule in turn")
	showTrace = flag.Bool("trace", false, "print each history, with its reads")
	checkGit  = flag.Bool("git", false, "also ask git itself, and compare its answers")
)

// scratchVariable names another place for the histories' files than /dev/shm.
const scratchVariable = "DROVER_SIM_DIR"

var diskTemp = os.TempDir()

func TestMain(m *testing.M) {
	// Where memory holds files, a history does not wait for fsync.
	dir, err := os.MkdirTemp(cmp.Or(os.Getenv(scratchVariable), "/dev/shm"), "drover-sim-")
	if err == nil {
		os.Setenv("TMPDIR", dir)
		defer os.RemoveAll(dir)
	}
	debug.SetGCPercent(800) // the live heap is a few megabytes
	m.Run()
}

// eachSeed plays the seeds that the flags ask for, or else the first few. It
// returns how many it played.
func eachSeed(t *testing.T, quick uint64, play func(t *testing.T, seed uint64)) uint64 {
	first, count := max(*firstSeed, 1), *seedCount
	if count == 0 && *firstSeed != 0 {
		count = 1
	} else if count == 0 {
		count = quick
	}
	var played atomic.Uint64
	inParallel(t, int(count), func(t *testing.T, i int) {
		seed := first + uint64(i)
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { play(t, seed) })
		})
		if n := played.Add(1); n%500 == 0 {
			fmt.Printf("%s: %d of %d played\n", t.Name(), n, count)
		}
	})
	return played.Load()
}

// inParallel does n jobs on every core, and returns when they are done.
func inParallel(t *testing.T, n int, job func(t *testing.T, i int)) {
	var (
		next    atomic.Int64
		workers sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				job(t, i)
			}
		})
	}
	workers.Wait()
}
