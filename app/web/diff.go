package web

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"drover/internal/control"
	"drover/internal/text"
)

// maxDiffLines keeps a huge change from making a page that no browser can keep up to date.
const maxDiffLines = 3000

type diff struct {
	Base, Head     string
	Files          []*diffFile
	Added, Removed int
	More           bool
}

type diffFile struct {
	Name           string
	Added, Removed int
	Lines          []diffLine
}

// diffLine has the number zero on a side that lacks it.
type diffLine struct {
	Kind     string // add, remove, same or note
	Old, New int
	Text     string
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)\S* \+(\d+)`)

// parseDiff splits git's patch into files, and numbers their lines.
func parseDiff(change control.Diff) diff {
	d := diff{Base: change.Base, Head: change.Head, More: change.More}
	var file *diffFile
	var before, after, shown int
	inHunk := false
	for line := range strings.Lines(change.Patch) {
		if shown++; shown > maxDiffLines {
			d.More = true
			break
		}
		line = reveal(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
		if names, ok := strings.CutPrefix(line, "diff --git "); ok {
			file, inHunk = &diffFile{Name: fileName(names)}, false
			d.Files = append(d.Files, file)
			continue
		}
		l := diffLine{Kind: "note", Text: line}
		switch hunk := hunkHeader.FindStringSubmatch(line); {
		case file == nil, !inHunk && hasPrefix(line, "index ", "--- ", "+++ "):
			continue
		case hunk != nil:
			before, _ = strconv.Atoi(hunk[1])
			after, _ = strconv.Atoi(hunk[2])
			inHunk = true
		case hasPrefix(line, "+"):
			l.Kind, l.New = "add", after
			after, file.Added, d.Added = after+1, file.Added+1, d.Added+1
		case hasPrefix(line, "-"):
			l.Kind, l.Old = "remove", before
			before, file.Removed, d.Removed = before+1, file.Removed+1, d.Removed+1
		case hasPrefix(line, " "):
			l.Kind, l.Old, l.New = "same", before, after
			before, after = before+1, after+1
		}
		file.Lines = append(file.Lines, l)
	}
	return d
}

func hasPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}

// fileName shortens "a/NAME b/NAME" to NAME, and leaves a rename or a quoted name whole.
func fileName(names string) string {
	if name, ok := strings.CutPrefix(names[:len(names)/2], "a/"); ok && names == "a/"+name+" b/"+name {
		return name
	}
	return names
}

// reveal spells out invisible characters: in code, they are what a reviewer most needs to see.
func reveal(line string) string {
	if text.Terminal(line) == line {
		return line
	}
	var b strings.Builder
	for _, r := range line {
		if s := string(r); text.Terminal(s) == s {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "‹%U›", r)
		}
	}
	return b.String()
}
