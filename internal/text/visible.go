package text

import (
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	gmtext "github.com/yuin/goldmark/text"
)

// hiddenHTML matches the HTML that a browser does not show: comments,
// processing instructions and declarations, closed or not.
var hiddenHTML = regexp.MustCompile(`(?s)<!--(?:-?>|.*?(?:-->|$))|<\?.*?(?:>|$)|<![A-Za-z\[].*?(?:>|$)`)

// Visible returns Markdown without what its reader on GitHub did not see: HTML
// comments, link definitions that no link uses, and invisible characters.
// Comments in code are visible, and stay.
func Visible(s string) string {
	source := []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(s, "\ufeff")))
	var b strings.Builder
	at := 0
	for _, span := range hiddenSpans(source) {
		b.Write(source[at:max(at, span.Start)])
		at = max(at, span.Stop)
	}
	b.Write(source[at:])
	return Terminal(b.String())
}

func hiddenSpans(source []byte) []gmtext.Segment {
	var spans []gmtext.Segment
	search := func(html gmtext.Segment) {
		for _, m := range hiddenHTML.FindAllIndex(source[html.Start:html.Stop], -1) {
			spans = append(spans, gmtext.NewSegment(html.Start+m[0], html.Start+m[1]))
		}
	}
	var definitions []*ast.LinkReferenceDefinition
	linked := map[string]bool{}
	_ = ast.Walk(markdown.Parser().Parse(gmtext.NewReader(source)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.HTMLBlock:
			search(htmlSpan(n))
		case *ast.RawHTML:
			search(extent(n.Segments))
		case *ast.LinkReferenceDefinition:
			definitions = append(definitions, n)
		case *ast.Link:
			linked[string(n.Destination)] = linked[string(n.Destination)] || n.Reference != nil
		case *ast.Image:
			linked[string(n.Destination)] = linked[string(n.Destination)] || n.Reference != nil
		}
		return ast.WalkContinue, nil
	})
	for _, d := range definitions {
		if !linked[string(d.Destination)] {
			spans = append(spans, extent(d.Lines()))
		}
	}
	slices.SortFunc(spans, func(a, b gmtext.Segment) int { return a.Start - b.Start })
	return spans
}

// extent is the stretch of source from the first of some lines to the last.
func extent(lines *gmtext.Segments) gmtext.Segment {
	if lines.Len() == 0 {
		return gmtext.Segment{}
	}
	return gmtext.NewSegment(lines.At(0).Start, lines.At(lines.Len()-1).Stop)
}

func htmlSpan(n *ast.HTMLBlock) gmtext.Segment {
	span := extent(n.Lines())
	if n.HasClosure() {
		span.Stop = n.ClosureLine.Stop
	}
	return span
}
