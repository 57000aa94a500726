package text

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// escaper disables inline syntax. It breaks up bare URLs too, since an autolink
// would swallow the backslashes that follow it.
var escaper = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "~", `\~`, "[", `\[`, "]", `\]`, "|", `\|`, "$", `\$`,
	"<", "&lt;", "&", "&amp;", "://", `\://`, "www.", `www\.`, "@", "@"+zeroWidth,
)

func escape(s string) string {
	s = escaper.Replace(s)
	// At the end, these would turn a following link into an image, or close a heading.
	if strings.HasSuffix(s, "!") || strings.HasSuffix(s, "#") {
		return s[:len(s)-1] + `\` + s[len(s)-1:]
	}
	return s
}

var (
	blockStart = regexp.MustCompile(`^(?:[>+=:-]|#+(?: |\\|$)|\* |~~~)`)
	listNumber = regexp.MustCompile(`^(\d+)([.)](?: |$))`)
)

// guardStart keeps an escaped line from opening a block or being a slash command.
func guardStart(line string) string {
	switch {
	case strings.HasPrefix(line, "/"):
		return zeroWidth + line
	case blockStart.MatchString(line):
		return `\` + line
	}
	return listNumber.ReplaceAllString(line, `$1\$2`)
}

// Inline returns s as one line of Markdown that shows as plain text.
func Inline(s string) string { return guardStart(escape(disarm(Line(s)))) }

// Cell is Inline for a table's cell, where line breaks can be kept.
func Cell(s string) string {
	var lines []string
	for line := range strings.Lines(disarm(Terminal(s))) {
		if line = Inline(line); line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "<br>")
}

// Code returns s as a code span, or "" if s is blank.
func Code(s string) string {
	s = hideMarker(Line(s))
	if s == "" {
		return ""
	}
	ticks := backticks(s, 1)
	if len(ticks) > 1 {
		s = " " + s + " "
	}
	return ticks + s + ticks
}

// CodeCell is Code for a table's cell.
func CodeCell(s string) string { return strings.ReplaceAll(Code(s), "|", `\|`) }

// Fence returns s as a fenced block that s cannot close. The block is indented
// by a space, which does not show, so that no line starts with a slash command.
func Fence(s string) string { return indent(fence("text", Terminal(s)), " ", " ") }

// Diagram returns Mermaid source, whose labels come from Mermaid, as a block that GitHub draws.
func Diagram(source string) string { return fence("mermaid", source) }

func fence(language, s string) string {
	ticks := backticks(s, 3)
	return ticks + language + "\n" + hideMarker(strings.Trim(s, "\n")) + "\n" + ticks
}

// backticks returns a run that is longer than any in s.
func backticks(s string, least int) string {
	run := 0
	for _, r := range s {
		if r != '`' {
			run = 0
			continue
		}
		run++
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// hideMarker breaks the HTML comments by which Drover knows its own posts, in
// code, where they cannot be escaped.
func hideMarker(s string) string {
	return strings.ReplaceAll(s, "<!-- drover", "<!--"+zeroWidth+" drover")
}

func indent(s, first, rest string) string {
	return first + strings.ReplaceAll(s, "\n", "\n"+rest)
}

// Mermaid returns s as a node's label, quotes included.
func Mermaid(s string) string {
	var b strings.Builder
	for _, r := range Line(s) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,-'/", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	if b.Len() == 0 {
		return `" "` // an empty label is a syntax error
	}
	return `"` + b.String() + `"`
}
