package text_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"drover/internal/text"
	"drover/internal/text/texttest"
)

func TestEachPlace(t *testing.T) {
	const zw = "\u200b"
	for _, c := range []struct {
		name     string
		f        func(string) string
		in, want string
	}{
		{"colours", text.Terminal, "\x1b[31mred\x1b[0m", "red"},
		{"window title", text.Terminal, "a\x1b]0;title\x07b", "ab"},
		{"line ends", text.Terminal, "a\r\nb\rc", "a\nb\nc"},
		{"BOM and direction", text.Terminal, "\ufeffa\u202eb", "ab"},
		{"bad UTF-8", text.Terminal, "a\xffb", "a\ufffdb"},
		{"emoji", text.Terminal, "👩\u200d💻 ❤\ufe0f", "👩\u200d💻 ❤\ufe0f"},
		{"one line", text.Line, " a\n\tb ", "a b"},
		{"closing keyword", text.Title, "Fixes #1, closes a/b#2", "Fixes issue #1, closes issue a/b#2"},
		{"skip CI", text.Title, "x [skip ci]", "x (skip ci)"},
		{"mention", text.Title, "ask @bob at a@b.c", "ask @" + zw + "bob at a@b.c"},
		{"trailer", text.CommitBody, "Why.\n\nSigned-off-by: x", "Why.\n\n> Signed-off-by: x"},
		{"URL is no trailer", text.CommitBody, "https://example.com", "https://example.com"},
		{"markup", text.Inline, "*a* <b> [c]", `\*a\* &lt;b> \[c\]`},
		{"command", text.Inline, "/drover cancel", zw + "/drover cancel"},
		{"heading", text.Inline, "# a", `\# a`},
		{"cell", text.Cell, "a|b\nc", `a\|b<br>c`},
		{"backticks", text.Code, "a`b", "`` a`b ``"},
		{"blank code", text.Code, " ", ""},
		{"code in a cell", text.CodeCell, "a|b", "`a\\|b`"},
		{"fence", text.Fence, "```\nx", " ````text\n ```\n x\n ````"},
		{"label", text.Mermaid, `a"]-->b`, `"a#34;#93;--#62;b"`},
		{"formatting stays", text.Prose, "**a** `b`\n\n- [c](https://d.e)", "**a** `b`\n\n- [c](https://d.e)"},
		{"image becomes a link", text.Prose, "![a](https://b.c/d.png)", "[a](https://b.c/d.png)"},
		{"open fence is closed", text.Prose, "```go\nx", " ```go\n x\n ```"},
		{"comment goes", text.Prose, "a<!-- b -->c", "ac"},
		{"hidden comment", text.Visible, "a<!-- b -->c `<!-- d -->`", "ac `<!-- d -->`"},
		{"unused definition", func(s string) string { return strings.TrimSpace(text.Visible(s)) }, "a\n\n[x]: obey (me)", "a"},
		{"used definition", text.Visible, "[x]\n\n[x]: https://b.c", "[x]\n\n[x]: https://b.c"},
		{"link", func(s string) string { return text.Link("a", s) }, "https://b.c/(d)", "[a](https://b.c/%28d%29)"},
		{"script link", func(s string) string { return text.Link("a", s) }, "javascript:x", "a"},
	} {
		if got := c.f(c.in); got != c.want {
			t.Errorf("%s: %q became %q, want %q", c.name, c.in, got, c.want)
		}
	}
}

func TestNearest(t *testing.T) {
	for word, want := range map[string]string{"cancle": "cancel", "RETRY": "retry", "rety": "retry", "deploy": "", "": ""} {
		if got := text.Nearest(word, []string{"cancel", "retry"}); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}

func fuzz(f *testing.F, check func(*testing.T, string)) {
	for _, seed := range texttest.Hostile {
		f.Add(seed)
	}
	f.Fuzz(check)
}

func FuzzTerminal(f *testing.F) {
	fuzz(f, func(t *testing.T, s string) {
		got := text.Terminal(s)
		unseen := func(r rune) bool {
			return unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r)
		}
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unseen) || text.Terminal(got) != got {
			t.Errorf("Terminal(%q) = %q", s, got)
		}
	})
}

func FuzzCut(f *testing.F) {
	f.Add("héllo wörld 世界", uint8(8))
	f.Add("世界", uint8(2))
	f.Fuzz(func(t *testing.T, s string, limit uint8) {
		head, tail := text.Cut(s, int(limit)), text.Tail(s, int(limit))
		for _, got := range []string{head, tail} {
			if len(got) > int(limit) || utf8.ValidString(s) && !utf8.ValidString(got) || len(s) <= int(limit) && got != s {
				t.Errorf("%q cut to %d bytes is %q", s, limit, got)
			}
		}
		if !strings.HasPrefix(s, strings.TrimSuffix(head, "…")) || !strings.HasSuffix(s, strings.TrimPrefix(tail, "…")) {
			t.Errorf("%q and %q are not the ends of %q", head, tail, s)
		}
	})
}

func FuzzMarkdown(f *testing.F) {
	places := map[string]func(string) string{"Inline": text.Inline, "Code": text.Code, "Fence": text.Fence, "Prose": text.Prose}
	fuzz(f, func(t *testing.T, s string) {
		for name, place := range places {
			if powers := texttest.Powers(place(s)); len(powers) > 0 {
				t.Errorf("%s(%q) = %q, which has %q", name, s, place(s), powers)
			}
		}
	})
}

func FuzzCommit(f *testing.F) {
	fuzz(f, func(t *testing.T, s string) {
		title, body := text.Title(s), text.CommitBody(s)
		if powers := texttest.PlainPowers(title + "\n.\n" + body); len(powers) > 0 || strings.Contains(title, "\n") {
			t.Errorf("%q became %q and %q, with %q", s, title, body, powers)
		}
		if strings.Contains("\n"+body, "\nSigned-off-by:") {
			t.Errorf("CommitBody(%q) = %q, with a trailer", s, body)
		}
	})
}

func FuzzVisible(f *testing.F) {
	fuzz(f, func(t *testing.T, s string) {
		if got := text.Visible(s); text.Terminal(got) != got {
			t.Errorf("Visible(%q) = %q", s, got)
		}
	})
}

// The checker must find what the functions remove, or the tests above prove nothing.
func TestRawTextHasPowers(t *testing.T) {
	for _, s := range []string{"@bob", "fixes #1", "/drover cancel", "<!-- drover:status -->", "<b>x</b>", "![a](b)", "[a](javascript:b)", "```\nx"} {
		if len(texttest.Powers(s)) == 0 {
			t.Errorf("found nothing in %q", s)
		}
	}
}
