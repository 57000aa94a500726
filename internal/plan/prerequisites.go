package plan

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	source "github.com/yuin/goldmark/text"

	"drover/internal/text"
)

// Ref names an issue. Repo is owner/name, or "" for the same repository.
type Ref struct {
	Repo   string
	Number int
}

const reference = `(?:https?://[^/\s]+/([\w.-]+/[\w.-]+)/(?:issues|pull)/|([\w.-]+/[\w.-]+)?#)([1-9]\d{0,8})\b`

var (
	dependsOn = regexp.MustCompile(`(?i)^(?:\[[ x]\] )?[*_]*depends[ -]on[*_:]*`)
	nextRef   = regexp.MustCompile(`(?i)^(?:[\s,;&*_]|and\b|\([^()]*\))*` + reference)
)

// Prerequisites returns the issues that an issue's text names in lines such as
// "Depends on #1, #2 and acme/api#3". Code, quotations and hidden text do not count.
func Prerequisites(body string) []Ref {
	if !strings.Contains(strings.ToLower(body), "depends") {
		return nil
	}
	var refs []Ref
	markdown := []byte(text.Visible(body))
	var visit func(ast.Node)
	visit = func(n ast.Node) {
		switch n.Kind() {
		case ast.KindBlockquote:
		case ast.KindParagraph, ast.KindTextBlock, ast.KindHeading:
			for i := range n.Lines().Len() {
				line := n.Lines().At(i)
				for _, ref := range refsOnLine(text.Line(string(line.Value(markdown)))) {
					if !slices.Contains(refs, ref) {
						refs = append(refs, ref)
					}
				}
			}
		default:
			for child := n.FirstChild(); child != nil; child = child.NextSibling() {
				visit(child)
			}
		}
	}
	visit(goldmark.DefaultParser().Parse(source.NewReader(markdown)))
	return refs
}

func refsOnLine(line string) []Ref {
	var refs []Ref
	for read := dependsOn.FindString(line); read != ""; {
		line = line[len(read):]
		m := nextRef.FindStringSubmatch(line)
		if m == nil {
			break
		}
		number, _ := strconv.Atoi(m[3]) // nine digits always fit
		refs, read = append(refs, Ref{m[1] + m[2], number}), m[0]
	}
	return refs
}
