// Package secrets finds and removes credentials in text: values that the caller
// knows, and tokens of well-known shapes.
package secrets

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Redacted stands where a secret was.
const Redacted = "[redacted]"

// minLength keeps settings such as "true" or "test" from counting as secrets.
const minLength = 8

// Match is a secret at s[Start:End].
type Match struct {
	Kind       string // such as "a GitHub token"
	Start, End int
}

// Find returns the secrets in s, in order and without overlaps. Known values are
// also found in hex, base64, a URL or a JSON string; those shorter than eight
// bytes are ignored.
func Find(s string, known ...string) []Match {
	found := FindKnown(s, known...)
	for _, shape := range shapes() {
		found = append(found, shape.find(s)...)
	}
	slices.SortStableFunc(found, func(a, b Match) int { return cmp.Compare(a.Start, b.Start) })

	var merged []Match
	for _, m := range found {
		if last := len(merged) - 1; last >= 0 && m.Start < merged[last].End {
			merged[last].End = max(merged[last].End, m.End)
		} else {
			merged = append(merged, m)
		}
	}
	return merged
}

// FindKnown is Find for the known values alone, in no order.
func FindKnown(s string, known ...string) (found []Match) {
	for _, value := range known {
		for _, form := range forms(value) {
			for _, at := range indexes(s, form) {
				found = append(found, Match{"a value from the host's environment", at, at + len(form)})
			}
		}
	}
	return found
}

// Redact returns s with each secret replaced. Redact text before cutting it:
// half a secret is not recognized.
func Redact(s string, known ...string) string {
	var out strings.Builder
	from := 0
	for _, m := range Find(s, known...) {
		out.WriteString(s[from:m.Start])
		out.WriteString(Redacted)
		from = m.End
	}
	if from == 0 {
		return s
	}
	return out.String() + s[from:]
}

// forms returns the ways in which programs commonly print a value.
func forms(value string) []string {
	value = strings.TrimSpace(value)
	if len(value) < minLength {
		return nil
	}
	quoted, _ := json.Marshal(value) // a string always encodes
	all := []string{value, string(quoted[1 : len(quoted)-1]), url.QueryEscape(value), hex.EncodeToString([]byte(value))}
	// Inside longer base64 a value can start at any of three offsets. Whole
	// groups of three bytes encode the same whatever surrounds them.
	for skip := range 3 {
		if groups := value[skip : len(value)-(len(value)-skip)%3]; len(groups) >= minLength {
			all = append(all, base64.StdEncoding.EncodeToString([]byte(groups)))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// indexes returns where sub starts in s.
func indexes(s, sub string) []int {
	var all []int
	for from := 0; ; {
		i := strings.Index(s[from:], sub)
		if i < 0 {
			return all
		}
		all = append(all, from+i)
		from += i + len(sub)
	}
}
