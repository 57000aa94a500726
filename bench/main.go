// Command bench measures the real drover program through each of its
// interfaces, against the GitHub stand-in. Its inputs come from a seed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"drover/internal/rig"
	"drover/internal/sandbox"
)

// part is a group of measures that share a scene.
type part struct {
	name    string
	measure func(*bench) error
}

var parts = []part{
	{"latency", (*bench).latency},
	{"cancel", (*bench).cancel},
	{"burst", (*bench).burst},
	{"webhooks", (*bench).webhooks},
	{"cli", (*bench).cli},
	{"idle", (*bench).idle},
	{"checkout", (*bench).checkout},
	{"store", (*bench).store},
	{"fleet", (*bench).fleet},
}

// bench is one run of the benchmark.
type bench struct {
	ctx      context.Context
	programs rig.Programs
	dir      string
	random   *rand.Rand
	sandbox  bool

	rounds  int
	scale   float64
	idleFor time.Duration
	probot  string
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var (
		b     bench
		names []string
	)
	for _, p := range parts {
		names = append(names, p.name)
	}
	seed := flag.Uint64("seed", 1, "the seed of the inputs")
	only := flag.String("only", strings.Join(names, ","), "the parts to run")
	flag.IntVar(&b.rounds, "rounds", 15, "how many samples make a median")
	flag.Float64Var(&b.scale, "scale", 1, "multiplies the sizes of the large inputs")
	flag.DurationVar(&b.idleFor, "idle", 20*time.Second, "how long to watch an idle Drover; 1h counts an hour's calls")
	flag.StringVar(&b.probot, "probot", "", "a `folder` in which npm installed probot@14, to compare with")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	b.ctx = ctx
	if b.dir, err = os.MkdirTemp("", "drover-bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if err := os.Setenv("CGO_ENABLED", "0"); err != nil { // as a release is built
		return err
	}
	if b.programs, err = rig.Build(b.dir); err != nil {
		return err
	}
	unavailable := sandbox.Check(ctx)
	if b.sandbox = unavailable == nil; !b.sandbox {
		fmt.Println("Agents run without the sandbox:", unavailable)
	}
	fmt.Println("GitHub and the agents are stand-ins. Times are medians.")
	for name := range strings.SplitSeq(*only, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return fmt.Errorf("there is no part %q: choose from %s", name, strings.Join(names, ", "))
		}
		b.random = rand.New(rand.NewPCG(*seed, uint64(i)))
		fmt.Printf("\n%s\n", name)
		if err := parts[i].measure(&b); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }

func row(measure, format string, args ...any) {
	fmt.Printf("  %-66s %s\n", measure, fmt.Sprintf(format, args...))
}

// samples are repeated measures of one duration.
type samples []time.Duration

func (s *samples) add(d time.Duration) { *s = append(*s, d) }

func (s samples) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)-1))]
}

func (s samples) median() time.Duration { return s.quantile(0.5) }

func (s samples) String() string { return millis(s.median()) }

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

// timed returns the times of some calls of f.
func timed(rounds int, f func() error) (took samples, err error) {
	for range rounds {
		start := time.Now()
		if err := f(); err != nil {
			return nil, err
		}
		took.add(time.Since(start))
	}
	return took, nil
}
