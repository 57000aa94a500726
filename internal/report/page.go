// Package report renders everything that Drover writes on GitHub. It is pure:
// the same task always gives the same text, and a text that has not changed
// need not be written. What people and agents wrote stays text.
package report

import (
	"fmt"
	"regexp"
	"strings"

	"drover/internal/text"
)

// Marker is the first line of a task's one comment.
const Marker = "<!-- drover:status -->"

var unsafeInMark = regexp.MustCompile(`[^\w.:/-]|--`)

// Mark returns a hidden line by which any other post can be found again.
func Mark(id string) string {
	return "<!-- drover:post:" + unsafeInMark.ReplaceAllString(id, "_") + " -->"
}

// Limits in bytes. GitHub takes 65,535 for a body, and the rest is room for a Mark.
const (
	maxPage  = 64000
	maxProse = 8000 // a summary, a question or a command's output
	maxLine  = 400
	maxName  = 100
	maxTitle = 240
)

// maxItems bounds a list or a table.
const maxItems = 40

const omitted = "_Some of this did not fit. `drover status` and `drover log` have all of it._"

// page is a Markdown document. Its blocks stand alone, so one that does not fit
// can be left out without breaking the others.
type page struct{ blocks []string }

func (p *page) add(blocks ...string) {
	for _, block := range blocks {
		if block != "" {
			p.blocks = append(p.blocks, block)
		}
	}
}

func (p *page) addf(format string, args ...any) { p.add(fmt.Sprintf(format, args...)) }

// render joins the blocks that fit, and always the footer.
func (p *page) render(footer ...string) string {
	var out page
	room, dropped := maxPage-len(omitted)-len(join(footer...))-4, false
	for _, block := range p.blocks {
		if len(block)+2 > room {
			dropped = true
			continue
		}
		room -= len(block) + 2
		out.add(block)
	}
	if dropped {
		out.add(omitted)
	}
	return join(append(out.blocks, footer...)...)
}

// join makes one block of several.
func join(blocks ...string) string {
	var p page
	p.add(blocks...)
	return strings.Join(p.blocks, "\n\n")
}

// section is a block under a label, or nothing if the block is empty.
func section(label, block string) string {
	if block == "" {
		return ""
	}
	return join("**"+label+"**", block)
}

// folded is a section that the reader opens.
func folded(label, block string) string {
	if block == "" {
		return ""
	}
	return join("<details><summary>"+label+"</summary>", block, "</details>")
}

func quote(block string) string {
	if block == "" {
		return ""
	}
	return "> " + strings.ReplaceAll(block, "\n", "\n> ")
}

func list[T any](items []T, render func(T) string) string {
	var lines []string
	for _, item := range items[:min(len(items), maxItems)] {
		lines = append(lines, "- "+render(item))
	}
	if more := len(items) - maxItems; more > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more", more))
	}
	return strings.Join(lines, "\n")
}

func table[T any](items []T, render func(T) []string, header ...string) string {
	if len(items) == 0 {
		return ""
	}
	row := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |" }
	lines := []string{row(header), "|" + strings.Repeat(" --- |", len(header))}
	for _, item := range items[:min(len(items), maxItems)] {
		lines = append(lines, row(render(item)))
	}
	if more := len(items) - maxItems; more > 0 {
		lines = append(lines, row([]string{fmt.Sprintf("and %d more", more)}))
	}
	return strings.Join(lines, "\n")
}

// latest returns the end of a list that has outgrown a table.
func latest[T any](items []T) []T { return items[max(0, len(items)-maxItems):] }

func inline(s string) string { return text.Inline(text.Cut(s, maxLine)) }
func name(s string) string   { return text.Inline(text.Cut(s, maxName)) }
func prose(s string) string  { return text.Prose(text.Cut(s, maxProse)) }

// code is safe in a table's cell and outside one: the bar that would end a cell is replaced.
func code(s string) string {
	return text.Code(strings.ReplaceAll(text.Cut(s, maxLine), "|", "¦"))
}

func fenced(s string) string {
	if strings.TrimSpace(s) == "" {
		return ""
	}
	return text.Fence(text.Tail(s, maxProse))
}

// title is one harmless line within GitHub's limit, which making it harmless could exceed.
func title(s string) string { return text.Cut(text.Title(s), maxTitle) }

var commandInText = regexp.MustCompile(`(^|[ (])\x{200b}?(?:\\` + "`" + `)?(drover login [a-z]+|/?drover [a-z]+(?: [A-Z]{2,})?)(?:\\` + "`" + `)?`)

// phrase is inline for the engine's own sentences, with the commands that they name as code.
func phrase(s string) string { return commandInText.ReplaceAllString(inline(s), "$1`$2`") }

var login = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,38}$`)

// Operator is the sender of what comes through the admin port. No login has a
// space, so it is never mentioned.
const Operator = "the operator"

// mention notifies a person, and is empty for anything that is not a login.
func mention(person string) string {
	if !login.MatchString(person) {
		return ""
	}
	return "@" + person
}

var hexadecimal = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// commit is a bare SHA, which GitHub shortens and links.
func commit(sha string) string {
	if hexadecimal.MatchString(sha) {
		return sha
	}
	return code(sha)
}

func digest(s string) string { return code(s[:min(len(s), 12)]) }
