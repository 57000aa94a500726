package text

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	gmtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

var markdown = goldmark.New(goldmark.WithExtensions(extension.GFM))

// Prose returns someone's Markdown with its formatting kept and its powers
// removed. It mentions nobody, closes nothing, gives no command, hides nothing,
// loads no image, and leaves no block open. HTML shows as text.
//
// The Markdown is parsed and written afresh, so the result holds only syntax
// that this file wrote, however GitHub's parser would have read the original.
func Prose(s string) string {
	source := []byte(Terminal(s))
	w := rewriter{source: source}
	return disarm(w.blocks(markdown.Parser().Parse(gmtext.NewReader(source))))
}

// maxDepth bounds the nesting of lists and quotes, whose prefixes multiply the size.
const maxDepth = 6

// rewriter is passed by value, so what it records holds for one subtree.
type rewriter struct {
	source         []byte
	depth          int
	inLink, inCell bool
}

func (w rewriter) blocks(parent ast.Node) string {
	var b strings.Builder
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		block := w.block(n)
		if block == "" {
			continue
		}
		if b.Len() > 0 {
			b.WriteString("\n")
			// A blank line would space out a nested list.
			if list, ok := n.(*ast.List); !ok || list.IsOrdered() || w.depth == 0 || w.depth >= maxDepth {
				b.WriteString("\n")
			}
		}
		b.WriteString(block)
	}
	return b.String()
}

var language = regexp.MustCompile(`^[\w+#-]{1,20}$`)

func (w rewriter) block(n ast.Node) string {
	switch n := n.(type) {
	case *ast.Paragraph, *ast.TextBlock:
		return paragraph(w.inlines(n))
	case *ast.Heading:
		return strings.Repeat("#", n.Level) + " " + oneLine(w.inlines(n))
	case *ast.ThematicBreak:
		return "___"
	case *ast.HTMLBlock:
		span := htmlSpan(n)
		return paragraph(escape(hiddenHTML.ReplaceAllString(string(span.Value(w.source)), "")))
	case *ast.CodeBlock:
		return w.code("", n)
	case *ast.FencedCodeBlock:
		return w.code(language.FindString(string(n.Language(w.source))), n)
	case *gfm.Table:
		return w.table(n)
	}
	if w.depth >= maxDepth {
		return w.blocks(n)
	}
	w.depth++
	if list, ok := n.(*ast.List); ok {
		return w.list(list)
	}
	if quoted := w.blocks(n); quoted != "" {
		return indent(quoted, "> ", "> ")
	}
	return ""
}

func paragraph(s string) string {
	var lines []string
	for line := range strings.Lines(s) {
		if line = oneLine(line); line != "" {
			lines = append(lines, guardStart(line))
		}
	}
	return strings.Join(lines, "\n")
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

func (w rewriter) code(language string, n ast.Node) string {
	block := fence(language, string(n.Lines().Value(w.source)))
	if w.depth == 0 {
		return indent(block, " ", " ")
	}
	return block
}

func (w rewriter) list(list *ast.List) string {
	var items []string
	for n := list.FirstChild(); n != nil; n = n.NextSibling() {
		marker := "- "
		if list.IsOrdered() {
			marker = fmt.Sprintf("%d. ", min(list.Start, 1e6)+len(items))
		}
		if item := w.blocks(n); item != "" {
			items = append(items, indent(item, marker, strings.Repeat(" ", len(marker))))
		}
	}
	return strings.Join(items, "\n")
}

func (w rewriter) table(table *gfm.Table) string {
	w.inCell = true
	var rows []string
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		line := "|"
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			line += " " + oneLine(w.inlines(cell)) + " |"
		}
		rows = append(rows, line)
	}
	rule := "|" + strings.Repeat(" --- |", table.FirstChild().ChildCount())
	return strings.Join(slices.Insert(rows, 1, rule), "\n")
}

func (w rewriter) inlines(parent ast.Node) string {
	// The parser splits text at will, so it is gathered before it is escaped.
	var out, words strings.Builder
	flush := func() {
		out.WriteString(escape(Terminal(words.String())))
		words.Reset()
	}
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if s, ok := w.literal(n); ok {
			words.WriteString(s)
			continue
		}
		flush()
		span := w.span(n)
		if strings.HasPrefix(span, "`") && strings.HasSuffix(out.String(), "`") {
			out.WriteString(" ")
		}
		out.WriteString(span)
	}
	flush()
	return out.String()
}

// literal returns what a node says, if it is to show as plain text.
func (w rewriter) literal(n ast.Node) (string, bool) {
	switch n := n.(type) {
	case *ast.Text:
		s := html.UnescapeString(string(util.UnescapePunctuations(n.Value(w.source))))
		if n.SoftLineBreak() || n.HardLineBreak() {
			s += "\n"
		}
		return s, true
	case *ast.RawHTML:
		return hiddenHTML.ReplaceAllString(string(n.Segments.Value(w.source)), ""), true
	case *ast.AutoLink:
		return string(n.Label(w.source)), w.inLink || webURL(n.URL(w.source)) == ""
	}
	return "", false
}

func (w rewriter) span(n ast.Node) string {
	switch n := n.(type) {
	case *ast.CodeSpan:
		var code []byte
		for part := n.FirstChild(); part != nil; part = part.NextSibling() {
			code = append(code, part.(*ast.Text).Value(w.source)...)
		}
		if w.inCell {
			return CodeCell(string(code))
		}
		return Code(string(code))
	case *ast.Emphasis:
		return surround(w.inlines(n), strings.Repeat("*", n.Level))
	case *gfm.Strikethrough:
		return surround(w.inlines(n), "~~")
	case *gfm.TaskCheckBox:
		if n.IsChecked {
			return "[x] "
		}
		return "[ ] "
	case *ast.AutoLink:
		return "<" + webURL(n.URL(w.source)) + ">"
	case *ast.Link:
		return w.link(n, n.Destination)
	case *ast.Image:
		return w.link(n, n.Destination)
	}
	return w.inlines(n)
}

func surround(s, mark string) string {
	if strings.TrimSpace(s) == "" {
		return s
	}
	return mark + s + mark
}

func (w rewriter) link(n ast.Node, destination []byte) string {
	url, nested := webURL(destination), w.inLink
	w.inLink = true
	label := oneLine(w.inlines(n))
	switch {
	case url == "" || nested:
		// Text that joined its neighbours could spell a URL.
		return zeroWidth + label + zeroWidth
	case label == "":
		return "<" + url + ">"
	}
	return "[" + label + "](" + url + ")"
}

// Link returns a link to url, or only the label if url is not a web address.
// The label is Markdown.
func Link(label, url string) string {
	if url = webURL([]byte(url)); url == "" {
		return label
	}
	return "[" + label + "](" + url + ")"
}

// webURL returns url with nothing in it that is Markdown, or "" if it is not http or https.
func webURL(url []byte) string {
	if s := string(url); !strings.HasPrefix(s, "https://") && !strings.HasPrefix(s, "http://") {
		return ""
	}
	var b strings.Builder
	for _, c := range url {
		if c <= ' ' || c > '~' || strings.IndexByte("<>()[]\\`\"|*", c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
