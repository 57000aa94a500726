package secrets_test

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"strings"
	"testing"

	"drover/internal/secrets"
)

// The tokens are put together here, so that no scanner takes this file for a leak.
func body(n int) string { return strings.Repeat("aB3", n)[:n] }

var tokens = []string{
	"ghs_" + body(36), "ghs_12_eyJ" + body(40) + "." + body(40), "github_pat_" + body(82), "glpat-" + body(20),
	"sk-ant-" + "oat01-" + body(90), "sk-proj-" + body(60), "AIza" + body(35), "AKIA" + strings.Repeat("Q", 16),
	"xoxb-" + "1" + body(30), "npm_" + body(36), "sk_live_" + body(24), "eyJ" + body(20) + ".eyJ" + body(20) + "." + body(43),
	"-----BEGIN RSA " + "PRIVATE KEY-----\n" + body(64) + "\r\n" + body(10) + "==\n-----END RSA PRIVATE KEY-----",
	"-----BEGIN EC " + "PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\r\nDEK-Info: AES,00\n\n" + body(64),
	"-----BEGIN " + `PRIVATE KEY-----\n` + body(64) + `\n` + body(64),
}

func TestShapes(t *testing.T) {
	for _, token := range tokens {
		for _, before := range []string{"", "KEY=", `line\n`, "\x1b[31m", "token%3D", "user:"} {
			if got, want := secrets.Redact(before+token+`", next`), before+secrets.Redacted+`", next`; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestOrdinaryTextStays(t *testing.T) {
	for _, s := range []string{
		"task-" + body(48), "ghp_short", "npm_config_registry", "AKIA" + "IOSFODNN7EXAMPLE", "EURASIA" + strings.Repeat("Q", 16),
		`strings.HasPrefix(key, "-----BEGIN RSA ` + `PRIVATE KEY-----")`, "-----BEGIN PUBLIC KEY-----\n" + body(64), "a true test",
	} {
		if got := secrets.Redact(s, "", "true", "test"); got != s {
			t.Errorf("%q became %q", s, got)
		}
	}
}

func TestKnownValues(t *testing.T) {
	const value = `p@ss "word"/hunter2`
	printed := []string{value, url.QueryEscape(value), hex.EncodeToString([]byte(value)), `p@ss \"word\"/hunter2`}
	for _, before := range []string{"", "u", "u:"} {
		printed = append(printed, base64.StdEncoding.EncodeToString([]byte(before+value+"\n")))
	}
	for _, s := range printed {
		if got := secrets.Redact(s, value+"\n"); len(strings.ReplaceAll(got, secrets.Redacted, "")) > 12 {
			t.Errorf("%q became %q", s, got)
		}
	}
	if got := secrets.Redact("<abcdefghijkl>", "abcdefgh", "efghijkl"); got != "<"+secrets.Redacted+">" {
		t.Errorf("overlapping values became %q", got)
	}
}

func FuzzRedact(f *testing.F) {
	for _, token := range tokens {
		f.Add(token, token[:9])
	}
	const value = "0ZZ-known-value-ZZ0"
	f.Fuzz(func(t *testing.T, before, after string) {
		if got := secrets.Redact(before+value+after, value); strings.Contains(got, value) {
			t.Errorf("the value is still in %q", got)
		}
	})
}
