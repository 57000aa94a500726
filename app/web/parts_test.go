package web

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/control"
	"drover/internal/text"
	"drover/workflows"
)

const patch = "diff --git a/a b.sql b/a b.sql\nindex 1..2 100644\n--- a/a b.sql\n+++ b/a b.sql\n@@ -7,2 +7,2 @@ begin\n same\r\n--- a comment\n+++ \u202ex\n" +
	"diff --git a/old b/new\nrename from old\n"

func TestDiffNumbersLinesAndRevealsWhatIsInvisible(t *testing.T) {
	d := parseDiff(control.Diff{Patch: patch})
	want := []diffLine{{"note", 0, 0, "@@ -7,2 +7,2 @@ begin"}, {"same", 7, 7, " same"}, {"remove", 8, 0, "--- a comment"}, {"add", 0, 8, "+++ ‹U+202E›x"}}
	if len(d.Files) != 2 || d.Files[0].Name != "a b.sql" || d.Files[1].Name != "a/old b/new" || d.Added != 1 || d.Removed != 1 || !slices.Equal(d.Files[0].Lines, want) {
		t.Errorf("got %+v, with %+v", d, d.Files[0])
	}
}

func FuzzDiff(f *testing.F) {
	f.Add(patch)
	f.Add("diff --git \n+\x1b]0;\xff\n")
	f.Fuzz(func(t *testing.T, patch string) {
		for _, file := range parseDiff(control.Diff{Patch: patch}).Files {
			for _, line := range file.Lines {
				if line.Text != text.Terminal(line.Text) {
					t.Errorf("%q hides something", line.Text)
				}
			}
		}
	})
}

func TestTheDefaultWorkflowsRoadLeadsToTheMerge(t *testing.T) {
	wf := workflows.Default()
	if road := mainRoad(wf, wf.Edges()); !slices.Equal(road, []string{"triage", "implement", "review", "await_merge", "merge", "merged"}) {
		t.Error(road)
	}
}

func TestAnyGraphFitsWithoutOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		n := 1 + random.IntN(15)
		name := func() string { return fmt.Sprint("s", random.IntN(n)) }
		wf := &workflow.Workflow{EntryState: name(), States: map[string]workflow.State{}}
		for i := range n {
			terminal := []workflow.Terminal{"", "", "", workflow.Success, workflow.NeedsHuman}[random.IntN(5)]
			wf.States[fmt.Sprint("s", i)] = workflow.State{Terminal: terminal, Transitions: []workflow.Transition{{To: name()}, {To: name()}}}
		}
		here := name()
		g := layOut(wf, engine.Task{State: here})
		if len(g.Boxes) != n {
			t.Fatalf("%d boxes for %d states", len(g.Boxes), n)
		}
		for i, a := range g.Boxes {
			outside := a.X+g.Left() < 0 || a.X-g.Left() > g.Width || a.Y-g.Top() > g.Height
			overlaps := slices.ContainsFunc(g.Boxes[:i], func(b *box) bool { return a.Y == b.Y && max(a.X-b.X, b.X-a.X) <= g.BoxWidth })
			if outside || overlaps || a.Here != (a.Name == here) {
				t.Fatalf("%+v is misplaced in %+v", a, wf.Edges())
			}
		}
	}
}

func TestChartsScaleToARoundNumber(t *testing.T) {
	r := control.Report{Days: []control.Day{{Date: "2030-01-31", Started: 17, Merged: 5, Usage: control.Usage{Cost: 0.5, Unpriced: true}}, {Date: "2030-02-01"}}}
	if c := throughputChart(r); c.Top != "20" || c.Total != "5 merged" || c.Bars[0].Back != 85 || c.Bars[0].Front != 25 || c.Last != "Feb 1" {
		t.Errorf("%+v", c)
	}
	if c := costChart(r); c.Top != "$1" || c.Total != "at least $0.50" || c.Bars[0].Front != 50 {
		t.Errorf("%+v", c)
	}
}

func TestSlowFiguresHoldUpNoPageAndRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sums atomic.Int32
		f := &figures{byRepo: map[string]*tally{}, sum: func(string) *activity {
			sums.Add(1)
			time.Sleep(time.Second)
			return &activity{}
		}}
		if starter, other := f.start(""), f.start(""); starter() != nil || other() != nil {
			t.Error("a page waited for the sum")
		}
		time.Sleep(10 * time.Second)
		first := f.start("")()
		if first == nil || sums.Load() != 1 {
			t.Errorf("%v after %d sums", first, sums.Load())
		}
		time.Sleep(time.Minute)
		if f.start("")() != first || sums.Load() != 2 {
			t.Errorf("the last figures are not shown during sum %d", sums.Load())
		}
		time.Sleep(time.Second)
	})
}
