package text

import (
	"regexp"
	"strings"
)

// zeroWidth splits a token that GitHub would act on, and leaves it looking the same.
const zeroWidth = "\u200b"

var (
	closing = regexp.MustCompile(`(?i)((?:\b|_)(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?))` +
		`([\s:*_~\[(<\\]*(?:#\d|gh-\d|https?\\?://[^\s/]+/[^\s/]+/[^\s/]+/(?:issues|pull)/\d)` +
		`|[\s:*_~\[(<\\]+[\w.\\-]+/[\w.\\-]+#\d)`)
	skipCI  = regexp.MustCompile(`(?i)\\?\[\s*((?:skip|no)[ _-]+(?:ci|actions|azp|azurepipelines|netlify)|(?:ci|actions|azp|azurepipelines)[ _-]+skip)\s*\\?\]|\*\*\*(NO_CI)\*\*\*`)
	mention = regexp.MustCompile(`(^|[^A-Za-z0-9])@([A-Za-z0-9])`)
	// gitSyntax matches the start of a trailer, and of a line at which git stops reading.
	gitSyntax = regexp.MustCompile(`(?m)^[ \t]*(?:[A-Za-z0-9-]+[ \t]*:(?:$|[^/]|/[^/])|---|# -+ >8)`)
)

// disarm rewords what makes GitHub close an issue or skip CI: "fixes #1" becomes
// "fixes issue #1", and "[skip ci]" becomes "(skip ci)".
func disarm(s string) string {
	s = skipCI.ReplaceAllString(s, "($1$2)")
	// One match can hide another, as in "fixes fix/fix#1".
	for closing.MatchString(s) {
		s = closing.ReplaceAllString(s, "$1 issue$2")
	}
	return s
}

func plain(s string) string {
	return mention.ReplaceAllString(disarm(s), "$1@"+zeroWidth+"$2")
}

// Title returns s as the subject of a commit or the title of a pull request or
// issue: one line that closes nothing, skips no CI and mentions nobody.
func Title(s string) string { return plain(Line(s)) }

// CommitBody returns s as the body of a commit message. It is as harmless as a
// Title, and lines that git would read as trailers are quoted.
func CommitBody(s string) string {
	lines := strings.Split(plain(strings.TrimSpace(Terminal(s))), "\n")
	for i, line := range lines {
		if gitSyntax.MatchString(line) {
			lines[i] = "> " + line
		}
	}
	return strings.Join(lines, "\n")
}
