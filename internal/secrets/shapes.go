package secrets

import (
	"regexp"
	"strings"
	"sync"
)

// A shape is a kind of token that its prefix gives away. Searching for the
// prefix first is many times faster than one expression for all of them.
type shape struct {
	kind     string
	prefixes []string
	// rest is anchored after the prefix. To keep the search linear, it must not
	// read far past later prefixes and then fail.
	rest *regexp.Regexp
}

var shapes = sync.OnceValue(func() []shape {
	s := func(kind, prefixes, rest string) shape {
		return shape{kind, strings.Fields(prefixes), regexp.MustCompile(`^(?:` + rest + `)`)}
	}
	return []shape{
		s("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", `\d+_eyJ[\w.-]{36,}|\w{36,}`),
		s("a GitHub token", "github_pat_", `\w{60,}`),
		s("a GitLab token", "glpat-", `[\w-]{20,}`),
		s("an Anthropic key", "sk-ant-", `[a-z]+\d\d-[\w-]{32,}`),
		s("an OpenAI key", "sk-", `(?:proj|svcacct|admin)-[\w-]{40,}|[A-Za-z0-9]{48}\b`),
		s("an OpenRouter key", "sk-or-v1-", `[0-9a-f]{64}`),
		s("a Google key", "AIza", `[\w-]{35}`),
		s("a Google token", "ya29.", `[\w-]{50,}`),
		s("an AWS key", "AKIA ASIA", `[A-Z2-7]{16}\b`),
		s("a Slack token", "xoxb- xoxp- xoxa- xoxs- xapp-", `\d[A-Za-z0-9-]{20,}`),
		s("a Slack webhook", "hooks.slack.com/services/", `T\w+/B\w+/\w{20,}`),
		s("a Stripe key", "sk_live_ rk_live_", `[A-Za-z0-9]{20,}`),
		s("an npm token", "npm_", `[A-Za-z0-9]{36}\b`),
		s("a PyPI token", "pypi-AgE", `[\w-]{50,}`),
		s("a Hugging Face token", "hf_", `[A-Za-z]{34}\b`),
		s("a signed web token", "eyJ", `[A-Za-z0-9]{10,}\.eyJ[\w-]{10,}\.[\w-]{40,}`),
		// The key's body counts even if its last line was cut off.
		s("a private key", "-----BEGIN", `[A-Z ]{1,20}PRIVATE KEY(?: BLOCK)?-----(?:\s*[\w-]+: .{0,80}\n){0,4}(?:\s|\\[rn])*`+
			`[A-Za-z0-9+/]{40,}=*(?:(?:\s|\\[rn])+[A-Za-z0-9+/=]+)*(?:(?:\s|\\[rn])*-----END[A-Z ]+-----)?`),
	}
})

func (sh shape) find(s string) []Match {
	var found []Match
	for _, prefix := range sh.prefixes {
		end := 0
		for _, at := range indexes(s, prefix) {
			if at < end || insideWord(s, at) {
				continue
			}
			rest := sh.rest.FindString(s[at+len(prefix):])
			// AWS marks the keys in its documentation so.
			if rest != "" && !strings.HasSuffix(rest, "EXAMPLE") {
				end = at + len(prefix) + len(rest)
				found = append(found, Match{sh.kind, at, end})
			}
		}
	}
	return found
}

// escape matches the escapes that end in a letter or digit yet end a word: those
// of strings, URLs and terminal colours.
var escape = regexp.MustCompile(`(?:\\[nrt]|%[0-9A-Fa-f]{2}|\[[0-9;]*m)$`)

// insideWord reports whether s[at] continues a word, as in "task-" or in base64.
func insideWord(s string, at int) bool {
	if at == 0 || s[at] == '-' {
		return false
	}
	c := s[at-1]
	alphanumeric := '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
	return alphanumeric && !escape.MatchString(s[max(0, at-24):at])
}
