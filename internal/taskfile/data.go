package taskfile

import (
	"fmt"
	"regexp"
	"strings"

	"drover/engine"
	"drover/internal/text"
)

const dataTag = "untrusted"

var tagLike = regexp.MustCompile(`(?i)<([\s/]*` + dataTag + `)`)

// Data marks text as someone else's, in tags that the text cannot close.
func Data(s string) string {
	s = tagLike.ReplaceAllString(strings.Trim(text.Terminal(s), "\n"), "&lt;$1")
	return "<" + dataTag + ">\n" + s + "\n</" + dataTag + ">"
}

// WithoutData returns the words that come before the first Data in s.
func WithoutData(s string) string {
	own, _, _ := strings.Cut(s, "<"+dataTag+">")
	return own
}

// Steering words a remark for the running agent.
func Steering(s engine.Steering) string {
	return fmt.Sprintf("Steering from a maintainer (confirm it with --ack %d):\n%s", s.ID, Data(said(s.Remark)))
}

func said(r engine.Remark) string {
	if r.Text == "" {
		return ""
	}
	return r.By + ": " + text.Visible(r.Text)
}

// reveal spells out the characters of a diff that would not show. Removing them
// would hide from a reviewer what a compiler still reads.
func reveal(diff string) string {
	var out strings.Builder
	for _, r := range diff {
		if plain := r == '\n' || r == '\t' || ' ' <= r && r <= '~'; plain || r != '\r' && text.Terminal(string(r)) == string(r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "<%U>", r)
		}
	}
	return out.String()
}
