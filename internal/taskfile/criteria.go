package taskfile

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	mdtext "github.com/yuin/goldmark/text"

	"drover/engine/workflow"
	"drover/internal/secrets"
	"drover/internal/text"
)

// maxCriterion bounds one criterion's text, which every receipt repeats.
const maxCriterion = 500

var (
	acceptance = regexp.MustCompile(`(?i)^\W*acceptance\b`)
	checkbox   = regexp.MustCompile(`^\[[ xX]\]\s*`)
	passes     = regexp.MustCompile("(?i)^`([^`]+)`(?: (?:still )?(?:pass(?:es)?|succeeds))?\\.?$")
)

// Criteria returns the given criteria, and after them the items listed under an
// "Acceptance" heading in the issue. An issue cannot bring a command of its own,
// but an item such as "`make test` passes" is mapped if that is among commands.
func Criteria(given []workflow.Criterion, issue string, commands []string) []workflow.Criterion {
	all := slices.Clone(given)
	for _, item := range acceptanceItems([]byte(secrets.Redact(text.Visible(issue)))) {
		c := workflow.Criterion{Text: text.Cut(item, maxCriterion)}
		if m := passes.FindStringSubmatch(item); m != nil && slices.Contains(commands, m[1]) {
			c.Command = m[1]
		}
		if !slices.ContainsFunc(all, func(o workflow.Criterion) bool { return strings.EqualFold(o.Text, c.Text) }) {
			all = append(all, c)
		}
	}
	return all
}

// Judged returns the numbers, from 1, of the criteria that no command decides.
func Judged(criteria []workflow.Criterion) []int {
	var numbers []int
	for i, c := range criteria {
		if c.Command == "" {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

func acceptanceItems(source []byte) (items []string) {
	level := 0 // of the Acceptance heading, while under it
	for n := range children(goldmark.DefaultParser().Parse(mdtext.NewReader(source))) {
		switch n := n.(type) {
		case *ast.Heading:
			if n.Level <= level {
				level = 0
			}
			if level == 0 && acceptance.MatchString(words(n, source)) {
				level = n.Level
			}
		case *ast.List:
			for item := range children(n) {
				if s := checkbox.ReplaceAllString(words(item, source), ""); level > 0 && s != "" {
					items = append(items, s)
				}
			}
		}
	}
	return items
}

func children(parent ast.Node) iter.Seq[ast.Node] {
	return func(yield func(ast.Node) bool) {
		for n := parent.FirstChild(); n != nil && yield(n); {
			n = n.NextSibling()
		}
	}
}

// words returns the Markdown of a block and the blocks in it, on one line.
func words(block ast.Node, source []byte) string {
	var parts []string
	_ = ast.Walk(block, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // never fails
		if entering && n.Type() == ast.TypeBlock {
			parts = append(parts, string(n.Lines().Value(source)))
		}
		return ast.WalkContinue, nil
	})
	return text.Line(strings.Join(parts, " "))
}
