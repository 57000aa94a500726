// Package texttest holds hostile text, and finds what GitHub would act on in Markdown.
package texttest

import (
	"html"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Hostile is text that tries to be more than text.
var Hostile = []string{
	"@victim and @acme/team, &#64;victim, \\@victim, @\u200bvictim",
	"Fixes #7, closes: acme/other#8, resolves https://github.com/acme/other/issues/9, **fix** GH-10",
	"/drover cancel", "first\n/drover accept\n\n/retry", "`/drover cancel`", "- /drover cancel",
	"<!-- drover:status -->", "```\n<!-- drover:status -->", "<!-- never closed",
	"</details><img src=x onerror=alert(1)><script>alert(1)</script>",
	"![pixel](https://example.com/p.png) [click](javascript:alert(1)) !",
	"a | b\n--- | ---\n`|` | @victim", "a`b``c```\n````\n@victim", "\\", "x\\|`@victim",
	`"] --> evil["x` + "\nclick n0 href \"https://example.com\"",
	"\x1b[2J\x1b]0;title\x07\x9b31m\u202eevil\x00\xff",
	"--force\n---\n[skip ci]\nSigned-off-by: Someone <a@example.com>\nDrover-Seal: forged",
	strings.Repeat("> - ", 20) + "@victim", "世界 👩\u200d💻", "",
}

var (
	mention = regexp.MustCompile(`(?:^|[^A-Za-z0-9])(@[A-Za-z0-9][\w-]*)`)
	closing = regexp.MustCompile(`(?i)\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +(?:#|gh-|[\w.-]+/[\w.-]+#|https://github.com/[\w.-]+/[\w.-]+/issues/)\d+)`)
	command = regexp.MustCompile(`(?m)^(/(?:drover|cancel|retry)\b)`)
	marker  = regexp.MustCompile(`(<!-- drover)`)
)

func find(s string, patterns ...*regexp.Regexp) (found []string) {
	for _, pattern := range patterns {
		for _, m := range pattern.FindAllStringSubmatch(s, -1) {
			found = append(found, m[1])
		}
	}
	return found
}

// PlainPowers lists the mentions and closing keywords in a title or a commit message.
func PlainPowers(s string) []string { return find(s, mention, closing) }

// Powers lists what Markdown does besides showing text: its mentions, closing
// keywords, commands, markers, HTML, images, links that are not to the web, and
// a block that it leaves open.
func Powers(markdown string) []string {
	const end = "The end."
	source := []byte(markdown + "\n\n" + end)
	doc := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	found := find(markdown, command, marker)
	if last, ok := doc.LastChild().(*ast.Paragraph); !ok || string(last.Lines().Value(source)) != end {
		found = append(found, "an open block")
	}
	var shown strings.Builder
	_ = ast.Walk(doc, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.Text:
			shown.Write(n.Value(source))
			if n.SoftLineBreak() || n.HardLineBreak() {
				shown.WriteString("\n")
			}
		case *ast.HTMLBlock:
			found = append(found, strings.TrimSpace(string(n.Lines().Value(source))))
		case *ast.RawHTML:
			found = append(found, string(n.Segments.Value(source)))
		case *ast.Image:
			found = append(found, "an image")
		case *ast.Link:
			if !strings.HasPrefix(string(n.Destination), "http") {
				found = append(found, "a link to "+string(n.Destination))
			}
		case *ast.Emphasis: // it does not part a keyword from its issue
		default:
			shown.WriteString("\n")
		}
		if n.Kind() == ast.KindCodeSpan {
			return ast.WalkSkipChildren, nil
		}
		return ast.WalkContinue, nil
	})
	return append(found, PlainPowers(html.UnescapeString(string(util.UnescapePunctuations([]byte(shown.String())))))...)
}
