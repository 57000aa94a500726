// Package text keeps untrusted text from becoming anything else: markup, a
// mention, a command, a trailer or a terminal's escape sequence. Each function
// makes text safe for one place.
package text

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// escapeSequence matches a terminal's control sequences, control strings and short escapes.
var escapeSequence = regexp.MustCompile(`(?:\x1b\[|\x{9b})[0-?]*[ -/]*[@-~]` +
	`|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)` +
	`|\x1b[ -/]*[0-~]`)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u2028", "\n", "\u2029", "\n")

// Terminal returns valid UTF-8 with nothing that a reader cannot see: no escape
// sequences, no controls but newline and tab, and no invisible or
// direction-changing characters.
func Terminal(s string) string {
	s = lineEnds.Replace(escapeSequence.ReplaceAllString(strings.ToValidUTF8(s, "\ufffd"), ""))
	var last rune
	return strings.Map(func(r rune) rune {
		if invisible(r) && !shapes(last, r) {
			return -1
		}
		last = r
		return r
	}, s)
}

func invisible(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// shapes reports whether r is a joiner or selector that emoji and some scripts
// need after last. Runs of them, which could spell a message, do not count.
func shapes(last, r rune) bool {
	const nonJoiner, joiner, emoji = '\u200c', '\u200d', '\ufe0f'
	if last == emoji {
		return r == joiner
	}
	return (r == nonJoiner || r == joiner || r == emoji) && last >= utf8.RuneSelf && !invisible(last)
}

// Line is Terminal on one line, with each run of white space as one space.
func Line(s string) string { return strings.Join(strings.Fields(Terminal(s)), " ") }

const ellipsis = "…"

// Cut returns at most limit bytes of s, cut at a character boundary. What was
// cut is replaced by an ellipsis. Cut text before making it safe, not after.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	end := limit - len(ellipsis)
	if end < 0 {
		return ""
	}
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + ellipsis
}

// Tail is Cut for output whose end matters most.
func Tail(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	if limit < len(ellipsis) {
		return ""
	}
	start := len(s) - limit + len(ellipsis)
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return ellipsis + s[start:]
}
