package web

import (
	"cmp"
	"fmt"
	"slices"

	"drover/engine"
	"drover/engine/workflow"
)

// crowd is how many arrows may lead into a final state before the unused ones that cross the road are left out.
const crowd = 4

// arrow stands for all the edges from one state to another.
type arrow struct {
	Path  string
	Tip   string
	Taken bool

	from, to *box
	// fromX and toX are where it meets the upper or lower side of each box.
	fromX, toX int
}

func (g *graph) connect(wf *workflow.Workflow, edges []workflow.Edge, boxes map[string]*box, task engine.Task) {
	between, into := map[[2]string]*arrow{}, map[*box]int{}
	for _, e := range edges {
		if a := between[[2]string{e.From, e.To}]; a != nil {
			a.Tip += "; " + wf.EdgeLabel(e)
		} else if e.From != e.To {
			a = &arrow{from: boxes[e.From], to: boxes[e.To], Tip: e.From + " → " + e.To + ": " + wf.EdgeLabel(e)}
			between[[2]string{e.From, e.To}], g.Arrows = a, append(g.Arrows, a)
			into[a.to]++
		}
	}
	for _, move := range task.History {
		if a := between[[2]string{move.From, move.To}]; a != nil {
			a.Taken = true
		}
	}
	all := len(g.Arrows)
	g.Arrows = slices.DeleteFunc(g.Arrows, func(a *arrow) bool {
		return a.crosses() && into[a.to] > crowd && !a.Taken && !a.from.Here
	})
	g.Thinned = len(g.Arrows) < all
	g.spreadEnds()
	for _, a := range g.Arrows {
		a.Path = g.route(a)
	}
}

// straight reports whether an arrow leads to the next box on the main road.
func (g *graph) straight(a *arrow) bool {
	return a.from.row == roadRow && a.to.row == roadRow && a.to.X-a.from.X == g.BoxWidth+gutter
}

// crosses reports whether an arrow has to cross the main road.
func (a *arrow) crosses() bool { return a.from.row == detoursRow && a.to.row == endsRow }

// sides returns -1 for an end at the top of its box, and 1 for one at the bottom.
func (a *arrow) sides() (from, to int) {
	switch {
	case a.from.row != a.to.row:
		return cmp.Compare(a.to.row, a.from.row), cmp.Compare(a.from.row, a.to.row)
	case a.from.row == roadRow && a.to.X > a.from.X:
		return -1, -1
	}
	return 1, 1
}

// spreadEnds gives the arrows that share a side of a box a place each, in an order that keeps them apart.
func (g *graph) spreadEnds() {
	type side struct {
		box   *box
		which int
	}
	type end struct {
		x      *int
		toward int
	}
	ends := map[side][]end{}
	for _, a := range g.Arrows {
		if from, to := a.sides(); !g.straight(a) {
			ends[side{a.from, from}] = append(ends[side{a.from, from}], end{&a.fromX, a.to.X})
			ends[side{a.to, to}] = append(ends[side{a.to, to}], end{&a.toX, a.from.X})
		}
	}
	for s, list := range ends {
		slices.SortStableFunc(list, func(a, b end) int { return cmp.Compare(a.toward, b.toward) })
		for i, e := range list {
			*e.x = s.box.X + g.Left() + g.BoxWidth*(i+1)/(len(list)+1)
		}
	}
}

// route returns an arrow's SVG path.
func (g *graph) route(a *arrow) string {
	if g.straight(a) {
		return fmt.Sprintf("M%d %dh%d", a.from.X+g.BoxWidth/2, a.from.Y, gutter)
	}
	from, to := a.sides()
	x, y, endY := a.fromX, a.from.Y+from*boxHeight/2, a.to.Y+to*boxHeight/2
	path := fmt.Sprintf("M%d %d", x, y)
	if a.crosses() { // between two boxes
		pitch := g.BoxWidth + gutter
		gap := margin - gutter/2 + ((a.fromX+a.toX)/2-margin+gutter/2+pitch/2)/pitch*pitch
		path += curve(x, y, from, gap, y-rowPitch+boxHeight, to) + fmt.Sprintf("v%d", -boxHeight)
		x, y = gap, y-rowPitch
	}
	return path + curve(x, y, from, a.toX, endY, to)
}

// curve leaves one point and reaches another, upright at both.
func curve(x, y, side, endX, endY, endSide int) string {
	const pull = 36
	return fmt.Sprintf("C%d %d %d %d %d %d", x, y+side*pull, endX, endY+endSide*pull, endX, endY)
}
