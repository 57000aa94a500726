package web

import (
	"cmp"
	"maps"
	"slices"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/text"
)

// A graph has three rows, so that most arrows join neighbouring rows and pass no box.
const (
	endsRow    = iota // final states off the main road
	roadRow           // the shortest way from the entry to success
	detoursRow        // everything else
)

// The measures of a graph, in pixels.
const (
	boxHeight = 34
	rowPitch  = 92
	gutter    = 44
	margin    = 30
	letter    = 7
	maxName   = 24
)

// graph is a workflow, laid out, with a task's way through it.
type graph struct {
	Width, Height       int
	BoxWidth, BoxHeight int
	Boxes               []*box
	Arrows              []*arrow
	// Thinned says that some arrows into a state that nearly all others lead to are left out.
	Thinned bool
}

type box struct {
	Name, Label string
	X, Y        int // its centre
	Visits      int
	Here, Final bool
	row         int
}

// layOut places a workflow's states, and marks where a task has been and is.
func layOut(wf *workflow.Workflow, task engine.Task) *graph {
	g, boxes, edges := &graph{BoxHeight: boxHeight}, map[string]*box{}, wf.Edges()
	here := task.State
	if _, ok := wf.States[here]; !ok {
		here = task.Previous
	}
	road := mainRoad(wf, edges)
	var rows [detoursRow + 1][]*box
	for _, name := range slices.Concat(road, slices.Sorted(maps.Keys(wf.States))) {
		if boxes[name] != nil {
			continue
		}
		b := &box{Name: name, Label: text.Cut(name, maxName), Here: name == here, Final: wf.States[name].Terminal != "", row: detoursRow}
		if slices.Contains(road, name) {
			b.row = roadRow
		} else if b.Final {
			b.row = endsRow
		}
		boxes[name], rows[b.row] = b, append(rows[b.row], b)
		g.Boxes, g.BoxWidth = append(g.Boxes, b), max(g.BoxWidth, 100, letter*len(b.Label)+24)
	}
	for _, move := range task.History {
		if b := boxes[move.To]; b != nil && move.From != move.To {
			b.Visits++
		}
	}
	g.place(rows, meanColumns(road, edges))
	g.connect(wf, edges, boxes, task)
	return g
}

// mainRoad returns the shortest way from the entry to the merge and on to
// success. Without a merge it ends at the nearest success, or else the farthest state.
func mainRoad(wf *workflow.Workflow, edges []workflow.Edge) []string {
	next := map[string][]string{}
	for _, e := range edges {
		next[e.From] = append(next[e.From], e.To)
	}
	// extend adds to a road the shortest way to a state that is wanted, and says if there is one.
	extend := func(road []string, wanted func(workflow.State) bool) (way []string, found bool) {
		met := map[string]bool{}
		for _, name := range road {
			met[name] = true
		}
		for ways := [][]string{road}; len(ways) > 0; ways = ways[1:] {
			way = ways[0]
			last := way[len(way)-1]
			if wanted(wf.States[last]) {
				return way, true
			}
			for _, name := range next[last] {
				if !met[name] {
					met[name], ways = true, append(ways, append(slices.Clip(way), name))
				}
			}
		}
		return way, false
	}
	road := []string{wf.EntryState}
	if toMerge, found := extend(road, workflow.State.Merges); found {
		road = toMerge
	}
	road, _ = extend(road, func(s workflow.State) bool { return s.Terminal == workflow.Success })
	return road
}

// meanColumns gives each state the mean place of the road's states that it is joined to.
func meanColumns(road []string, edges []workflow.Edge) map[string]float64 {
	sums, counts := map[string]float64{}, map[string]float64{}
	pull := func(name, by string) {
		if column := slices.Index(road, by); column >= 0 {
			sums[name], counts[name] = sums[name]+float64(column), counts[name]+1
		}
	}
	for _, e := range edges {
		pull(e.From, e.To)
		pull(e.To, e.From)
	}
	for name := range sums {
		sums[name] /= counts[name]
	}
	for column, name := range road {
		sums[name] = float64(column)
	}
	return sums
}

// place puts each box as near to the column that it wants as its row allows.
func (g *graph) place(rows [detoursRow + 1][]*box, wants map[string]float64) {
	columns, y := max(len(rows[endsRow]), len(rows[roadRow]), len(rows[detoursRow])), margin+boxHeight/2
	pitch := g.BoxWidth + gutter
	for _, row := range rows {
		if len(row) == 0 {
			continue
		}
		slices.SortStableFunc(row, func(a, b *box) int { return cmp.Compare(wants[a.Name], wants[b.Name]) })
		free := 0.0
		for i, b := range row {
			column := min(max(wants[b.Name], free), float64(columns-len(row)+i))
			b.X, b.Y, free = margin+g.BoxWidth/2+int(column*float64(pitch)), y, column+1
		}
		g.Height, y = y+boxHeight/2+margin, y+rowPitch
	}
	g.Width = 2*margin + columns*pitch - gutter
}

// Left and Top are the corner of a box, from its centre.
func (g *graph) Left() int { return -g.BoxWidth / 2 }
func (g *graph) Top() int  { return -g.BoxHeight / 2 }
